package slurm

import (
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
)

// Outlook implements [backends.Backend]. It gives Slurm's reason and estimate as they were at the last look.
func (b *Backend) Outlook(k backends.Key) backends.Outlook {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.attempts[k]
	if a == nil || a.status.Phase != backends.Waiting {
		return backends.Outlook{}
	}
	outlook := backends.Outlook{Reason: b.explain(a)}
	if a.status.Handle == "" {
		outlook.Blocked = b.trouble != nil || b.obstacle(a) != ""
		return outlook
	}
	outlook.Blocked, outlook.Advice = judgeReason(a.pending.reason)
	if a.pending.start.After(time.Now()) {
		outlook.Start, outlook.Certainty = a.pending.start, backends.Estimated
	}
	job, _ := b.translate(a.Spec, b.cluster)
	outlook.Offers = b.cluster.offers(b.cluster.partition(job.Partition).Name)
	return outlook
}

// pending is what Slurm last said of a job that has been released and has not started.
type pending struct {
	reason string
	start  time.Time
}

// judgeReason says whether one of Slurm's reasons would outlast free nodes, and what would help. A reason is a
// code, such as "QOSMaxWallDurationPerJobLimit", whose parts name its family.
func judgeReason(reason string) (blocked bool, advice []string) {
	switch {
	case reason == "Resources", reason == "Priority":
		return false, []string{"Ask for less walltime or fewer cores, so that Slurm can backfill the job."}
	case strings.HasPrefix(reason, "JobHeld"):
		return true, []string{"The hold was put on in Slurm. Lift it with qrls, or ask Slurm's administrator."}
	case reason == "PartitionTimeLimit", strings.Contains(reason, "MaxWall"):
		return true, []string{"Ask for less walltime with qalter -l walltime=, or choose another queue."}
	case strings.HasPrefix(reason, "Partition"), strings.HasPrefix(reason, "Invalid"),
		strings.HasSuffix(reason, "NotAllowed"):
		return true, []string{"Choose another queue or account, or ask Slurm's administrator."}
	case strings.HasPrefix(reason, "Assoc"), strings.HasPrefix(reason, "QOS"), strings.HasPrefix(reason, "Max"):
		return true, []string{
			"The job is over a limit in Slurm: ask for less, or wait until other jobs under that limit end.",
		}
	}
	return reason == "BeginTime" || strings.HasPrefix(reason, "Dependency"), nil
}

// offers groups the nodes by their state. Whether a free one suits a job is for Slurm to say.
func (c *cluster) offers(partition string) []backends.Offer {
	if known, found := c.offersByPartition.Load(partition); found {
		return known.([]backends.Offer)
	}
	var offers []backends.Offer
	for _, n := range c.nodes {
		obstacle := obstacleOf(n, partition)
		i := slices.IndexFunc(offers, func(o backends.Offer) bool { return o.Obstacle == obstacle })
		if i < 0 {
			i, offers = len(offers), append(offers, backends.Offer{Obstacle: obstacle})
		}
		offers[i].Hosts = append(offers[i].Hosts, n.Name)
		offers[i].FreeCores += max(n.CPUs-n.BusyCPUs, 0)
	}
	c.offersByPartition.Store(partition, offers)
	return offers
}

func obstacleOf(n rest.Node, partition string) string {
	switch {
	case partition != "" && !slices.Contains(n.Partitions, partition):
		return "not in partition " + partition
	case n.Down:
		return "down"
	case n.Drained:
		return "drained"
	case n.BusyCPUs >= n.CPUs:
		return "all cores are busy"
	}
	return "some cores are free, for Slurm to give out"
}
