package gridengine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/gridengine"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

func detailsXML(details []detail, unknown []string) element {
	if len(details) == 0 {
		// Grid Engine puts an element with no name around these, which no parser of XML takes.
		root := branch("unknown_jobs", branch("", leaves("ST_name", slices.Compact(unknown))...))
		root.attributes = " "
		return root
	}
	jobs := branch("djob_info", mapped(details, detail.xml)...)
	return document("detailed_job_info", "qstat/detailed_job_info.xsd", jobs)
}

func (d detail) xml() element {
	w := d.words
	path := func(name string, file api.Text) element {
		if file == "" {
			return element{}
		}
		return branch(name, branch("path_list", leaf("PN_path", file)))
	}
	wrapped := func(outer, inner string) func(string) element {
		return func(value string) element { return branch(outer, leaf(inner, value)) }
	}
	pair := func(outer, first, separator, second string) func(string) element {
		return func(entry string) element {
			before, after, _ := strings.Cut(entry, separator)
			return branch(outer, leaf(first, before), leaf(second, after))
		}
	}
	resource := pair("qstat_l_requests", "CE_name", "=", "CE_stringval")
	var variables []string
	for name := range strings.FieldsSeq("HOME LOGNAME PATH SHELL TZ HOST WORKDIR") {
		if value, set := d.origin[name]; set {
			variables = append(variables, "__SGE_PREFIX__O_"+name+"="+value)
		}
	}
	e := branch("element", leaf("JB_job_number", d.id.Seq), leaf("JB_submission_time", d.number(pbs.AttrCTime)),
		leaf("JB_owner", d.User), given("JB_uid", d.uid), leaf("JB_group", d.get(pbs.AttrEGroup)), given("JB_gid", d.gid),
		leaf("JB_account", cmp.Or(d.get(pbs.AttrAccountName), front.DefaultAccount)), leaf("JB_merge_stderr", d.isJoined()),
		list("JB_mail_list", strings.Split(d.mailList(), ","), pair("element", "MR_user", "@", "MR_host")),
		given("JB_project", d.get(pbs.AttrProject)), leaf("JB_notify", d.notifies()), leaf("JB_job_name", d.Name),
		path("JB_stdout_path_list", w.Stdout), leaf("JB_jobshare", 0),
		list("JB_hard_resource_list", mapped(w.Hard.Resources, front.Resource.String), resource),
		list("JB_soft_resource_list", mapped(w.Soft.Resources, front.Resource.String), resource),
		list("JB_hard_queue_list", w.Hard.Queues, wrapped("destin_ident_list", "QR_name")),
		path("JB_shell_list", w.Shell),
		list("JB_env_list", append(variables, d.variables...), pair("job_sublist", "VA_variable", "=", "VA_value")),
		list("JB_job_args", d.arguments(), wrapped("element", "ST_name")), given("JB_script_file", w.Script),
		list("JB_ja_tasks", cli.Filtered(d.tasks, job.isRunning), taskXML),
		list("JB_context", w.Context, pair("context_list", "VA_variable", "=", "VA_value")),
		given("JB_cwd", w.Dir), path("JB_stderr_path_list", w.Stderr), path("JB_stdin_path_list", w.Stdin),
		list("JB_jid_predecessor_list", d.predecessors(false), wrapped("job_predecessors", "JRE_job_number")),
		leaf("JB_execution_time", d.number(pbs.AttrExecutionTime)), leaf("JB_reserve", w.Reserve),
		leaf("JB_priority", 1024+d.number(pbs.AttrPriority)), given("JB_pe", w.PE))
	if least, most, isParallel := front.ParseSlots(w.Slots); isParallel {
		e.add(branch("JB_pe_range", rangeXML("ranges", front.Range{First: int64(least), Last: int64(most), Step: 1})))
	}
	tasks, _ := front.ParseRange(cmp.Or(d.get(pbs.AttrArrayRequest), "1"))
	if tasks.Step > 0 {
		e.add(branch("JB_ja_structure", rangeXML("task_id_range", tasks)))
	}
	e.add(leaf("JB_ja_task_concurrency", d.number(pbs.AttrSlotLimit)))
	return e
}

func rangeXML(name string, r front.Range) element {
	return branch(name, leaf("RN_min", r.First), leaf("RN_max", r.Last), leaf("RN_step", r.Step))
}

func taskXML(task job) element {
	const runningStatus = 128
	usage := branch("JAT_scaled_usage_list")
	use := func(name string, amount int64) {
		usage.add(branch("scaled", leaf("UA_name", name), leaf("UA_value", fmt.Sprintf("%d.000000", amount))))
	}
	if seconds, measured := task.amount(pbs.UsedPrefix, "cput"); measured {
		use("cpu", seconds)
	}
	if bytes, measured := task.memoryUsed(); measured {
		use("vmem", bytes)
		use("maxvmem", bytes)
	}
	return branch("ulong_sublist", leaf("JAT_status", runningStatus), leaf("JAT_task_number", task.taskNumber()), usage,
		leaf("JAT_start_time", task.number(pbs.AttrStartTime)))
}
