package audit

import (
	"bytes"
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/tools/preview"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	moabPrefix = "#MSUB"
	// maxRefusals bounds the lines that are taken out of a script, one by one, to rate the rest.
	maxRefusals = 12
	// maxSubjectBytes bounds the text that a finding keeps of a script.
	maxSubjectBytes = 160
)

// placeholder matches what template engines, sed and shells fill in.
var placeholder = regexp.MustCompile(`\{\{|\{[\w.]*\}|\$[\w{(]|<%|<[\w -]+>|%\(|%[sd]\b|%\w+%|@\w+@|__\w+__`)

// rateScript returns nil for a text that has nothing to do with a batch system.
func (s *Site) rateScript(e entry, content []byte) *File {
	language := languageOf(e.path, content)
	lines := directiveLines(content)
	var header submit.Header
	isForeign := false
	if len(lines) == 0 && language != prose {
		header, isForeign = s.headerOf(content)
	}
	if language == prose || len(lines) == 0 && !isForeign && language == unknownLanguage && !e.named {
		return nil
	}
	commands := content
	if header.Name == pbs.CondorDialect {
		commands = nil
	}
	body := s.scanBody(commands, language, len(lines) > 0 || isForeign)
	file := &File{Kind: JobScript, JobName: filepath.Base(e.path), Findings: []Finding{}}
	var given []submit.Variable
	switch {
	case len(lines) > 0 || body.lateDirectives:
		given = s.rateDirectives(file, filepath.Dir(e.path), content, lines)
	case isForeign:
		s.rateForeign(file, header.FrontEnd, e.path, content)
	case body.related || len(body.findings) > 0:
		file.Kind = Helper
	default:
		return nil
	}
	for _, f := range body.finish(given) {
		// A front end refuses a launcher by itself.
		isTold := func(told Finding) bool { return told.Line == f.Line && told.Level == Refused }
		if !isForeign || !slices.ContainsFunc(file.Findings, isTold) {
			file.Findings = append(file.Findings, f)
		}
	}
	for i := range file.Findings {
		file.Findings[i].Subject = text.Shorten(file.Findings[i].Subject, maxSubjectBytes)
	}
	return file
}

// directiveLine is a directive above the first command. It starts at an offset in its script.
type directiveLine struct {
	number, start int
	text          []byte
}

func directiveLines(text []byte) (lines []directiveLine) {
	number, start := 0, 0
	for line := range bytes.Lines(text) {
		number++
		switch trimmed := bytes.TrimSpace(line); {
		case bytes.HasPrefix(trimmed, []byte(pbsscript.DefaultPrefix)), bytes.HasPrefix(trimmed, []byte(moabPrefix)):
			lines = append(lines, directiveLine{number, start + bytes.IndexByte(line, '#'), trimmed})
		case len(trimmed) > 0 && trimmed[0] != '#' && line[0] != ':':
			return lines
		}
		start += len(line)
	}
	return lines
}

// rateDirectives returns the variables that they give the job. Since qsub stops at the first line that it
// refuses, that line is made a comment, and the script is tried again.
func (s *Site) rateDirectives(file *File, dir string, text []byte, lines []directiveLine) (given []submit.Variable) {
	moab := slices.ContainsFunc(lines, func(l directiveLine) bool { return bytes.HasPrefix(l.text, []byte(moabPrefix)) })
	var unfilled []int
	for range maxRefusals {
		var a admission
		job, err := submit.Prepare(submit.Invocation{Stdin: bytes.NewReader(text), Dir: dir, Offline: true, Moab: moab})
		if err != nil {
			a.refusals = []Finding{fromTranslate(preview.FindingOf(err))}
		} else {
			a, given = s.admit(job, strict), job.Written.Variables
			if name, _ := settingOf(&job.Submission, pbs.AttrJobName); name.Position.Line > 0 {
				file.JobName = string(name.Value)
			}
		}
		var last *directiveLine
		for _, f := range a.refusals {
			last = lineOf(lines, f.Line)
			if last.hasPlaceholder() {
				file.Kind, unfilled = Template, append(unfilled, f.Line)
				continue
			}
			file.add(f.quoting(last))
		}
		if a.accepted != nil {
			file.addAccepted(job, a, lines, unfilled)
		}
		if a.accepted != nil || last == nil {
			break
		}
		text = slices.Clone(text)
		text[last.start+1] = '#'
	}
	return given
}

func lineOf(lines []directiveLine, number int) *directiveLine {
	if i := slices.IndexFunc(lines, func(l directiveLine) bool { return l.number == number }); i >= 0 {
		return &lines[i]
	}
	return nil
}

// quoting gives a refusal that quotes nothing the words of its line, if it has one.
func (f Finding) quoting(line *directiveLine) Finding {
	if f.Subject == "" && line != nil {
		f.Subject = line.options()
	}
	f.Subject = cmp.Or(f.Subject, "qsub")
	f.topic = cmp.Or(f.topic, f.Subject)
	return f
}

func (l *directiveLine) hasPlaceholder() bool { return l != nil && placeholder.Match(l.text) }

func (l *directiveLine) options() string {
	options := bytes.TrimPrefix(bytes.TrimPrefix(l.text, []byte(pbsscript.DefaultPrefix)), []byte(moabPrefix))
	return string(bytes.TrimSpace(options))
}

// addAccepted adds a finding for each directive that has no refusal.
func (file *File) addAccepted(job *submit.Job, a admission, lines []directiveLine, unfilled []int) {
	file.Findings = append(file.Findings, a.provisos...)
	refusals := file.Findings
	for _, found := range preview.Complete(job, a.accepted) {
		f := fromTranslate(found)
		refused := slices.ContainsFunc(refusals,
			func(r Finding) bool { return r.Line == f.Line && r.attribute == f.attribute })
		if f.Level == Fails && lineOf(lines, f.Line).hasPlaceholder() {
			file.Kind, unfilled = Template, append(unfilled, f.Line)
		}
		isGap := found.Cause == translate.StrayWords && file.Kind == Template && lineOf(lines, f.Line).hasPlaceholder()
		if (!refused || f.Level == Fails) && !isGap && !slices.Contains(unfilled, f.Line) {
			file.Findings = append(file.Findings, f)
		}
	}
	// What is left adds to an earlier line's list, or is replaced by a later line.
	for _, line := range lines {
		rated := slices.ContainsFunc(file.Findings, func(f Finding) bool { return f.Line == line.number })
		if !rated && !slices.Contains(unfilled, line.number) && strings.HasPrefix(line.options(), "-") {
			file.Findings = append(file.Findings, Finding{Line: line.number, Subject: line.options()})
		}
	}
}
