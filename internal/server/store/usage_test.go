package store

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/fairshare"
)

func TestUsageSurvivesARestart(t *testing.T) {
	type book = fairshare.Book
	type books = map[string]fairshare.Book
	type who = backends.Credentials
	sheet := func(day int64, c who) fairshare.Sheet { return fairshare.Sheet{Day: day, Credentials: c} }
	early, late := sheet(9, who{User: "a", Group: "bc"}), sheet(300, who{User: "a", Group: "bc"})
	lookalike := sheet(9, who{User: "ab", Group: "c"})
	queued, served := sheet(9, who{User: "a", Group: "bc", Queue: "q"}), sheet(9, who{User: "a", Group: "bc", QOS: "q"})
	odd := sheet(9, who{User: "\xff", Account: strings.Repeat("x", 64<<10)})
	for _, tt := range []struct {
		name    string
		changes []Usage
		want    books
	}{
		{"a database may have none", nil, books{}},
		{
			"charges add up",
			[]Usage{
				{Charged: book{early: {1, 2}, lookalike: {4}}},
				{Charged: book{early: {0, 5, 23: 6}, odd: {7}, queued: {8}, served: {9}}},
			},
			books{fairshare.Own: {early: {1, 7, 23: 6}, lookalike: {4}, odd: {7}, queued: {8}, served: {9}}},
		},
		{
			"an import replaces only itself",
			[]Usage{
				{Charged: book{early: {1}}, Imported: books{"kept": {early: {2}}, "redone": {early: {3}}, "undone": {early: {4}}}},
				{Imported: books{"redone": {late: {5}}, "undone": {}}},
			},
			books{fairshare.Own: {early: {1}}, "kept": {early: {2}}, "redone": {late: {5}}},
		},
		{
			"days before the horizon go",
			[]Usage{
				{Charged: book{early: {1}, late: {2}}, Imported: books{"old": {early: {3}, late: {4}}}},
				{Charged: book{late: {1}}, Horizon: late.Day},
			},
			books{fairshare.Own: {late: {3}}, "old": {late: {4}}},
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			got, err := reopened(t, each(tt.changes, func(u Usage) *Change { return &Change{Usage: u} })...).Usage()
			must(t, err)
			equal(t, "usage", tt.want, got)
		})
	}
}
