package lsf

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// signalPause is LSF's seconds between the signals that end a job.
const signalPause = "10"

func (j *job) setDefaults() {
	j.Default(pbs.AttrStartDir, pbs.Literal(j.In.Dir))
	j.Default(pbs.AttrKillSignals, "INT,TERM")
	j.Default(pbs.AttrWalltimeSignals, "USR2")
	j.Default(pbs.AttrRerunable, pbs.FormatBool(false))
	j.Default(pbs.AttrProject, j.getenv("LSB_DEFAULTPROJECT"))
	if queues := strings.Fields(j.getenv("LSB_DEFAULTQUEUE")); len(queues) > 0 {
		j.Default(pbs.AttrQueue, j.site.Preferred(queues))
	}
	hasDelay := func(q siteinfo.Queue) bool { return q.Attributes.Get(config.AttrKillDelay) != "" }
	if j.site.Attributes().Get(config.AttrKillDelay) == "" && !slices.ContainsFunc(j.site.Queues(), hasDelay) {
		j.Default(pbs.AttrUserKillDelay, signalPause)
	}
	j.KeepUmask()
}

// template puts marks for %J and %I in a path, and for the further pairs.
func template(file string, more ...string) string {
	pairs := append([]string{"%J", pbs.MarkNumber, "%I", pbs.IndexOr("0")}, more...)
	marked := strings.NewReplacer(append(pairs, "%", "%%")...).Replace(file)
	if strings.HasPrefix(marked, "~/") {
		return pbs.MarkHome + marked[1:]
	}
	return marked
}

// stream returns what -i, -o or -e does.
func stream(attribute string) func(*job, submit.Option) header.Outcome {
	return func(j *job, o submit.Option) header.Outcome {
		if o.Value() == "" {
			return header.Refuse("name a file")
		}
		marked := template(o.Value())
		outcome := j.Stream(o, attribute, marked)
		switch {
		case outcome.IsRefusal() || attribute == pbs.AttrInputPath:
			return outcome
		case strings.Contains(marked, "%%") || strings.Contains(marked, "$"):
			return header.Approximate("only %%J and %%I are expanded, so the rest of this name stays as it is")
		}
		how := map[bool]string{false: " is appended to it", true: " replaces it"}[len(o.Name) == len("-oo")]
		return header.Exact(map[byte]string{'o': "standard output", 'e': "standard error"}[o.Name[1]] + how)
	}
}

func (j *job) startIn(o submit.Option) header.Outcome {
	project := cmp.Or(j.given["-P"].Value(), "default")
	return j.Stream(o, pbs.AttrStartDir, j.Folder(template(o.Value(), "%U", pbs.MarkUser, "%P", pbs.Literal(project))))
}

// settleFiles makes missing folders, and gives a file to output that LSF would mail: either way it would be lost.
func (j *job) settleFiles() {
	name := pbs.MarkNumber
	if j.indexes != nil {
		name += "." + pbs.MarkIndex
	}
	j.Default(pbs.AttrOutputName, name+".out")
	j.Default(pbs.AttrErrorName, name+".err")
	if !j.has("-o") {
		folder := pbs.Literal(j.In.Dir)
		if !j.In.Offline && unix.Access(j.In.Dir, unix.W_OK) != nil {
			folder = pbs.MarkHome
		}
		j.Default(pbs.AttrOutputPath, pbs.Anchored("lsf.o"+name, folder))
	}
	var replaced string
	if j.given["-o"].Name == "-oo" {
		replaced = "o"
	}
	if !j.has("-e") {
		j.Default(pbs.AttrJoinPath, "oe")
	} else if j.given["-e"].Name == "-eo" {
		replaced += "e"
	}
	j.Default(pbs.AttrReplaceFiles, replaced)
	made := "oe"
	if strings.Contains(j.given["-cwd"].Value(), "%") {
		made += "d"
	}
	j.Default(pbs.AttrMakeFolders, made)
}

func (j *job) launch(w work) (*submit.Job, error) {
	if w.isScript() {
		if err := j.checkLaunchers(w.script); err != nil {
			return nil, err
		}
		j.Define("LSB_JOBFILENAME", pbs.MarkScript)
	}
	if j.has("-I") {
		return j.launchInteractive(w)
	}
	j.Define("LSB_OUTPUTFILE", pbs.MarkStdout)
	j.Define("LSB_ERRORFILE", pbs.MarkStderr)
	if !w.isScript() {
		return j.FinishCommand([]string{"/bin/sh", "-c", w.line})
	}
	j.Default(pbs.AttrJobArguments, w.arguments)
	j.Default(pbs.AttrShellPathList, lateInterpreter(w.script.Text))
	return j.Builder.Finish(w.script)
}

// launchInteractive has the job's own shell open the files, since such a job is given none.
func (j *job) launchInteractive(w work) (*submit.Job, error) {
	o := j.given["-I"]
	if j.indexes != nil || j.has("-K") {
		return nil, j.record(o, header.Refuse("an interactive job cannot be an array, or go with -K"))
	}
	var lines []string
	for _, f := range [][4]string{
		{"-i", pbs.AttrInputPath, "LSB_INPUTFILE", "<"}, {"-o", pbs.AttrOutputPath, "LSB_OUTPUTFILE", "1>"},
		{"-e", pbs.AttrErrorPath, "LSB_ERRORFILE", "2>"},
	} {
		file, variable, redirection := j.given[f[0]], f[2], f[3]
		if file.Name == "" {
			continue
		}
		if strings.HasSuffix(file.Value(), "/") || strings.Contains(file.Value(), ";") {
			return nil, j.record(file, header.Refuse("an interactive job needs a file's name, without a semicolon"))
		}
		if file.Name == "-o" || file.Name == "-e" {
			redirection += ">"
		}
		j.Define(variable, string(j.Get(f[1]).Value))
		lines = append(lines, "exec "+redirection+`"$`+variable+`"`)
	}
	line := w.line
	if w.isScript() {
		interpreter := ""
		if !strings.HasPrefix(string(w.script.Text), "#!") {
			interpreter = cmp.Or(lateInterpreter(w.script.Text), "/bin/sh")
		}
		line = "exec " + interpreter + ` "$LSB_JOBFILENAME" ` + w.arguments
	}
	j.Set(pbs.AttrInteractive, pbs.FormatBool(true), o.Position)
	j.Set(pbs.AttrInteractiveCommand, strings.Join(append(lines, line), "\n"), translate.Position{})
	return j.Builder.Finish(w.script)
}
