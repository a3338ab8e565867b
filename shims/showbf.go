package shims

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/shims/internal/view"
	"github.com/pbsgate/pbsgate/translate"
)

// window is the least that an opening must give to be shown. Memory is each node's, in bytes.
type window struct {
	seconds, memory int64
	nodes, cores    int
}

func showbf(c *call) int {
	given, err := parseOptionsOnly("a:c:d:f:g:m:n:q:r:Su:v", c.Args)
	least, windowErr := windowOf(given)
	err = cmp.Or(err, given.needValues("acfgqu"), given.atMostOne("Sv"), windowErr)
	if err != nil {
		return c.Usagef("%v", err)
	}
	who := api.Credentials{
		User: given.value('u'), Group: given.value('g'), Account: given.value('a'), Queue: given.value('c'),
		QOS: given.value('q'),
	}
	reply, err := c.Client.Openings(c.Ctx, who, given.colonList('f'))
	if err != nil {
		return c.Fail(err)
	}
	reply.Openings = least.filter(reply.Openings)
	if given.has("S") {
		view.BackfillByNode(c.Stdout, reply)
	} else {
		view.Backfill(c.Stdout, reply, given.has("v"))
	}
	return 0
}

func windowOf(given givenOptions) (window, error) {
	nodes, nodesErr := given.count('n', 1)
	cores, coresErr := given.count('r', 1)
	least, valid := window{nodes: nodes, cores: cores}, false
	if text := given.value('d'); given.has("d") {
		least.seconds, valid = translate.Amount("walltime", text)
		if !valid {
			return least, fmt.Errorf("illegal -d value %q: write seconds or [[DD:]HH:]MM:SS", text)
		}
	}
	if text := given.value('m'); given.has("m") {
		size := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), ">="))
		if size != "" && strings.Trim(size, "0123456789") == "" {
			size += "mb"
		}
		least.memory, valid = translate.Amount("mem", size)
		if !valid {
			return least, fmt.Errorf("illegal -m value %q: write the least free memory, as in 512, '>=512' or 2gb", text)
		}
	}
	return least, cmp.Or(nodesErr, coresErr)
}

// filter also drops an opening that gives no more than a longer one.
func (least window) filter(openings []api.Opening) (kept []api.Opening) {
	for _, opening := range openings {
		opening.Hosts = slices.DeleteFunc(opening.Hosts,
			func(share api.HostShare) bool { return share.Cores == 0 || share.Memory < least.memory })
		short := opening.Duration != 0 && opening.Duration < least.seconds
		if short || len(opening.Hosts) < max(least.nodes, 1) || view.Cores(opening) < least.cores {
			continue
		}
		if last := len(kept) - 1; last >= 0 && slices.Equal(kept[last].Hosts, opening.Hosts) {
			kept = kept[:last]
		}
		kept = append(kept, opening)
	}
	return kept
}
