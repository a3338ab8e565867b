// Package slurm is the front end for scripts with #SBATCH lines. It reads them as sbatch does, and gives the job
// sbatch's defaults and Slurm's variables, whichever backend runs it.
package slurm

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

func syntax() pbsscript.Syntax { return pbsscript.Syntax{Prefixes: []string{"#SBATCH"}, Escapes: true} }

// FrontEnd returns the front end.
func FrontEnd() submit.FrontEnd {
	recognise := func(script []byte) (int, bool) { return syntax().First(script, header.IsOption) }
	return submit.FrontEnd{Name: pbs.SlurmDialect, Title: "Slurm", Recognise: recognise, Read: read}
}

// job keeps what can be settled only after the last directive.
type job struct {
	*header.Job
	export, hosts submit.Option
	hostCount     int
	perGPU        perGPU
	// memoryFor says what the job's memory is counted for.
	memoryFor string
	// streams has the options that name files, by their attributes.
	streams map[string]submit.Option
}

func read(in submit.Invocation, script submit.Script) ([]*submit.Job, error) {
	j := &job{Job: header.New(in, pbs.SlurmDialect), streams: map[string]submit.Option{}}
	j.KeepUmask()
	j.Default(pbs.AttrStartDir, j.Folder(""))
	lines, _, err := syntax().Lines(script.Text)
	if err != nil {
		return nil, submit.ScriptError(script.Name, err)
	}
	rows := options()
	for _, line := range lines {
		if err := j.applyLine(rows, script.Name, line); err != nil {
			return nil, err
		}
	}
	j.NoteLate(syntax(), script, len(lines))
	j.nameFiles()
	if err := cmp.Or(j.useAllHosts(), j.countByGPUs(), j.passVariables()); err != nil {
		return nil, err
	}
	j.describe()
	if call, found := header.FirstCall(script, translate.Srun); found {
		j.SetResource(translate.Launcher, translate.Srun, call.Position)
		j.Honour(call, "the job needs a queue on Slurm")
	}
	finished, err := j.Finish(script)
	return []*submit.Job{finished}, err
}

func (j *job) applyLine(rows header.Table[*job], file string, line pbsscript.Line) error {
	if len(line.Words) > 0 && (line.Words[0].Text == "hetjob" || line.Words[0].Text == "packjob") {
		o := submit.Option{Name: line.Words[0].Text, Position: submit.Place(file, line.Words[0].Position)}
		return j.Record(o, header.Refuse("heterogeneous jobs are not read; write #PBS -l select=CHUNK+CHUNK"))
	}
	values := func(name string) (int, bool) {
		row, known := find(rows, name)
		return row.Values, known
	}
	given, err := header.Options(submit.OptionTable{Values: values, Attached: true}, file, line)
	if err != nil {
		return err
	}
	for _, o := range given {
		row, _ := find(rows, o.Name)
		if err := j.Record(o, row.Apply(j, o)); err != nil {
			return err
		}
	}
	return nil
}

// find also takes the start of a long option, if only one has it.
func find(rows header.Table[*job], name string) (found header.Row[*job], known bool) {
	if row, known := rows.Find(name); known || !strings.HasPrefix(name, "--") {
		return row, known
	}
	matches := 0
	for _, row := range rows {
		if strings.Contains(" "+row.Names, " "+name) && !strings.Contains(name, " ") {
			found, matches = row, matches+1
		}
	}
	return found, matches == 1
}

// useAllHosts follows Slurm, to which a list of nodes means all of them.
func (j *job) useAllHosts() error {
	l := &j.Layout
	switch {
	case l.Nodes > j.hostCount && j.hostCount > 0:
		return j.hosts.Refuse(submit.StatusUsage, "the job asks for %d nodes; name all of them, or none", l.Nodes)
	case l.Nodes == 0 && j.hostCount > 1:
		j.Number(j.hosts, &l.Nodes, strconv.Itoa(j.hostCount), "")
	}
	return nil
}

func (j *job) isArray() bool { return j.Get(pbs.AttrArrayRequest).Value != "" }

// ownID is unlike that of every other job and element.
func (j *job) ownID() string {
	if j.isArray() {
		return pbs.MarkNumber + "_" + pbs.MarkIndex
	}
	return pbs.MarkNumber
}

func (j *job) passVariables() error {
	items := strings.Split(cmp.Or(j.export.Value(), "ALL"), ",")
	for _, item := range items {
		name, value, assigned := strings.Cut(item, "=")
		switch upper := strings.ToUpper(item); {
		case upper == "ALL":
			j.ExportAll(func(name string) bool { return strings.HasPrefix(name, "SLURM_") && name != "SLURM_CONF" })
		case upper == "NONE":
			j.Default(pbs.AttrLoginShell, pbs.UsersShell)
		case upper == "NIL" || item == "":
		case !assigned:
			j.Inherit(name)
		default:
			if err := j.Assign(name, pbs.Literal(value)); err != nil {
				return j.Record(j.export, header.Refuse("%v", err))
			}
		}
	}
	return nil
}

// describe gives the job Slurm's variables.
func (j *job) describe() {
	j.Export("SLURM_SUBMIT_DIR", j.In.Dir)
	for _, v := range [][2]string{
		{"SLURM_JOB_ID", j.ownID()}, {"SLURM_JOBID", j.ownID()}, {"SLURM_JOB_NAME", pbs.MarkName},
		{"SLURM_JOB_PARTITION", pbs.MarkQueue}, {"SLURM_JOB_USER", pbs.MarkUser}, {"SLURM_JOB_ACCOUNT", pbs.MarkAccount},
		{"SLURM_SUBMIT_HOST", pbs.MarkSubmitHost}, {"SLURMD_NODENAME", pbs.MarkHost},
		{"SLURM_JOB_NUM_NODES", pbs.MarkHostCount}, {"SLURM_NNODES", pbs.MarkHostCount},
		{"SLURM_JOB_NODELIST", pbs.MarkHosts}, {"SLURM_NODELIST", pbs.MarkHosts},
		{"SLURM_CPUS_ON_NODE", pbs.MarkHostCores}, {"SLURM_PROCID", "0"}, {"SLURM_LOCALID", "0"}, {"SLURM_NODEID", "0"},
	} {
		j.Define(v[0], v[1])
	}
	number := func(name string, n int) {
		if n > 0 {
			j.Define(name, strconv.Itoa(n))
		}
	}
	const mebibyte = 1 << 20
	l := &j.Layout
	nodes, tasks := l.Shape()
	if l.Tasks+l.NodeTasks > 0 {
		number("SLURM_NTASKS", tasks)
		number("SLURM_NPROCS", tasks)
	}
	if nodes == 1 {
		j.Define("SLURM_JOB_CPUS_PER_NODE", pbs.MarkHostCores)
		number("SLURM_TASKS_PER_NODE", tasks)
	}
	number("SLURM_NTASKS_PER_NODE", l.NodeTasks)
	number("SLURM_CPUS_PER_TASK", l.TaskCores)
	number("SLURM_MEM_PER_NODE", int(l.NodeMemory/mebibyte))
	number("SLURM_MEM_PER_CPU", int(l.CoreMemory/mebibyte))
	number("SLURM_GPUS_ON_NODE", l.NodeGPUs)
	number("SLURM_GPUS", l.JobGPUs)
	// The server refuses a range that cannot be read.
	if indexes, _, err := pbs.ParseArrayRequest(string(j.Get(pbs.AttrArrayRequest).Value)); err == nil && j.isArray() {
		j.Define("SLURM_ARRAY_JOB_ID", pbs.MarkNumber)
		j.Define("SLURM_ARRAY_TASK_ID", pbs.MarkIndex)
		j.Define("SLURM_ARRAY_TASK_MIN", strconv.FormatInt(indexes[0].First, 10))
		j.Define("SLURM_ARRAY_TASK_MAX", strconv.FormatInt(indexes[len(indexes)-1].Last, 10))
		number("SLURM_ARRAY_TASK_STEP", max(int(indexes[0].Step), 1))
		number("SLURM_ARRAY_TASK_COUNT", indexes.Len())
	}
}
