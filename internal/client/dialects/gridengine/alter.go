package gridengine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// ChangeAttributes are those that [Change.For] needs of a job.
var ChangeAttributes = []string{pbs.AttrDialect, pbs.AttrDialectWords, pbs.AttrArrayRequest, pbs.AttrAccountName}

// Change is a command line of qalter.
type Change struct {
	// Jobs are the operands, and Users the value of -u.
	Jobs, Users []string
	// Holds are the letters of -h: small ones to add and capital ones to remove, or n.
	Holds string

	in      submit.Invocation
	site    *Site
	options []submit.Option
	// arguments are the script's new ones, if hasArguments is set.
	arguments    []string
	hasArguments bool
}

// Alteration is what a [Change] does to one job.
type Alteration struct {
	Settings []api.Setting
	// Queue is the one to move the job to, or nothing.
	Queue string
	// Modified is what qalter reports, in order.
	Modified []Modification
}

// Modification is one changed part of a job.
type Modification struct {
	// Option is the one that changed it, and What is Grid Engine's name for it.
	Option submit.Option
	What   string
	// Parents are the jobs that a list of predecessors stands for.
	Parents []pbs.ID
}

func qalterValues(name string) (int, bool) {
	if name == "-h" || name == "-u" {
		return 1, true
	}
	return qsubValues(name)
}

// PrepareChange reads qalter's command line. The error is an [*Error].
func PrepareChange(in submit.Invocation, site *Site) (*Change, error) {
	c := &Change{in: in, site: site}
	reader := optionReader{Invocation: in, values: qalterValues}
	options, rest, err := reader.words(submit.CommandWords(in.Args))
	if err != nil {
		return nil, err
	}
	for _, word := range rest {
		switch {
		case c.hasArguments:
			c.arguments = append(c.arguments, word.Text)
		case word.Text == "--":
			c.hasArguments = true
		default:
			c.Jobs = append(c.Jobs, word.Text)
		}
	}
	for _, o := range options {
		switch {
		case o.Name == "-h":
			c.Holds += o.Value()
		case o.Name == "-u":
			c.Users = append(c.Users, SplitList(o.Value())...)
		case table()[o.Name].altered != "" || o.Name == "-hard" || o.Name == "-soft":
			c.options = append(c.options, o)
		default:
			return nil, refusef(StatusUsage, o, "%s cannot be changed once a job is submitted", o.Name)
		}
	}
	_, err = newDraft(in, site).apply(c.options)
	return c, err
}

// IsEmpty reports whether the command line changes nothing.
func (c *Change) IsEmpty() bool { return len(c.options) == 0 && c.Holds == "" && !c.hasArguments }

// For works out the settings for one job, which has the [ChangeAttributes].
func (c *Change) For(job api.Job) (*Alteration, error) {
	old, isOurs := WordsOf(job.Attributes)
	d := newDraft(c.in, c.site)
	d.words, _ = WordsOf(job.Attributes)
	if tasks, isArray := ParseRange(job.Attributes.Get(pbs.AttrArrayRequest)); isArray {
		d.tasks = &tasks
	}
	a := &Alteration{Modified: c.modifications(&d.words)}
	if _, err := d.apply(c.options); err != nil {
		return nil, err
	}
	if err := c.checkApplies(job, isOurs, old.Binary); err != nil {
		return nil, err
	}
	if err := d.settleChange(job, old); err != nil || d.site.Err() != nil {
		return nil, cmp.Or(d.site.Err(), err)
	}
	if c.hasArguments {
		d.set(submit.Option{}, pbs.AttrJobArguments, shellword.Join(c.arguments...))
		a.Modified = append(a.Modified, Modification{What: "script arguments"})
	}
	if isOurs {
		d.set(submit.Option{}, pbs.AttrDialectWords, d.words.encode())
	}
	for i, m := range a.Modified {
		a.Modified[i].Parents = d.parents[m.Option.Name]
	}
	if queue := d.get(pbs.AttrQueue); queue != job.Queue {
		a.Queue = queue
	}
	a.Settings = slices.DeleteFunc(d.settings, func(s api.Setting) bool { return s.Name == pbs.AttrQueue })
	return a, nil
}

// modifications lists what the options change, and empties the lists that they replace.
func (c *Change) modifications(w *Words) (list []Modification) {
	kind, requests := "hard", &w.Hard
	for _, o := range c.options {
		what := table()[o.Name].altered
		switch o.Name {
		case "-hard":
			kind, requests = "hard", &w.Hard
		case "-soft":
			kind, requests = "soft", &w.Soft
		case "-l":
			what, requests.Resources = kind+" "+what, nil
		case "-q":
			what, requests.Queues = kind+" "+what, nil
		case "-hold_jid":
			w.Predecessors = nil
		case "-hold_jid_ad":
			w.TaskPredecessors = nil
		}
		list = slices.DeleteFunc(list, func(m Modification) bool { return m.What == what })
		if what != "" {
			list = append(list, Modification{Option: o, What: what})
		}
	}
	return list
}

// checkApplies refuses what would be misread by a job of another dialect, or by a command.
func (c *Change) checkApplies(job api.Job, isOurs, isBinary bool) error {
	const form = "denied: %s cannot be changed for job %d, %s"
	neutral := []string{"-N", "-A", "-P", "-p", "-a", "-r", "-m", "-M", "-tc", "-hold_jid"}
	changed := slices.Clone(c.options)
	if c.hasArguments {
		changed = append(changed, commandOption("the arguments"))
	}
	for _, o := range changed {
		switch {
		case !isOurs && !slices.Contains(neutral, o.Name):
			return rejectf(o, form, o.Name, siteinfo.IDOf(job).Seq, "which was submitted in another dialect").
				advise("use PBSGATE_DIALECT=torque qalter")
		case isBinary && (o.Name == "-S" || !strings.HasPrefix(o.Name, "-")):
			return rejectf(o, form, o.Name, siteinfo.IDOf(job).Seq, "which runs a command")
		}
	}
	return nil
}

func (d *draft) gives(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return d.given[name].Name != "" })
}

// settleChange is [draft.settle] for the parts of a job that the options bear on.
func (d *draft) settleChange(job api.Job, old Words) error {
	if d.gives("-N") {
		if refusal := checkName(d.given["-N"], d.get(pbs.AttrJobName)); refusal != nil {
			return refusal
		}
	}
	if err := cmp.Or(d.settleArray(), d.settleProject()); err != nil {
		return err
	}
	if d.gives("-l", "-q", "-pe") {
		if err := d.replaceRequests(job, old); err != nil {
			return err
		}
	}
	if d.gives("-pe", "-A") && old.Version != 0 {
		d.settleStartVariables(d.has(pbs.AttrAccountName) || job.Attributes.Get(pbs.AttrAccountName) != "")
	}
	if d.gives("-S") {
		d.settleShell(nil)
	}
	if !d.gives("-hold_jid", "-hold_jid_ad") {
		return nil
	}
	// The server drops both kinds of dependency at once, so the list that stays is given anew.
	for _, name := range []string{"-hold_jid", "-hold_jid_ad"} {
		if !d.gives(name) && (name == "-hold_jid" || len(d.words.TaskPredecessors) > 0) {
			d.given[name] = commandOption(name)
		}
	}
	if slices.Contains(d.words.Predecessors, omitted) || slices.Contains(d.words.TaskPredecessors, omitted) {
		return rejectf(submit.Option{}, "denied: job %d waits for so many jobs that both lists must be given",
			siteinfo.IDOf(job).Seq)
	}
	d.self = new(siteinfo.IDOf(job))
	err := d.settleDependencies()
	d.set(submit.Option{}, pbs.AttrDepend, strings.TrimSuffix("afterany,"+d.get(pbs.AttrDepend), ","))
	return err
}

// replaceRequests drops the job's resources and gives it new ones. Of a running job only the walltime can change, so
// that goes alone if nothing else differs.
func (d *draft) replaceRequests(job api.Job, old Words) error {
	before := len(d.settings)
	for _, name := range []string{
		pbs.AttrResourceList, pbs.AttrSlotMemory, pbs.AttrHostMemory, pbs.AttrSlotAddressSpace, pbs.AttrUnlimitedMemory,
	} {
		d.set(submit.Option{}, name, "")
	}
	d.set(submit.Option{}, pbs.AttrNodeExclusive, pbs.FormatBool(false))
	if err := d.settleRequests(); err != nil {
		return err
	}
	if !d.gives("-q") && !slices.ContainsFunc(d.words.Hard.Resources, func(r Resource) bool { return r.Name == "qname" }) {
		d.set(submit.Option{}, pbs.AttrQueue, job.Queue)
	}
	const walltime = pbs.ResourcePrefix + "walltime"
	others := func(w Words) (list []string) {
		for _, r := range w.Hard.Resources {
			if r.Name != "h_rt" {
				list = append(list, r.String())
			}
		}
		slices.Sort(list)
		return list
	}
	isRunning := job.State == string(pbs.Running) || job.State == string(pbs.Suspended)
	onlyWalltime := !d.gives("-q", "-pe") && slices.Equal(others(old), others(d.words))
	if limit := d.get(walltime); isRunning && onlyWalltime && limit != "" {
		d.settings = d.settings[:before]
		d.set(submit.Option{}, walltime, limit)
	}
	return nil
}
