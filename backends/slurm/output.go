package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
)

// streamCalls returns the lines that call $1 for each stream, with the arguments of the wrapper's open_stream.
func streamCalls(plan *jobenv.Plan) []string {
	var lines []string
	for _, stream := range plan.Streams() {
		kind := "remote"
		if stream.InPlace {
			kind = "in_place"
		} else if stream.To.IsLocal() {
			kind = "local"
		}
		to := stream.To
		lines = append(lines, fmt.Sprintf(`"$1" %s %s %s %s %s %t %s`, stream.Label, kind, word(to.Path), word(to.Name),
			word(to.Unique), stream.RemoveOnSuccess, word(to.Variables())))
	}
	return lines
}

// keepOutput hands over the streams that a job has not delivered, and notes where they are. Without a result it looks
// for both, since the wrapper may have been killed. An error means that it is to be called again.
func (s *session) keepOutput(ctx context.Context, a *attempt, job rest.Job, r *result) error {
	var status backends.Status
	s.locked(func() { status = a.status })
	if (r == nil && status.Started.IsZero()) || (r != nil && len(r.kept) == 0) {
		return nil
	}
	if err := s.client.Confirm(ctx); err != nil {
		return err
	}
	host := s.opts.Name
	if len(status.Slots) > 0 {
		host = status.Slots[0].Host
	}
	var notes string
	items, err := s.itemsOf(a, status.Started)
	switch {
	case err != nil:
		notes = "any undelivered output is in the folder undelivered of the owner's spool on Slurm (" + err.Error() + ")\n"
	case r == nil:
		notes, err = s.salvage(ctx, a, job, items, host)
		if err != nil {
			return err
		}
	default:
		for _, item := range items {
			if why := r.kept[item.Stream]; why != "" {
				s.adopt(item)
				notes += jobenv.UndeliveredNote(item.Stream, item.To, why, host, item.File)
			}
		}
	}
	s.locked(func() { a.status.Notes = notes })
	return nil
}

// itemsOf says where the wrapper keeps each stream until it is delivered.
func (b *Backend) itemsOf(a *attempt, started time.Time) ([]undelivered.Item, error) {
	user, userErr := b.accounts.Owner(a.Spec.User, a.Spec.UID, a.Spec.Group)
	payload, payloadErr := a.Payload()
	if err := errors.Join(userErr, payloadErr); err != nil {
		return nil, err
	}
	var items []undelivered.Item
	for _, stream := range jobenv.New(a.Spec, &payload, user, b.siteOf(&a.Attempt, user, nil)).Streams() {
		if !stream.InPlace {
			items = append(items, undelivered.Item{
				Job: a.Spec.ID, Owner: user.Name, UID: user.UID, Group: a.Spec.Group, Stream: stream.Label, To: stream.To,
				File:    path.Join(b.spoolOf(user), "undelivered", stream.To.Unique),
				Started: cmp.Or(started, a.Spec.Since, time.Now()),
			})
		}
	}
	return items, nil
}

// adopt reports whether this host can see the item's file.
func (b *Backend) adopt(item undelivered.Item) bool {
	if b.opts.Undelivered == nil {
		return false
	}
	item, err := b.opts.Undelivered.Adopt(item)
	if err != nil && item.File != "" {
		b.opts.Log.Warn().Err(err).Str("job", item.Job).
			Msg("Undelivered output has no record, and will be forgotten when the server stops.")
	}
	return item.File != ""
}
