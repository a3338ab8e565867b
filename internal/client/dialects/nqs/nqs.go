// Package nqs is the front end for the #@$ and #QSUB lines of the Network Queueing System, with the words that Cray,
// Hitachi and Fujitsu added for parallel jobs.
package nqs

import (
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/pbsscript"
)

func syntax() pbsscript.Syntax {
	return pbsscript.Syntax{Prefixes: []string{"#@$", "#QSUB"}, Indented: true, Gap: true}
}

// FrontEnd returns the front end.
func FrontEnd() submit.FrontEnd {
	recognise := func(script []byte) (int, bool) { return syntax().First(script, header.IsOption) }
	return submit.FrontEnd{Name: pbs.NQSDialect, Title: "NQS", Recognise: recognise, Read: read}
}

type job struct {
	*header.Job
	// These two depend on each other and on the layout.
	jobMemory, processMemory submit.Option
}

func read(in submit.Invocation, script submit.Script) ([]*submit.Job, error) {
	lines, _, err := syntax().Lines(script.Text)
	if err != nil {
		return nil, submit.ScriptError(script.Name, err)
	}
	j, rows := newJob(in), options()
	table := submit.OptionTable{Values: func(name string) (int, bool) {
		row, known := rows.Find(name)
		return row.Values, known
	}}
	ended := false
	for i, line := range lines {
		ended = ended || i > 0 && line.Err == nil && len(line.Words) == 0
		given, err := header.Options(table, script.Name, line)
		if err != nil && !ended {
			return nil, err
		}
		for _, o := range given {
			result := header.Ignore("a line with only the prefix has ended the options")
			if row, _ := rows.Find(o.Name); !ended {
				result = row.Apply(j, o)
			}
			if err := j.Record(o, result); err != nil {
				return nil, err
			}
		}
	}
	j.NoteLate(syntax(), script, len(lines))
	j.settleMemory()
	finished, err := j.Finish(script)
	return []*submit.Job{finished}, err
}

func newJob(in submit.Invocation) *job {
	j := &job{Job: header.New(in, pbs.NQSDialect)}
	j.KeepUmask()
	j.Default(pbs.AttrLoginShell, pbs.UsersShell)
	j.Default(pbs.AttrDefaultShell, pbs.UsersShell)
	here := strings.TrimSuffix(j.Folder(""), "/") + "/"
	j.Default(pbs.AttrOutputPath, here)
	j.Default(pbs.AttrErrorPath, here)
	j.Define("QSUB_REQID", pbs.MarkNumber+"."+pbs.MarkSubmitHost)
	j.Define("QSUB_REQNAME", pbs.MarkName)
	j.Define("QSUB_HOST", pbs.MarkSubmitHost)
	j.describeSubmitter()
	return j
}

func (j *job) describeSubmitter() {
	j.Export("QSUB_WORKDIR", j.In.Dir)
	for _, name := range []string{"HOME", "LOGNAME", "PATH", "SHELL", "MAIL", "TZ"} {
		if value, set := j.In.LookupEnv(name); set {
			j.Export("QSUB_"+name, value)
		}
	}
}

// settleMemory reserves the job's memory, or else that of each process. Their values have been checked.
func (j *job) settleMemory() {
	hard := func(o submit.Option) string { return strings.Split(o.Value(), ",")[0] }
	switch {
	case j.jobMemory.Name != "":
		j.Memory(j.jobMemory, &j.Layout.NodeMemory, hard(j.jobMemory), "b", "")
		if j.processMemory.Name != "" && j.Layout.First.Name == "" {
			j.SizeLimit(j.processMemory, "pmem", "b", "")
		}
	case j.processMemory.Name != "":
		j.Memory(j.processMemory, &j.Layout.TaskMemory, hard(j.processMemory), "b", "")
	}
}
