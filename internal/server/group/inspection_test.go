package group

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestPathsAreComparedWithTheLeaders(t *testing.T) {
	dir := t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	needs := []Need{
		{Path: dir + "/key", Use: "jwt_key", Compared: true}, {Path: dir + "/token", Use: "token_file"},
		{Path: dir + "/ca", Use: "ca_file", Compared: true}, {Path: dir + "/nowhere", Use: "sendmail_path"},
	}
	for _, name := range []string{"key", "token", "ca"} {
		write(name, "the leader's")
	}
	own := lookAt(needs)
	write("key", "another")
	write("token", "another")
	if err := os.Remove(dir + "/ca"); err != nil {
		t.Fatal(err)
	}
	want := []string{dir + "/key (jwt_key) has other content", dir + "/ca (ca_file): no such file or directory"}
	if diff := cmp.Diff(want, comparePaths(needs, own, lookAt(needs))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestClocksAreComparedWithTheLeaders(t *testing.T) {
	asked := time.UnixMilli(100_000)
	for _, tt := range []struct {
		name  string
		other report
		want  []string
	}{
		{"a slow answer is no skew", report{Clock: 108_000}, nil},
		{"behind", report{Clock: 40_000}, []string{"its clock is 1m0s behind"}},
		{"ahead", report{Clock: 124_000}, []string{"its clock is 20s ahead"}},
		{"another zone", report{Clock: 100_000, Offset: 3600},
			[]string{"it has another time zone, so its accounting files begin at another hour"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if diff := cmp.Diff(tt.want, compareClocks(asked, asked.Add(4*time.Second), report{}, tt.other)); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
