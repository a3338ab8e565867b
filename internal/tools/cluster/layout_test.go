package cluster

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/config"
)

// `pbsgate up` with flags resumes a cluster only if they give the stored layout again.
func TestStoredLayoutsMatchTheFlagsThatMadeThem(t *testing.T) {
	for sample, servers := range map[string]int{"testdata/cluster1.json": 0, "testdata/cluster2.json": 3} {
		dir := home.Dir(t.TempDir())
		text, err := os.ReadFile(sample)
		if err == nil {
			err = os.WriteFile(dir.Layout(), text, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		stored, err := loadLayout(dir)
		if err != nil {
			t.Fatal(err)
		}
		want := Layout{Servers: servers}
		want.AddNode(&config.Node{Name: "n1", Cores: config.Optional[int]{Value: 2, IsSet: true}}, 1<<30)
		want.AddQueue("batch")
		if diff := cmp.Diff(string(want.encode()), string(stored.encode())); diff != "" {
			t.Errorf("%s (-want +got):\n%s", sample, diff)
		}
	}
}
