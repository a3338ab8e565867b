package lsf

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// usualPriority is that of a job without -sp, at a site whose highest is 100.
const usualPriority = 50

type (
	row    = header.Row[*job]
	action = func(*job, submit.Option) header.Outcome
)

// table has bsub's options. The names of a row take each other's place. A row without a function bears on others, and
// is read once all are known.
var table = sync.OnceValue(func() header.Table[*job] {
	var rows header.Table[*job]
	valued := func(names string, apply action) { rows = append(rows, row{Names: names, Values: 1, Apply: apply}) }
	alone := func(names string, apply action) { rows = append(rows, row{Names: names, Apply: apply}) }
	each := func(add func(string, action), names string, outcome header.Outcome) {
		for name := range strings.FieldsSeq(names) {
			add(name, header.Always[*job](outcome))
		}
	}
	for _, name := range []string{"-R", "-M", "-w", "-m", "-gpu", "-nnodes"} {
		valued(name, nil)
	}
	valued("-J", (*job).setName)
	valued("-q", (*job).setQueue)
	valued("-n", (*job).setSlots)
	valued("-o -oo", stream(pbs.AttrOutputPath))
	valued("-e -eo", stream(pbs.AttrErrorPath))
	valued("-i", stream(pbs.AttrInputPath))
	valued("-cwd", (*job).startIn)
	valued("-W", timeLimit("walltime"))
	valued("-c", timeLimit("cput"))
	valued("-b", (*job).setStart)
	valued("-wa", (*job).setWarning)
	valued("-env", (*job).chooseVariables)
	valued("-Q", (*job).setRequeue)
	valued("-a", (*job).passFilter)
	valued("-u", func(j *job, o submit.Option) header.Outcome { return j.MailTo(o) })
	valued("-P", take(pbs.AttrProject, "the job's project"))
	valued("-U", take(pbs.ResourcePrefix+"advres", "the reservation to run in"))
	valued("-L", take(pbs.AttrLoginShell, "this shell's profile makes the job's environment"))
	valued("-sp", func(j *job, o submit.Option) header.Outcome { return j.Priority(o, usualPriority) })
	valued("-g", keep(func(w *Words) *api.Text { return &w.Group }, "a label that bjobs and bkill select by"))
	valued("-Jd", keep(func(w *Words) *api.Text { return &w.Description }, "the job's description"))
	valued("-F", func(j *job, o submit.Option) header.Outcome { return j.SizeLimit(o, "file", "kb", "the largest file") })
	valued("-v", func(j *job, o submit.Option) header.Outcome {
		return j.SizeLimit(o, "pvmem", j.site.Vocabulary().LSFUnit(), "each process's virtual memory")
	})
	alone("-H", func(j *job, o submit.Option) header.Outcome {
		j.Hold(o)
		return header.Exact("the job is held until bresume releases it")
	})
	alone("-x", func(j *job, o submit.Option) header.Outcome {
		return j.Switch(o, pbs.AttrNodeExclusive, true, "no other job shares its hosts")
	})
	alone("-r -rn", func(j *job, o submit.Option) header.Outcome {
		return j.Switch(o, pbs.AttrRerunable, o.Name == "-r", "whether it runs again after a host has failed")
	})
	alone("-B", (*job).setMail)
	alone("-N -Ne", (*job).setMail)
	alone("-I -Is -Ip", header.Always[*job](header.Exact("the job is joined to bsub's input and output")))
	each(alone, "-K", header.Exact("bsub waits for the job's end"))
	each(alone, "-ti", header.Exact("a job whose dependency can never be met is ended"))
	each(alone, "-hl", header.Exact("memory is limited on each host"))
	each(valued, "-wt", header.Exact("how long before the run limit the signal of -wa comes"))

	each(alone, "-tty -ul", header.Ignore("it has no effect here"))
	each(valued, "-G -sla -Lp -app", header.Ignore("no such groups, classes or profiles are kept here"))
	each(valued, "-We -ptl -eptl -freq", header.Ignore("it plays no part in scheduling"))
	each(valued, "-C -D -S -p -T", header.Ignore("this limit is not set"))
	each(valued, "-alloc_flags -core_isolation", header.Ignore("hosts are not set up anew for a job"))

	each(valued, "-E -Ep -rnc", header.Refuse("no command is run around a job; put it in the script"))
	each(valued, "-f -is -data -stage -outdir", header.Refuse("no files are copied or folders made; do so in the script"))
	each(valued, "-k -mig", header.Refuse("jobs are not checkpointed or moved"))
	each(valued, "-t", header.Refuse("a job has no deadline; limit its time with -W"))
	each(valued, "-ext -extsched -network -csm -cn_cu -cn_mem -ln_slots -jsm -clusters",
		header.Refuse("this is for a part of LSF that chooses hosts, and that is not here; leave it out"))
	each(valued, "-pack -json -yaml -jsdl -hostfile", header.Refuse("such a file is not read; write options"))
	each(alone, "-XF -IX -IS -ISp -ISs", header.Refuse("use -Is; for X11, use Torque's qsub -I -X"))
	each(alone, "-ar -Zs", header.Refuse("leave it out"))
	return rows
})

func optionTable() submit.OptionTable {
	return submit.OptionTable{Attached: true, Values: func(name string) (int, bool) {
		found, known := table().Find(name)
		return found.Values, known
	}}
}

// keyOf returns the first name of an option's row.
func keyOf(o submit.Option) string {
	found, _ := table().Find(o.Name)
	first, _, _ := strings.Cut(found.Names, " ")
	return first
}

func take(attribute, effect string) action {
	return func(j *job, o submit.Option) header.Outcome { return j.Take(o, attribute, effect) }
}

func keep(word func(*Words) *api.Text, effect string) action {
	return func(j *job, o submit.Option) header.Outcome {
		*word(&j.words) = api.Text(o.Value())
		return header.Exact(effect)
	}
}

// NoSuchQueue returns LSF's words for an unknown queue.
func NoSuchQueue(name string) string { return fmt.Sprintf("%.200s: No such queue", name) }

func (j *job) setQueue(o submit.Option) header.Outcome {
	names := strings.Fields(o.Value())
	if len(names) == 0 {
		return header.Refuse("name a queue")
	}
	for _, name := range names {
		queues := j.site.Queues()
		if len(queues) > 0 && !slices.ContainsFunc(queues, func(q siteinfo.Queue) bool { return q.Name == name }) {
			j.phrase = Error{Words: NoSuchQueue(name), Complete: true}
			return header.Refuse("there is no queue %.80s; bqueues lists them", name)
		}
	}
	chosen := j.site.Preferred(names)
	j.Set(pbs.AttrQueue, chosen, o.Position)
	if len(names) > 1 {
		return header.Approximate("a job waits in one queue, which is %s", chosen)
	}
	return header.Exact("the job's queue")
}

func (j *job) setMail(o submit.Option) header.Outcome {
	points := map[string]string{"-N": "ae", "-Ne": "af"}[j.given["-N"].Name]
	if j.has("-B") {
		points += "b"
	}
	j.Set(pbs.AttrMailPoints, points, o.Position)
	return header.Exact("mail when the job " + map[string]string{"-B": "starts", "-N": "ends", "-Ne": "fails"}[o.Name])
}

// parseMinutes reads [HOURS:]MINUTES. A host or model behind a slash would scale it, and all count alike here.
func parseMinutes(value string) (time.Duration, error) {
	const most = 1e7
	clock, _, _ := strings.Cut(strings.TrimSpace(value), "/")
	hoursText, minutesText, hasHours := strings.Cut(clock, ":")
	if !hasHours {
		hoursText, minutesText = "0", clock
	}
	hours, hoursErr := strconv.ParseUint(hoursText, 10, 32)
	minutes, minutesErr := strconv.ParseFloat(minutesText, 64)
	total := 60*float64(hours) + minutes
	if hoursErr != nil || minutesErr != nil || strings.Trim(minutesText, "0123456789.") != "" || total > most {
		return 0, errors.New("write MINUTES or HOURS:MINUTES, without seconds")
	}
	return time.Duration(math.Ceil(60*total-1e-6)) * time.Second, nil
}

func timeLimit(resource string) action {
	return func(j *job, o submit.Option) header.Outcome {
		limit, err := parseMinutes(o.Value())
		return j.TimeLimit(o, resource, limit).Unless(err)
	}
}

func (j *job) setWarning(o submit.Option) header.Outcome {
	const usual = 2 * time.Minute
	ahead, err := usual, error(nil)
	if j.has("-wt") {
		ahead, err = parseMinutes(j.given["-wt"].Value())
	}
	j.SetResource("signal", fmt.Sprintf("%s@%d", o.Value(), int(ahead.Seconds())), o.Position)
	return header.Exact("this signal comes " + translate.FormatTime(ahead) + " before the run limit").Unless(err)
}

// setStart reads [[[YEAR:]MONTH:]DAY:]HOUR:MINUTE.
func (j *job) setStart(o submit.Option) header.Outcome {
	var digits string
	fields := strings.Split(o.Value(), ":")
	for _, field := range fields {
		digits += strings.Repeat("0", len(field)%2) + field
	}
	at, err := submit.ParseStartTime(digits, time.Now().In(submit.Zone(j.In.LookupEnv("TZ"))))
	if err != nil || len(fields) < 2 || slices.Contains(fields, "") {
		return header.Refuse("write a time as [[[YEAR:]MONTH:]DAY:]HOUR:MINUTE")
	}
	return j.StartAfter(o, at)
}

func (j *job) setRequeue(o submit.Option) header.Outcome {
	statuses := strings.Fields(o.Value())
	if strings.Trim(strings.Join(statuses, ""), "0123456789") != "" {
		return header.Refuse("only a list of exit statuses can be honoured")
	}
	j.Set(pbs.AttrRequeueOnExit, strings.Join(statuses, ","), o.Position)
	return header.Exact("the job is queued again after these exit statuses")
}

// passFilter refuses a filter with arguments, such as docker(IMAGE), which decides how the job runs.
func (j *job) passFilter(o submit.Option) header.Outcome {
	if strings.Contains(o.Value(), "(") {
		return header.Refuse("the site has no such filter; do its work in the script")
	}
	return header.Ignore("the site has no such filter")
}
