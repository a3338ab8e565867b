package submit

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/getopt"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

// Choice is the front ends to which Torque's qsub may leave a script.
type Choice struct {
	FrontEnds []FrontEnd
	// Preferred names the dialect that wins among several other systems' headers.
	Preferred string
	// Insist makes it win over #PBS lines too, and gives it a script that has no header at all.
	Insist bool
}

// Header is the start of another system's directives.
type Header struct {
	FrontEnd
	Line int
}

// Headers returns those of a script, the one to read first. What follows the start of a here-document is most likely
// another job's.
func (c Choice) Headers(script []byte) (found []Header) {
	last := FirstHereDocument(script)
	for _, f := range c.FrontEnds {
		if line, recognised := f.Recognise(script); recognised && line <= last {
			found = append(found, Header{f, line})
		}
	}
	rank := func(h Header) int {
		if h.Name == c.Preferred {
			return 0
		}
		return h.Line
	}
	slices.SortFunc(found, func(a, b Header) int { return cmp.Compare(rank(a), rank(b)) })
	return found
}

// FirstHereDocument returns the number of the line that starts one, or else of the last line.
func FirstHereDocument(script []byte) (number int) {
	for line := range bytes.Lines(script) {
		number++
		if bytes.Contains(line, []byte("<<")) && !bytes.HasPrefix(bytes.TrimSpace(line), []byte("#")) {
			break
		}
	}
	return number
}

// lateHeaders returns those that a script would have if its commands came last.
func (c Choice) lateHeaders(script []byte) []Header {
	var comments []byte
	left := FirstHereDocument(script)
	for line := range bytes.Lines(script) {
		if left--; left < 0 {
			break
		}
		if line[0] != '#' {
			line = []byte("\n")
		}
		comments = append(comments, line...)
	}
	return c.Headers(comments)
}

// reader returns the front end for a script with these headers, if it is not for PBS.
func (c Choice) reader(script []byte, headers []Header) (FrontEnd, bool) {
	switch {
	case c.Insist && len(headers) > 0 && headers[0].Name == c.Preferred:
		return headers[0].FrontEnd, true
	case len(headers) == 0 && !c.Insist, hasPBSLine(script):
		return FrontEnd{}, false
	case len(headers) > 0:
		return headers[0].FrontEnd, true
	}
	i := slices.IndexFunc(c.FrontEnds, func(f FrontEnd) bool { return f.Name == c.Preferred })
	if i < 0 {
		return FrontEnd{}, false
	}
	return c.FrontEnds[i], true
}

func hasPBSLine(script []byte) bool {
	parsed, err := pbsscript.Parse(script, pbsscript.DefaultPrefix, moabPrefix)
	isLate := func(r pbsscript.Remark) bool { return r.Kind == pbsscript.LateDirective }
	return err != nil || parsed.Directives || slices.ContainsFunc(parsed.Remarks, isLate)
}

// keepsToPBS returns why a command line has qsub pass over other systems' headers, or nothing.
func (d *draft) keepsToPBS(options []getopt.Option, src *source) string {
	asks := slices.ContainsFunc(options, func(o getopt.Option) bool { return strings.IndexByte("lLtJ", o.Letter) >= 0 })
	switch {
	case asks || d.has(pbs.AttrExtensions):
		return "the command line asks for resources or an array"
	case d.job.Interactive || src.isCommand:
		return "the job runs no script"
	case d.prefix != pbsscript.DefaultPrefix:
		return "the prefix of directives is changed"
	}
	return ""
}

// passedOver returns a finding for each header that is not read.
func passedOver(src *source, headers []Header, why string) (findings []translate.Finding) {
	for _, h := range headers {
		f := translate.Finding{
			Level: translate.Ignored, Position: translate.Position{File: src.shownName(), Line: h.Line, Column: 1},
			Subject: text.Shorten(strings.TrimSpace(lineOf(src.text, h.Line)), maxShownValue),
		}
		findings = append(findings,
			f.Explain(translate.ForeignDirective.Because("the directives for %s are not read, because %s", h.Title, why)))
	}
	return findings
}

func lineOf(script []byte, number int) string {
	for line := range bytes.Lines(script) {
		if number--; number == 0 {
			return strings.ToValidUTF8(string(line), "?")
		}
	}
	return ""
}

// CheckOptions refuses an option of another system's qsub. Torque's would read -hold_jid as -h -o ld_jid.
func (c Choice) CheckOptions(args []string) error {
	for i, word := range args {
		if word == "--" {
			break
		}
		withValue := strings.Join(args[i:min(i+2, len(args))], " ")
		for _, f := range c.FrontEnds {
			if !slices.Contains(f.Options, word) && !slices.Contains(f.Options, withValue) {
				continue
			}
			// If the words before it are incomplete, it is the value of one of them.
			if _, _, err := getopt.Parse(pbsscript.OptionSpec, args[:i]); err == nil {
				return f.OwnOption(word)
			}
		}
	}
	return nil
}
