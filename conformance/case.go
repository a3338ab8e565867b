// Package conformance holds black-box cases for a PBS batch system, and runs them against whatever qsub is in PATH.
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
	observedOnTorque  authority = "torque"  // 6.1.2
	observedOnOpenPBS authority = "openpbs" // 23.06
	fromManual        authority = "manual"
	ownExtension      authority = "extension"
)

// testCase is a bash session, and what it must print.
type testCase struct {
	area, name string
	shows      string
	authority  authority
	needs      needs
	steps      []step
}

// step is a run of commands and their output. In a case, the output may hold placeholders.
type step struct {
	Line     int
	Commands string
	Output   string
}

func (c *testCase) id() string { return c.area + "/" + c.name }

// builtinCases returns the embedded cases, area by area.
func builtinCases() ([]*testCase, error) {
	files, err := fs.Glob(caseFiles, "cases/*")
	if err != nil {
		return nil, err
	}
	var all []*testCase
	for _, file := range files {
		text, err := caseFiles.ReadFile(file)
		if err != nil {
			return nil, err
		}
		cases, err := parseArea(file, text)
		if err != nil {
			return nil, err
		}
		all = append(all, cases...)
	}
	return all, nil
}

// parseArea reads an archive with one entry for each case. The file's name is the area's.
func parseArea(file string, text []byte) ([]*testCase, error) {
	archive := txtar.Parse(text)
	line := strings.Count(string(archive.Comment), "\n") + 1
	var cases []*testCase
	for _, entry := range archive.Files {
		c := &testCase{area: strings.TrimSuffix(path.Base(file), ".txtar"), name: entry.Name}
		lines := slices.Collect(strings.Lines(string(entry.Data)))
		err := c.parse(lines, line+1)
		if slices.ContainsFunc(cases, func(earlier *testCase) bool { return earlier.name == c.name }) {
			err = errors.New("an earlier case has this name")
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %s: %w", file, line, c.name, err)
		}
		cases = append(cases, c)
		line += len(lines) + 1
	}
	return cases, nil
}

// parse reads "# AUTHORITY: what it shows", an optional "# needs:" line, and the session.
func (c *testCase) parse(lines []string, firstLine int) error {
	if len(lines) < 2 {
		return errors.New("the case is empty")
	}
	word, shows, _ := strings.Cut(strings.TrimPrefix(lines[0], "# "), ":")
	c.authority, c.shows = authority(word), strings.TrimSpace(shows)
	if c.shows == "" || !slices.Contains([]authority{observedOnTorque, observedOnOpenPBS, fromManual, ownExtension}, c.authority) {
		return errors.New(`the first line must be "# AUTHORITY: what it shows", with torque, openpbs, manual or extension`)
	}
	header := 1
	if list, found := strings.CutPrefix(lines[1], "# needs:"); found {
		header++
		if err := c.needs.parse(list); err != nil {
			return err
		}
	}
	c.steps = parseSteps(lines[header:], firstLine+header)
	if !slices.ContainsFunc(c.steps, func(s step) bool { return s.Output != "" }) {
		return errors.New("the case expects no output, so it could hardly fail")
	}
	return c.checkNeeds()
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
		{`\bconfigure |\bmanager (qmgr|qsub|pbsnodes|qst[ao][rp]|qenable|qdisable)|\bother qsub|\bqdel all|> ?~/|\$SITE\b`, throwaway},
	} {
		pattern := regexp.MustCompile(rule.pattern)
		for _, s := range c.steps {
			if found := pattern.FindString(s.Commands); found != "" && !c.needs.has(rule.need) {
				return fmt.Errorf("%q calls for the need %q", strings.TrimSpace(found), rule.need)
			}
		}
	}
	return nil
}
