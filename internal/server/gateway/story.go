package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
)

// A job's story holds what tracejob tells beyond the accounting log. Of a longer one, the newest entries are kept.
const (
	maxStoryEntries = 64
	maxStoryBytes   = 512
)

// doSized is offer for a change that a job's story puts down to the caller.
func (g *Gateway) doSized(size inputSize, c access.Caller, change func(*tx) error) error {
	return g.offer(size, func(t *tx) error {
		t.requestor = c.String()
		defer func() { t.requestor = "" }()
		return change(t)
	})
}

// narrate adds an entry to the story of a job that is about to be stored.
func (t *tx) narrate(job *pbs.Job, words string) {
	words = text.Shorten(words, maxStoryBytes)
	if t.requestor != "" {
		words += " at request of " + t.requestor
	}
	kept := job.Story[max(len(job.Story)-maxStoryEntries+1, 0):]
	job.Story = append(slices.Clip(kept), pbs.Happening{Time: t.now, Text: text.OneLine(words)})
}

// narrateChanges tells how a job that is about to be stored differs from the stored one.
func (t *tx) narrateChanges(job *pbs.Job) {
	old := t.Job(job.ID)
	if old == nil && job.ID.IsElement() {
		// The element has just been taken out of its array's pending ones.
		old = t.Row(job.ID.Array()).Element(job.ID.Index)
	}
	if old == nil {
		if job.Holds != "" {
			t.narrate(job, "Submitted with holds "+string(job.Holds))
		}
		return
	}
	before, after := cmp.Or(old.Attempt, &pbs.Attempt{}), cmp.Or(job.Attempt, &pbs.Attempt{})
	tell := func(happened bool, words, what string) {
		if happened {
			t.narrate(job, words+what)
		}
	}
	set, released := job.Holds.Without(old.Holds), old.Holds.Without(job.Holds)
	tell(set != "", "Holds set: ", string(set))
	tell(released != "", "Holds released: ", string(released))
	tell(old.Depends.Waits() && !job.Depends.Waits() && job.Completed == 0, "No longer waits for other jobs", "")
	tell(old.Queue != job.Queue, "Moved to queue ", job.Queue)
	tell(after.Handle != "" && after.Handle != before.Handle, "Became Slurm job ", after.Handle)
	tell(after.Terms.Now && !before.Terms.Now, "Told to run now", "")
	tell(after.Intent == pbs.Rerun && before.Intent != pbs.Rerun, "Told to run again", "")
	tell(after.Phase == backends.Suspended && before.Phase != backends.Suspended, "Suspended", "")
	tell(after.Phase == backends.Running && before.Phase == backends.Suspended, "Resumed", "")
	if t.requestor != "" && job.Completed == 0 {
		changed := changedSettings(old, job)
		tell(changed != nil, "Modified ", strings.Join(changed, ", "))
	}
}

// changedSettings gives values only for resources, since the others may be private.
func changedSettings(old, job *pbs.Job) (changed []string) {
	for _, a := range pbs.Attributes() {
		if a.Get != nil && a.Name != pbs.AttrHoldTypes && a.Name != pbs.AttrComment &&
			a.Get(&old.Settings) != a.Get(&job.Settings) {
			changed = append(changed, a.Name)
		}
	}
	for _, r := range job.Resources {
		if old.Resources.Get(r.Name) != r.Value {
			changed = append(changed, r.Name+"="+r.Value)
		}
	}
	return changed
}

// narrateSignal records a signal that has been sent. The signal stands whether or not that works.
func (g *Gateway) narrateSignal(by access.Caller, id pbs.ID, signal string) {
	err := g.doSized(ordinary, by, func(t *tx) error {
		if stored := t.Row(id); stored != nil {
			job := *stored
			t.narrate(&job, "Sent signal "+signal)
			t.write(id, &job)
		}
		return nil
	})
	if err != nil {
		g.opts.Log.Warn().Err(err).Stringer("job", id).Msg("A signal was sent, but tracejob will not show it.")
	}
}
