package htcondor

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

const noTransfer = "files are not transferred, and a job that counts on a scratch folder could harm the shared one; " +
	"if it can run in place, write should_transfer_files = NO and drop the transfer_ lines"

// keys returns HTCondor's own. Any other key defines a macro. See [file] for perElement.
func keys() (rows header.Table[*job], perElement []string) {
	add := func(names string, apply func(*job, option) outcome) {
		rows = append(rows, header.Row[*job]{Names: strings.ReplaceAll(names, "_", ""), Apply: apply})
	}
	always := header.Always[*job]

	add("executable", func(j *job, o option) outcome {
		j.executable, j.program = o, j.Folder(j.template)
		return header.Exact("the program to run")
	})
	add("arguments args", (*job).readArguments)
	add("environment env", (*job).environment)
	add("input stdin", func(j *job, o option) outcome { return j.Stream(o, pbs.AttrInputPath, j.template) })
	add("output stdout", func(j *job, o option) outcome { return j.Stream(o, pbs.AttrOutputPath, j.template) })
	add("error stderr", func(j *job, o option) outcome { return j.Stream(o, pbs.AttrErrorPath, j.template) })
	add("initialdir iwd", func(j *job, o option) outcome { return j.Stream(o, pbs.AttrStartDir, j.Folder(j.template)) })
	add("log user_log log_xml", always(header.Ignore("no log of events is written; tracejob tells a job's story")))
	for _, row := range rows {
		perElement = append(perElement, row.Names)
	}

	add("universe", (*job).universe)
	add("getenv", (*job).getenv)
	add("batch_name job_batch_name +job_batch_name", func(j *job, o option) outcome { return j.Name(unquoted(o)) })
	add("accounting_group +accounting_group", func(j *job, o option) outcome { return j.Account(unquoted(o)) })
	add("+project_name", func(j *job, o option) outcome {
		return j.Take(unquoted(o), pbs.AttrProject, "the job's project")
	})
	add("notification", (*job).Notification)
	add("notify_user", (*job).MailTo)
	add("priority prio", func(j *job, o option) outcome { return j.Priority(o, 0) })
	add("hold", func(j *job, o option) outcome {
		on, err := header.Bool(o.Value())
		if on {
			return j.Hold(o)
		}
		return header.Exact("this is the default").Unless(err)
	})
	add("kill_sig", func(j *job, o option) outcome {
		return j.Take(o, pbs.AttrKillSignals, "what the job is sent when it is deleted")
	})

	add("request_cpus +request_cpus", func(j *job, o option) outcome {
		j.Export("OMP_NUM_THREADS", o.Value())
		return j.Number(o, &j.Layout.TaskCores, o.Value(), "the job's cores, on one host")
	})
	add("request_gpus +request_gpus", func(j *job, o option) outcome {
		if o.Value() == "0" {
			return header.Exact("this is the default")
		}
		return j.Number(o, &j.Layout.NodeGPUs, o.Value(), "the job's GPUs")
	})
	add("request_memory +request_memory", func(j *job, o option) outcome {
		return j.Memory(o, &j.Layout.NodeMemory, o.Value(), "mb", "the job")
	})
	add("request_disk +request_disk", always(header.Ignore("scratch space is not counted")))
	add("requirements", (*job).Requirements)
	add("+max_runtime +request_runtime allowed_job_duration allowed_execute_duration", (*job).runtime)
	add("+job_flavour", (*job).flavour)
	add("periodic_remove", (*job).periodicRemove)

	add("should_transfer_files", (*job).shouldTransfer)
	add("transfer_input_files transfer_output_files transfer_output_remaps output_destination transfer_plugins "+
		"transfer_checkpoint_files", func(_ *job, o option) outcome {
		if unquoted(o).Value() == "" {
			return header.Exact("no files are transferred")
		}
		return header.Refuse(noTransfer)
	})
	add("stream_output stream_error stream_input transfer_executable transfer_output transfer_error transfer_input "+
		"when_to_transfer_output copy_to_spool", always(header.Exact("the job reads and writes its files in place")))
	add("max_retries", onlyIf("0", "a job that fails is not tried again; drop this line, and loop in the program"))
	add("on_exit_hold periodic_hold periodic_release noop_job leave_in_queue",
		onlyIf("false", "HTCondor's policies are not evaluated; drop this line"))
	add("on_exit_remove", onlyIf("true", "a job runs only once; drop this line, and loop in the program"))
	add("rank nice_user image_size job_lease_duration accounting_group_user coresize description",
		always(header.Ignore("it concerns only HTCondor itself")))
	add("docker_image container_image +singularity_image machine_count retry_until success_exit_code deferral_time "+
		"cron_minute cron_hour cron_day_of_month cron_month cron_day_of_week concurrency_limits max_materialize "+
		"require_gpus gpus_minimum_capability gpus_minimum_memory grid_resource checkpoint_exit_code remote_initialdir "+
		"+pre_cmd +post_cmd shell", always(header.Refuse("this cannot be honoured; drop it")))
	return rows, perElement
}

func unquoted(o option) option {
	o.Values = []string{strings.Trim(o.Value(), `"`)}
	return o
}

// onlyIf refuses a key unless it has its default value.
func onlyIf(usual, why string) func(*job, option) outcome {
	return func(_ *job, o option) outcome {
		if strings.EqualFold(strings.Trim(o.Value(), "() "), usual) {
			return header.Exact("this is the default")
		}
		return header.Refuse("%s", why)
	}
}
