package supervisor

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/translate"
)

func TestMemoryShareOfOneHostInTwo(t *testing.T) {
	for _, tt := range []struct {
		name     string
		request  translate.Request
		want     cgroup.Limits
		resource string
	}{
		{"no request is no limit", translate.Request{}, cgroup.Limits{}, "mem"},
		{"mem is divided", translate.Request{Memory: 800}, cgroup.Limits{Memory: 400}, "mem"},
		{"pmem counts for each core", translate.Request{Memory: 800, ProcessMemory: 300}, cgroup.Limits{Memory: 600}, "pmem"},
		{"vmem above mem is swap", translate.Request{Memory: 800, VirtualMemory: 1000}, cgroup.Limits{Memory: 400, Swap: 100}, "mem"},
		{"vmem below mem bounds it", translate.Request{Memory: 800, VirtualMemory: 200}, cgroup.Limits{Memory: 100}, "vmem"},
		{"pvmem counts for each core", translate.Request{ProcessVirtualMemory: 50}, cgroup.Limits{Memory: 100}, "pvmem"},
		{"vmem for each node is not divided by cores", translate.Request{VirtualMemory: 200, ChunkVirtualMemory: 150}, cgroup.Limits{Memory: 150}, "vmem"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			r := &tt.request
			r.Groups = []translate.Group{{Count: 2, Cores: 2, Ranks: 2}}
			got, resource := memoryShare(r, backends.Slot{Cores: []int{0, 1}, Memory: r.ChunkMemory(r.Groups[0])})
			if diff := cmp.Diff(tt.want, got) + cmp.Diff(tt.resource, resource); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
