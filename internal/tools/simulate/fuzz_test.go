package simulate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// A trace in either format gives jobs from its own lines, in order, and a cluster of bounded size.
func FuzzLoad(f *testing.F) {
	for _, seed := range []string{
		"; MaxProcs: 8 (4 4)\n; MaxNodes: 3\n; UnixStartTime: 100\n" + swf(1, 5, 0, 10, 2, 20,
			1) + "\n" + swf(2, 1, -1, 10, 4, -1, 2),
		swf(1, 0, 0, 1, 1, 1, 1) + "\nnot a job\n",
		"01/02/2024 03:04:05;E;7.h;user=a start=4 end=9 exec_host=n1/0-3+n2/1 Resource_List.walltime=1:00\n",
		"\x1f\x8b\x08", "\xff\xfe;\x00",
	} {
		f.Add(seed)
	}
	path := filepath.Join(f.TempDir(), "trace")
	f.Fuzz(func(t *testing.T, text string) {
		testbed.Check(t, os.WriteFile(path, []byte(text), 0o600))
		trace, err := Load(t.Context(), []string{path}, &Progress{})
		if err != nil || strings.HasPrefix(text, "\x1f\x8b") {
			return
		}
		lines := strings.Count(text, "\n") + strings.Count(text, "\r") + 1
		for i, j := range trace.jobs {
			if j.line < 1 || j.line > lines || j.ran < 0 || j.walltime < 0 || j.waited < unknown || seconds(j.ran) < 0 ||
				j.submit < trace.jobs[max(i-1, 0)].submit {
				t.Errorf("job %d is %+v", i, j)
			}
		}
		if len(trace.nodes) > max(maxNodes, len(text)) {
			t.Errorf("%d nodes", len(trace.nodes))
		}
		for _, n := range trace.nodes {
			if n.Cores < 1 || n.Name == "" {
				t.Fatalf("a node is %+v", n)
			}
		}
	})
}
