package placement

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

var twoNodes = []backends.Node{
	{Name: "n1", Cores: 4, Memory: 8 << 30, Features: []string{"fast"}},
	{Name: "n2", Cores: 4, GPUs: 2, Memory: 8 << 30},
}

func request(t *testing.T, name, value string) *translate.Request {
	r, _, err := translate.Parse([]translate.Resource{{Name: name, Value: value}}, translate.Torque)
	testbed.Check(t, err)
	return &r
}

func TestFit(t *testing.T) {
	for _, tt := range []struct{ name, resource, value, want string }{
		{"nodes are distinct hosts", "nodes", "2:ppn=2", "n1:2 n2:2 "},
		{"procs go anywhere", "procs", "6", "n1:4 n2:2 "},
		{"ncpus stay on one host", "ncpus", "5", ""},
		{"a plain group leaves the only fast host", "nodes", "1:ppn=2+1:fast", "n2:2 n1:1 "},
		{"the first named host leads", "nodes", "n2+n1:ppn=3", "n2:1 n1:3 "},
		{"GPUs choose the host", "nodes", "1:gpus=1", "n2:1 "},
		{"three nodes do not fit on two", "nodes", "3", ""},
	} {
		got := ""
		for _, share := range Fit(request(t, tt.resource, tt.value), NewCluster(twoNodes).idle) {
			got += fmt.Sprintf("%s:%d ", twoNodes[share.Host].Name, share.Cores)
		}
		testbed.Equal(t, tt.name, tt.want, got)
	}
}

func TestCheckRefusesCoresButOnlyWarnsOfMemory(t *testing.T) {
	c := NewCluster(twoNodes)
	if _, err := c.Check(request(t, "nodes", "1:ppn=5")); !errors.Is(err, backends.ErrNoFit) {
		t.Errorf("ppn=5: got %v, want ErrNoFit", err)
	}
	if findings, err := c.Check(request(t, "mem", "9gb")); err != nil || len(findings) != 1 {
		t.Errorf("mem=9gb: got %v, %v; want one finding", findings, err)
	}
}

func randomCase(random *rand.Rand) (hosts []Host, r translate.Request) {
	for i := range 1 + random.IntN(6) {
		free := Amount{random.IntN(9), random.IntN(4), random.Int64N(30)}
		hosts = append(hosts, Host{Name: fmt.Sprint("n", i), Features: []string{"fast"}[:random.IntN(2)], Free: free})
	}
	for range 1 + random.IntN(3) {
		r.Groups = append(r.Groups, translate.Group{
			Count: 1 + random.IntN(2), Cores: 1 + random.IntN(3), GPUs: random.IntN(4) / 3, Memory: random.Int64N(5),
			Spread: random.IntN(2) == 0, Features: []string{"fast"}[:random.IntN(4)/3],
			Host: []string{"", "", "", "n0"}[random.IntN(4)],
		})
	}
	return hosts, r
}

func TestFitGivesAllThatIsAskedAndNoMoreThanIsFree(t *testing.T) {
	random, fitted := rand.New(rand.NewPCG(1, 2)), 0
	for range 5000 {
		hosts, r := randomCase(random)
		shares := Fit(&r, hosts)
		if shares == nil {
			continue
		}
		fitted++
		var asked, given Amount
		spread := 0
		for _, g := range r.Groups {
			asked = asked.Plus(g.Count, Amount{g.Cores, g.GPUs, g.Memory})
			if g.Spread && g.Host == "" {
				spread += g.Count
			}
		}
		for _, share := range shares {
			given = given.Plus(1, share.Amount)
			if !hosts[share.Host].Free.Covers(share.Amount) {
				t.Fatalf("%+v on %+v takes %+v", r.Groups, hosts, share)
			}
		}
		if given != asked || len(shares) < spread {
			t.Fatalf("%+v on %+v got %+v", r.Groups, hosts, shares)
		}
	}
	if fitted < 500 {
		t.Errorf("only %d requests fitted", fitted)
	}
}
