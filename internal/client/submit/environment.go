package submit

import (
	"errors"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

type variable struct{ name, value string }

// addVariables takes in one -v.
func (d *draft) addVariables(o option) error {
	// What cannot be a name, as in SIZES=1,2,4, is more of the value before it.
	entries := rejoin(splitList(o), func(_, e entry) bool {
		_, set := d.LookupEnv(e.name)
		return !e.assigned && !isIdentifier(e.name) && !set
	})
	for _, e := range entries {
		own := strings.HasPrefix(e.name, "PBS_O_") && strings.HasSuffix(e.name, "DIR")
		if !own {
			d.job.Written.Variables = append(d.job.Written.Variables, Variable{e.name, e.value, !e.assigned})
		}
		set := e.assigned
		if !set {
			e.value, set = d.LookupEnv(e.name)
		}
		ignore := func(reason string) {
			d.addFinding(translate.Finding{
				Level: translate.Ignored, Position: e.at, Subject: "-v " + text.Shorten(e.name, maxShownValue),
				Reason: reason, Attribute: "-v", Word: e.name,
			})
		}
		switch {
		case e.name == "":
			return errors.New("a name is missing before =")
		case !set:
			ignore(`no such variable is set; to keep a comma in a value, write NAME="a,b" or NAME=a\,b`)
		case own:
			ignore("qsub sets this; use -d or -w for another folder")
		default:
			d.variables = append(d.variables, variable{e.name, e.value})
		}
	}
	return nil
}

// DescribesJob reports whether a variable belongs to the job inside which qsub runs, and would mislead the new one.
func DescribesJob(name string) bool {
	prefixes := []string{"PBS_O_", "PBS_JOB", "PBS_ARRAY", "PBS_NUM_", "PBS_NODE", "PBS_RESOURCE_", "MOAB_JOBARRAY"}
	names := []string{
		"PBS_ENVIRONMENT", "PBS_QUEUE", "PBS_NP", "PBS_TASKNUM", "PBS_VNODENUM", "PBS_WALLTIME", "PBS_GPUFILE", "PBS_MICFILE",
		"PBS_MOMPORT", "PBS_VERSION", "PBS_NCPUS", "PBS_NGPUS", "PBS_INTERACTIVE", api.JobAccessVariable, pbs.NamedVariable,
	}
	starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return slices.Contains(names, name) || slices.ContainsFunc(prefixes, starts)
}

// ownVariables returns those that qsub always passes. PBS_O_WORKDIR is first: pysqa finds its end by the next one.
func (d *draft) ownVariables() []variable {
	own := []variable{{"PBS_O_WORKDIR", d.submitDir()}}
	for _, name := range []string{"HOME", "LOGNAME", "PATH", "MAIL", "SHELL", "LANG", "TZ"} {
		if value, set := d.LookupEnv(name); set {
			own = append(own, variable{"PBS_O_" + name, value})
		}
	}
	optional := []variable{{"PBS_O_INITDIR", d.startDir.value}, {"PBS_O_ROOTDIR", d.rootDir.value}}
	if d.job.Interactive {
		optional = append(optional, variable{"TERM", d.getenv("TERM")})
	}
	return append(own, slices.DeleteFunc(optional, func(v variable) bool { return v.value == "" })...)
}

// environment merges qsub's own variables, -V and -v by name. The later ones win.
func (d *draft) environment() ([]api.Text, error) {
	all := d.ownVariables()
	if d.exportAll {
		for _, entry := range d.Environ {
			if name, value, assigned := strings.Cut(entry, "="); assigned && name != "" && !DescribesJob(name) {
				all = append(all, variable{name, value})
			}
		}
	}
	all = append(all, d.inherited...)
	var named []string
	for _, v := range d.variables {
		if strings.HasPrefix(v.name, "SLURM") || strings.HasPrefix(v.name, "SRUN_") {
			named = append(named, v.name)
		}
	}
	if named != nil {
		all = append(all, variable{pbs.NamedVariable, strings.Join(named, " ")})
	}
	var entries []api.Text
	index := map[string]int{}
	size := 0
	for _, v := range append(all, d.variables...) {
		i, seen := index[v.name]
		if !seen {
			i, index[v.name], entries = len(entries), len(entries), append(entries, "")
		}
		size -= len(entries[i])
		entries[i] = api.Text(v.name + "=" + v.value)
		size += len(entries[i])
	}
	if size > pbs.MaxEnvironmentBytes {
		return nil, errorf(StatusUsage,
			"the job's variables take %d bytes, and the limit is %d; name those that it needs with -v", size,
			pbs.MaxEnvironmentBytes)
	}
	return entries, nil
}
