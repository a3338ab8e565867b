package gridengine

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// ParseNumber reads a job's number.
func ParseNumber(text string) (int64, bool) {
	number, err := strconv.ParseUint(text, 10, 62)
	return int64(number), err == nil
}

// settleDependencies resolves -hold_jid and -hold_jid_ad. A parent that is unknown or has finished counts as met.
func (d *draft) settleDependencies() error {
	whole, each := d.given["-hold_jid"], d.given["-hold_jid_ad"]
	if each.Name != "" && d.tasks == nil {
		return rejectf(each, `Can only specify "-hold_jid_ad" option with an array job (using "-t" option)`)
	}
	var parts []string
	for _, o := range []submit.Option{whole, each} {
		if o.Name == "" {
			continue
		}
		kind, list := "aftergone", d.words.Predecessors
		if o.Name == each.Name {
			kind, list = "aftereach", d.words.TaskPredecessors
		}
		parents, err := d.resolve(o, list, o.Name == each.Name)
		if err != nil {
			return err
		}
		d.parents[o.Name] = parents
		for _, parent := range parents {
			parts = append(parts, kind+":"+parent.String())
		}
		if len(parts) > 0 {
			d.set(o, pbs.AttrDepend, joinDependencies(parts))
		}
	}
	return nil
}

// joinDependencies writes each kind once, which keeps a long list short.
func joinDependencies(parts []string) string {
	var joined strings.Builder
	var previous string
	for _, part := range parts {
		kind, id, _ := strings.Cut(part, ":")
		if kind != previous {
			joined.WriteString("," + kind)
		}
		joined.WriteString(":" + id)
		previous = kind
	}
	return joined.String()[1:]
}

// resolve returns the jobs that a list stands for. Names and patterns stand for the caller's own.
func (d *draft) resolve(o submit.Option, list []string, paired bool) ([]pbs.ID, error) {
	if len(list) > pbs.MaxDependencies {
		return nil, rejectf(o, "%v", pbs.ErrTooManyDependencies)
	}
	var ids []pbs.ID
	for _, entry := range list {
		number, isNumber := ParseNumber(entry)
		var jobs []api.Job
		switch {
		case isNumber && (!paired || !d.site.HasServer()):
			ids = append(ids, pbs.ID{Seq: number, Index: pbs.Plain})
		case isNumber:
			if job, found := d.site.Find(number, pbs.AttrArrayRequest); found {
				jobs = append(jobs, job)
			}
		case entry[0] >= '0' && entry[0] <= '9' && !isPattern(entry):
			return nil, rejectf(o, `denied: job "%s" not found`, entry).advise("name a whole job, by its number or name")
		default:
			jobs = slices.DeleteFunc(slices.Clone(d.ownJobs()), func(j api.Job) bool { return !Matches(entry, string(j.Name)) })
			if len(jobs) == 0 && d.Offline {
				const why = "the jobs of this name are looked up at submission, and the job waits until they are gone"
				d.note(o, translate.Approximated, translate.NamedJobs.Because(why))
			}
		}
		for _, job := range jobs {
			if paired && !d.hasTasksOf(job) {
				return nil, rejectf(o, "This array job must have the same range of sub-tasks as the dependent array job "+
					"specified with -hold_jid_ad")
			}
			ids = append(ids, siteinfo.IDOf(job))
		}
	}
	ids = slices.DeleteFunc(ids, func(id pbs.ID) bool { return d.self != nil && id.Seq == d.self.Seq })
	slices.SortFunc(ids, pbs.ID.Compare)
	return slices.CompactFunc(ids, func(a, b pbs.ID) bool { return a.Seq == b.Seq }), nil
}

func (d *draft) hasTasksOf(parent api.Job) bool {
	theirs, _, err := pbs.ParseArrayRequest(parent.Attributes.Get(pbs.AttrArrayRequest))
	ours, _ := pbs.ParseIndexSet(d.tasks.String()) // Checked by settleArray.
	return err == nil && slices.Equal(slices.Collect(theirs.All()), slices.Collect(ours.All()))
}
