package slurm

import (
	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

type (
	option  = submit.Option
	outcome = header.Outcome
)

func options() header.Table[*job] {
	var rows header.Table[*job]
	value := func(names string, apply func(*job, option) outcome) {
		rows = append(rows, header.Row[*job]{Names: names, Values: 1, Apply: apply})
	}
	flag := func(names string, apply func(*job, option) outcome) {
		rows = append(rows, header.Row[*job]{Names: names, Apply: apply})
	}
	ignored := func(why string) func(*job, option) outcome { return header.Always[*job](header.Ignore(why)) }
	refused := func(why string) func(*job, option) outcome { return header.Always[*job](header.Refuse("%s", why)) }

	value("-J --job-name", (*job).Name)
	value("-p --partition", (*job).partition)
	value("-A --account", (*job).Account)
	value("-q --qos", resource("qos", "the job's QOS"))
	value("--reservation", resource("advres", "the job runs in that reservation"))
	value("--comment", func(j *job, o option) outcome { return j.Take(o, pbs.AttrComment, "the job's comment") })
	value("-t --time", (*job).timeLimit)
	value("--signal", (*job).signal)

	value("-N --nodes", (*job).nodes)
	value("-n --ntasks", func(j *job, o option) outcome {
		return j.Number(o, &j.Layout.Tasks, o.Value(), "the number of tasks")
	})
	value("--ntasks-per-node --tasks-per-node", func(j *job, o option) outcome {
		return j.Number(o, &j.Layout.NodeTasks, o.Value(), "the tasks on each node")
	})
	value("-c --cpus-per-task", func(j *job, o option) outcome {
		return j.Number(o, &j.Layout.TaskCores, o.Value(), "the cores of each task")
	})
	value("--mincpus", func(j *job, o option) outcome {
		return j.Number(o, &j.Layout.NodeCores, o.Value(), "the fewest cores on each node")
	})
	value("--mem", (*job).nodeMemory)
	value("--mem-per-cpu", func(j *job, o option) outcome { return j.memory(o, &j.Layout.CoreMemory, "each core") })
	value("--mem-per-gpu", func(j *job, o option) outcome {
		j.perGPU.option = o
		return j.memory(o, &j.perGPU.memory, "each GPU")
	})
	value("--cpus-per-gpu", func(j *job, o option) outcome {
		j.perGPU.option = o
		return j.Number(o, &j.perGPU.cores, o.Value(), "the cores for each GPU")
	})
	value("--ntasks-per-gpu", func(j *job, o option) outcome {
		j.perGPU.option = o
		return j.Number(o, &j.perGPU.tasks, o.Value(), "the tasks for each GPU")
	})
	value("--gres", (*job).gres)
	value("-G --gpus", func(j *job, o option) outcome { return j.gpus(o, &j.Layout.JobGPUs, o.Value(), "of the job") })
	value("--gpus-per-node", func(j *job, o option) outcome {
		return j.gpus(o, &j.Layout.NodeGPUs, o.Value(), "on each node")
	})
	value("--gpus-per-task", func(j *job, o option) outcome {
		return j.gpus(o, &j.Layout.TaskGPUs, o.Value(), "of each task")
	})
	value("-L --licenses", (*job).licences)
	value("-C --constraint", (*job).constraint)
	value("-w --nodelist", (*job).nodeList)
	value("-x --exclude", (*job).exclude)
	flag("--exclusive", (*job).exclusive)

	value("-o --output", stream(pbs.AttrOutputPath))
	value("-e --error", stream(pbs.AttrErrorPath))
	value("-i --input", stream(pbs.AttrInputPath))
	value("--open-mode", (*job).openMode)
	value("-D --chdir --workdir", func(j *job, o option) outcome {
		return j.Stream(o, pbs.AttrStartDir, j.Folder(pbs.Literal(o.Value())))
	})
	value("--export", func(j *job, o option) outcome {
		j.export = o
		return header.Exact("the variables that the job gets")
	})
	flag("--get-user-env", func(j *job, o option) outcome {
		j.Set(pbs.AttrLoginShell, pbs.UsersShell, o.Position)
		return header.Exact("the user's profile is read")
	})
	value("--mail-user", (*job).MailTo)
	value("--mail-type", (*job).mailType)

	value("-a --array", (*job).array)
	value("-d --dependency", (*job).dependency)
	value("-b --begin", (*job).begin)
	flag("-H --hold", (*job).Hold)
	flag("--nice", (*job).nice)
	flag("--requeue", func(j *job, o option) outcome { return j.Switch(o, pbs.AttrRerunable, true, "it may be rerun") })
	flag("--no-requeue", func(j *job, o option) outcome {
		return j.Switch(o, pbs.AttrRerunable, false, "it is never rerun")
	})

	value("--ntasks-per-core --ntasks-per-socket --threads-per-core --hint -m --distribution --cpu-bind --mem-bind "+
		"--gpu-bind --gres-flags --cpu-freq --gpu-freq --switches --prefer --network --cores-per-socket "+
		"--sockets-per-node", ignored("the backend chooses where tasks lie within the job's nodes"))
	flag("--spread-job --use-min-nodes -s --oversubscribe --share -O --overcommit",
		ignored("the backend chooses the job's nodes, and gives it cores of its own"))
	value("--time-min", ignored("the job waits until it can have its whole time"))
	value("-M --clusters", ignored("the job's queue decides where it runs"))
	value("--tmp", ignored("scratch space is not counted"))
	value("--kill-on-invalid-dep", ignored("a job whose dependency can never be met always ends"))
	value("--wckey --profile --acctg-freq --mcs-label --priority --wait-all-nodes",
		ignored("only Slurm's own scheduler and accounting know this"))
	flag("--parsable -Q --quiet -v --verbose --ignore-pbs -k --no-kill --propagate", ignored("it concerns only sbatch"))
	flag("-W --wait", refused("to wait for the job, give qsub -W block=true"))
	value("--gpus-per-socket -B --extra-node-info -S --core-spec",
		refused("this way of counting is not read; write --cpus-per-task, --mem and --gpus-per-node"))
	value("--deadline --cluster-constraint --container --bb --bbf --wrap --uid --gid -F --nodefile "+
		"--batch --export-file", refused("this cannot be honoured; drop it"))
	flag("--contiguous --reboot --test-only", refused("this cannot be honoured; drop it"))
	return rows
}

func resource(name, effect string) func(*job, option) outcome {
	return func(j *job, o option) outcome {
		j.SetResource(name, o.Value(), o.Position)
		return header.Exact(effect)
	}
}
