package gateway

import (
	"cmp"
	"errors"
	"slices"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// maxElementLinks bounds the dependencies that one action gives to elements with rows, each of which has its own.
const maxElementLinks = 1_000_000

// entry is one of an action's jobs, and how far the action has come with it.
type entry struct {
	text, full string
	receipt    store.ReceiptKey
	// id is that of the job, once it has been found.
	id pbs.ID
	// counted is set if the entry is among its action's unreached ones.
	counted bool
	// next is the lowest index that no slice has covered.
	next        int64
	begun, done bool
	// applied is set once the action has applied to a job. Until then, passedOver may say why it did not.
	applied    bool
	passedOver error
	// recorded is set once the accounting log has the action.
	recorded bool
	err      error
}

// slice is as much of an entry as one commit takes.
type slice struct {
	selection
	entry *entry
	// rows are the jobs with rows, other than an array's record, and rowless the pending elements of a range.
	rows    []*pbs.Job
	rowless pbs.IndexSet
	// next is where the following slice begins, if there is more.
	next   int64
	more   bool
	effort int
}

// errNoneApplies says that the state of a slice's jobs rules the action out. Another slice may have one that it suits.
var errNoneApplies = errors.New("the action applies to none of the jobs")

// nextSlice cuts the entry's next slice, of about the given effort. It returns nil if the job has gone meanwhile.
func (t *tx) nextSlice(a *action, e *entry, room int) (*slice, error) {
	sel, full, err := t.g.selectJobs(t.State, a.caller, e.text, a.indexes)
	if err != nil && e.applied && pbs.AsError(err).Code == pbs.UnknownJob {
		return nil, nil
	}
	e.full = full
	if err != nil {
		return nil, err
	}
	s := &slice{selection: sel, entry: e, effort: effortToEdit(sel.job)}
	add := func(index int64, row *pbs.Job, effort int) bool {
		if s.effort >= room && index > e.next {
			s.next, s.more = index, true
			return false
		}
		s.effort += effort
		if row != nil {
			s.rows = append(s.rows, row)
		}
		return true
	}
	toEdit := func(job *pbs.Job) int { return effortToEdit(job) + len(a.depends.After) }
	switch {
	case sel.job.Array == nil:
		s.rows = []*pbs.Job{sel.job}
		if record := t.Row(sel.job.ID.Array()); record != nil {
			s.effort += effortOf(record)
		}
	case sel.indexes == nil:
		for row := range t.RowsFrom(pbs.ID{Seq: sel.job.ID.Seq, Index: e.next}, sel.job.ID.Seq) {
			if !add(row.ID.Index, row, toEdit(row)) {
				break
			}
		}
	default:
		t.cutRange(s, toEdit, add)
	}
	return s, nil
}

// cutRange offers add the indexes of a range until it declines one.
func (t *tx) cutRange(s *slice, toEdit func(*pbs.Job) int, add func(int64, *pbs.Job, int) bool) {
	var rowless []int64
	ofNewRow := toEdit(s.job) - effortOf(s.job) + rowEffort
	for index := range s.indexes.From(s.entry.next) {
		row, effort := t.Row(pbs.ID{Seq: s.job.ID.Seq, Index: index}), 1
		isPending := row == nil && s.job.Array.Pending.Contains(index)
		if row != nil {
			effort = toEdit(row)
		} else if isPending {
			effort = ofNewRow
		}
		if !add(index, row, effort) {
			break
		}
		if isPending {
			rowless = append(rowless, index)
		}
	}
	s.rowless = pbs.CollectIndexes(slices.Values(rowless))
}

// isFirst reports whether the slice also stands for what the entry has apart from its elements' rows.
func (s *slice) isFirst() bool { return !s.entry.begun }

// verdict returns what, if anything, refuses the entry, given what came of this slice.
func (s *slice) verdict(err error) error {
	switch {
	case !errors.Is(err, errNoneApplies):
		return err
	case s.more || s.entry.applied:
		return nil
	}
	return cmp.Or(s.entry.passedOver, s.nothingLeft())
}

// close moves the entry past the slice, given what came of that.
func (s *slice) close(err error) {
	e := s.entry
	e.err = s.verdict(err)
	e.id, e.begun, e.next = s.job.ID, true, s.next
	e.applied = e.applied || err == nil
	e.done = !s.more || e.err != nil
}

// edit returns changed copies of the slice's jobs. A whole array's record stands for its pending elements. Elements
// whose state rules the change out are passed over.
func (t *tx) edit(a *action, s *slice, change edit) ([]*pbs.Job, error) {
	if err := t.checkEditSize(a, s); err != nil {
		return nil, err
	}
	var jobs, changed []*pbs.Job
	if s.job.Array != nil && s.indexes == nil && s.isFirst() {
		jobs = append(jobs, new(*s.job))
	}
	for _, row := range s.rows {
		jobs = append(jobs, new(*row))
	}
	for index := range s.rowless.All() {
		jobs = append(jobs, s.job.Element(index))
	}
	for _, job := range jobs {
		if job.Completed != 0 {
			continue
		}
		err := change(job)
		if err == nil {
			changed = append(changed, job)
			continue
		}
		if code := pbs.AsError(err).Code; !job.ID.IsElement() || (code != pbs.BadState && code != pbs.JobRunning) {
			return nil, err
		}
		s.entry.passedOver = err
	}
	if changed == nil {
		return nil, errNoneApplies
	}
	return changed, nil
}

// checkEditSize refuses, before anything has changed, an edit of elements that would take too much memory.
func (t *tx) checkEditSize(a *action, s *slice) error {
	switch {
	case !s.isFirst() || s.job.ID.Index == pbs.Plain:
		return nil
	case s.indexes != nil && s.pending().Len() > maxNewRows:
		return pbs.Refusef(pbs.BadArray, "a range may change at most %d elements at once", maxNewRows)
	case a.links+t.linksOf(a, s) > maxElementLinks:
		return pbs.Refusef(pbs.BadArray, "the elements that are changed at once may have at most %d dependencies in all",
			maxElementLinks)
	}
	return t.checkSpans(s)
}

// linksOf returns at least how many dependencies an edit adds to elements' rows, in this slice and those that follow.
func (t *tx) linksOf(a *action, s *slice) int {
	inherited, asked := len(s.job.Depends.After), len(a.depends.After)
	switch {
	case !s.isFirst() || s.job.ID.Index == pbs.Plain || inherited+asked == 0:
		return 0
	case s.job.ID.IsElement():
		return countIf(t.Row(s.job.ID) == nil)*inherited + asked
	case s.indexes == nil:
		return (unendedOf(s.job) - s.job.Array.Pending.Len()) * asked
	}
	return s.pending().Len()*inherited + min(s.indexes.Len(), unendedOf(s.job))*asked
}

func unendedOf(record *pbs.Job) int { return record.Array.Tally.Total - record.Array.Tally.Ended() }

// checkSpans refuses to take elements out of their array's pending ones if that leaves those too scattered.
func (t *tx) checkSpans(s *slice) error {
	taken := s.indexes
	if index := s.job.ID.Index; s.job.ID.IsElement() && t.Row(s.job.ID) == nil {
		taken = pbs.IndexSet{{First: index, Last: index, Step: 1}}
	}
	if taken == nil {
		return nil
	}
	array := t.Row(s.job.ID.Array()).Array
	gone, rest := array.Pending.Split(taken)
	if len(rest)+len(gone)+len(array.Discarded) > admit.MaxSpans && len(rest)+len(gone) > len(array.Pending) {
		return admit.TooScattered()
	}
	return nil
}

// storeEdits stores what [tx.edit] returned.
func (t *tx) storeEdits(a *action, s *slice, changed []*pbs.Job) {
	a.links += t.linksOf(a, s)
	if len(s.rowless) > 0 {
		// All in one go, since each element by itself would copy the array's ranges.
		indexes := make([]int64, len(changed))
		for i, job := range changed {
			indexes[i] = job.ID.Index
		}
		slices.Sort(indexes)
		array := *s.job.Array
		_, array.Pending = array.Pending.Split(pbs.CollectIndexes(slices.Values(indexes)))
		t.amend(s.job, func(next *pbs.Job) { next.Array = &array })
	}
	for _, job := range changed {
		t.reviseEdited(job)
		t.store(job)
	}
}

func (t *tx) editSlice(a *action, s *slice, change edit) error {
	changed, err := t.edit(a, s, change)
	if err == nil {
		t.storeEdits(a, s, changed)
	}
	return err
}
