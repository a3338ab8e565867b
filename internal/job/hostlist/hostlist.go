// Package hostlist reads Slurm's compressed lists of hosts, such as "n[01-03,7],gpu1", and hands a job's own to its
// script.
package hostlist

import "github.com/pbsgate/pbsgate/internal/base/hostrange"

// maxHosts is above the size of any cluster.
const maxHosts = 1 << 20

// Expand returns the hosts in the list's order.
func Expand(list string) ([]string, error) { return hostrange.Expand(list, maxHosts) }
