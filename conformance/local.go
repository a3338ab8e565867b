package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/pbsscript"
)

const localFileLimit = 1 << 20

// localCases reads a site's folder: archives of cases, and job scripts. It tells passOver of any other file.
func localCases(dir string, runScripts bool, passOver func(path, why string)) ([]*testCase, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("--site %s: no such folder", dir)
	}
	var all []*testCase
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(path.Base(name), ".")
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", dir, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
			return nil
		}
		file := filepath.Join(dir, name)
		cases, why, err := localFile(file, name, runScripts)
		if why != "" {
			passOver(file, why)
		}
		for _, c := range cases {
			if slices.ContainsFunc(all, func(earlier *testCase) bool { return earlier.ID == c.ID }) {
				return fmt.Errorf("%s: another file has the case %s too; rename one", file, c.ID)
			}
		}
		all = append(all, cases...)
		return err
	})
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("%s holds no .txtar file and no job script", dir)
	}
	return all, err
}

// localFile returns a file's cases, or why it has none.
func localFile(file, name string, runScripts bool) (cases []*testCase, why string, err error) {
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return nil, "not a plain file", nil
	}
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return nil, "its name is not plain text", nil
	}
	archive := strings.EqualFold(path.Ext(name), ".txtar")
	content, err := readAtMost(file, localFileLimit)
	switch {
	case errors.Is(err, errTooLarge) && !archive:
		return nil, "larger than 1 MiB", nil
	case err != nil:
		return nil, "", err
	case archive:
		cases, err = localArchive(file, text.Clean(content))
	case !isJobScript(name, text.Clean(content)):
		return nil, "neither a .txtar file nor a job script", nil
	default:
		cases, err = scriptCases(name, content, runScripts)
	}
	return cases, "", err
}

func localArchive(file string, text []byte) ([]*testCase, error) {
	if !utf8.Valid(text) || bytes.ContainsRune(text, 0) {
		return nil, fmt.Errorf("%s: not UTF-8 text", file)
	}
	cases, err := parseArea(file, text, true)
	if err == nil && len(cases) == 0 {
		err = fmt.Errorf(`%s: no case; each starts with a line "-- NAME --"`, file)
	}
	return cases, err
}

func isJobScript(name string, text []byte) bool {
	return !bytes.ContainsRune(text, 0) &&
		(strings.EqualFold(path.Ext(name), ".pbs") || bytes.Contains(head(text), []byte(pbsscript.DefaultPrefix)))
}

// scriptCases returns a case that submits a script's directives with a hold, and if asked one that runs the whole of
// it.
func scriptCases(name string, script []byte, run bool) ([]*testCase, error) {
	const needs = "# needs: default-walltime\n"
	operand := shellword.Quote(path.Base(name))
	sources := []source{{
		ID: "scripts/" + name,
		Text: "# site: What qsub makes of the script's directives. The job is held, and has none of the script's " +
			"commands.\n" + needs + "describe_script " + operand + "\n",
		// Without its commands, the script does no harm even where qsub ignores the hold.
		Script: append(head(script), "\ntrue\n"...),
	}}
	if run {
		sources = append(sources, source{
			ID:     "script-runs/" + name,
			Text:   "# site: The script's exit status and output.\n" + needs + "run_script " + operand + "\n",
			Script: append([]byte{}, script...),
		})
	}
	var cases []*testCase
	for _, s := range sources {
		s.Local, s.Line = true, 1
		c, err := s.parse()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// head returns a copy of the lines before a script's first command. They keep their bytes, which qsub may object to.
func head(script []byte) []byte {
	var lines []byte
	continued := false
	for line := range bytes.Lines(script) {
		text := strings.TrimSpace(strings.TrimPrefix(string(line), "\uFEFF"))
		if !continued && text != "" && text[0] != '#' {
			if text[0] != ':' {
				break
			}
			// qsub reads on past such a line, and a shell would run the rest of it.
			line = []byte(":\n")
		}
		lines = append(lines, line...)
		continued = (continued || strings.HasPrefix(text, pbsscript.DefaultPrefix)) && strings.HasSuffix(text, `\`)
	}
	return lines
}
