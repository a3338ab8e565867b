// Package conformance holds black-box cases for a PBS batch system, and runs them against whatever qsub is in PATH.
// [Main] is the command "pbsgate conformance".
// A case assumes nothing about the cluster but what it says it needs, works in a scratch folder, and has its jobs
// removed afterwards. README.md describes the format of the files under cases/.
package conformance

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/txtar"
)

//go:embed cases/*.txtar
var caseFiles embed.FS

// authority says why a case's expectations are the right ones.
type authority string

const (
	observedOnTorque     authority = "torque"     // 6.1.2
	observedOnOpenPBS    authority = "openpbs"    // 23.06
	observedOnGridEngine authority = "gridengine" // 8.1.9
	fromManual           authority = "manual"
	ownExtension         authority = "extension"
	fromSite             authority = "site"
)

var authorities = []authority{
	observedOnTorque, observedOnOpenPBS, observedOnGridEngine, fromManual, ownExtension, fromSite,
}

// source is a case as it was written, and as a recording keeps it.
type source struct {
	ID     string `json:"id"`
	Line   int    `json:"line"` // where Text starts in its file
	Text   string `json:"text"`
	Local  bool   `json:"local,omitempty"`  // the site's own, which may do without a first line and expected output
	Script []byte `json:"script,omitempty"` // a job script, which the case finds under the last part of its id
}

// testCase is a bash session, and what it must print.
type testCase struct {
	source
	shows     string
	authority authority
	needs     needs
	steps     []step
}

// step is a run of commands and their output. In a case, the output may hold placeholders.
type step struct {
	Line     int
	Commands string
	Output   string
}

func (c *testCase) expectsOutput() bool {
	return slices.ContainsFunc(c.steps, func(s step) bool { return s.Output != "" })
}

// mentions returns the first match in the case's commands, or "".
func (c *testCase) mentions(pattern string) string {
	compiled := regexp.MustCompile(pattern)
	for _, s := range c.steps {
		if found := compiled.FindString(s.Commands); found != "" {
			return found
		}
	}
	return ""
}

// builtinCases returns the embedded cases, area by area.
func builtinCases() ([]*testCase, error) {
	// What is embedded can always be read.
	files, _ := fs.Glob(caseFiles, "cases/*")
	var all []*testCase
	for _, file := range files {
		text, _ := caseFiles.ReadFile(file)
		cases, err := parseArea(file, text, false)
		if err != nil {
			return nil, err
		}
		all = append(all, cases...)
	}
	return all, nil
}

// parseArea reads an archive with one entry for each case. The file's name is the area's.
func parseArea(file string, text []byte, local bool) ([]*testCase, error) {
	area := strings.TrimSuffix(path.Base(file), path.Ext(file))
	if local {
		area = "local-" + area
	}
	archive := txtar.Parse(text)
	line := strings.Count(string(archive.Comment), "\n") + 1
	var cases []*testCase
	for _, entry := range archive.Files {
		c, err := source{ID: area + "/" + entry.Name, Line: line + 1, Text: string(entry.Data), Local: local}.parse()
		if err == nil && slices.ContainsFunc(cases, func(earlier *testCase) bool { return earlier.ID == c.ID }) {
			err = errors.New("an earlier case has this name")
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %s: %w", file, line, entry.Name, err)
		}
		cases = append(cases, c)
		line += strings.Count(c.Text, "\n") + 1
	}
	return cases, nil
}

// parse reads "# AUTHORITY: what it shows", an optional "# needs:" line, and the session.
func (s source) parse() (*testCase, error) {
	c := &testCase{source: s, authority: fromSite, shows: "A case of the site's own."}
	lines := slices.Collect(strings.Lines(s.Text))
	lines = append(lines, "", "") // for the header that a short case lacks
	header := 0
	word, shows, _ := strings.Cut(strings.TrimPrefix(lines[0], "# "), ":")
	shows = strings.TrimSpace(shows)
	if shows != "" && slices.Contains(authorities, authority(word)) {
		c.authority, c.shows = authority(word), shows
		header++
	} else if !s.Local {
		return nil, errors.New(
			`the first line must be "# AUTHORITY: what it shows", with torque, openpbs, gridengine, manual or extension`)
	}
	if list, found := strings.CutPrefix(lines[header], "# needs:"); found {
		header++
		if err := c.needs.parse(list); err != nil {
			return nil, err
		}
	}
	c.steps = parseSteps(lines[header:], s.Line+header)
	switch {
	case !c.expectsOutput() && !s.Local:
		return nil, errors.New("the case expects no output, so it could hardly fail")
	case len(c.steps) == 0:
		return nil, errors.New("the case is empty")
	}
	c.inferNeeds()
	return c, c.checkNeeds()
}

// inferNeeds adds what the commands themselves give away.
func (c *testCase) inferNeeds() {
	if c.authority == observedOnGridEngine {
		return
	}
	if c.mentions(`\b(finish|settle|await C|run_script)\b`) != "" {
		c.needs.features = append(c.needs.features, history)
	}
	if c.mentions(`\bsubmit_args\b`) != "" {
		c.needs.features = append(c.needs.features, defaultQueue, defaultWalltime)
	}
	if c.mentions(`\brun_script\b`) != "" {
		c.needs.features = append(c.needs.features, realScripts)
	}
}

// parseSteps starts a new step at each command that follows expected output, which is written behind "> ".
func parseSteps(lines []string, firstLine int) []step {
	var steps []step
	for i, line := range lines {
		if strings.TrimSpace(line) == "" && (len(steps) == 0 || steps[len(steps)-1].Output != "") {
			continue
		}
		output, expected := strings.CutPrefix(line, "> ")
		if line == ">\n" {
			output, expected = "\n", true
		}
		if len(steps) == 0 || !expected && steps[len(steps)-1].Output != "" {
			steps = append(steps, step{Line: firstLine + i})
		}
		if last := &steps[len(steps)-1]; expected {
			last.Output += output
		} else {
			last.Commands += line
		}
	}
	return steps
}

// checkNeeds catches the slips that would make a case unsafe on a cluster in use.
func (c *testCase) checkNeeds() error {
	for _, rule := range []struct {
		pattern string
		need    feature
	}{
		{`\b(manager|configure) `, manager},
		{`\bother q`, secondUser},
		{`\bconfigure |\bmanager (qmgr|qsub|pbsnodes|qst[ao][rp]|qenable|qdisable)`, throwaway},
		{`\bother qsub|\bqdel all|> ?~/|\$SITE\b`, throwaway},
	} {
		if found := c.mentions(rule.pattern); found != "" && !c.needs.has(rule.need) {
			return fmt.Errorf("%q calls for the need %q", strings.TrimSpace(found), rule.need)
		}
	}
	return nil
}
