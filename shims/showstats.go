package shims

import (
	"cmp"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/mauicfg"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// partyKindOf returns the kind that the options name. letters has one for each of [backends.PartyKinds].
func partyKindOf(given givenOptions, letters string) backends.PartyKind {
	for i, kind := range backends.PartyKinds {
		if given.has(letters[i : i+1]) {
			return kind
		}
	}
	return ""
}

func showstats(c *call, given givenOptions) int {
	kind := partyKindOf(given, "ugacq")
	if err := cmp.Or(given.atMostOne("ugacqs"), given.atMostOneOperand(kind != "")); err != nil {
		return c.Usagef("%v", err)
	}
	statistics, err := c.Client.Statistics(c.Ctx, api.Kind(kind))
	if err != nil {
		return c.Fail(err)
	}
	if kind == "" {
		view.Summary(c.Stdout, statistics, given.has("v"))
		return 0
	}
	site, _, err := c.Client.Configuration(c.Ctx)
	if err != nil {
		return c.Fail(err)
	}
	statistics.Parties = slices.DeleteFunc(statistics.Parties, func(w api.Workload) bool {
		onlyWaits := w.Active == 0 && w.Ended == 0
		return !given.admits(string(w.Name)) || onlyWaits && !given.has("v")
	})
	view.PartyStatistics(c.Stdout, statistics, kind, mauicfg.PartiesOf(site))
	return 0
}
