package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/hostlist"
)

type jobsReply struct {
	envelope
	Jobs []jobRecord
}

type jobRecord struct {
	ID            int64  `json:"job_id"`
	UID           uint32 `json:"user_id"`
	User          string `json:"user_name"`
	Name, Comment string
	State         list   `json:"job_state"`
	Reason        string `json:"state_reason"`
	Started       number `json:"start_time"`
	Ended         number `json:"end_time"`
	Exit          exit   `json:"exit_code"`
	// Switched is when the job was last suspended or resumed, and RanBefore the seconds that it had run by then.
	Switched  number `json:"suspend_time"`
	RanBefore number `json:"pre_sus_time"`
	Nodes     string
	Resources resources `json:"job_resources"`
}

// Jobs lists the jobs that the controller remembers, of every user.
func (c *Client) Jobs(ctx context.Context) ([]Job, error) {
	var reply jobsReply
	if err := c.read(ctx, "jobs", &reply); err != nil {
		return nil, err
	}
	if len(reply.Jobs) == 0 {
		// A job that is missing is taken for lost, so an empty list has to be the controller's own word.
		if err := c.confirmEmpty(ctx, reply.Jobs != nil); err != nil {
			return nil, err
		}
	}
	jobs := make([]Job, len(reply.Jobs))
	for i, record := range reply.Jobs {
		jobs[i] = c.job(record)
	}
	return jobs, nil
}

// Job reads the job, or the part of a heterogeneous job, that has this id.
func (c *Client) Job(ctx context.Context, id int64) (Job, error) {
	return c.jobAs(ctx, c.config.Self, id)
}

func (c *Client) jobAs(ctx context.Context, user string, id int64) (Job, error) {
	a, err := c.served(ctx)
	if err != nil {
		return Job{}, err
	}
	var reply jobsReply
	if err := c.call(ctx, a, request{method: http.MethodGet, path: a.path(jobPath(id)), user: user}, &reply); err != nil {
		return Job{}, err
	}
	if err := reply.failure(); err != nil {
		return Job{}, err
	}
	for _, record := range reply.Jobs {
		if record.ID == id {
			return c.job(record), nil
		}
	}
	return Job{}, fmt.Errorf("%w: the reply has neither job %d nor an error", ErrUnavailable, id)
}

func (c *Client) job(r jobRecord) Job {
	job := Job{
		ID: r.ID, User: r.User, Name: r.Name, Comment: r.Comment, State: stateOf(r.State), Reason: reasonOf(r.Reason),
		Started: r.Started.time(), Ended: r.Ended.time(), ExitCode: r.Exit.code, Signal: r.Exit.signal,
		Hosts: allocations(r.Nodes, r.Resources),
	}
	if r.Switched != 0 && r.Started != 0 {
		job.Paused = time.Duration(max(r.Switched-r.Started-r.RanBefore, 0)) * time.Second
		job.RanBefore = time.Duration(r.RanBefore) * time.Second
	}
	if job.User == "" {
		job.User = strconv.FormatUint(uint64(r.UID), 10)
		if user, err := c.users.ByUID(r.UID); err == nil {
			job.User = user.Name
		}
	}
	return job
}

// stateOf reduces a base state and its flags to one state.
func stateOf(words list) State {
	switch {
	case words.has(string(Completing), "STAGE_OUT"):
		return Completing
	case words.has(string(Configuring), "POWER_UP_NODE") && (len(words) == 1 || words.has(string(Running))):
		return Configuring
	}
	for _, base := range []State{Pending, Running, Suspended, Completed, Cancelled, Failed, Timeout, NodeFail, Preempted, BootFail, Deadline, OutOfMemory} {
		if words.has(string(base)) {
			return base
		}
	}
	// v0.0.38 shows a flag in place of the base state. None of them means that the job has ended.
	if words.has("STOPPED", "SIGNALING", "RESIZING") {
		return Running
	}
	return Pending
}

func reasonOf(reason string) string {
	if reason == "None" {
		return ""
	}
	return reason
}

// resources holds the number of CPUs on each host.
type resources map[string]int

func (r *resources) UnmarshalJSON(data []byte) error {
	var value struct {
		// Up to v0.0.40 there are only the cores, and Nodes is a string.
		Allocated []struct {
			Name    string `json:"nodename"`
			Sockets map[string]struct{ Cores map[string]string }
		} `json:"allocated_nodes"`
		Nodes json.RawMessage
	}
	var nodes struct {
		Allocation []struct {
			Name string
			CPUs struct{ Count int }
		}
	}
	// The counts are a nicety: a form that is not known must not hide the states of all jobs.
	if json.Unmarshal(data, &value) != nil || (bytes.HasPrefix(value.Nodes, []byte("{")) && json.Unmarshal(value.Nodes, &nodes) != nil) {
		return nil //nolint:nilerr // See above.
	}
	*r = resources{}
	for _, node := range value.Allocated {
		for _, socket := range node.Sockets {
			for _, status := range socket.Cores {
				if strings.HasPrefix(status, "allocated") {
					(*r)[node.Name]++
				}
			}
		}
	}
	for _, node := range nodes.Allocation {
		(*r)[node.Name] = node.CPUs.Count
	}
	return nil
}

func allocations(nodes string, cpus resources) []Allocation {
	hosts, err := hostlist.Expand(nodes)
	if err != nil || nodes == "None assigned" {
		return nil
	}
	var all []Allocation
	for _, host := range hosts {
		all = append(all, Allocation{Host: host, CPUs: cpus[host]})
	}
	return all
}

type accountedReply struct {
	envelope
	Jobs []struct {
		ID                int64 `json:"job_id"`
		User, Name, Nodes string
		Comment           struct{ Job string }
		State             struct {
			Current list
			Reason  string
		}
		Time struct{ Start, End, Suspended number }
		Exit exit `json:"exit_code"`
	}
}

// Accounted reads slurmdbd's record of a job. It returns [ErrUnknownJob] also if there is no slurmdbd. Comment is empty
// unless the site stores comments. Slurm 22.05 leaves out User, and gives a job that has [Failed] an ExitCode of zero.
func (c *Client) Accounted(ctx context.Context, id int64) (Job, error) {
	a, err := c.served(ctx)
	if err != nil {
		return Job{}, err
	}
	var reply accountedReply
	err = c.send(ctx, request{method: http.MethodGet, path: "/slurmdb/" + a.version + "/" + jobPath(id), user: c.config.Self}, &reply)
	if storage := reply.Meta.Plugin.Accounting; errors.Is(err, errNoSuchPath) || (storage != nil && !strings.HasSuffix(*storage, "slurmdbd")) {
		return Job{}, fmt.Errorf("%w: slurmrestd serves no accounting records", ErrUnknownJob)
	}
	if err == nil {
		err = reply.failure()
	}
	if err != nil {
		return Job{}, err
	}
	// Of several records with one id, the last is the newest.
	for _, r := range slices.Backward(reply.Jobs) {
		if r.ID == id {
			return Job{
				ID: id, User: r.User, Name: r.Name, Comment: r.Comment.Job, State: stateOf(r.State.Current), Reason: reasonOf(r.State.Reason),
				Started: r.Time.Start.time(), Ended: r.Time.End.time(), ExitCode: r.Exit.code, Signal: r.Exit.signal, Hosts: allocations(r.Nodes, nil),
				Paused: time.Duration(r.Time.Suspended) * time.Second,
			}, nil
		}
	}
	return Job{}, fmt.Errorf("%w: slurmdbd has no record of job %d", ErrUnknownJob, id)
}
