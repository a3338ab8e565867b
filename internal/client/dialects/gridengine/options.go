package gridengine

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// action is what an option does to a job.
type action = func(*draft, submit.Option) error

// row is one option of qsub and qalter.
type row struct {
	// values is the number of words that follow it.
	values int
	// once is set if repeating it in one source earns a warning.
	once bool
	// effect is for pbsgate translate. It is empty where that is said when the job is settled.
	effect string
	// altered is what qalter says that it has modified. It is empty if qalter does not take the option.
	altered string
	apply   action
}

// repeatable and once say whether an option may come again without a warning.
const repeatable, once = false, true

const noCheckpoints = `job rejected: the requested checkpointing environment "%s" does not exist`

var table = sync.OnceValue(func() map[string]row {
	type W = Words
	stdin := stream(pbs.AttrInputPath, func(w *W) *api.Text { return &w.Stdin })
	stdout := stream(pbs.AttrOutputPath, func(w *W) *api.Text { return &w.Stdout })
	stderr := stream(pbs.AttrErrorPath, func(w *W) *api.Text { return &w.Stderr })
	holdJobs := listed(func(w *W) *[]string { return &w.Predecessors })
	holdTasks := listed(func(w *W) *[]string { return &w.TaskPredecessors })
	return map[string]row{
		"-N":  {1, once, "the job's name", "job name", (*draft).setName},
		"-A":  {1, once, "the account", "account", sets(pbs.AttrAccountName)},
		"-P":  {1, once, "the project", "project", sets(pbs.AttrProject)},
		"-p":  {1, repeatable, "the priority", "priority", (*draft).setPriority},
		"-a":  {1, once, "the earliest start", "start time", (*draft).setStartTime},
		"-h":  {0, once, "a user hold", "", setsTo(pbs.AttrHoldTypes, string(pbs.UserHold))},
		"-r":  {1, once, "whether the job may be run again", "restart behaviour", yesOrNo((*draft).setRestart)},
		"-m":  {1, repeatable, "when mail is sent", "mail options", (*draft).setMailPoints},
		"-M":  {1, repeatable, "who gets mail", "mail list", (*draft).setMailUsers},
		"-t":  {1, repeatable, "an array", "", (*draft).setTasks},
		"-tc": {1, repeatable, "the most tasks that run at once", "task concurrency", (*draft).setConcurrency},

		"-hold_jid":    {1, repeatable, "waits until these jobs are gone", "job id hold list", holdJobs},
		"-hold_jid_ad": {1, repeatable, "each task waits for that of the same number", "job id hold array list", holdTasks},

		"-l":    {1, repeatable, "", "resource list", (*draft).addResources},
		"-q":    {1, repeatable, "", "queue list", (*draft).addQueues},
		"-pe":   {2, once, "", "parallel environment", (*draft).setParallel},
		"-hard": {0, repeatable, "", "", does(func(d *draft) { d.soft = false })},
		"-soft": {0, repeatable, "", "", does(func(d *draft) { d.soft = true })},
		"-R":    {1, once, "", "reservation behaviour", (*draft).setReserve},

		"-cwd":    {0, repeatable, "starts in the folder of submission", "working directory", (*draft).startHere},
		"-wd":     {1, repeatable, "the folder to start in", "working directory", (*draft).startIn},
		"-i":      {1, repeatable, "standard input", "stdin path list", stdin},
		"-o":      {1, repeatable, "standard output, appended in place", "stdout path list", stdout},
		"-e":      {1, repeatable, "standard error, appended in place", "stderr path list", stderr},
		"-j":      {1, once, "whether standard error joins the output", "output merge behaviour", yesOrNo((*draft).setJoin)},
		"-S":      {1, repeatable, "the interpreter", "shell list", (*draft).setShell},
		"-notify": {0, repeatable, "SIGUSR2 ahead of SIGKILL", "notify behaviour", setsTo(pbs.AttrKillSignals, "USR2")},
		"-v":      {1, repeatable, "variables for the job", "", (*draft).addVariables},
		"-V":      {0, repeatable, "the job gets the submitter's variables", "", nothing},
		"-b":      {1, once, "whether the job is a command", "", flag(func(d *draft) *bool { return &d.words.Binary })},
		"-shell":  {1, once, "whether a shell runs the command", "", yesOrNo((*draft).setWrapped)},

		"-terse":  {0, repeatable, "qsub's answer", "", does(func(d *draft) { d.Terse = true })},
		"-verify": {0, repeatable, "", "", does(func(d *draft) { d.Verify = true })},
		"-sync":   {1, once, "whether qsub waits for the end", "", flag(func(d *draft) *bool { return &d.Sync })},
		"-now":    {1, once, "whether the job may wait", "", flag(func(d *draft) *bool { return &d.Now })},
		"-w":      {1, once, "whether a job that can never run is refused", "", (*draft).setValidation},
		"-C":      {1, repeatable, "", "", nothing},
		"-@":      {1, repeatable, "", "", nothing},
		"-clear":  {0, repeatable, "forgets the options before it", "", does((*draft).forget)},

		"-ac":      {1, repeatable, "", "context", (*draft).changeContext},
		"-dc":      {1, repeatable, "", "context", (*draft).changeContext},
		"-sc":      {1, repeatable, "", "context", (*draft).changeContext},
		"-binding": {1, repeatable, "", "core binding", (*draft).setBinding},
		"-js":      {1, repeatable, "", "", ignored("a user's jobs share alike; -p orders them")},
		"-c":       {1, repeatable, "", "", ignored("jobs are not checkpointed")},
		"-ckpt":    {1, repeatable, "", "", refused(noCheckpoints)},
		"-ar":      {1, repeatable, "", "", refused("the advance reservation id %s is invalid")},
		"-dl":      {1, repeatable, "", "", refused("job rejected: the deadline %s cannot be kept to")},
		"-masterq": {1, repeatable, "", "", refused(`job rejected: the first host cannot be kept to "%s"`)},
		"-jsv":     {1, repeatable, "", "", refused(`job rejected: the verifier "%s" cannot be run`)},
	}
})

func nothing(*draft, submit.Option) error { return nil }

func does(change func(*draft)) action {
	return func(d *draft, _ submit.Option) error {
		change(d)
		return nil
	}
}

func sets(attribute string) action {
	return func(d *draft, o submit.Option) error { return setsTo(attribute, o.Value())(d, o) }
}

func setsTo(attribute, value string) action {
	return func(d *draft, o submit.Option) error {
		d.set(o, attribute, value)
		return nil
	}
}

func yesOrNo(take func(*draft, submit.Option, bool)) action {
	return func(d *draft, o submit.Option) error {
		yes, err := parseYes(o)
		if err == nil {
			take(d, o, yes)
		}
		return err
	}
}

func flag(field func(*draft) *bool) action {
	return yesOrNo(func(d *draft, _ submit.Option, yes bool) { *field(d) = yes })
}

// listed adds up: a job that is told twice what to wait for must not start early.
func listed(field func(*Words) *[]string) action {
	return func(d *draft, o submit.Option) error {
		list := field(&d.words)
		*list = append(*list, SplitList(o.Value())...)
		return nil
	}
}

func ignored(why string) action {
	return func(d *draft, o submit.Option) error {
		d.note(o, translate.Ignored, translate.NoEffect.Because("%s", why))
		return nil
	}
}

func refused(form string) action {
	return func(_ *draft, o submit.Option) error {
		return rejectf(o, form, o.Value()).advise("pbsgate has nothing like %s; leave it out", o.Name)
	}
}

func (d *draft) setName(o submit.Option) error {
	if strings.Contains(o.Value(), "/") {
		return refusef(StatusUsage, o, "argument to -N option must not contain / ")
	}
	d.set(o, pbs.AttrJobName, o.Value())
	return nil
}

func (d *draft) setPriority(o submit.Option) error {
	const lowest, highest = -1023, 1024
	priority, err := strconv.Atoi(o.Value())
	if err != nil || priority < lowest || priority > highest {
		return refusef(StatusValue, o, `invalid priority "%s".  Must be an integer from %d to %d`, o.Value(), lowest, highest)
	}
	d.set(o, pbs.AttrPriority, strconv.Itoa(min(priority, highest-1)))
	return nil
}

func (d *draft) setStartTime(o submit.Option) error {
	start, ok := ParseDate(o.Value(), time.Now().In(submit.Zone(d.LookupEnv("TZ"))))
	if !ok {
		return refusef(StatusValue, o, `Wrong date/time format "%s" specified to -a option`, o.Value()).
			advise("write [[CC]YY]MMDDhhmm[.SS]")
	}
	d.set(o, pbs.AttrExecutionTime, strconv.FormatInt(max(start.Unix(), 0), 10))
	return nil
}

func (d *draft) setRestart(o submit.Option, yes bool) {
	d.words.Restart = strings.ToLower(o.Value()[:1])
	d.set(o, pbs.AttrRerunable, pbs.FormatBool(yes))
}

func (d *draft) setJoin(o submit.Option, yes bool) {
	d.set(o, pbs.AttrJoinPath, "n")
	if yes {
		d.set(o, pbs.AttrJoinPath, "oe")
	}
}

func (d *draft) setWrapped(_ submit.Option, yes bool) { d.noShell = !yes }

func (d *draft) setReserve(o submit.Option) (err error) {
	d.words.Reserve, err = parseYes(o)
	d.note(o, translate.Ignored, translate.NoEffect.Because("the scheduler reserves room for waiting jobs by itself"))
	return err
}

// setMailPoints adds to the earlier ones, unless there is an n.
func (d *draft) setMailPoints(o submit.Option) error {
	letters := strings.ReplaceAll(o.Value(), ",", "")
	if letters == "" || strings.Trim(letters, "abesn") != "" {
		return refusef(StatusValue, o, `Wrong mail options list format "%s" specified to -m option`, o.Value()).
			advise("write letters from beas, or n")
	}
	if strings.Contains(letters, "s") {
		d.note(o, translate.Approximated, translate.NoEffect.Because("no mail is sent when a job is suspended"))
	}
	var points string
	for _, letter := range "abe" {
		if strings.ContainsRune(letters+d.get(pbs.AttrMailPoints), letter) {
			points += string(letter)
		}
	}
	if points == "" || strings.Contains(letters, "n") {
		points = "n"
	}
	d.set(o, pbs.AttrMailPoints, points)
	return nil
}

func (d *draft) setMailUsers(o submit.Option) error {
	d.set(o, pbs.AttrMailUsers, strings.Join(SplitList(o.Value()), ","))
	return nil
}

func (d *draft) setTasks(o submit.Option) error {
	tasks, err := parseTasks(o)
	d.tasks = &tasks
	return err
}

// setConcurrency takes zero for no limit.
func (d *draft) setConcurrency(o submit.Option) error {
	limit, err := strconv.ParseUint(o.Value(), 10, 31)
	if err != nil {
		return badValue(o).advise("write a whole number")
	}
	d.set(o, pbs.AttrSlotLimit, pbs.NonZero(int64(limit)))
	return nil
}

func (d *draft) setValidation(o submit.Option) error {
	if !slices.Contains([]string{"e", "w", "n", "p", "v"}, o.Value()) {
		return badValue(o).advise("write e, w, n, p or v")
	}
	d.Validation = o.Value()
	return nil
}

func (d *draft) setBinding(o submit.Option) error {
	d.words.Binding = strings.Join(o.Values, " ")
	if len(o.Values) == 1 {
		d.words.Binding = "set " + d.words.Binding
	}
	return ignored("a job's cores are those of its slots; ask for more with -pe")(d, o)
}

// changeContext carries out -ac, -dc and -sc, which add to, delete from and set a job's free notes.
func (d *draft) changeContext(o submit.Option) error {
	const most = 200
	if o.Name == "-sc" {
		d.words.Context = nil
	}
	for entry := range strings.SplitSeq(o.Value(), ",") {
		name, value, assigned := strings.Cut(entry, "=")
		if !assigned {
			value = "NONE"
		}
		hasName := func(old string) bool { return strings.HasPrefix(old, name+"=") }
		d.words.Context = slices.DeleteFunc(d.words.Context, hasName)
		if len(d.words.Context) == most {
			return rejectf(o, "a job's context may have at most %d names", most)
		}
		if o.Name != "-dc" {
			d.words.Context = append(d.words.Context, name+"="+value)
		}
	}
	d.note(o, translate.Ignored, translate.OnlyStored.Because("a job's context is shown by qstat -j, and has no effect"))
	return nil
}
