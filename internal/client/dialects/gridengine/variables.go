package gridengine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// DefaultAccount is the account of a job that names none.
const DefaultAccount = "sge"

// defaultRoot is SGE_ROOT in the job of a submitter who has none. Tools take that variable for a sign of Grid Engine.
const defaultRoot = "/var/lib/pbsgate"

// IsOwnVariable reports whether a variable is one that describes a job, and is never taken from the submitter.
func IsOwnVariable(name string) bool {
	prefixes := []string{"SGE_O_", "SGE_TASK_", "SGE_STD", "PBS_O_"}
	names := []string{
		"JOB_ID", "JOB_NAME", "JOB_SCRIPT", "REQUEST", "REQNAME", "QUEUE", "HOSTNAME", "ENVIRONMENT", "RESTARTED", "NSLOTS",
		"NHOSTS", "NQUEUES", "PE", "PE_HOSTFILE", "TMPDIR", "TMP", "ARC", "SGE_ARCH", "SGE_ACCOUNT", "SGE_CWD_PATH",
		"SGE_ROOT", "SGE_CELL", "SGE_CLUSTER_NAME", pbs.DialectVariable,
	}
	starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return slices.Contains(names, name) || slices.ContainsFunc(prefixes, starts)
}

// addVariables takes in one -v. A name alone takes the submitter's value, or an empty one.
func (d *draft) addVariables(o submit.Option) error {
	for entry := range strings.SplitSeq(o.Value(), ",") {
		name, value, assigned := strings.Cut(strings.TrimLeft(entry, " "), "=")
		if name == "" && assigned {
			return badValue(o).advise("a name is missing before =")
		}
		if !assigned {
			value = d.getenv(name)
		} else if o.Position.File != "" && strings.Contains(value, "$") {
			d.note(o, translate.Approximated, translate.Reinterpreted.
				Because("as in Grid Engine, $ is not expanded in the value of %s", name).Advise("export it in the script"))
		}
		if name != "" {
			d.variables = append(d.variables, submit.Variable{Name: name, Value: value, Inherited: !assigned})
		}
	}
	return nil
}

func (d *draft) getenv(name string) string {
	value, _ := d.LookupEnv(name)
	return value
}

func (d *draft) cell() string { return cmp.Or(d.getenv("SGE_CELL"), "default") }

// export gives the job the variables that are known at submission. -V wins over -v.
func (d *draft) export(b *submit.Builder) {
	for _, v := range d.variables {
		if !IsOwnVariable(v.Name) {
			b.Export(v.Name, v.Value)
		}
	}
	if d.given["-V"].Name != "" {
		b.ExportAll(IsOwnVariable)
	}
	for _, name := range []string{"HOME", "LOGNAME", "PATH", "SHELL", "TZ", "MAIL"} {
		if value, set := d.LookupEnv(name); set {
			b.Export("SGE_O_"+name, value)
		}
	}
	first, last, step := "undefined", "undefined", "undefined"
	if d.tasks != nil {
		first, last, step = pbs.NonZero(d.tasks.First), pbs.NonZero(d.tasks.Last), pbs.NonZero(d.tasks.Step)
	}
	for _, v := range [][2]string{
		{"SGE_O_WORKDIR", d.Dir}, {"SGE_TASK_FIRST", first}, {"SGE_TASK_LAST", last}, {"SGE_TASK_STEPSIZE", step},
		{"ENVIRONMENT", "BATCH"}, {"ARC", Arch}, {"SGE_ARCH", Arch},
		{"SGE_ROOT", cmp.Or(d.getenv("SGE_ROOT"), defaultRoot)}, {"SGE_CELL", d.cell()},
		{"SGE_CLUSTER_NAME", cmp.Or(d.getenv("SGE_CLUSTER_NAME"), "pbsgate")},
		// A job that submits others, or asks about itself, does so in Grid Engine's words.
		{pbs.DialectVariable, pbs.GridEngineDialect},
	} {
		b.Export(v[0], v[1])
	}
}

// settleStartVariables sets those that are known only when the job starts.
func (d *draft) settleStartVariables(hasAccount bool) {
	account := DefaultAccount
	if hasAccount {
		account = pbs.MarkAccount
	}
	list := []string{
		"JOB_ID=" + pbs.MarkNumber, "JOB_NAME=" + pbs.MarkName, "REQUEST=" + pbs.MarkName, "REQNAME=" + pbs.MarkName,
		"JOB_SCRIPT=" + pbs.MarkScript, "QUEUE=" + pbs.MarkQueue, "HOSTNAME=" + pbs.MarkHost,
		"NSLOTS=" + pbs.MarkSlots, "NHOSTS=" + pbs.MarkHostCount, "NQUEUES=" + pbs.MarkHostCount,
		"RESTARTED=" + pbs.MarkRestarted, "SGE_TASK_ID=" + pbs.IndexOr("undefined"), "SGE_ACCOUNT=" + account,
		"SGE_O_HOST=" + pbs.MarkSubmitHost, "SGE_CWD_PATH=" + pbs.MarkStartDir, "SGE_STDIN_PATH=" + pbs.MarkStdin,
		"SGE_STDOUT_PATH=" + pbs.MarkStdout, "SGE_STDERR_PATH=" + pbs.MarkStderr,
		"TMPDIR=" + pbs.MarkTmpDir, "TMP=" + pbs.MarkTmpDir, "PATH=" + pbs.MarkTmpDir + ":" + pbs.MarkPath,
	}
	if d.words.PE != "" {
		name := pbs.Literal(strings.ReplaceAll(d.words.GrantedPE, ";", "_"))
		list = append(list, "PE="+name, "PE_HOSTFILE="+pbs.MarkHostFile)
		line := pbs.MarkHost + " " + pbs.MarkSlots + " " + pbs.MarkQueue + "@" + pbs.MarkHost + " UNDEFINED"
		d.set(submit.Option{}, pbs.AttrHostFile, line)
	}
	d.set(submit.Option{}, pbs.AttrStartVariables, strings.Join(list, ";"))
}
