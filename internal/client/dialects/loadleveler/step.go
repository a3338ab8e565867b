package loadleveler

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// step is the job of one step.
type step struct {
	*header.Job
	file  *file
	name  string
	index int
	after []submit.Step
	// template is the value of the statement that is being applied, with marks for what is not known yet.
	template string
	// These two are templates.
	executable string
	arguments  []string
	threads    int
	parallel   bool
}

func newStep(f *file, name string) *step {
	s := &step{Job: header.New(f.in, pbs.LoadLevelerDialect), file: f, name: name, index: len(f.jobs)}
	f.macros.Lookup = s.variable
	s.KeepUmask()
	s.Default(pbs.AttrStartDir, s.Folder(""))
	s.Default(pbs.AttrLoginShell, pbs.UsersShell)
	s.Default(pbs.AttrDefaultShell, pbs.UsersShell)
	s.Default(pbs.AttrMailPoints, "ae")
	return s
}

func (s *step) build() (*submit.Job, error) {
	for _, written := range s.file.statements {
		if err := s.Record(written, s.apply(written)); err != nil {
			return nil, err
		}
	}
	if s.threads > 0 {
		s.Export("OMP_NUM_THREADS", strconv.Itoa(s.threads))
		s.Layout.TaskCores = cmp.Or(s.Layout.TaskCores, s.threads)
	}
	s.describe()
	script := s.file.script
	if s.executable != "" {
		program := pbs.Anchored(s.executable, string(s.Get(pbs.AttrStartDir).Value))
		script = s.Launcher(script.Name, append([]string{program}, s.arguments...))
	} else if err := s.checkLaunchers(); err != nil {
		return nil, err
	} else {
		s.Default(pbs.AttrJobArguments, s.ShellWords(s.arguments...))
	}
	job, err := s.Finish(script)
	if err == nil {
		job.After, job.SharesNumber = s.after, true
	}
	return job, err
}

func (s *step) apply(o submit.Option) header.Outcome {
	name, _, _ := strings.Cut(keyword(o), ".")
	if strings.HasPrefix(name, "bg_") {
		name = "bg_size"
	}
	row, known := s.file.rows.Find(name)
	if !known {
		return header.Refuse("there is no such keyword")
	}
	// An empty value undoes what an earlier step has set.
	if o.Value() == "" {
		return header.Exact("the default applies")
	}
	var err error
	if s.template, err = s.file.macros.Expand(o.Value()); err != nil {
		return header.Refuse("%v", err)
	}
	plain, _ := header.Plain(s.template)
	if inner, opened := strings.CutPrefix(plain, `"`); opened && strings.Count(inner, `"`) == 1 {
		plain = strings.TrimSuffix(inner, `"`)
	}
	o.Values = []string{plain}
	return row.Apply(s, o)
}

// variable returns the template for $(NAME).
func (s *step) variable(function, written string) (string, error) {
	name := strings.ToLower(written)
	host, _ := os.Hostname() // Without one, the name is empty.
	short, domain, _ := strings.Cut(host, ".")
	executable, _ := s.file.find("executable")
	texts := map[string]string{
		"stepid": strconv.Itoa(s.index), "process": strconv.Itoa(s.index), "step_name": s.name,
		"host": short, "schedd_host": short, "hostname": host, "schedd_hostname": host, "domain": domain,
		"base_executable": path.Base(cmp.Or(executable.Value(), s.file.script.Name)),
		"executable":      cmp.Or(executable.Value(), s.file.script.Name),
	}
	marks := map[string]string{
		"jobid": pbs.MarkNumber, "cluster": pbs.MarkNumber, "home": pbs.MarkHome, "user": pbs.MarkUser,
		"job_name": pbs.MarkName, "class": pbs.MarkQueue,
	}
	text, isText := texts[name]
	statement, isKeyword := s.file.find(name)
	switch {
	case function != "":
		return pbs.Literal("$" + function + "(" + written + ")"), nil
	case isText:
		return pbs.Literal(text), nil
	case isKeyword:
		return s.file.macros.Expand(statement.Value())
	case marks[name] != "":
		return marks[name], nil
	}
	return "", fmt.Errorf("$(%.80s) is neither a variable nor a keyword of this step", written)
}

// describe gives the job LoadLeveler's variables.
func (s *step) describe() {
	id := pbs.MarkSubmitHost + "." + pbs.MarkNumber
	s.Export("LOADL_STEP_NAME", s.name)
	s.Export("LOADLBATCH", "yes")
	s.Export("LOADL_STEP_TYPE", map[bool]string{true: "PARALLEL", false: "SERIAL"}[s.parallel])
	for _, v := range [][2]string{
		{"LOADL_STEP_ID", id + "." + strconv.Itoa(s.index)}, {"LOADL_JOB_NAME", pbs.MarkName},
		{"LOADL_STEP_INITDIR", pbs.MarkStartDir}, {"LOADL_STEP_CLASS", pbs.MarkQueue}, {"LOADL_STEP_OWNER", pbs.MarkUser},
		{"LOADL_STEP_IN", pbs.MarkStdin}, {"LOADL_STEP_OUT", pbs.MarkStdout}, {"LOADL_STEP_ERR", pbs.MarkStderr},
		{"LOADL_STEP_ACCT", pbs.MarkAccount},
	} {
		s.Define(v[0], v[1])
	}
	if s.parallel {
		_, tasks := s.Layout.Shape()
		s.Export("LOADL_TOTAL_TASKS", strconv.Itoa(tasks))
		s.Define("LOADL_PROCESSOR_LIST", pbs.MarkSlotHosts)
		s.Define("LOADL_HOSTFILE", pbs.MarkSlotFile)
	}
}

// checkLaunchers refuses a script that needs IBM's launchers, unless the site has put something in their place.
func (s *step) checkLaunchers() error {
	search, _ := s.In.LookupEnv("PATH")
	for _, program := range []string{"poe", "runjob"} {
		isIn := func(dir string) bool {
			_, err := os.Stat(filepath.Join(s.In.Path(dir), program))
			return err == nil
		}
		if call, found := header.FirstCall(s.file.script, program); found &&
			!slices.ContainsFunc(filepath.SplitList(search), isIn) {
			return s.Record(call, header.Refuse("this launcher exists only on IBM's machines; use mpirun"))
		}
	}
	return nil
}
