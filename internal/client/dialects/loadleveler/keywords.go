package loadleveler

import (
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

type (
	option  = submit.Option
	outcome = header.Outcome
)

// usualPriority is the default of user_priority.
const usualPriority = 50

func keywords() header.Table[*step] {
	var rows header.Table[*step]
	add := func(names string, apply func(*step, option) outcome) {
		rows = append(rows, header.Row[*step]{Names: names, Apply: apply})
	}
	always := header.Always[*step]

	add("job_name", (*step).Name)
	add("step_name", always(header.Exact("the step's name, in LOADL_STEP_NAME")))
	add("class", (*step).Queue)
	add("account_no", (*step).Account)
	add("comment", func(s *step, o option) outcome { return s.Take(o, pbs.AttrComment, "the job's comment") })
	add("job_type", (*step).jobType)
	add("dependency", (*step).dependency)
	add("hold", (*step).Hold)
	add("startdate", func(s *step, o option) outcome {
		return s.StartAt(o, "1/2/2006 15:04", "1/2/2006 15:04:05", "1/2/2006", "1/2/06 15:04", "15:04", "15:04:05")
	})
	add("user_priority", func(s *step, o option) outcome { return s.Priority(o, usualPriority) })
	add("restart", func(s *step, o option) outcome {
		on, err := header.Bool(o.Value())
		return s.Switch(o, pbs.AttrRerunable, on, "whether it may be rerun").Unless(err)
	})
	add("notification", (*step).Notification)
	add("notify_user", (*step).MailTo)

	add("executable", func(s *step, _ option) outcome {
		s.executable = s.path()
		return header.Exact("the step runs this program, and not the file")
	})
	add("arguments", (*step).readArguments)
	add("shell", func(s *step, o option) outcome {
		s.Set(pbs.AttrLoginShell, o.Value(), o.Position)
		return s.Take(o, pbs.AttrDefaultShell, "reads the profile, and the script unless that starts with #!")
	})
	add("environment", (*step).environment)
	add("initialdir", func(s *step, o option) outcome { return s.Stream(o, pbs.AttrStartDir, s.Folder(s.path())) })
	add("input", func(s *step, o option) outcome { return s.Stream(o, pbs.AttrInputPath, s.path()) })
	add("output", func(s *step, o option) outcome { return s.Stream(o, pbs.AttrOutputPath, s.path()) })
	add("error", func(s *step, o option) outcome { return s.Stream(o, pbs.AttrErrorPath, s.path()) })

	add("wall_clock_limit", (*step).wallClockLimit)
	add("cpu_limit", cpuLimit("pcput"))
	add("job_cpu_limit", cpuLimit("cput"))
	add("file_limit", func(s *step, o option) outcome { return s.SizeLimit(o, "file", "b", "the largest file") })
	add("as_limit", func(s *step, o option) outcome {
		return s.SizeLimit(o, "pvmem", "b", "the address space of each process")
	})
	add("data_limit rss_limit", (*step).processMemory)
	add("node min_processors", (*step).nodes)
	add("tasks_per_node", func(s *step, o option) outcome {
		return s.Number(o, &s.Layout.NodeTasks, o.Value(), "the tasks on each node")
	})
	add("total_tasks", func(s *step, o option) outcome {
		return s.Number(o, &s.Layout.Tasks, o.Value(), "the number of tasks")
	})
	add("blocking", (*step).blocking)
	add("parallel_threads", func(s *step, o option) outcome {
		return s.Number(o, &s.threads, o.Value(), "the threads of each task, in OMP_NUM_THREADS")
	})
	add("task_affinity", (*step).affinity)
	add("resources", func(s *step, o option) outcome {
		return s.resources(o, &s.Layout.TaskCores, &s.Layout.TaskMemory, "each task")
	})
	add("node_resources", func(s *step, o option) outcome {
		return s.resources(o, &s.Layout.NodeCores, &s.Layout.NodeMemory, "each node")
	})
	add("node_usage", (*step).nodeUsage)
	add("requirements", (*step).Requirements)
	add("checkpoint", offOr(header.Ignore("no checkpoints are taken")))
	add("coschedule", offOr(header.Refuse("steps cannot be made to start together; make them one step")))

	add("network bulkxfer island_count node_topology energy_policy_tag minimize_time_to_solution "+
		"max_perf_decrease_allowed energy_saving_req adjust_wall_clock_limit rset mcm_affinity_options cpus_per_core smt "+
		"large_page collective_groups", always(header.Ignore("it tunes IBM's hardware")))
	add("core_limit stack_limit nofile_limit nproc_limit memlock_limit locks_limit ckpt_time_limit",
		always(header.Ignore("this limit is not set")))
	add("group", always(header.Ignore("LoadLeveler's groups are not kept; the job's account and the user's group count")))
	add("preferences max_processors image_size env_copy ckpt_dir ckpt_file ckpt_execute_dir restart_from_ckpt "+
		"restart_on_same_nodes", always(header.Ignore("it concerns only LoadLeveler itself")))
	add("bg_size", always(header.Refuse(noBlueGene)))
	add("task_geometry first_node_tasks host_file step_resources cluster_list cluster_input_file cluster_output_file "+
		"ll_res_id recurring dstg_in_script dstg_out_script dstg_node dstg_resources dstg_environment",
		always(header.Refuse("this cannot be honoured; drop it")))
	return rows
}

// offOr gives a keyword that is not "no" the outcome.
func offOr(otherwise outcome) func(*step, option) outcome {
	return func(_ *step, o option) outcome {
		if strings.EqualFold(o.Value(), "no") {
			return header.Exact("this is the default")
		}
		return otherwise
	}
}
