package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// trialScript starts a task on each node and then waits. SIGWINCH harms no process that is not yet ready for it.
const trialScript = `#!/bin/sh
if [ "$PBSGATE_LAUNCHER" = slurm ]; then
	"${PBSGATE_SLURM_COMMANDS:+$PBSGATE_SLURM_COMMANDS/}srun" true || exit 11
else
	pbsdsh true || exit 11
fi
trap 'echo "The signal has arrived."; exit 0' WINCH
while :; do sleep 1; done
`

const (
	exitNoTasks = "11"
	// trialPatience is how long a running trial job may take to obey. Slurm is told to cancel a job only after longer.
	trialPatience = 25 * time.Second
	trialPause    = 250 * time.Millisecond
)

// trial proves a backend by running jobs as one user, through the server.
type trial struct {
	client      *client.Client
	user, queue string
	// startWait is how long a job may wait for its nodes.
	startWait time.Duration
}

// trialQueue returns an execution queue of the backend that takes and starts jobs, or nothing.
func trialQueue(site *config.Config, backend string) string {
	names := slices.Sorted(maps.Keys(queuesOf(site, backend)))
	for _, name := range append([]string{site.Server.DefaultQueue}, names...) {
		if q := site.Queue(name); slices.Contains(names, name) && q.Enabled.Value && q.Started.Value {
			return name
		}
	}
	return ""
}

// run uses one job for the signal and one for qdel, since only a job's end is sure to be heard.
func (t *trial) run(ctx context.Context) []slurm.Diagnosis {
	var results []slurm.Diagnosis
	for _, check := range []struct {
		subject      string
		try          func(context.Context, string) (string, error)
		output, cure string
	}{
		{"job", t.trySignal, "pbsgate-doctor.out",
			"see the job's comment, and the file pbsgate-doctor.out in the user's home"},
		{"qdel", t.tryDelete, "/dev/null",
			"on Slurm, let the wrapper find squeue with the backend's slurm_commands, or share the users' homes with this host"},
	} {
		result := slurm.Diagnosis{Subject: check.subject + " of " + t.user}
		id, err := t.start(ctx, api.Text(check.output))
		if err == nil {
			result.Text, err = check.try(ctx, id)
		}
		if err != nil {
			result.Text, result.Cure = err.Error(), check.cure
		}
		if id == "" {
			result.Cure = "name a user who may submit to queue " + t.queue + " with --user, " +
				"and run this as that user or as a manager"
		} else {
			// A job that has ended refuses this.
			_ = t.act(context.WithoutCancel(ctx), api.Delete, api.Action{Jobs: []string{id}})
		}
		results = append(results, result)
		if err != nil {
			break
		}
	}
	return results
}

// start returns the id of a job that runs, on two nodes unless there is only one.
func (t *trial) start(ctx context.Context, output api.Text) (string, error) {
	submitted, err := t.submit(ctx, "2", output)
	if err != nil && pbs.AsError(err).Code == pbs.OverLimit {
		submitted, err = t.submit(ctx, "1", output)
	}
	if err != nil {
		return "", err
	}
	job, err := t.await(ctx, submitted.ID, t.startWait, func(job *api.Job) bool { return job.State != string(pbs.Queued) })
	if err == nil && job.State != string(pbs.Running) {
		err = unexpected(job)
	}
	return submitted.ID, err
}

func (t *trial) submit(ctx context.Context, nodes, output api.Text) (*api.Submitted, error) {
	// The server would take an unknown name for a project.
	if _, err := new(account.Directory).ByName(t.user); err != nil {
		return nil, err
	}
	return t.client.Submit(ctx, &api.Submission{Script: trialScript, Settings: []api.Setting{
		{Name: pbs.AttrDialect, Value: pbs.TorqueDialect}, {Name: pbs.AttrJobName, Value: "pbsgate-doctor"},
		{Name: pbs.AttrProxyUser, Value: api.Text(t.user)}, {Name: pbs.AttrQueue, Value: api.Text(t.queue)},
		{Name: pbs.ResourcePrefix + "nodes", Value: nodes}, {Name: pbs.ResourcePrefix + "walltime", Value: "120"},
		{Name: pbs.AttrRerunable, Value: "False"}, {Name: pbs.AttrMailPoints, Value: "n"},
		{Name: pbs.AttrOutputPath, Value: output}, {Name: pbs.AttrJoinPath, Value: "oe"},
		{Name: pbs.AttrRemoveFiles, Value: "oe"},
	}})
}

func (t *trial) trySignal(ctx context.Context, id string) (string, error) {
	var refusal error
	job, err := t.await(ctx, id, trialPatience, func(job *api.Job) bool {
		if job.State == string(pbs.Running) {
			refusal = t.act(ctx, api.Signal, api.Action{Jobs: []string{id}, Signal: "WINCH"})
		}
		return job.State == string(pbs.Completed)
	})
	switch {
	case err != nil:
		return "", fmt.Errorf("it did not get its signal: %w", cmp.Or(refusal, err))
	case job.Attributes.Get(pbs.AttrExitStatus) != "0":
		return "", unexpected(job)
	}
	return fmt.Sprintf("%s ran tasks on %s, and got a signal", id, job.Attributes.Get(pbs.AttrExecHost)), nil
}

func (t *trial) tryDelete(ctx context.Context, id string) (string, error) {
	if err := t.act(ctx, api.Delete, api.Action{Jobs: []string{id}, KillDelay: new(2)}); err != nil {
		return "", err
	}
	job, err := t.await(ctx, id, trialPatience, func(job *api.Job) bool { return job.State == string(pbs.Completed) })
	if err != nil {
		return "", fmt.Errorf("it did not end: %w", err)
	}
	if status, _ := strconv.Atoi(job.Attributes.Get(pbs.AttrExitStatus)); status == backends.ExitLost {
		return "", unexpected(job)
	}
	return id + " ended when it was deleted", nil
}

func (t *trial) act(ctx context.Context, verb api.Verb, action api.Action) error {
	results, err := t.client.Act(ctx, verb, &action)
	if err == nil && results[0].Error != nil {
		return results[0].Error.Refusal()
	}
	return err
}

func (t *trial) await(
	ctx context.Context, id string, patience time.Duration, done func(*api.Job) bool,
) (*api.Job, error) {
	deadline := time.After(patience)
	for {
		list, err := t.client.Jobs(ctx,
			api.JobQuery{ID: id, Attributes: []string{pbs.AttrComment, pbs.AttrExecHost, pbs.AttrExitStatus}})
		if err != nil {
			return nil, err
		}
		job := &list.Jobs[0]
		if done(job) {
			return job, nil
		}
		select {
		case <-time.After(trialPause):
		case <-deadline:
			return nil, fmt.Errorf("after %v, %w", patience, unexpected(job))
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func unexpected(job *api.Job) error {
	text := job.ID + " is in state " + job.State
	switch status := job.Attributes.Get(pbs.AttrExitStatus); status {
	case "":
	case exitNoTasks:
		text = job.ID + " could not start tasks on its nodes"
	default:
		text = job.ID + " ended with status " + status
	}
	if comment := job.Attributes.Get(pbs.AttrComment); comment != "" {
		text += " (" + comment + ")"
	}
	return errors.New(text)
}
