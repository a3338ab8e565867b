package config

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

func TestNobodyGrantsMoreThanTheyHold(t *testing.T) {
	for name, least := range map[string]Role{
		"comment": Operator, "managers": Manager, "operators": Manager, "acl_roots": Owner, "sendmail_path": Owner,
	} {
		d := &api.Directive{
			Command: api.Set, Kind: api.Server, Changes: []api.Change{{Name: name, Operator: "=", Value: "/a@h"}},
		}
		if _, _, err := new(Config).Apply(d, least, 0); err != nil {
			t.Errorf("%s by role %d: %v", name, least, err)
		}
		if _, _, err := new(Config).Apply(d, least-1, 0); err == nil || pbs.AsError(err).Code != pbs.Unauthorized {
			t.Errorf("%s by role %d: got %v, want a refusal", name, least-1, err)
		}
	}
}

func TestAdmits(t *testing.T) {
	for list, want := range map[string]bool{
		"ann": true, "bo": false, "ann@login": true, "ann@other": false, "ann@*.example.org": true,
		"*@LOGIN.example.org": true, "-ann *": false,
	} {
		if got := Admits(strings.Fields(list), "ann", "login.example.org"); got != want {
			t.Errorf("Admits(%q) = %v", list, got)
		}
	}
}

func TestNodesFile(t *testing.T) {
	want := []*Node{
		{Name: "n1", Cores: Optional[int]{4, true}, GPUs: Optional[int]{2, true}, Properties: []string{"fast", "ib"}},
		{Name: "n2", Cores: Optional[int]{1, true}, Memory: "8gb", Note: "new #2"},
	}
	for name, text := range map[string]string{
		"clean":             "n1 np=4 gpus=2 fast ib\nn2 memory=8gb note=\"new #2\"\n",
		"saved on Windows":  "\ufeffn1 np=4 gpus=2 fast ib\r\n\r\nn2 memory=8gb note=\"new #2\"",
		"spaced, commented": "# rack 1\n  n1\tNP = 4 \\\n fast gpus=2 ib # old\nn2:ts memory=8GB note=\"new #2\"\n",
	} {
		got, _, err := ParseNodesFile("nodes", []byte(text))
		if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Node{})); diff != "" || err != nil {
			t.Errorf("%s: %v (-want +got):\n%s", name, err, diff)
		}
	}
	for _, line := range []string{
		"n1", "n2 np=four", "n2 np=0", "n2 np=", "n2 cores=4", `n2 note="open`, "../n2", "np=4",
	} {
		if _, _, err := ParseNodesFile("nodes", []byte("n1\n"+line)); err == nil ||
			!strings.HasPrefix(err.Error(), "nodes:2: ") {
			t.Errorf("%q: got %v, want an error for line 2", line, err)
		}
	}
}
