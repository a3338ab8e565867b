package audit

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/tools/preview"
	"github.com/pbsgate/pbsgate/translate"
)

// maxRatedJobs bounds those of one script. The jobs of a longer list differ only in their arguments.
const maxRatedJobs = 20

// headerOf returns the header of another system by which a script without #PBS lines is read.
func (s *Site) headerOf(text []byte) (submit.Header, bool) {
	headers := dialects.ForQsub(s.config.Server.Dialect).Headers(text)
	if len(headers) == 0 {
		return submit.Header{}, false
	}
	return headers[0], true
}

// rateForeign is [Site.rateDirectives] for another system's header.
func (s *Site) rateForeign(file *File, f submit.FrontEnd, path string, text []byte) {
	file.Dialect = f.Name
	dir, _ := filepath.Abs(filepath.Dir(path)) // The file could not have been read without a current folder.
	in := submit.Invocation{Dir: dir, Offline: true}
	if len(s.config.Queues) > 0 {
		in.Server = configured{s.config}
	}
	for range maxRefusals {
		jobs, err := f.Read(in, submit.Script{Name: filepath.Base(path), Text: text})
		if err == nil {
			s.rateJobs(file, f, jobs)
			return
		}
		refusal := fromTranslate(preview.FindingOf(err))
		lines := slices.Collect(bytes.Lines(text))
		if refusal.Line == 0 || refusal.Line > len(lines) {
			file.add(refusal.quoting(nil))
			return
		}
		// To these two, $(NAME) is a macro of their own.
		hasMacros := f.Name == pbs.CondorDialect || f.Name == pbs.LoadLevelerDialect
		line := lines[refusal.Line-1]
		if hasMacros {
			line = bytes.ReplaceAll(line, []byte("$("), nil)
		}
		if placeholder.Match(bytes.TrimLeft(line, "#$@ ")) {
			file.Kind = Template
		} else {
			refusal.topic = ownTopic(f, refusal.attribute)
			file.add(refusal.quoting(nil))
		}
		// Without the line that makes the jobs, nothing more can be learnt.
		if hasMacros && bytes.Contains(bytes.ToLower(line), []byte("queue")) || len(line) == 1 {
			return
		}
		lines[refusal.Line-1] = []byte("\n")
		text = bytes.Join(lines, nil)
	}
}

func (s *Site) rateJobs(file *File, frontEnd submit.FrontEnd, jobs []*submit.Job) {
	if name, _ := settingOf(&jobs[0].Submission, pbs.AttrJobName); name.Position.Line > 0 {
		file.JobName = string(name.Value)
	}
	for _, job := range jobs[:min(len(jobs), maxRatedJobs)] {
		a := s.admit(job, strict)
		for _, f := range slices.Concat(a.refusals, a.provisos) {
			i := slices.IndexFunc(job.Written.Honoured, func(h translate.Finding) bool { return h.Position.Line == f.Line })
			if i >= 0 {
				f.Subject = job.Written.Honoured[i].Subject
			}
			file.add(f.quoting(nil))
		}
		found := preview.InOwnWords(job, job.Submission.Findings)
		if a.accepted != nil {
			found = preview.Complete(job, a.accepted)
		}
		for _, f := range found {
			isRefused := func(r Finding) bool { return r.Line == f.Position.Line && r.Subject == f.Subject }
			converted := fromTranslate(f)
			if slices.ContainsFunc(job.Submission.Findings, f.Same) {
				converted.topic = ownTopic(frontEnd, f.Attribute)
			}
			if !slices.ContainsFunc(file.Findings, isRefused) || f.Level != translate.Exact {
				file.add(converted)
			}
		}
	}
}

// ownTopic is for what a front end says of an option, or of a keyword, whose case does not count.
func ownTopic(f submit.FrontEnd, name string) string {
	if !strings.HasPrefix(name, "-") {
		name = strings.ToLower(name)
	}
	return f.Title + "'s " + cmp.Or(name, "directives")
}

func (file *File) add(f Finding) {
	if !slices.Contains(file.Findings, f) {
		file.Findings = append(file.Findings, f)
	}
}

// configured is a [submit.Server] that has only a configuration.
type configured struct{ config *config.Config }

func (c configured) Attributes() (api.Attributes, error) { return c.config.Server.Describe(nil), nil }

func (configured) Jobs(api.JobQuery) (*api.JobList, error) { return &api.JobList{}, nil }

func (c configured) Objects(kind api.Kind) (*api.Objects, error) {
	listed := &api.Objects{}
	for _, n := range c.config.Nodes {
		if kind == api.Node {
			listed.Objects = append(listed.Objects, api.Object{Name: n.Name, Attributes: n.Describe(nil)})
		}
	}
	for _, q := range c.config.Queues {
		if kind == api.Queue {
			listed.Objects = append(listed.Objects, api.Object{Name: q.Name, Attributes: q.Describe(nil)})
		}
	}
	return listed, nil
}
