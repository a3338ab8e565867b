package cluster

import (
	"context"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/job/gpus"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
)

// gpuVariables returns, by node, the variable that keeps its daemon to its share of the machine's GPUs.
func (l *Layout) gpuVariables(ctx context.Context) map[string][]string {
	if len(l.Nodes) < 2 {
		return nil
	}
	// Each daemon looks too, and logs what goes wrong.
	devices, _ := gpus.Find(ctx)
	if !devices.Known {
		return nil
	}
	variables := map[string][]string{}
	for node, share := range l.shareGPUs(devices.Names) {
		variables[node] = []string{gpus.Variable + "=" + strings.Join(share, ",")}
	}
	return variables
}

// shareGPUs serves the nodes that were made with a number of GPUs first, and divides the rest among the others. It
// goes by the layout and not by today's configuration, so that no GPU changes nodes under a running job.
func (l *Layout) shareGPUs(names []string) map[string][]string {
	shares := map[string][]string{}
	give := func(node string, count int) {
		count = min(count, len(names))
		shares[node], names = names[:count], names[count:]
	}
	var others []string
	for _, n := range l.Nodes {
		if count, stated := l.statedGPUs(n.Name); stated {
			give(n.Name, count)
		} else {
			others = append(others, n.Name)
		}
	}
	for i, node := range others {
		left := len(others) - i
		give(node, (len(names)+left-1)/left)
	}
	return shares
}

func (l *Layout) statedGPUs(node string) (count int, stated bool) {
	for _, directive := range l.Setup {
		if directive.Kind != api.Node || directive.Name != node {
			continue
		}
		for _, change := range directive.Changes {
			if n, err := strconv.Atoi(change.Value); err == nil && change.Name == config.AttrGPUs {
				return max(n, 0), true
			}
		}
	}
	return 0, false
}
