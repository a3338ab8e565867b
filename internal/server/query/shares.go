package query

import (
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/server/access"
)

// Shares returns the use that fair share goes by. A caller who may not see others' jobs gets only their own row,
// since that of any other party holds others' use.
func (r *Reader) Shares(c access.Caller) *api.Shares {
	table, seesAll := r.Ledger.Table(r.Now()), c.SeesAll(r.State().Config)
	p, tariff := table.Policy, r.State().Config.Tariff()
	out := &api.Shares{
		Enabled: p.Enabled, Interval: int64(p.Interval.Seconds()), Depth: p.Depth, Decay: p.Decay,
		Equivalents: tariff.Equivalents || tariff.MemoryPerCore > 0, Relative: p.Relative, Shares: []api.Share{},
	}
	if seesAll {
		for _, total := range table.Totals {
			out.Totals = append(out.Totals, total/time.Hour.Seconds())
		}
	}
	for _, row := range table.Rows {
		if !seesAll && row.Party != (backends.Party{Kind: backends.User, Name: c.User.Name}) {
			continue
		}
		share := api.Share{
			Kind: string(row.Kind), Name: api.Text(row.Name), Used: row.Percent, Target: row.Target.Percent,
			Bound: string(row.Target.Bound), Intervals: make([]float64, len(table.Totals)),
		}
		for i, used := range row.Intervals {
			if used > 0 {
				share.Intervals[i] = 100 * used / table.Totals[i]
			}
		}
		out.Shares = append(out.Shares, share)
	}
	return out
}
