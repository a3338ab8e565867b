package query

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
)

// sections are in the order of a line.
var sections = []api.Section{api.Active, api.Idle, api.Blocked, api.Completed}

// survey is the jobs together with the planners' line, from about the same moment.
type survey struct {
	*snapshot.State
	reader *Reader
	now    time.Time
	line   []backends.Standing
	// turns holds each attempt's index in line, and lastTurns that of each array's last waiting element.
	turns     map[backends.Key]int
	lastTurns map[int64]int
}

func (r *Reader) survey() *survey {
	s := &survey{State: r.State(), reader: r, now: r.Now(), lastTurns: map[int64]int{}}
	for _, planner := range r.Backends().Planners() {
		s.line = append(s.line, planner.Line()...)
	}
	s.turns = make(map[backends.Key]int, len(s.line))
	for turn, standing := range s.line {
		s.turns[standing.Key] = turn
		if standing.Key.Index >= 0 {
			s.lastTurns[standing.Key.Job] = turn
		}
	}
	return s
}

// Line lists the jobs that the caller may see, as a scheduler sees them. An array's elements that have no rows share
// one entry.
func (r *Reader) Line(c access.Caller, q api.LineQuery) (*api.Line, error) {
	for _, section := range q.Sections {
		if !slices.Contains(sections, section) {
			return nil, pbs.Refusef(pbs.InvalidRequest, "%q is not active, idle, blocked or completed", section)
		}
	}
	if len(q.Sections) == 0 {
		q.Sections = []api.Section{api.Active, api.Idle, api.Blocked}
	}
	s := r.survey()
	if q.Queue != "" && s.Config.Queue(q.Queue) == nil {
		return nil, pbs.Refuse(pbs.UnknownQueue)
	}
	type entry struct {
		*api.Standing
		section int
		rank    int64
	}
	var entries []entry
	seesAll, ended := c.SeesAll(s.Config), slices.Contains(q.Sections, api.Completed)
	isShown := func(kind *pbs.Job) bool { return (seesAll || c.Owns(kind)) && (kind.Completed == 0 || ended) }
	for job := range s.Scan(isShown) {
		if !s.hasCredentials(job, q.Credentials) || (job.Array != nil && len(job.Array.Pending) == 0) {
			continue
		}
		if standing := s.standing(job); slices.Contains(q.Sections, standing.Section) {
			entries = append(entries, entry{&standing, slices.Index(sections, standing.Section), s.rank(job, &standing)})
		}
	}
	for standing := range r.foreignStandings(s.State, c, q) {
		entries = append(entries, entry{&standing, slices.Index(sections, standing.Section), foreignRank(&standing)})
	}
	slices.SortStableFunc(entries,
		func(a, b entry) int { return cmp.Or(cmp.Compare(a.section, b.section), cmp.Compare(a.rank, b.rank)) })
	line := &api.Line{
		Time: r.Now().Unix(), Capacity: r.capacity(), Weights: weightsOf(s.Config),
		Jobs: make([]api.Standing, len(entries)),
	}
	for i, e := range entries {
		line.Jobs[i] = *e.Standing
	}
	return line, nil
}

func (s *survey) hasCredentials(job *pbs.Job, who api.Credentials) bool {
	matches := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return matches(who.User, job.Owner) && matches(who.Group, job.Group) && matches(who.Queue, job.Queue) &&
		matches(who.Account, cmp.Or(job.Account, job.Project)) && (who.QOS == "" || who.QOS == qosOf(s.State, job))
}

// rank orders a job within its section. The idle jobs of other backends follow the native line, by their start.
func (s *survey) rank(job *pbs.Job, standing *api.Standing) int64 {
	turn, inLine := s.turn(job)
	switch {
	case standing.Section == api.Active && standing.Walltime > 0:
		return standing.Walltime - standing.Elapsed
	case standing.Section == api.Idle && inLine && job.IsOpen():
		return 2 * int64(turn)
	case standing.Section == api.Idle && inLine:
		return 2*int64(turn) + 1
	case standing.Section == api.Idle && standing.Forecast != nil:
		return standing.Forecast.Start
	case job.Array != nil:
		return math.MaxInt64
	}
	return math.MaxInt64 - 1
}

// turn finds the job in the native line. Elements that their array has yet to let go follow its last one there.
func (s *survey) turn(job *pbs.Job) (turn int, found bool) {
	if job.IsOpen() {
		turn, found = s.turns[job.Attempt.Key]
	} else {
		turn, found = s.lastTurns[job.ID.Seq]
	}
	return turn, found
}

func (s *survey) standing(job *pbs.Job) api.Standing {
	out := s.particulars(job)
	switch {
	case job.Completed != 0:
		out.Section = api.Completed
	case job.IsOpen() && job.Attempt.Phase != backends.Waiting:
		out.Section = api.Active
	default:
		s.placeInLine(job, &out)
	}
	return out
}

func (s *survey) placeInLine(job *pbs.Job, out *api.Standing) {
	out.Section = api.Idle
	if obstacles := obstacles(s.State, job); len(obstacles) > 0 {
		out.Section = api.Blocked
		for _, o := range obstacles {
			out.Waits = append(out.Waits, api.Wait{Cause: o.cause, Reason: api.Text(o.reason)})
		}
		if len(obstacles) == 1 && job.Deferred {
			out.Forecast = &api.Forecast{Start: job.StartTime, Certainty: api.NotBefore}
		}
		return
	}
	if turn, found := s.turn(job); found {
		standing := s.line[turn]
		out.Priority = new(api.Priority(standing.Priority))
		if standing.Blocked != "" {
			applyOutlook(out, backends.Outlook{Reason: standing.Blocked, Blocked: true})
		} else if job.IsOpen() {
			applyOutlook(out, backends.Outlook{Start: standing.Reserved, Certainty: backends.Reserved})
		}
	}
	switch {
	case !job.IsOpen():
		out.Waits = append(out.Waits,
			api.Wait{Cause: api.ArrayTurn, Reason: "earlier elements of the array have yet to start"})
	case !s.reader.Backends().Plans(job.Attempt.Backend):
		applyOutlook(out, s.reader.outlookOf(job))
	}
}

// outlookOf asks the backend of an open attempt. The native one plays its line forward, which is costly.
func (r *Reader) outlookOf(job *pbs.Job) backends.Outlook {
	if backend := r.Backends()[job.Attempt.Backend]; backend != nil {
		return backend.Outlook(job.Attempt.Key)
	}
	return backends.Outlook{}
}

func applyOutlook(out *api.Standing, outlook backends.Outlook) {
	if outlook.Blocked {
		out.Section = api.Blocked
	}
	if outlook.Reason != "" {
		out.Waits = []api.Wait{{Cause: api.AtBackend, Reason: api.Text(text.OneLine(outlook.Reason))}}
	}
	if !outlook.Start.IsZero() {
		out.Forecast = &api.Forecast{
			Start: outlook.Start.Unix(), Certainty: api.Certainty(outlook.Certainty), Hosts: outlook.Hosts,
		}
	}
}

// particulars fills in all that does not depend on other jobs.
func (s *survey) particulars(job *pbs.Job) api.Standing {
	out := api.Standing{
		ID: job.FullID(), Name: api.Text(job.DisplayName()), User: job.Owner, Group: job.Group, Queue: job.Queue,
		Account: api.Text(cmp.Or(job.Account, job.Project)), State: string(s.StateOf(job)),
		Walltime: int64(job.Walltime().Seconds()), Submitted: job.Created, Eligible: job.Eligible,
		Completed: job.Completed, ExitStatus: job.ExitStatus,
		Removed: job.Completed != 0 && job.Array == nil && (!job.HasStarted() || job.Attempt.Intent == pbs.Delete),
	}
	request, _, _ := job.Request() // It was read when the job was admitted.
	if len(request.Groups) > 0 {
		out.Features = api.Convert[api.Text](request.Groups[0].Features)
	}
	out.QOS, out.Holds = qosOf(s.State, job), string(job.Holds)
	out.Precedence, _ = job.SystemPriorityParts()
	if job.Array != nil {
		out.Elements = job.Array.Pending.Len()
	}
	if job.Attempt != nil {
		out.Backend = job.Attempt.Backend
	} else if queue := s.Config.Queue(job.Queue); queue != nil && queue.Type == config.Execution {
		out.Backend = s.Config.BackendOf(queue)
	}
	if job.HasStarted() {
		out.Started = job.Attempt.Started.Unix()
		out.Elapsed = int64(job.Elapsed(s.now).Seconds())
		out.CPUTime = int64(job.Attempt.Usage.CPUTime.Seconds())
	}
	if shares := allocated(job); len(shares) > 0 {
		out.Allocated, out.Nodes = shares, len(shares)
		for _, share := range shares {
			out.Processors += share.Cores
		}
		return out
	}
	out.Processors = request.Processors()
	for _, group := range request.Groups {
		out.Nodes += group.Count
	}
	return out
}

func allocated(job *pbs.Job) (shares []api.HostShare) {
	if job.Attempt == nil {
		return nil
	}
	for _, slot := range job.Attempt.Slots {
		shares = append(shares,
			api.HostShare{Host: slot.Host, Cores: len(slot.Cores), GPUs: len(slot.GPUs), Memory: slot.Memory})
	}
	return shares
}

func weightsOf(c *config.Config) api.Priority {
	p := c.Policy()
	return api.Priority{
		Wait: p.WaitWeight, Queue: p.QueueWeight, Job: p.JobWeight, Size: p.SizeWeight,
		Expansion: p.ExpansionWeight, Parties: 1, System: 1,
		FairShare: float64(countIf(c.FairShare().Enabled)),
	}
}

// capacity counts a node once, also if several backends lead to it.
func (r *Reader) capacity() (total api.Capacity) {
	type load struct{ cores, ours, all int }
	loads := map[string]load{}
	for _, backend := range r.Backends() {
		for _, n := range backend.Nodes() {
			l := loads[n.Name]
			for _, tenant := range n.Jobs {
				l.ours += len(tenant.Cores)
			}
			l.all = max(l.all, l.ours, n.BusyCores)
			if l.all > 0 || (!n.Down && !n.Offline) {
				l.cores = max(l.cores, n.Cores)
			}
			loads[n.Name] = l
		}
	}
	for _, l := range loads {
		total.Nodes++
		total.UpNodes += countIf(l.cores > 0)
		total.BusyNodes += countIf(l.all > 0)
		total.UpCores += l.cores
		total.BusyCores += min(l.all, l.cores)
	}
	return total
}
