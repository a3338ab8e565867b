package gateway

import (
	"slices"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/query"
	"github.com/pbsgate/pbsgate/internal/server/store"
)

// One request can give long values to each of a great many elements. The history has them whole in the array's entry.
const (
	maxElementValue = 1024
	maxElementList  = 16
)

// recordInHistory posts a job that has ended, or one whose run has.
func (t *tx) recordInHistory(job *pbs.Job) {
	ending := store.Ending{Job: t.keptOf(job)}
	if job.HasStarted() {
		ending.Samples = t.g.Query.Series.Of(&job.Attempt.Status)
	}
	if tally := job.Tally(); job.Array != nil && tally.Succeeded < tally.Total {
		ending.Resubmit = job
	}
	t.change.Endings = append(t.change.Endings, ending)
}

// unlistInHistory keeps PBS Pro's qstat -x from finding a job, or an array and its elements.
func (t *tx) unlistInHistory(id pbs.ID) {
	t.change.Endings = append(t.change.Endings, store.Ending{Job: &pbs.Job{ID: id}, Unlist: true})
}

// keptOf returns what the history keeps of a job, which is nothing that can hold a secret.
func (t *tx) keptOf(job *pbs.Job) *pbs.Job {
	kept := *job
	kept.Modified, kept.SubmitKey, kept.Cookie = t.now, "", ""
	for _, a := range pbs.Attributes() {
		if a.Get == nil {
			continue
		}
		// Only texts are private or long, and Load takes any text.
		switch value := a.Get(&kept.Settings); {
		case value != "" && query.IsPrivate(a.Name):
			_ = a.Load(&kept.Settings, "")
		case len(value) > maxElementValue && job.ID.IsElement():
			_ = a.Load(&kept.Settings, text.Shorten(value, maxElementValue))
		}
	}
	if job.ID.IsElement() {
		isLong := func(r pbs.Resource) bool { return len(r.Name)+len(r.Value) > maxElementValue }
		kept.Resources = slices.DeleteFunc(slices.Clone(job.Resources), isLong)
		kept.Story = job.Story[max(len(job.Story)-maxElementList, 0):]
		kept.Findings, kept.Depends = nil, pbs.Depends{}
	}
	return &kept
}
