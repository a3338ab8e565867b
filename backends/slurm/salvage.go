package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
	"github.com/pbsgate/pbsgate/translate"
)

// What a killed wrapper has left is delivered from this host if it sees the files. If not, a delivery job does it: a
// small job of the owner's in Slurm.
const (
	// deliveryMark follows the tag in a delivery job's comment.
	deliveryMark = "delivery:"
	// deliveryWait is how long a job's end waits for its delivery job, which may have to queue.
	deliveryWait = 10 * time.Second
	// deliveryRetries is for how long a delivery job that Slurm turns away is submitted again.
	deliveryRetries = time.Minute
	deliveryMinutes = 10
	deliveryMiB     = 64
	wrapperKilled   = "the job's wrapper was killed"
)

// deliverKept is sh. Its arguments are the stream's file or a link to that, and the variables of its delivery.
const deliverKept = `deliver() {
	file=$(readlink -e -- "$1") || return 0
	/bin/sh -c "size=$(wc -c <"$file") file=\$1 remake=false $2$delivery" pbsgate "$file" <"$file" &&
		rm -f -- "$1" "$file" || status=1
}
`

// salvage delivers the output of a job that left no result, and returns notes on what has not arrived yet.
func (s *session) salvage(
	ctx context.Context, a *attempt, job rest.Job, items []undelivered.Item, host string,
) (notes string, err error) {
	_, unshared := inSpool(ctx, s.Backend, a,
		func(spool, name string) (fs.FileInfo, error) { return os.Stat(jobFolder(spool, name)) })
	hung := errors.Is(unshared, errHung)
	var unseen []undelivered.Item
	for _, item := range items {
		linked := !hung && s.hasLink(ctx, a, item)
		switch {
		case linked && s.adopt(item):
			// The file is mostly beside its destination, and is there before the job is seen to end.
			if !s.opts.Undelivered.Hurry(ctx, item) {
				notes += jobenv.UndeliveredNote(item.Stream, item.To, wrapperKilled, host, item.File)
			}
		case linked || unshared != nil:
			unseen = append(unseen, item)
		}
	}
	// A wrapper that has exited has delivered what it could, even if Slurm took no result from it any more.
	exited := job.Signal == 0 && (job.ExitCode != 0 || job.State == rest.Completed)
	if len(unseen) == 0 || (exited && !hung) {
		return notes, nil
	}
	a.deliveryBegan = cmp.Or(a.deliveryBegan, time.Now())
	id, err := s.submitDelivery(ctx, a, job, unseen, host)
	why := fmt.Sprintf("%s, and its delivery is left to Slurm's job %d", wrapperKilled, id)
	switch {
	case err == nil && s.awaitDelivery(ctx, id):
		return notes, nil
	case err != nil && !errors.Is(err, rest.ErrRejected) && time.Since(a.deliveryBegan) < deliveryRetries:
		return "", err
	case err != nil:
		why = wrapperKilled + ", and Slurm takes no job to deliver it: " + rest.Words(err)
	}
	for _, item := range unseen {
		notes += jobenv.UndeliveredNote(item.Stream, item.To, why, host, item.File)
	}
	return notes, nil
}

// hasLink reports whether this host sees the stream's entry in the spool, which may lead to a folder that it lacks.
func (b *Backend) hasLink(ctx context.Context, a *attempt, item undelivered.Item) bool {
	_, err := inSpool(ctx, b, a, func(_, _ string) (fs.FileInfo, error) { return os.Lstat(item.File) })
	return !errors.Is(err, fs.ErrNotExist)
}

func (s *session) submitDelivery(
	ctx context.Context, a *attempt, ended rest.Job, items []undelivered.Item, host string,
) (int64, error) {
	user, err := s.accounts.Submitter(a.Spec.User, a.Spec.UID)
	if err != nil {
		return 0, err
	}
	script := "#!/bin/sh\nstatus=0 delivery=" + word(withoutComments(jobenv.DeliverScript)) + "\n" + deliverKept
	script += "export HOME=" + word(user.Home) + "\n"
	for _, item := range items {
		variables := fmt.Sprintf("since=%d\n%s", item.Started.Unix(), item.To.Variables())
		script += fmt.Sprintf("deliver %s %s\n", word(item.File), word(variables))
	}
	script += "rm -rf -- " + word(jobFolder(s.spoolOf(user), a.name())) + "\nexit $status\n"

	part := translate.SlurmPart{Tasks: 1, CPUsPerTask: 1, MemoryPerNode: deliveryMiB}
	// Only the job's own node is sure to see the files. But one that has failed or been taken may not be free for days,
	// and the others mostly have the same home.
	nodeIsLost := ended.State == rest.NodeFail || !ended.Preempted.IsZero()
	if host != s.opts.Name && (!nodeIsLost || s.opts.SpoolDir != "") {
		part.Hosts = []string{host}
	}
	own, _ := s.translate(a.Spec, s.knownCluster())
	job := translate.SlurmJob{
		Name: "pbsgate-delivery", Partition: cmp.Or(ended.Partition, own.Partition), Account: own.Account, QOS: own.QOS,
		Minutes: min(deliveryMinutes, cmp.Or(ended.Minutes, deliveryMinutes)), Parts: []translate.SlurmPart{part},
	}
	id, err := s.client.Submit(ctx, user.Name, rest.Submission{
		Job: job, Script: script, Comment: a.Spec.ID + " " + s.tagPrefix() + deliveryMark + a.name(),
	})
	if err == nil {
		err = s.client.Hold(ctx, user.Name, id, false)
	}
	if err != nil {
		// A held job may be left for the sweep.
		s.locked(s.doubt)
	}
	return id, err
}

// awaitDelivery reports whether the delivery job has succeeded within a moment.
func (s *session) awaitDelivery(ctx context.Context, id int64) bool {
	ctx, cancel := context.WithTimeout(ctx, deliveryWait)
	defer cancel()
	for sleep(ctx, briskLook, nil) && await(ctx, s.pacers.stirred.C, nil) {
		if job, err := s.client.Job(ctx, id); err == nil && job.State.Over() {
			return job.State == rest.Completed
		}
	}
	return false
}
