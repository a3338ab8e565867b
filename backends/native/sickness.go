package native

import (
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/internal/triage"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
)

// Pardon forgets a node's failed starts, and so puts it back in service at once.
func (b *Backend) Pardon(name string) {
	b.update(func() {
		b.failures.Clear(name)
		b.reviewCondition(name)
	})
}

// judgeFailure returns the phase that closes an attempt which failed on a node. Only Failed counts towards a hold.
func (b *Backend) judgeFailure(a *attempt, n *node, r link.Report) backends.Phase {
	switch {
	case n == nil || r.Blame == link.JobsFault:
		return backends.Failed
	case n.facts.Health.Declining:
		// The node has said what is wrong, and will say when that is over.
		return backends.Withdrawn
	}
	counts := b.failures.Fail(triage.Failure{
		Key: a.Key, User: a.Spec.User, Host: n.Name, Reason: r.Fault, Certain: r.Blame == link.NodesFault,
		Nodes: len(b.nodes), Cornered: !b.fitsWithout(a.Spec, append(b.failures.Tried(a.Key), n.Name)),
	}, time.Now())
	// A user's failure on one node can clear another.
	for _, host := range b.failures.Suspects() {
		b.reviewCondition(host)
	}
	if counts {
		return backends.Failed
	}
	return backends.Withdrawn
}

func (b *Backend) noteStart(a *attempt) {
	tried := b.failures.Tried(a.Key)
	for host := range a.sisters {
		b.failures.Clear(host)
		b.reviewCondition(host)
	}
	b.failures.Start(a.Key, a.lead(), time.Now())
	for _, host := range append(tried, a.lead()) {
		b.reviewCondition(host)
	}
}

// reviewCondition takes a node out of service, or puts it back.
func (b *Backend) reviewCondition(host string) {
	n := b.byName[host]
	if n == nil {
		return
	}
	old := n.condition
	n.condition = b.failures.Condition(host, time.Now())
	switch {
	case n.condition.OutUntil.Equal(old.OutUntil):
		return
	case n.isSick():
		b.log.Error().Str("node", host).Str("reason", n.condition.Reason).Time("until", n.condition.OutUntil).
			Msg("A node is out of service, since jobs keep failing to start there. Mend it, then run pbsnodes -c.")
		time.AfterFunc(time.Until(n.condition.OutUntil), func() {
			b.update(func() { b.reviewCondition(host) })
		})
	default:
		b.log.Info().Str("node", host).Msg("A node where jobs failed to start gets jobs again.")
	}
	b.review(n)
}

func (n *node) isSick() bool { return !n.condition.OutUntil.IsZero() }

// complaint is what pbsnodes says of the node's failed starts.
func (n *node) complaint() string {
	reason := strings.Join(strings.Fields(strings.ReplaceAll(n.condition.Reason, ",", ";")), " ")
	switch {
	case n.isSick():
		return "ERROR: jobs keep failing to start: " + reason
	case reason != "":
		return "the last job failed to start: " + reason
	}
	return ""
}

func (b *Backend) fitsWithout(spec *backends.Spec, hosts []string) bool {
	findings, err := b.checkFit(triage.Without(spec, hosts))
	return err == nil && len(findings) == 0
}
