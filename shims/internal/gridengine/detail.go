package gridengine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
	"github.com/pbsgate/pbsgate/translate"
)

// detail is what qstat -j knows of a job.
type detail struct {
	job
	words front.Words
	// uid and gid are empty if this host does not know the owner.
	uid, gid string
	// origin has what the submitter's environment said, as HOME and the like. variables are those that were passed.
	origin    map[string]string
	variables []string
	// tasks are the job itself, or an array's unfinished tasks.
	tasks []job
}

// describe is qstat -j. It fails only if none of the jobs is there, which tools take for "it has ended".
func (c *call) describe(line commandLine) int {
	operands := parseOperands(line.list("-j")...)
	if len(operands) == 0 {
		return c.explainWaiting()
	}
	c.resolve(operands, []string{"*"}, pbs.AttrHoldTypes)
	var details []detail
	var unknown []string
	var owners account.Directory
	for _, o := range operands {
		known := len(details)
		for _, j := range o.jobs {
			for _, whole := range c.jobs(api.JobQuery{ID: j.ID, Attributes: []string{api.AllAttributes}}) {
				details = append(details, c.detailOf(whole, &owners))
			}
		}
		if len(details) == known {
			unknown = append(unknown, o.text)
		}
	}
	switch {
	case c.site.Err() != nil:
		return c.failed(c.site.Err())
	case line.has("-xml"):
		c.writeXML(detailsXML(details, unknown))
	case len(details) == 0:
		c.complainf("Following jobs do not exist: ")
		return c.complainf("%s", strings.Join(unknown, ", "))
	default:
		for _, d := range details {
			c.Sayf("%s", strings.Repeat("=", 62))
			c.printDetail(d)
		}
	}
	return 0
}

// explainWaiting is qstat -j with no job.
func (c *call) explainWaiting() int {
	attributes := append([]string{pbs.AttrComment}, stateAttributes...)
	for _, j := range c.jobs(api.JobQuery{Attributes: attributes}) {
		if why := j.whyWaiting(); why != "" {
			c.Sayf("%7d %s", j.id.Seq, why)
		}
	}
	return c.finish(0)
}

func (j job) whyWaiting() string {
	switch {
	case j.isRunning():
		return ""
	case j.inError():
		return "Job is in error state"
	case j.holds() != "":
		return "Job is in hold state"
	}
	return j.get(pbs.AttrComment)
}

func (c *call) detailOf(j job, owners *account.Directory) detail {
	d := detail{job: j, words: j.words(), origin: map[string]string{}}
	if owner, err := owners.ByName(j.User); err == nil {
		owner, _ = owner.InGroup(j.get(pbs.AttrEGroup))
		d.uid, d.gid = fmt.Sprint(owner.UID), fmt.Sprint(owner.Groups[0].GID)
	}
	d.takeVariables(splitVariables(j.get(pbs.AttrVariableList)))
	d.tasks = c.tasksOf(j, pbs.AttrErrorStatus, pbs.AttrErrorTime, pbs.AttrErrorFile, pbs.AttrErrorReason,
		pbs.AttrResourcesUsed, pbs.AttrStartTime)
	return d
}

func (d *detail) takeVariables(entries []string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		if short, isOrigin := strings.CutPrefix(name, "PBS_O_"); isOrigin {
			d.origin[short] = value
		} else if !front.IsOwnVariable(name) {
			d.variables = append(d.variables, entry)
		}
	}
	d.origin["HOST"] = cmp.Or(d.get(pbs.AttrSubmitHost), hostname())
}

// splitVariables reads a Variable_List, in which a backslash protects the next byte.
func splitVariables(list string) []string {
	plain := strings.NewReplacer(`\\`, `\`, `\,`, ",", `\`, "", ",", "\x00").Replace(list)
	return strings.FieldsFunc(plain, func(r rune) bool { return r == 0 })
}

// arguments undoes the quoting that qsub gave them. Another dialect's stay one word.
func (d detail) arguments() []string {
	quoted := d.get(pbs.AttrJobArguments)
	switch {
	case quoted == "":
		return nil
	case d.words.Version == 0:
		return []string{quoted}
	}
	return strings.Split(strings.NewReplacer(`'\''`, "'", "' '", "\x00", "'", "").Replace(quoted), "\x00")
}

func (d detail) mailList() string {
	return cmp.Or(d.get(pbs.AttrMailUsers), d.User+"@"+d.origin["HOST"])
}

func (d detail) isJoined() bool { return len(d.get(pbs.AttrJoinPath)) == len("oe") }
func (d detail) notifies() bool { return strings.Contains(d.get(pbs.AttrKillSignals), "USR2") }

// taskNumber is 1 for a job that is no array.
func (j job) taskNumber() int64 {
	if j.id.IsElement() {
		return j.id.Index
	}
	return 1
}

// printUnsubmitted is qsub -verify.
func (c *call) printUnsubmitted(s *front.Submission) {
	j := job{Job: api.Job{Name: api.Text(s.Name), User: c.site.Caller().Name}}
	for _, setting := range s.Submission.Settings {
		j.Attributes = append(j.Attributes, api.Attribute{Name: setting.Name, Value: setting.Value})
	}
	d := detail{job: j, words: j.words(), origin: map[string]string{}}
	d.takeVariables(api.Convert[string](s.Submission.Environment))
	c.printDetail(d)
}

func (c *call) printDetail(d detail) {
	show := func(label, value string) {
		if value != "" {
			c.Sayf("%-27s %s", label+":", value)
		}
	}
	showIf := func(holds bool, label, value string) {
		if holds {
			show(label, value)
		}
	}
	showDate := func(label, attribute string) {
		showIf(d.number(attribute) > 0, label, c.date(dateLayout, d.number(attribute)))
	}
	showPath := func(label string, path api.Text) { showIf(path != "", label, "NONE:NONE:"+string(path)) }
	showList := func(label string, entries []string) { show(label, strings.Join(entries, ",")) }
	w := d.words
	showIf(d.ID != "", "job_number", strconv.FormatInt(d.id.Seq, 10))
	showIf(d.ID == "", "job_number", "unassigned")
	showDate("submission_time", pbs.AttrCTime)
	show("owner", d.User)
	show("uid", d.uid)
	show("group", d.get(pbs.AttrEGroup))
	show("gid", d.gid)
	for name := range strings.FieldsSeq("home log_name path shell tz workdir host") {
		show("sge_o_"+name, d.origin[strings.ToUpper(strings.ReplaceAll(name, "_", ""))])
	}
	showDate("execution_time", pbs.AttrExecutionTime)
	show("account", cmp.Or(d.get(pbs.AttrAccountName), front.DefaultAccount))
	show("cwd", string(w.Dir))
	showPath("stderr_path_list", w.Stderr)
	showIf(w.Reserve, "reserve", "y")
	showIf(d.isJoined(), "merge", "y")
	showList("hard resource_list", mapped(w.Hard.Resources, front.Resource.String))
	showList("soft resource_list", mapped(w.Soft.Resources, front.Resource.String))
	show("mail_options", strings.Trim(d.get(pbs.AttrMailPoints), "n"))
	show("mail_list", d.mailList())
	show("notify", strings.ToUpper(strconv.FormatBool(d.notifies())))
	show("job_name", string(d.Name))
	showPath("stdout_path_list", w.Stdout)
	showPath("stdin_path_list", w.Stdin)
	show("priority", pbs.NonZero(d.number(pbs.AttrPriority)))
	show("jobshare", "0")
	showList("hard_queue_list", w.Hard.Queues)
	showList("soft_queue_list", w.Soft.Queues)
	show("restart", w.Restart)
	showIf(w.Shell != "", "shell_list", "NONE:"+string(w.Shell))
	if !slices.ContainsFunc(d.variables, func(entry string) bool { return strings.HasPrefix(entry, "TERM=") }) {
		// Grid Engine always lists this one, and so always has the line.
		d.variables = slices.Insert(d.variables, 0, "TERM=NONE")
	}
	showList("env_list", d.variables)
	showList("job_args", d.arguments())
	show("script_file", string(w.Script))
	if w.PE != "" {
		c.Sayf("parallel environment:  %s range: %s", w.PE, w.Slots)
	}
	showList("jid_predecessor_list (req)", w.Predecessors)
	showList("jid_predecessor_list", d.predecessors(false))
	showList("jid_successor_list", d.related(func(kind string) bool { return strings.HasPrefix(kind, "before") }))
	showList("ja_ad_predecessor_list", d.predecessors(true))
	show("project", d.get(pbs.AttrProject))
	show("job-array tasks", d.get(pbs.AttrArrayRequest))
	show("maximum concurrency", d.get(pbs.AttrSlotLimit))
	showList("context", w.Context)
	show("binding", cmp.Or(w.Binding, "NONE"))
	show("job_type", either(w.Binary, "binary", "NONE"))
	for _, task := range cli.Filtered(d.tasks, job.isRunning) {
		show(fmt.Sprintf("usage %9d", task.taskNumber()), task.usage())
	}
	for _, task := range cli.Filtered(d.tasks, job.inError) {
		c.Sayf("error reason %10d:      %s [%s:0]: %s", task.taskNumber(),
			c.date(stampLayout, task.number(pbs.AttrErrorTime)), cmp.Or(d.uid, "0"), task.errorReason())
	}
	show("scheduling info", d.whyWaiting())
}

// memoryUsed returns the peak so far, which is all that is measured.
func (j job) memoryUsed() (bytes int64, measured bool) {
	resident, measured := j.amount(pbs.UsedPrefix, "mem")
	virtual, _ := j.amount(pbs.UsedPrefix, "vmem")
	return max(resident, virtual), measured
}

func (j job) usage() string {
	memory := "N/A"
	if bytes, measured := j.memoryUsed(); measured {
		memory = scaled(bytes, 3)
	}
	cpu := cmp.Or(j.get(pbs.UsedPrefix+"cput"), translate.FormatTime(0))
	return fmt.Sprintf("cpu=%s, mem=N/A, io=N/A, vmem=%s, maxvmem=%[2]s", cpu, memory)
}

func (j job) errorReason() string {
	file, reason := j.get(pbs.AttrErrorFile), j.get(pbs.AttrErrorReason)
	if reason != "" {
		reason = strings.ToUpper(reason[:1]) + reason[1:]
	}
	switch j.number(pbs.AttrErrorStatus) {
	case backends.ExitNoOutput:
		return fmt.Sprintf(`error: can't open output file "%s": %s`, file, reason)
	case backends.ExitNoInput:
		return fmt.Sprintf("error: can't open %s as dummy input file", file)
	case backends.ExitNoStartDir:
		return fmt.Sprintf("error: can't chdir to %s: %s", file, reason)
	}
	return "exit_status of job start = " + j.get(pbs.AttrErrorStatus)
}
