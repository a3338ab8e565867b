package gridengine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// draft is a job while its options are applied.
type draft struct {
	submit.Invocation
	site *Site
	// ownJobs returns the caller's unfinished jobs.
	ownJobs func() []api.Job
	// self is the job that qalter changes, and nil for qsub.
	self *pbs.ID
	chosen
}

// chosen is what -clear forgets.
type chosen struct {
	Manner
	words Words
	// given has the last option of each name.
	given    map[string]submit.Option
	settings []api.Setting
	remarks  []remark

	soft, noShell bool
	tasks         *Range
	variables     []submit.Variable
	// parents has the jobs that -hold_jid and -hold_jid_ad stand for, under those names.
	parents map[string][]pbs.ID
}

// Manner is the options that concern qsub, and not the job.
type Manner struct {
	Terse, Sync, Now, Verify bool
	// Validation is the value of -w, or nothing.
	Validation string
}

// remark says what becomes of an option.
type remark struct {
	option submit.Option
	level  translate.Level
	// effect goes with the level Exact, and why with the others.
	effect string
	why    error
}

func newDraft(in submit.Invocation, site *Site) *draft {
	d := &draft{Invocation: in, site: site}
	d.ownJobs = sync.OnceValue(func() []api.Job {
		if !site.HasServer() {
			return nil
		}
		return site.Jobs(api.JobQuery{Users: []string{site.Caller().Name}, Attributes: []string{pbs.AttrArrayRequest}})
	})
	d.clear()
	return d
}

func (d *draft) clear() {
	d.chosen = chosen{given: map[string]submit.Option{}, parents: map[string][]pbs.ID{}}
}

// forget is -clear, which leaves the form of qsub's answer as it is.
func (d *draft) forget() {
	terse := d.Terse
	d.clear()
	d.Terse = terse
}

func commandOption(name string, values ...string) submit.Option {
	return submit.Option{Name: name, Values: values}
}

func (d *draft) requests() *Requests {
	if d.soft {
		return &d.words.Soft
	}
	return &d.words.Hard
}

func (d *draft) find(attribute string) int {
	return slices.IndexFunc(d.settings, func(s api.Setting) bool { return s.Name == attribute })
}

func (d *draft) has(attribute string) bool { return d.find(attribute) >= 0 }

func (d *draft) get(attribute string) string {
	if i := d.find(attribute); i >= 0 {
		return string(d.settings[i].Value)
	}
	return ""
}

func (d *draft) set(from submit.Option, attribute, value string) {
	s := api.Setting{Name: attribute, Value: api.Text(value), Position: from.Position}
	if i := d.find(attribute); i >= 0 {
		d.settings[i] = s
	} else {
		d.settings = append(d.settings, s)
	}
}

func (d *draft) honour(o submit.Option, effect string) {
	d.remarks = append(d.remarks, remark{option: o, level: translate.Exact, effect: effect})
}

func (d *draft) note(o submit.Option, level translate.Level, why error) {
	d.remarks = append(d.remarks, remark{option: o, level: level, why: why})
}

// apply takes in the options of one source, and returns Grid Engine's warnings about those that it repeats.
func (d *draft) apply(options []submit.Option) (warnings []string, err error) {
	d.soft = false
	seen := map[string]bool{}
	for _, o := range options {
		row := table()[o.Name]
		if row.once && seen[o.Name] {
			warning := fmt.Sprintf(`warning: "%s" option has already been set, overriding previous setting`, o.Name)
			if o.Position.File == "" {
				warning = "qsub: " + warning
			}
			warnings = append(warnings, warning)
		}
		seen[o.Name] = true
		noted := len(d.remarks)
		if err := row.apply(d, o); err != nil {
			return nil, err
		}
		d.given[o.Name] = o
		if row.effect != "" && len(d.remarks) <= noted {
			d.honour(o, row.effect)
		}
	}
	return warnings, nil
}

// settle checks what depends on the site or on several options, and adds what follows from them.
func (d *draft) settle() error {
	for _, step := range []func() error{d.settleArray, d.settleProject, d.settleRequests, d.settleDependencies} {
		// A refusal means nothing if the site could not be learnt.
		if err := step(); err != nil || d.site.Err() != nil {
			return cmp.Or(d.site.Err(), err)
		}
	}
	return nil
}

func (d *draft) settleArray() error {
	o, limit := d.given["-t"], d.given["-tc"]
	switch {
	case d.tasks == nil && limit.Name != "":
		return rejectf(limit, `invalid "task concurrency" value in job request`).advise("-tc goes with -t")
	case d.tasks == nil || o.Name == "":
		return nil
	case d.tasks.First == 0:
		return rejectf(o, "job rejected: 0 is an invalid task id").advise("tasks are numbered from 1")
	case d.tasks.Len() > MaxTasks:
		return rejectf(o, "job rejected: you tried to submit a job with more than %d tasks", MaxTasks)
	}
	d.set(o, pbs.AttrArrayRequest, d.tasks.String())
	return nil
}

func (d *draft) settleProject() error {
	if priority := d.get(pbs.AttrPriority); priority > "0" && !d.site.isOperator() {
		return rejectf(d.given["-p"], "job rejected: positive submission priority requires operator privileges")
	}
	project := d.get(pbs.AttrProject)
	if project == "" {
		return nil
	}
	if known := d.site.Vocabulary().Projects; len(known) > 0 && !slices.Contains(known, project) {
		return rejectf(d.given["-P"], `job rejected: the requested project "%s" does not exist`, project).
			advise("qconf -sprjl lists the projects")
	}
	return nil
}

// checkName refuses what Grid Engine's commands could not tell from an id, a pattern or a keyword.
func checkName(o submit.Option, name string) *Error {
	if i := strings.IndexAny(name, `:@*?\`); i >= 0 {
		called := map[byte]string{':': "Colon", '@': "At", '*': "Asterisk", '?': "Questionmark", '\\': "Backslash"}
		return rejectf(o, "%s ('%c') not allowed in objectname", called[name[i]], name[i])
	}
	switch {
	case name == "" || len(name) > pbs.MaxNameBytes || submit.FitName(name) != name:
		return rejectf(o, `denied: "%s" is not a valid object name`, name).
			advise("a name has 1 to %d bytes and no blanks", pbs.MaxNameBytes)
	case name[0] >= '0' && name[0] <= '9':
		return rejectf(o, `denied: "%s" is not a valid object name (cannot start with a digit)`, name).
			advise("give the job another name with -N")
	case slices.Contains([]string{"ALL", "NONE", "TEMPLATE"}, strings.ToUpper(name)):
		return rejectf(o, `Keyword ("%s") not allowed as objectname`, strings.ToUpper(name))
	}
	return nil
}
