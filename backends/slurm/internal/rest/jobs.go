package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// jobsReply is read one job at a time, since the text of 100,000 takes a gigabyte.
type jobsReply struct {
	envelope
	convert func(*jobRecord) Job
	// jobs is nil if the reply has no list.
	jobs []Job
}

func (r *jobsReply) readFrom(d *json.Decoder) error {
	if opening, err := d.Token(); err != nil || opening != json.Delim('{') {
		return errors.Join(err, errors.New("it is no object"))
	}
	for d.More() {
		key, err := d.Token()
		switch {
		case err != nil:
		case key == "jobs":
			err = r.readJobs(d)
		case key == "errors":
			err = d.Decode(&r.Errors)
		default:
			err = d.Decode(&json.RawMessage{})
		}
		if err != nil {
			return err
		}
	}
	_, err := d.Token()
	return err
}

func (r *jobsReply) readJobs(d *json.Decoder) error {
	if opening, err := d.Token(); err != nil || opening == nil {
		return err
	}
	r.jobs = []Job{}
	for d.More() {
		var record jobRecord
		if err := d.Decode(&record); err != nil {
			return err
		}
		r.jobs = append(r.jobs, r.convert(&record))
	}
	_, err := d.Token()
	return err
}

// Jobs lists all jobs that the controller remembers and lets the user see. On a large cluster that takes many seconds.
func (c *Client) Jobs(ctx context.Context, user string) ([]Job, error) {
	reply := jobsReply{convert: c.job}
	err := c.ask(ctx, request{path: "jobs", user: user, timeout: listTimeout}, &reply)
	if err == nil && len(reply.jobs) == 0 {
		err = c.confirmEmpty(ctx, reply.jobs != nil)
	}
	return reply.jobs, err
}

// Records reads, with the user's rights, all that has this id: a job, the parts of a heterogeneous one, or the elements
// of an array.
func (c *Client) Records(ctx context.Context, user string, id int64) ([]Job, error) {
	if c.detour.isTaken() {
		return c.recordsByDetour(ctx, user, id)
	}
	reply := jobsReply{convert: c.job}
	err := c.ask(ctx, request{path: jobPath(id), user: user}, &reply)
	if id >= firstFederatedID && errors.Is(err, ErrUnexplained) {
		return c.recordsByDetour(ctx, user, id)
	}
	if err != nil {
		return nil, err
	}
	if len(reply.jobs) == 0 {
		return nil, errorf(ErrUnavailable, "the reply has neither job %d nor an error", id)
	}
	return reply.jobs, nil
}

// Job reads the one record that has this id.
func (c *Client) Job(ctx context.Context, id int64) (Job, error) {
	records, err := c.Records(ctx, c.config.Self, id)
	if err != nil {
		return Job{}, err
	}
	return Find(records, id)
}

// Find picks the record that has this id.
func Find(records []Job, id int64) (Job, error) {
	i := slices.IndexFunc(records, func(job Job) bool { return job.ID == id })
	if i < 0 {
		return Job{}, fmt.Errorf("%w: the id %d is that of an array", ErrUnknownJob, id)
	}
	return records[i], nil
}

type statesReply struct {
	envelope
	Jobs []struct {
		// ID is text, such as "7+0" for the first part of a heterogeneous job.
		ID    string `json:"job_id"`
		State list
	}
}

// statesPerRequest keeps the URL within what proxies take.
const statesPerRequest = 200

// States reads the states of many jobs at little cost, with an empty one for each that Slurm does not know. Before
// Slurm 23.11.5 it fails with [errors.ErrUnsupported].
func (c *Client) States(ctx context.Context, ids []int64) (map[int64]State, error) {
	states := make(map[int64]State, len(ids))
	for some := range slices.Chunk(ids, statesPerRequest) {
		query := url.Values{}
		for _, id := range some {
			query.Add("job_id", strconv.FormatInt(id, 10))
			states[id] = ""
		}
		var reply statesReply
		r := request{path: "jobs/state/?" + query.Encode(), user: c.config.Self, optional: true}
		if err := c.ask(ctx, r, &reply); err != nil {
			return nil, err
		}
		for _, job := range reply.Jobs {
			if id, err := strconv.ParseInt(strings.TrimSuffix(job.ID, "+0"), 10, 64); err == nil {
				states[id] = stateOf(job.State)
			}
		}
	}
	return states, nil
}

type accountedReply struct {
	envelope
	Jobs []struct {
		ID                int64 `json:"job_id"`
		User, Name, Nodes string
		Comment           struct{ Job string }
		Array             struct {
			ID    number `json:"job_id"`
			Index number `json:"task_id"`
		}
		State struct {
			Current list
			Reason  string
		}
		Time struct{ Submission, Start, End, Suspended number }
		Exit exit `json:"exit_code"`
	}
}

// Accounted reads slurmdbd's records for an id, oldest first. It returns [ErrUnknownJob] also if there is no slurmdbd.
// Comment is empty unless the site stores comments. Slurm 22.05 leaves out User, and gives a job that has [Failed] an
// ExitCode of zero.
func (c *Client) Accounted(ctx context.Context, id int64) ([]Job, error) {
	var reply accountedReply
	err := c.ask(ctx, request{service: "slurmdb", path: jobPath(id), user: c.config.Self, optional: true}, &reply)
	if storage := reply.Meta.Plugin.Accounting; errors.Is(err, errors.ErrUnsupported) ||
		(storage != nil && !strings.HasSuffix(*storage, "slurmdbd")) {
		return nil, fmt.Errorf("%w: slurmrestd serves no accounting records", ErrUnknownJob)
	}
	if len(reply.Jobs) == 0 && (err == nil || reply.has(emptyResult)) {
		return nil, fmt.Errorf("%w: slurmdbd has no record of job %d", ErrUnknownJob, id)
	}
	if err != nil {
		return nil, err
	}
	jobs := make([]Job, len(reply.Jobs))
	for i, r := range reply.Jobs {
		jobs[i] = Job{
			ID: r.ID, User: r.User, Name: r.Name, Comment: r.Comment.Job,
			Array: Array{ID: int64(r.Array.ID), Index: int64(r.Array.Index)}, State: stateOf(r.State.Current),
			Reason: reasonOf(r.State.Reason), OutOfMemory: r.State.Current.has(string(OutOfMemory)),
			Submitted: r.Time.Submission.time(), Started: r.Time.Start.time(), Ended: r.Time.End.time(),
			ExitCode: r.Exit.code, Signal: r.Exit.signal, Hosts: allocations(r.Nodes, nil),
			Paused: time.Duration(r.Time.Suspended) * time.Second,
		}
	}
	return jobs, nil
}
