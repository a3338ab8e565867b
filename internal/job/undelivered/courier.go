package undelivered

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

const (
	// The pause between tries is a tenth of the item's age, within these.
	leastPause   = 3 * time.Second
	longestPause = 10 * time.Minute
	// slack lets a delivery give up by itself before it is stopped.
	slack = 5 * time.Second
)

// Run tries to deliver the items, and removes those that have expired, until ctx ends. Each user has a courier of
// their own, so that a folder that hangs delays nobody else.
func (s *Store) Run(ctx context.Context) {
	for {
		var again <-chan time.Time
		if s.sendCouriers(ctx) {
			again = time.After(leastPause)
		}
		select {
		case <-ctx.Done():
			return
		case <-s.added:
		case <-again:
		}
	}
}

// sendCouriers reports whether there are any items.
func (s *Store) sendCouriers(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for uid, shelf := range s.owners {
		if due := shelf.due(time.Now()); !s.busy[uid] && len(due) > 0 {
			s.busy[uid] = true
			go s.makeRound(ctx, uid, due)
		}
	}
	return len(s.owners) > 0
}

// due puts first what has waited longest for a try.
func (s shelf) due(now time.Time) (due []*entry) {
	for _, e := range s {
		if !e.due.After(now) {
			due = append(due, e)
		}
	}
	slices.SortFunc(due, func(a, b *entry) int { return cmp.Or(a.tried.Compare(b.tried), a.Kept.Compare(b.Kept)) })
	return due
}

// makeRound gives up on a folder at its first failure, since an array can leave thousands of files for one.
func (s *Store) makeRound(ctx context.Context, uid uint32, due []*entry) {
	failed := map[string]bool{}
	for _, e := range due {
		folder := path.Dir(e.To.String())
		tries := !failed[folder]
		if time.Now().After(e.Expires()) {
			s.expire(e.Item)
		} else if tries && !e.Shelved {
			failed[folder] = !s.settle(ctx, e.Item)
		}
		s.recordIfMissing(e.Item)
		s.mu.Lock()
		e.due = time.Now().Add(min(max(time.Since(e.Kept)/10, leastPause), longestPause))
		if tries {
			e.tried = time.Now()
		}
		s.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.busy, uid)
}

// recordIfMissing makes up for a disk that was full when the item was put. If it still is, the next round tries again.
func (s *Store) recordIfMissing(item Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := os.Stat(s.folder.record(item))
	if err != nil && s.owners[item.UID][item.Name()] != nil && s.folder.makeFolderOf(item.UID) == nil {
		_ = s.folder.write(item)
	}
}

func (s *Store) expire(item Item) {
	// A file in a folder that cannot be reached any more is left to its owner.
	failure := errors.Join(s.removeFile(item), s.forget(item))
	s.opts.Log.Info().Str("job", item.Job).Str("file", item.File).AnErr("failure", failure).
		Msg("Undelivered output has expired, and is removed.")
}

// Hurry tries at once to deliver an item that has just been added, and reports whether that has worked in a moment.
func (s *Store) Hurry(ctx context.Context, item Item) bool {
	delivered := make(chan bool, 1)
	go func() { delivered <- s.settleAlone(ctx, item) }()
	select {
	case worked := <-delivered:
		return worked
	case <-time.After(slack):
		return false
	}
}

// settleAlone keeps the owner's courier away from the item meanwhile.
func (s *Store) settleAlone(ctx context.Context, item Item) bool {
	var e *entry
	postpone := func(d time.Duration) {
		s.mu.Lock()
		defer s.mu.Unlock()
		e = s.owners[item.UID][item.Name()]
		if e != nil {
			e.due = time.Now().Add(d)
		}
	}
	postpone(Lifetime)
	defer postpone(leastPause)
	return e != nil && s.settle(ctx, e.Item)
}

// settle reports whether the item has been delivered, or taken away by its owner.
func (s *Store) settle(ctx context.Context, item Item) bool {
	err := s.deliver(ctx, item)
	if err == nil {
		s.opts.Log.Info().Str("job", item.Job).Stringer("to", item.To).Msg("Output that was kept has been delivered.")
	} else if !errors.Is(err, ErrUnknown) {
		s.opts.Log.Debug().Err(err).Str("job", item.Job).Msg("Output that is kept still cannot be delivered.")
		return false
	}
	// The file is gone already if the delivery has moved it.
	_ = s.removeFile(item)
	if err := s.forget(item); err != nil {
		s.opts.Log.Error().Err(err).Msg("A record of delivered output cannot be removed. Remove it by hand.")
	}
	return true
}

func (s *Store) deliver(ctx context.Context, item Item) error {
	owner, err := s.opts.Accounts.Owner(item.Owner, &item.UID, item.Group)
	if err != nil {
		return err
	}
	content, err := open(owner, item)
	if err != nil {
		return err
	}
	defer content.Close()
	delivery := jobenv.Delivery{Destination: item.To, Size: content.size, File: content.Name(), Since: item.Started}
	ctx, cancel := context.WithTimeout(ctx, delivery.Patience()+slack)
	defer cancel()
	cmd, err := owner.Command(ctx, delivery.Command(s.opts.Program))
	if err != nil {
		return err
	}
	var complaint strings.Builder
	cmd.Stdin, cmd.Stderr, cmd.WaitDelay = content.File, &complaint, slack
	cmd.Env = append(cmd.Env, s.opts.Environment...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	if err := cmd.Run(); err != nil {
		return errors.New(jobenv.WhyUndelivered(cmd.ProcessState.ExitCode(), complaint.String()))
	}
	return nil
}
