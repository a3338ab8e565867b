package gateway

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// seat is an entry of qrun's host list. Its cores are zero if it is a bare name.
type seat struct {
	host  string
	cores int
}

// parseSeats reads entries of the forms "n1", "n1/0-3,6" and "n1:ppn=5", joined by "+".
func parseSeats(text string) ([]seat, error) {
	var seats []seat
	for entry := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '+' }) {
		next := seat{host: entry[:strings.IndexAny(entry+"/", "/:")]}
		rest := entry[len(next.host):]
		if ppn, found := strings.CutPrefix(rest, ":ppn="); found {
			next.cores, _ = strconv.Atoi(ppn)
		} else if numbers, found := strings.CutPrefix(rest, "/"); found {
			cores, _ := pbs.ParseIndexSet(numbers)
			next.cores = cores.Len()
		}
		if next.host == "" || (rest != "" && next.cores <= 0) {
			return nil, pbs.Refusef(pbs.InvalidRequest, "%.80q is no entry of a host list; write n1, n1/0-3 or n1:ppn=4", entry)
		}
		if last := len(seats) - 1; last >= 0 && seats[last].host == next.host && seats[last].cores > 0 && next.cores > 0 {
			seats[last].cores += next.cores
		} else {
			seats = append(seats, next)
		}
	}
	return seats, nil
}

// force turns the host list of qrun -H into a placement. A job for Slurm gets only the names of the hosts, since
// Slurm divides a job among them itself.
func (t *tx) force(job *pbs.Job, seats []seat) (*forced, error) {
	force := &forced{}
	for _, s := range seats {
		force.hosts = append(force.hosts, s.host)
	}
	request, _, err := job.Request()
	if err == nil && t.g.Query.Backends().Plans(t.Config.BackendOf(t.Config.Queue(job.Queue))) {
		force.groups, err = seatGroups(request.Groups, seats)
	}
	return force, err
}

// seatGroups ties each chunk to a host, in the order of the list. It returns nil if the list only names the hosts to
// choose from: it lacks counts and has not one entry for each chunk, or the job itself names hosts or takes whole ones.
func seatGroups(groups []translate.Group, seats []seat) ([]translate.Group, error) {
	chunks := 0
	counted := len(seats) > 0 && !slices.ContainsFunc(seats, func(s seat) bool { return s.cores == 0 })
	for _, g := range groups {
		chunks += g.Count
		counted = counted && !g.WholeHost
		if g.Host != "" {
			return nil, nil
		}
	}
	if !counted && len(seats) != chunks {
		return nil, nil
	}
	mismatch := pbs.Refusef(pbs.InvalidRequest,
		"the cores in the host list do not add up to the job's nodes or chunks, in order")
	var seated []translate.Group
	seats = slices.Clone(seats)
	for _, g := range groups {
		for left := g.Count; left > 0; left -= g.Count {
			if len(seats) == 0 || (counted && seats[0].cores < g.Cores) {
				return nil, mismatch
			}
			g.Host, g.Count = seats[0].host, 1
			if counted {
				g.Count = min(left, seats[0].cores/g.Cores)
			}
			seats[0].cores -= g.Count * g.Cores
			if !counted || seats[0].cores == 0 {
				seats = seats[1:]
			}
			seated = append(seated, g)
		}
	}
	if len(seats) > 0 {
		return nil, mismatch
	}
	return seated, nil
}
