package cluster

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/config"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestShareGPUs(t *testing.T) {
	const unstated = -1
	for _, tt := range []struct {
		name   string
		stated []int
		want   map[string][]string
	}{
		{"the first nodes get what does not divide", []int{unstated, unstated},
			map[string][]string{"n1": {"a", "b"}, "n2": {"c"}}},
		{"stated numbers come first", []int{unstated, 2, 0}, map[string][]string{"n1": {"c"}, "n2": {"a", "b"}, "n3": {}}},
		{"too few are not given twice", []int{2, 2, unstated}, map[string][]string{"n1": {"a", "b"}, "n2": {"c"}, "n3": {}}},
	} {
		var layout Layout
		for i, count := range tt.stated {
			gpus := config.Optional[int]{Value: count, IsSet: count != unstated}
			layout.AddNode(&config.Node{Name: NodeName(i), GPUs: gpus}, 0)
		}
		testbed.Equal(t, tt.name, tt.want, layout.shareGPUs([]string{"a", "b", "c"}))
	}
}
