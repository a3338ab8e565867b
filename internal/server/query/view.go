package query

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/internal/server/snapshot"
	"github.com/pbsgate/pbsgate/translate"
)

// processorsAttribute is the request's core count. It is not Torque's, so it is sent only when asked for by name.
const processorsAttribute = pbs.AttrProcessors

// private lists the attributes that can hold secrets, which only the job's owner and managers see.
var private = []string{pbs.AttrSubmitArgs, pbs.AttrJobArguments, pbs.AttrInteractiveCommand}

// IsPrivate reports whether an attribute can hold secrets.
func IsPrivate(attribute string) bool { return slices.Contains(private, attribute) }

// view describes jobs to one caller.
type view struct {
	reader  *Reader
	state   *snapshot.State
	caller  access.Caller
	manager bool
	now     time.Time
	rows    []viewRow
	// members limits a family such as Resource_List to some of its members, unless the family itself was named.
	members map[string]bool
	// variables is the Variable_List of the job or array with the number variablesOf.
	variables   string
	variablesOf int64
	// listed is the Resource_List of the last job described, whose resources were listedOf. Like jobs come in runs.
	listed   []translate.Resource
	listedOf pbs.Resources
	err      error
}

// viewRow is an attribute, with its ways to a value looked up once for the whole list.
type viewRow struct {
	pbs.Attribute
	derived   func(*view, *pbs.Job) string
	ofAttempt func(*pbs.Job, time.Time) string
}

func newViewRow(a pbs.Attribute) viewRow { return viewRow{a, derived()[a.Name], ofAttempt()[a.Name]} }

func newView(r *Reader, s *snapshot.State, c access.Caller, names []string) *view {
	v := &view{
		reader: r, state: s, now: r.Now(), caller: c, manager: c.Role(s.Config) >= config.Manager,
		members: map[string]bool{}, variablesOf: -1,
	}
	if len(names) == 0 {
		return v
	}
	all := slices.Contains(names, api.AllAttributes)
	for _, row := range pbs.Attributes() {
		v.members[row.Name] = all || slices.Contains(names, row.Name)
		if v.members[row.Name] ||
			slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, row.Name+".") }) {
			v.rows = append(v.rows, newViewRow(row))
		}
	}
	for _, name := range names {
		v.members[name] = true
	}
	for _, name := range []string{processorsAttribute, pbs.AttrDeleting} {
		if v.members[name] {
			v.rows = append(v.rows, newViewRow(pbs.Attribute{Name: name}))
		}
	}
	return v
}

// describe overwrites out, and uses the room of its attributes again.
func (v *view) describe(job *pbs.Job, out *api.Job) {
	*out = api.Job{
		ID: job.FullID(), Name: api.Text(job.DisplayName()), User: job.Owner, Queue: job.Queue,
		State: string(v.state.StateOf(job)), Attributes: out.Attributes[:0],
	}
	if job.HasStarted() {
		out.CPUTime = translate.FormatTime(job.Attempt.Usage.CPUTime)
	}
	trusted := v.trusts(job)
	for i := range v.rows {
		row := &v.rows[i]
		if !trusted && IsPrivate(row.Name) {
			continue
		}
		if family, isFamily := v.family(job, row.Name); isFamily {
			for _, member := range family {
				if name := row.Name + "." + member.Name; v.members[row.Name] || v.members[name] {
					out.Attributes = append(out.Attributes, attribute(name, member.Value))
				}
			}
		} else if value := cmp.Or(v.value(job, row), row.Default); value != "" {
			out.Attributes = append(out.Attributes, api.Attribute{Name: row.Name, Value: api.Text(value), Time: row.Time})
		}
	}
}

func (v *view) trusts(job *pbs.Job) bool { return v.manager || v.caller.Owns(job) }

func (v *view) family(job *pbs.Job, name string) (members []translate.Resource, isFamily bool) {
	switch name {
	case pbs.AttrResourceList:
		if !slices.Equal(job.Resources, v.listedOf) {
			v.listed, v.listedOf = job.ResourceList(), job.Resources
		}
		return v.listed, true
	case pbs.AttrResourcesUsed:
		return job.ResourcesUsed(v.now), true
	case pbs.AttrReqInformation:
		return taskInformation(job), true
	}
	return nil, false
}

func (v *view) value(job *pbs.Job, row *viewRow) string {
	if row.derived != nil {
		return row.derived(v, job)
	}
	if row.ofAttempt != nil && job.HasStarted() {
		return row.ofAttempt(job, v.now)
	}
	if row.Get != nil {
		return row.Get(&job.Settings)
	}
	return ""
}

func taskInformation(job *pbs.Job) (list []translate.Resource) {
	if job.Tasks == "" {
		return nil
	}
	request, _, err := job.Request()
	if err != nil {
		return nil
	}
	for i, g := range request.Groups {
		add := func(name, value string) {
			list = append(list, translate.Resource{Name: name + "." + strconv.Itoa(i), Value: value})
		}
		add("task_count", strconv.Itoa(g.Count))
		if g.WholeHost {
			add("lprocs", "all")
		} else {
			add("lprocs", strconv.Itoa(g.Cores))
		}
		if g.Memory > 0 {
			add("memory", fmt.Sprintf("%dkb", g.Memory>>10))
		}
		if g.GPUs > 0 {
			add("gpus", strconv.Itoa(g.GPUs))
		}
	}
	return list
}

// variableList shows other users only the PBS_O_ variables, which some tools need for every listed job.
func (v *view) variableList(job *pbs.Job) string {
	if job.FromHistory {
		// Its number may be that of another user's job by now.
		return ""
	}
	if v.variablesOf == job.ID.Seq {
		return v.variables
	}
	payload, err := v.reader.Store.Payload(job.ID.Seq)
	if err != nil && v.reader.State().Job(job.ID) != nil {
		v.err = err
	}
	var entries []string
	for _, entry := range payload.Environment {
		if v.trusts(job) || strings.HasPrefix(entry, "PBS_O_") {
			entries = append(entries, variableEscapes().Replace(entry))
		}
	}
	v.variables, v.variablesOf = strings.Join(entries, ","), job.ID.Seq
	return v.variables
}

func (v *view) comment(job *pbs.Job) string {
	comment := v.situation(job)
	if job.Preempted == "" || job.HasStarted() || job.Completed != 0 {
		return comment
	}
	return strings.TrimSuffix(job.Preempted+". "+comment, ". ")
}

// situation prefers the backend's word on an open attempt, which is fresher than anything stored.
func (v *view) situation(job *pbs.Job) string {
	if job.IsOpen() {
		if backend := v.reader.Backends()[job.Attempt.Backend]; backend != nil {
			return cmp.Or(text.OneLine(backend.Explain(job.Attempt.Key)), job.Comment)
		}
	}
	if job.Comment != "" || job.State() != pbs.Queued {
		return job.Comment
	}
	for _, o := range obstacles(v.state, job) {
		// A slot limit keeps back only some of an array's elements.
		if o.cause != api.SlotLimit {
			return "Not Running: " + o.reason
		}
	}
	return ""
}

// depend shows what the job still waits for, and as the mirror of that, which jobs wait for it.
func (v *view) depend(job *pbs.Job) string {
	depends := job.Depends
	if job.FromHistory {
		return depends.Format(job.Suffixed)
	}
	for id := range v.state.Dependents(job.ID.Seq) {
		for _, d := range v.state.Row(id).Depends.After {
			if d.Job == job.ID && !d.IsForeign() && !id.IsElement() {
				depends.Before = append(depends.Before, pbs.Dependency{Event: d.Event, Job: id})
			}
		}
	}
	return depends.Format(job.Suffixed)
}
