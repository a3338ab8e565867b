package gateway

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Configure applies one qmgr directive.
func (g *Gateway) Configure(c Caller, d *api.Directive) (findings []translate.Finding, err error) {
	err = g.do(func(t *tx) error {
		next, found, err := t.config.Apply(d, t.roleFor(c, d), t.now)
		if err != nil {
			return t.explainForeignNode(d, err)
		}
		if err := t.checkNotInUse(d, next); err != nil {
			return err
		}
		if number := &next.Server.NextJobNumber; number.IsSet {
			t.setNextJob(int64(number.Value))
			*number = config.Optional[int]{}
		}
		t.config, t.change.Config, findings = next, next, found
		if d.Kind == api.Reservation {
			findings = append(findings, t.jobsInTheWay(next.Reservation(d.Name))...)
		}
		if d.Kind != api.Node && d.Kind != api.Reservation {
			t.allTouched = true
		}
		return nil
	})
	if err == nil {
		g.opts.Log.Info().Stringer("by", c).Interface("directive", d).Msg("The configuration was changed.")
	}
	if err == nil && d.Kind == api.Node && slices.ContainsFunc(d.Changes, putsInService) {
		g.opts.Native.Pardon(d.Name)
	}
	// qmgr shows findings only on a terminal, since scripts expect Torque's silence.
	for _, f := range findings {
		g.opts.Log.Warn().Str("object", strings.TrimSpace(string(d.Kind)+" "+d.Name)).Stringer("finding", f).
			Msg("A setting does less than it says.")
	}
	return findings, err
}

// putsInService matches what pbsnodes -c sends, and "state = free".
func putsInService(change api.Change) bool {
	return strings.EqualFold(change.Name, "state") && (change.Operator == "-=" || strings.EqualFold(change.Value, "free"))
}

func (t *tx) explainForeignNode(d *api.Directive, err error) error {
	if pbs.AsError(err).Code != pbs.UnknownNode {
		return err
	}
	for _, b := range t.config.Backends {
		if backend := t.g.backend(b.Name); backend != nil &&
			slices.ContainsFunc(backend.Nodes(), func(n backends.Node) bool { return n.Name == d.Name }) {
			return pbs.Refusef(pbs.Unsupported, "%s belongs to the Slurm backend %s; change it with scontrol", d.Name, b.Name)
		}
	}
	return err
}

// checkNotInUse refuses to take away what unfinished jobs stand on.
func (t *tx) checkNotInUse(d *api.Directive, next *config.Config) error {
	if d.Kind == api.Queue && d.Command != api.Create {
		if queue := next.Queue(d.Name); queue != nil && queue.Type == t.config.Queue(d.Name).Type {
			return nil
		}
	} else if d.Command != api.Remove {
		return nil
	}
	for job := range t.rows() {
		switch {
		case d.Kind == api.Queue && job.Queue == d.Name && job.Completed == 0:
			return pbs.Refuse(pbs.QueueBusy).
				WithHint("a queue cannot be deleted or change its type while it holds jobs, such as %s", job.FullID())
		case !job.IsOpen():
		case d.Kind == api.Backend && job.Attempt.Backend == d.Name,
			d.Kind == api.Node && job.Attempt.Backend == backends.Native && slices.ContainsFunc(job.Attempt.Slots, func(s backends.Slot) bool { return s.Host == d.Name }):
			return pbs.Refusef(pbs.InvalidRequest, "%s %s still has job %s", d.Kind, d.Name, job.FullID())
		}
	}
	return nil
}

// Objects describes all configured objects of one kind.
func (g *Gateway) Objects(c Caller, kind api.Kind) (*api.Objects, error) {
	s := g.published.Load()
	reply := &api.Objects{Server: g.opts.Identity.Name, Objects: []api.Object{}}
	add := func(name string, attributes api.Attributes) {
		reply.Objects = append(reply.Objects, api.Object{Name: name, Attributes: attributes})
	}
	switch kind {
	case api.Server:
		add(reply.Server, s.config.Server.Describe(s.serverStatus()))
	case api.Queue:
		counts := s.countStates()
		for _, q := range s.config.Queues {
			mtime := api.Attribute{Name: "mtime", Value: api.Text(strconv.FormatInt(q.Modified, 10)), Time: true}
			add(q.Name, q.Describe(append(counts[q.Name].attributes(), mtime)))
		}
	case api.Backend:
		for _, b := range s.config.Backends {
			add(b.Name, b.Describe())
		}
	case api.Reservation:
		for _, r := range s.config.Reservations {
			add(r.Name, r.Describe())
		}
	case api.Node:
		reply.Objects = g.describeNodes(s, c)
	default:
		return nil, pbs.Refusef(pbs.InvalidRequest, "%q is not server, queue, node, backend or reservation", kind)
	}
	return reply, nil
}

func attribute(name, value string) api.Attribute {
	return api.Attribute{Name: name, Value: api.Text(value)}
}

func (s *state) serverStatus() api.Attributes {
	serverState := "Idle"
	if s.config.Server.Scheduling.Value {
		serverState = "Active"
	}
	return append(s.countStates()[""].attributes(), attribute("server_state", serverState),
		attribute("pbs_version", pbs.TorqueVersion), attribute("next_job_number", strconv.FormatInt(s.nextJob, 10)))
}

type stateCounts map[pbs.State]int

// countStates counts jobs and elements by queue. The empty name stands for the server.
func (s *state) countStates() map[string]stateCounts {
	counts := map[string]stateCounts{}
	add := func(queue string, state pbs.State, n int) {
		for _, name := range [...]string{queue, ""} {
			if counts[name] == nil {
				counts[name] = stateCounts{}
			}
			counts[name][state] += n
		}
	}
	for key, n := range s.plain {
		add(key.queue, key.state, n)
	}
	s.arrays.Ascend(func(seq int64) bool {
		record := s.row(pbs.ID{Seq: seq, Index: pbs.WholeArray})
		add(record.Queue, pbs.Completed, record.Array.Discarded.Len())
		if pending := record.Array.Pending; len(pending) > 0 {
			add(record.Queue, s.stateOf(record.Element(pending[0].First)), pending.Len())
		}
		for element := range s.elementRows(seq) {
			add(element.Queue, s.stateOf(element), 1)
		}
		return true
	})
	return counts
}

func (c stateCounts) attributes() api.Attributes {
	total := 0
	for _, n := range c {
		total += n
	}
	return api.Attributes{
		attribute("total_jobs", strconv.Itoa(total)),
		attribute("state_count", fmt.Sprintf("Transit:0 Queued:%d Held:%d Waiting:%d Running:%d Exiting:0 Complete:%d ",
			c[pbs.Queued], c[pbs.Held], c[pbs.Waiting], c[pbs.Running]+c[pbs.Suspended], c[pbs.Completed])),
	}
}

func (g *Gateway) describeNodes(s *state, c Caller) []api.Object {
	objects := []api.Object{}
	configured, conventions := map[string]*config.Node{}, s.config.Server.Conventions()
	for _, n := range s.config.Nodes {
		configured[n.Name] = n
	}
	for _, n := range g.opts.Native.Nodes() {
		if node := configured[n.Name]; node != nil {
			live := nodeStatus(n, conventions)
			if !node.GPUs.IsSet && n.GPUs > 0 {
				live = append(live, api.Attribute{Name: "gpus", Value: api.Text(strconv.Itoa(n.GPUs)), ReadOnly: true})
			}
			objects = append(objects, api.Object{Name: n.Name, Attributes: node.Describe(live)})
		}
	}
	for _, b := range s.config.Backends {
		backend := g.backend(b.Name)
		if backend == nil {
			continue
		}
		for _, n := range withForeigners(backend.Nodes(), b.Name, g.visibleForeigners(s, c, b.Name)) {
			node := config.Node{
				Cores: config.Optional[int]{
					Value: n.Cores,
					IsSet: true,
				},
				GPUs:       config.Optional[int]{Value: n.GPUs, IsSet: n.GPUs > 0},
				Properties: n.Features,
				Note:       n.Note,
			}
			attributes := append(node.Describe(nodeStatus(n, conventions)), attribute("backend", b.Name))
			// These count all jobs, also those that the caller may not see.
			if n.BusyCores > 0 {
				attributes = append(attributes, attribute("dedicated_threads", strconv.Itoa(n.BusyCores)))
			}
			if n.BusyGPUs > 0 {
				attributes = append(attributes, attribute("dedicated_gpus", strconv.Itoa(n.BusyGPUs)))
			}
			for i := range attributes {
				attributes[i].ReadOnly = true
			}
			objects = append(objects, api.Object{Name: n.Name, Attributes: attributes})
		}
	}
	return objects
}

func nodeStatus(n backends.Node, conventions pbs.Conventions) api.Attributes {
	var states, jobs []string
	for i, applies := range [...]bool{n.Down, n.Offline, n.Full} {
		if applies {
			states = append(states, [...]string{"down", "offline", "job-exclusive"}[i])
		}
	}
	if states == nil {
		states = []string{"free"}
	}
	live := api.Attributes{attribute("state", strings.Join(states, ","))}
	for _, tenant := range n.Jobs {
		for _, cores := range conventions.FormatCores(tenant.Cores) {
			jobs = append(jobs, cores+"/"+tenant.JobID)
		}
	}
	separator := ","
	if conventions.ExpandedHosts {
		separator = ", "
	}
	if jobs != nil {
		live = append(live, attribute("jobs", strings.Join(jobs, separator)))
	}
	if !n.Reported.IsZero() {
		status := fmt.Sprintf(
			"opsys=linux,totmem=%[1]dkb,availmem=%[2]dkb,physmem=%[1]dkb,ncpus=%[3]d,loadave=%.2[4]f,rectime=%[5]d",
			n.Memory>>10, n.FreeMemory>>10, n.Cores, n.Load, n.Reported.Unix())
		if n.Message != "" {
			status += ",message=" + n.Message
		}
		live = append(live, attribute("status", status))
	}
	return live
}
