package sched

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/translate"
)

var dawn = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func usualPolicy() backends.Policy {
	return backends.Policy{WaitWeight: 1, QueueWeight: 100, JobWeight: 1, Depth: 4}
}

func keyOf(number int) backends.Key { return backends.Key{Job: int64(number), Index: -1, Try: 1} }

// specOf reads a resource list as qsub -l would.
func specOf(tb testing.TB, number int, since time.Time, list string) *backends.Spec {
	tb.Helper()
	var resources []translate.Resource
	for entry := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(entry, "=")
		resources = append(resources, translate.Resource{Name: name, Value: value})
	}
	request, _, err := translate.Parse(resources, translate.Torque)
	if err != nil {
		tb.Fatal(err)
	}
	return &backends.Spec{
		User: "ann", Group: "staff", Queue: "batch", Request: request, Since: since, Order: int64(number),
	}
}

func nodesOf(count, cores int) []backends.Node {
	nodes := make([]backends.Node, count)
	for i := range nodes {
		nodes[i] = backends.Node{Name: fmt.Sprint("n", i+1), Cores: cores, Memory: int64(cores) << 32}
	}
	return nodes
}

// newLimited returns a scheduler, and the ledger that has its limits.
func newLimited() (*Scheduler, *quota.Ledger) {
	ledger := quota.NewLedger()
	return New(ledger.Open(func() {})), ledger
}

func limitOf(user string, tier quota.Tier, measure quota.Measure, amount int64) quota.Rule {
	owner := backends.Party{Kind: backends.User, Name: user}
	return quota.Rule{Owner: owner, Tier: tier, Measure: measure, Amount: amount, Attribute: "limit." + measure.String()}
}

func rulesOf(list ...quota.Rule) quota.Rules { return quota.Rules{List: list} }

// rivals makes the QOS high preempt the QOS low.
func rivals(mode backends.PreemptionMode) map[backends.Party]backends.Treatment {
	return map[backends.Party]backends.Treatment{
		{Kind: backends.QOS, Name: "high"}: {Preempts: true},
		{Kind: backends.QOS, Name: "low"}:  {Preemptible: true, Preemption: mode, Grace: time.Minute},
	}
}

func inQOS(name string) func(*backends.Spec) {
	return func(s *backends.Spec) { s.QOS, s.Rerunnable = name, true }
}
