package query

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/translate"
)

func foreignNumber(f *backends.Foreigner) pbs.ID {
	switch {
	case f.Waiting != "":
		return pbs.ID{Seq: f.Number, Index: pbs.WholeArray}
	case f.Index >= 0:
		return pbs.ID{Seq: f.Number, Index: f.Index}
	}
	return pbs.ID{Seq: f.Number, Index: pbs.Plain}
}

func foreignID(backend string, f *backends.Foreigner) string {
	return foreignNumber(f).String() + "@" + backend
}

func foreignState(f *backends.Foreigner) pbs.State {
	switch {
	case f.Phase == backends.Ended:
		return pbs.Completed
	case f.Phase == backends.Suspended:
		return pbs.Suspended
	case f.Phase == backends.Running:
		return pbs.Running
	case f.Held || strings.HasPrefix(f.Reason, "Dependency"):
		return pbs.Held
	case f.Reason == "BeginTime":
		return pbs.Waiting
	}
	return pbs.Queued
}

func foreignWait(f *backends.Foreigner) string {
	if f.Reason == "" {
		return "pending in Slurm"
	}
	return "pending in Slurm, for the reason " + f.Reason
}

func epoch(t time.Time) int64 { return max(t.Unix(), 0) }

// describeForeign gives the attributes that Slurm tells, as far as they were asked for.
func (v *view) describeForeign(backend string, f *backends.Foreigner) *api.Job {
	out := &api.Job{
		ID: foreignID(backend, f), Name: api.Text(f.Name), User: f.User, Queue: f.Partition,
		State: string(foreignState(f)),
	}
	if len(v.rows) == 0 {
		return out
	}
	values := map[string]string{
		pbs.AttrJobName:      f.Name,
		pbs.AttrJobOwner:     f.User + "@" + backend,
		pbs.AttrJobState:     out.State,
		pbs.AttrQueue:        f.Partition,
		pbs.AttrServer:       backend,
		"Account_Name":       f.Account,
		pbs.AttrEUser:        f.User,
		pbs.AttrEGroup:       f.Group,
		pbs.AttrWorkDir:      f.WorkDir,
		pbs.AttrArrayRequest: f.Waiting,
		pbs.AttrCTime:        pbs.NonZero(epoch(f.Submitted)),
		pbs.AttrQTime:        pbs.NonZero(epoch(f.Submitted)),
		pbs.AttrCompTime:     pbs.NonZero(epoch(f.Ended)),
		pbs.AttrBackend:      backend,
		pbs.AttrSlurmJobID:   strconv.FormatInt(f.Number, 10),
		processorsAttribute:  pbs.NonZero(f.Cores),
	}
	families := map[string][]translate.Resource{
		pbs.AttrResourceList: {{Name: "nodect", Value: strconv.Itoa(f.Nodes)}, {Name: "procs", Value: strconv.Itoa(f.Cores)}},
	}
	if f.Walltime > 0 {
		families[pbs.AttrResourceList] = append(families[pbs.AttrResourceList],
			translate.Resource{Name: "walltime", Value: translate.FormatTime(f.Walltime)})
	}
	switch {
	case f.Phase == backends.Waiting:
		values[pbs.AttrComment] = "Not Running: " + foreignWait(f)
	case len(f.Hosts) > 0:
		values[pbs.AttrExecHost], values[pbs.AttrStartTime] = foreignExecHost(f), pbs.NonZero(epoch(f.Started))
		families[pbs.AttrResourcesUsed] = []translate.Resource{{Name: "walltime", Value: translate.FormatTime(f.Elapsed)}}
	}
	if f.Phase == backends.Ended {
		values[pbs.AttrExitStatus] = strconv.Itoa(f.ExitStatus)
	}
	for _, row := range v.rows {
		for _, member := range families[row.Name] {
			if name := row.Name + "." + member.Name; v.members[row.Name] || v.members[name] {
				out.Attributes = append(out.Attributes, attribute(name, member.Value))
			}
		}
		if value := values[row.Name]; value != "" {
			out.Attributes = append(out.Attributes, api.Attribute{Name: row.Name, Value: api.Text(value), Time: row.Time})
		}
	}
	return out
}

func foreignExecHost(f *backends.Foreigner) string {
	hosts := make([]string, len(f.Hosts))
	for i, share := range f.Hosts {
		hosts[i] = share.Host + "/0"
		if share.Cores > 1 {
			hosts[i] += fmt.Sprintf("-%d", share.Cores-1)
		}
	}
	return strings.Join(hosts, "+")
}

// withForeigners adds the running jobs to their nodes, on cores that no other job shows. Their list may be older than
// that of the nodes, so no node gets more than it has.
func withForeigners(nodes []backends.Node, backend string, foreigners []*backends.Foreigner) []backends.Node {
	places, taken := make(map[string]int, len(nodes)), make([]int, len(nodes))
	for i, n := range nodes {
		places[n.Name] = i
		for _, tenant := range n.Jobs {
			taken[i] += len(tenant.Cores)
		}
	}
	for _, f := range foreigners {
		for _, share := range f.Hosts {
			i, known := places[share.Host]
			if !known || f.Phase != backends.Running || taken[i] >= nodes[i].Cores || nodes[i].BusyCores == 0 {
				continue
			}
			tenant := backends.Tenant{JobID: foreignID(backend, f)}
			for ; len(tenant.Cores) < share.Cores && taken[i] < nodes[i].Cores; taken[i]++ {
				tenant.Cores = append(tenant.Cores, taken[i])
			}
			nodes[i].Jobs = append(nodes[i].Jobs, tenant)
		}
	}
	return nodes
}

// foreignStandings yields the foreign jobs that belong in a line.
func (r *Reader) foreignStandings(s *snapshot.State, c access.Caller, q api.LineQuery) iter.Seq[api.Standing] {
	matches := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return func(yield func(api.Standing) bool) {
		// A queue or a QOS is the server's own, and has none of them.
		if !q.Foreign || q.Queue != "" || q.QOS != "" {
			return
		}
		for _, backend := range s.Config.Backends {
			for _, f := range r.visibleForeigners(s, c, backend.Name) {
				if !matches(q.User, f.User) || !matches(q.Group, f.Group) || !matches(q.Account, f.Account) {
					continue
				}
				standing := foreignStanding(backend.Name, f, r.Now())
				if slices.Contains(q.Sections, standing.Section) && !yield(standing) {
					return
				}
			}
		}
	}
}

func foreignStanding(backend string, f *backends.Foreigner, now time.Time) api.Standing {
	out := api.Standing{
		ID: foreignID(backend, f), Name: api.Text(f.Name), User: f.User, Group: f.Group, Account: api.Text(f.Account),
		Queue: f.Partition, Backend: backend, Section: api.Active, State: string(foreignState(f)), Processors: f.Cores,
		Nodes: f.Nodes, Walltime: int64(f.Walltime.Seconds()), Submitted: epoch(f.Submitted),
		Eligible: epoch(f.Submitted),
	}
	if f.Phase == backends.Waiting {
		out.Section, out.Waits = api.Idle, []api.Wait{{Cause: api.AtBackend, Reason: api.Text(foreignWait(f))}}
		if foreignState(f) != pbs.Queued {
			out.Section = api.Blocked
		}
		if f.Started.After(now) {
			out.Forecast = &api.Forecast{Start: f.Started.Unix(), Certainty: api.Estimated}
		}
		// A list that Slurm has cut short cannot be counted.
		indexes, _, _ := pbs.ParseArrayRequest(f.Waiting)
		out.Elements = indexes.Len()
		return out
	}
	out.Started, out.Elapsed = epoch(f.Started), int64(f.Elapsed.Seconds())
	for _, share := range f.Hosts {
		out.Allocated = append(out.Allocated, api.HostShare(share))
	}
	if f.Phase == backends.Ended {
		out.Section = api.Completed
		out.Completed = epoch(f.Ended)
		out.ExitStatus = new(f.ExitStatus)
		out.Removed = len(f.Hosts) == 0
	}
	return out
}

// foreignRank is [survey.rank] for a foreign job.
func foreignRank(standing *api.Standing) int64 {
	if standing.Section == api.Active && standing.Walltime > 0 {
		return standing.Walltime - standing.Elapsed
	}
	return cmp.Or(standing.Forecast, &api.Forecast{Start: math.MaxInt64}).Start
}
