package native

import (
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/internal/triage"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
)

// A daemon of an older release would run a job with a direct launch as if it had none. All here needs the lock.

// offOutdated returns a spec that keeps such a job off those nodes.
func (b *Backend) offOutdated(spec *backends.Spec) *backends.Spec {
	if spec.Direct == nil || len(b.outdated) == 0 {
		return spec
	}
	return triage.Without(spec, b.outdated)
}

// isOnOutdated is for an attempt that was placed before its node had said which release it has.
func (b *Backend) isOnOutdated(a *attempt) bool {
	return a.Spec.Direct != nil &&
		slices.ContainsFunc(a.status.Slots, func(s backends.Slot) bool { return slices.Contains(b.outdated, s.Host) })
}

// noteVersion takes in that of a node which has just connected.
func (b *Backend) noteVersion(n *node) {
	isOutdated := n.version < link.Current
	if isOutdated == slices.Contains(b.outdated, n.Name) {
		return
	}
	b.outdated = slices.DeleteFunc(b.outdated, func(name string) bool { return name == n.Name })
	if isOutdated {
		b.outdated = append(b.outdated, n.Name)
	}
	var direct []backends.Key
	for w := range b.scheduler.All {
		if w.Needs.Direct != nil {
			direct = append(direct, w.Key)
		}
	}
	for _, k := range direct {
		b.endDetour(k)
	}
}
