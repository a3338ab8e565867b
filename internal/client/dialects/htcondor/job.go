package htcondor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// job is one job of a queue statement, or an array of them.
type job struct {
	*header.Job
	file *file
	item item
	// process and step are templates.
	process, step string
	// undefined is the value of a macro that has none.
	undefined string
	// template is the value of the assignment that is being applied, with marks for what is not known yet.
	template string
	// needsNumbers is set if an index is used where the elements of an array cannot differ.
	needsNumbers bool

	executable submit.Option
	// These two are templates.
	program   string
	arguments []string
}

func newJob(f *file, it item, process, step string) *job {
	j := &job{Job: header.New(f.in, pbs.CondorDialect), file: f, item: it, process: process, step: step}
	f.macros.Lookup = j.macro
	j.Default(pbs.AttrStartDir, j.Folder(""))
	j.Define("_CONDOR_SCRATCH_DIR", pbs.MarkTmpDir)
	j.Define("_CONDOR_JOB_IWD", pbs.MarkStartDir)
	return j
}

func (j *job) build(queue submit.Option) (*submit.Job, error) {
	// The variables of getenv lose to those of environment, wherever the two stand.
	assignments := slices.Clone(j.file.assignments)
	if i := j.file.find("getenv"); i > 0 {
		assignments = slices.Concat(assignments[i:i+1], assignments[:i], assignments[i+1:])
	}
	var macros []statement
	for _, s := range assignments {
		if s.row.Apply == nil {
			macros = append(macros, s)
		} else if err := j.Record(s.Option, j.apply(s.row, s.Option)); err != nil {
			return nil, err
		}
	}
	for _, s := range macros {
		result := header.Exact("a macro")
		switch {
		case j.file.used[s.key]:
		case strings.HasPrefix(s.key, "request"):
			result = header.Refuse("only request_cpus, request_gpus, request_memory and request_disk are known")
		default:
			result = header.Ignore("this key has no meaning here, and no value refers to it")
		}
		if err := j.Record(s.Option, result); err != nil {
			return nil, err
		}
	}
	if j.program == "" {
		return nil, queue.Refuse(submit.StatusUsage, "no executable is named above this line")
	}
	if err := j.checkProgram(); err != nil {
		return nil, j.executable.Refuse(submit.StatusUsage, "%v", err)
	}
	if j.Get(pbs.AttrJobName).Value == "" {
		name, _ := header.Plain(j.program)
		j.Default(pbs.AttrJobName, submit.FitName(path.Base(name)))
	}
	built, err := j.Finish(j.Launcher(j.file.name, append([]string{j.program}, j.arguments...)))
	if err == nil {
		built.SharesNumber = true
	}
	return built, err
}

// apply gives a row the value without its marks, and lets it see them in the template.
func (j *job) apply(row header.Row[*job], o submit.Option) (result header.Outcome) {
	var err error
	if j.template, err = j.file.macros.Expand(o.Value()); err != nil {
		return header.Refuse("%v", err)
	}
	plain, _ := header.Plain(j.template)
	if j.template == "" {
		return header.Exact("the default applies")
	}
	if strings.Contains(j.template, pbs.MarkIndex) && !slices.Contains(j.file.perElement, row.Names) {
		j.needsNumbers = true
	}
	o.Values = []string{plain}
	return row.Apply(j, o)
}

func (j *job) checkProgram() error {
	program, isPlain := header.Plain(j.program)
	if j.In.Offline || !isPlain {
		return nil
	}
	switch info, err := os.Stat(program); {
	case err != nil || !info.Mode().IsRegular():
		return fmt.Errorf("there is no file %s", program)
	case info.Mode()&0o111 == 0:
		return errors.New("the file is run where it is, so it must be executable; use chmod +x")
	}
	return nil
}

// plain expands a value that is needed at submission.
func (j *job) plain(value string) (string, error) {
	template, err := j.file.macros.Expand(value)
	text, _ := header.Plain(template)
	return text, err
}

// macro returns the template for $(NAME), $(NAME:DEFAULT) or $FUNCTION(NAME).
func (j *job) macro(function, argument string) (string, error) {
	switch upper := strings.ToUpper(function); {
	case upper == "ENV":
		name, otherwise, _ := strings.Cut(argument, ":")
		value, _ := j.In.LookupEnv(name)
		return pbs.Literal(cmp.Or(value, otherwise)), nil
	case strings.HasPrefix(upper, "F") && len(upper) > 1 && strings.Trim(upper[1:], "PNX") == "":
		template, err := j.macro("", argument)
		return partsOf(template, upper), err
	case function != "":
		return "", fmt.Errorf("$%.80s() is not read; write the value itself", function)
	}
	name, otherwise, _ := strings.Cut(argument, ":")
	key := keyOf(name)
	j.file.used[key] = true
	if value, found := j.item[key]; found {
		return pbs.Literal(value), nil
	}
	switch key {
	case "cluster", "clusterid":
		return pbs.MarkNumber, nil
	case "process", "procid":
		return j.process, nil
	case "step":
		return j.step, nil
	case "dollar":
		return "$", nil
	}
	if i := j.file.find(key); i >= 0 {
		return j.file.macros.Expand(j.file.assignments[i].Value())
	}
	return pbs.Literal(cmp.Or(otherwise, j.undefined)), nil
}

// partsOf returns the folder (P), the name (N) and the extension (X) of a path, as far as the letters ask for them.
func partsOf(template, letters string) (parts string) {
	folder, base := path.Split(template)
	extension := path.Ext(base)
	for i, part := range []string{folder, strings.TrimSuffix(base, extension), extension} {
		if strings.IndexByte(letters, "PNX"[i]) >= 0 {
			parts += part
		}
	}
	return parts
}
