package supervisor

import (
	"testing"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/translate"
)

func TestMemoryShareOfOneHostInTwo(t *testing.T) {
	type request = translate.Request
	type limits = cgroup.Limits
	for _, tt := range []struct {
		name     string
		request  request
		want     limits
		resource string
	}{
		{"no request is no limit", request{}, limits{}, "mem"},
		{"mem is divided", request{Memory: 800}, limits{Memory: 400}, "mem"},
		{"pmem counts for each core", request{Memory: 800, ProcessMemory: 300}, limits{Memory: 600}, "pmem"},
		{"vmem above mem is swap", request{Memory: 800, VirtualMemory: 1000}, limits{Memory: 400, Swap: 100}, "mem"},
		{"vmem below mem bounds it", request{Memory: 800, VirtualMemory: 200}, limits{Memory: 100}, "vmem"},
		{"pvmem counts for each core", request{ProcessVirtualMemory: 50}, limits{Memory: 100}, "pvmem"},
		{"vmem for each node is whole", request{VirtualMemory: 200, ChunkVirtualMemory: 150}, limits{Memory: 150}, "vmem"},
	} {
		r := &tt.request
		r.Groups = []translate.Group{{Count: 2, Cores: 2, Ranks: 2}}
		got, resource := memoryShare(r, backends.Slot{Cores: []int{0, 1}, Memory: r.ChunkMemory(r.Groups[0])})
		testbed.Equal(t, tt.name, []any{tt.want, tt.resource}, []any{got, resource})
	}
}
