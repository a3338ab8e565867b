package nqs

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

type (
	option  = submit.Option
	outcome = header.Outcome
)

// usualPriority is the middle of 0 to 63.
const usualPriority = 31

func options() header.Table[*job] {
	var rows header.Table[*job]
	value := func(names string, apply func(*job, option) outcome) {
		rows = append(rows, header.Row[*job]{Names: names, Values: 1, Apply: apply})
	}
	flag := func(names string, apply func(*job, option) outcome) {
		rows = append(rows, header.Row[*job]{Names: names, Apply: apply})
	}
	ignored := func(why string) func(*job, option) outcome { return header.Always[*job](header.Ignore(why)) }

	value("-q", (*job).Queue)
	value("-r", (*job).Name)
	value("-s", func(j *job, o option) outcome {
		j.Set(pbs.AttrLoginShell, o.Value(), o.Position)
		return j.Take(o, pbs.AttrShellPathList, "the shell that reads the script")
	})
	value("-o", stream(pbs.AttrOutputPath))
	value("-e", stream(pbs.AttrErrorPath))
	flag("-eo", func(j *job, o option) outcome {
		j.Set(pbs.AttrJoinPath, "oe", o.Position)
		return header.Exact("standard error goes to the file of standard output")
	})
	flag("-ro -re -ko -ke -oi -ei", header.Always[*job](header.Exact("output is always written in place")))
	flag("-x", func(j *job, _ option) outcome {
		j.ExportAll(func(name string) bool { return strings.HasPrefix(name, "QSUB_") })
		return header.Exact("the job gets the submitter's variables")
	})
	flag("-mb", mail("b", "mail is sent at the start"))
	flag("-me", mail("ae", "mail is sent at the end"))
	value("-mu", (*job).MailTo)
	flag("-nr", func(j *job, o option) outcome { return j.Switch(o, pbs.AttrRerunable, false, "it is never rerun") })
	flag("-h", (*job).Hold)
	value("-p", func(j *job, o option) outcome { return j.Priority(o, usualPriority) })
	value("-a", func(j *job, o option) outcome {
		return j.StartAt(o, "01/02/2006 15:04", "01/02/2006 15:04:05", "15:04", time.TimeOnly, "3:04pm", "3pm")
	})

	value("-lT", timeLimit("cput"))
	value("-lt", timeLimit("pcput"))
	value("-lE -cp", timeLimit("walltime"))
	value("-W", (*job).hoursAndMinutes)
	value("-lM", func(j *job, o option) outcome { return memory(o, &j.jobMemory, "the memory of the job, on each node") })
	value("-lm", func(j *job, o option) outcome { return memory(o, &j.processMemory, "the memory of each process") })
	value("-lf", func(j *job, o option) outcome { return j.SizeLimit(o, "file", "b", "the largest file") })
	value("-ln", func(j *job, o option) outcome {
		j.SetResource("nice", o.Value(), o.Position)
		return header.Exact("the job's niceness")
	})
	value("-lF -lc -ld -ls -lw -lQ -lV -lv", ignored("this limit is not set"))
	flag("-nc -nt -z -mr -mt", ignored("it concerns only NQS itself"))
	value("-j", ignored("there is no job log; tracejob tells a job's story"))

	value("-N", func(j *job, o option) outcome { return j.Number(o, &j.Layout.Nodes, o.Value(), "the number of nodes") })
	value("-lP", func(j *job, o option) outcome {
		return j.Number(o, &j.Layout.Tasks, o.Value(), "the number of processes")
	})
	value("-lp", func(j *job, o option) outcome {
		return j.Number(o, &j.Layout.TaskCores, o.Value(), "the cores of each process")
	})
	value("-J", (*job).ranksOrLog)
	value("-l", (*job).crayLimits)
	value("-A", (*job).accountOrLayout)
	value("-g -ug", (*job).Account)
	return rows
}

func stream(attribute string) func(*job, option) outcome {
	return func(j *job, o option) outcome {
		if host, _, found := strings.Cut(o.Value(), ":"); found && !strings.Contains(host, "/") {
			return header.Refuse("output is written in place; name no host")
		}
		return j.Stream(o, attribute, j.Folder(pbs.Literal(o.Value())))
	}
}

func mail(points, effect string) func(*job, option) outcome {
	return func(j *job, o option) outcome {
		others := strings.Trim(string(j.Get(pbs.AttrMailPoints).Value), "n"+points)
		j.Set(pbs.AttrMailPoints, others+points, o.Position)
		return header.Exact(effect)
	}
}

func timeLimit(resource string) func(*job, option) outcome {
	return func(j *job, o option) outcome { return j.HardTimeLimit(o, resource) }
}

func (j *job) hoursAndMinutes(o option) outcome {
	limit, err := header.Clock(o.Value() + ":00")
	if err != nil {
		return header.Refuse("write HOURS:MINUTES")
	}
	return j.TimeLimit(o, "walltime", limit)
}

func memory(o option, kept *option, effect string) outcome {
	hard, _, _ := strings.Cut(o.Value(), ",")
	if header.IsUnlimited(hard) {
		return header.Exact("only the queue's limit applies")
	}
	*kept = o
	_, err := header.Size(hard, "b")
	return header.Exact(effect).Unless(err)
}

// ranksOrLog reads -J, which is Hitachi's if it has a number and Cray's if not.
func (j *job) ranksOrLog(o option) outcome {
	switch value := o.Value(); {
	case value == "y" || value == "n" || value == "m":
		return header.Ignore("there is no job log; tracejob tells a job's story")
	case strings.HasPrefix(value, "T"):
		return j.Number(o, &j.Layout.NodeTasks, value[1:], "the processes on each node")
	}
	return header.Refuse("write T and the number of processes on each node, such as T4")
}

// crayLimits reads a list of NAME=VALUE.
func (j *job) crayLimits(o option) (result outcome) {
	for entry := range strings.SplitSeq(o.Value(), ",") {
		if result = j.crayLimit(o, entry); result.IsRefusal() || entry == o.Value() {
			return result
		}
	}
	return header.Exact("the job's processes and time")
}

func (j *job) crayLimit(o option, entry string) outcome {
	name, value, _ := strings.Cut(entry, "=")
	switch name {
	case "mpp_p":
		return j.Number(o, &j.Layout.Tasks, value, "the number of processes")
	case "mpp_t":
		limit, err := header.Clock(value)
		return j.TimeLimit(o, "walltime", limit).Unless(err)
	case "p_mpp_t":
		return header.Ignore("only the whole job's time is limited, by mpp_t")
	}
	return header.Refuse("only mpp_p=PROCESSES and mpp_t=TIME are read here")
}

// accountOrLayout reads -A, which is an account or p=PROCESSES:t=THREADS:c=CORES:m=MEMORY.
func (j *job) accountOrLayout(o option) outcome {
	if !strings.Contains(o.Value(), "=") {
		return j.Account(o)
	}
	l := &j.Layout
	var threads, cores int
	counts := map[string]*int{"p": &l.Tasks, "t": &threads, "c": &cores, "g": &l.TaskGPUs}
	for item := range strings.SplitSeq(o.Value(), ":") {
		name, value, _ := strings.Cut(item, "=")
		result := header.Refuse("write p=PROCESSES:t=THREADS:c=CORES:m=MEMORY")
		if name == "m" {
			result = j.Memory(o, &l.TaskMemory, value, "mb", "")
		} else if counts[name] != nil {
			result = j.Number(o, counts[name], value, "")
		}
		if result.IsRefusal() {
			return result
		}
	}
	l.TaskCores = cmp.Or(cores, threads)
	if threads > 0 {
		j.Export("OMP_NUM_THREADS", strconv.Itoa(threads))
	}
	j.Export("QSUB_PROCS", strconv.Itoa(max(l.Tasks, 1)))
	j.Export("QSUB_THREADS", strconv.Itoa(max(threads, 1)))
	return header.Exact("the processes, and the threads, cores and memory of each")
}
