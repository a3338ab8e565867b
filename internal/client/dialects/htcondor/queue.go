package htcondor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// queueForm matches "[COUNT] [[NAMES] in|from|matching ITEMS]".
var queueForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?is)^(\d+|\$\w*\([^)]*\))?\s*(?:([\w.,\s]*?)\s*\b(in|from|matching)\b\s*(.*))?$`)
})

// queue adds the jobs of a queue statement. If it is alone, and only its count tells them apart, they are an array.
func (f *file) queue(s statement, alone bool) error {
	written := submit.Option{Name: text.OneLine(strings.TrimSpace(s.Name + " " + s.Value())), Position: s.Position}
	count, items, err := f.readQueue(s.Value())
	if err != nil {
		return written.Refuse(submit.StatusUsage, "%v", err)
	}
	if len(items) == 0 {
		return f.checkKeys(written)
	}
	if alone && len(items) == 1 && count > 1 {
		j := newJob(f, items[0], pbs.MarkIndex, pbs.MarkIndex)
		j.Set(pbs.AttrArrayRequest, "0-"+strconv.Itoa(count-1), s.Position)
		j.Honour(written, fmt.Sprintf("an array of %d jobs", count))
		if array, err := j.build(written); err == nil && !j.needsNumbers {
			f.jobs = append(f.jobs, array)
			return nil
		}
	}
	if len(f.jobs)+count*len(items) > maxJobs {
		return written.Refuse(submit.StatusUsage, "a file may make at most %d jobs, unless they differ only in "+
			"$(Process); split it", maxJobs)
	}
	for _, item := range items {
		for step := range count {
			j := newJob(f, item, strconv.Itoa(len(f.jobs)), strconv.Itoa(step))
			j.Honour(written, text.Count(count*len(items), "job"))
			built, err := j.build(written)
			if err != nil {
				return err
			}
			f.jobs = append(f.jobs, built)
		}
	}
	return nil
}

// checkKeys is for a statement without items. What is wrong with the keys is then more use than that there is no job.
func (f *file) checkKeys(queue submit.Option) error {
	j := newJob(f, nil, "0", "0")
	j.undefined, j.In.Offline = "1", true
	_, err := j.build(queue)
	return err
}

// item has the macros of one entry of a queue statement's list, by their keys.
type item map[string]string

func (f *file) readQueue(rest string) (count int, items []item, err error) {
	parts := queueForm().FindStringSubmatch(rest)
	if parts == nil {
		return 0, nil, errors.New("write queue [COUNT], then perhaps NAME in (LIST), NAMES from FILE or NAME matching GLOB")
	}
	// The count and the source of the items may be macros.
	plain := newJob(f, nil, "", "").plain
	countText, err := plain(cmp.Or(parts[1], "1"))
	if err != nil {
		return 0, nil, err
	}
	if count, err = strconv.Atoi(countText); err != nil || count < 0 || count > pbs.MaxArrayElements {
		return 0, nil, fmt.Errorf("the count must be a whole number up to %d", pbs.MaxArrayElements)
	}
	if parts[3] == "" {
		return count, []item{{}}, nil
	}
	rows, err := f.rowsOf(strings.ToLower(parts[3]), parts[4], plain)
	names := strings.FieldsFunc(cmp.Or(parts[2], "item"), isSeparator)
	for i, row := range rows {
		it := item{"itemindex": strconv.Itoa(i), "row": strconv.Itoa(i)}
		for n, name := range names {
			value := row
			if end := strings.IndexFunc(row, isSeparator); n < len(names)-1 && end >= 0 {
				value = row[:end]
			}
			it[keyOf(name)] = value
			row = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(row[len(value):]), ","))
		}
		items = append(items, it)
	}
	return count, items, err
}

func isSeparator(r rune) bool { return r == ',' || r == ' ' || r == '\t' || r == '\n' }

func (f *file) rowsOf(kind, source string, plain func(string) (string, error)) (rows []string, err error) {
	list, isList := strings.CutPrefix(source, "(")
	if isList {
		var closed bool
		if list, closed = strings.CutSuffix(list, ")"); !closed {
			return nil, errors.New("the list's bracket is never closed")
		}
	} else if list, err = plain(source); err != nil {
		return nil, err
	}
	switch {
	case strings.HasPrefix(source, "["):
		return nil, errors.New("a slice of the list is not read; list only the items that are wanted")
	case kind == "matching":
		rows, err = f.matching(strings.FieldsFunc(list, isSeparator))
	case kind == "in":
		rows = strings.FieldsFunc(list, isSeparator)
	case isList:
		rows = linesOf(list)
	default:
		rows, err = f.linesOfFile(list)
	}
	// One more than the limit is enough to refuse the statement.
	return rows[:min(len(rows), maxJobs+1)], err
}

func linesOf(list string) (rows []string) {
	for line := range strings.Lines(list) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			rows = append(rows, line)
		}
	}
	return rows
}

func (f *file) linesOfFile(name string) ([]string, error) {
	if strings.HasSuffix(name, "|") {
		return nil, errors.New("no command is run for the items; save its output in a file")
	}
	path := f.in.Path(name)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > pbs.MaxScriptBytes {
		return nil, fmt.Errorf("%.200s is no file of at most 16 MiB", name)
	}
	content, err := os.ReadFile(path)
	return linesOf(string(text.Clean(content))), err
}

// matching returns paths as the patterns write them, so relative ones stay relative.
func (f *file) matching(patterns []string) (paths []string, err error) {
	only := ""
	if len(patterns) > 0 && slices.Contains([]string{"files", "dirs"}, strings.ToLower(patterns[0])) {
		only, patterns = strings.ToLower(patterns[0]), patterns[1:]
	}
	folder := strings.TrimSuffix(f.in.Dir, "/") + "/"
	escaped := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(folder)
	for _, pattern := range patterns {
		full := pattern
		if !filepath.IsAbs(pattern) {
			full = escaped + pattern
		}
		matches, err := filepath.Glob(strings.TrimSuffix(full, "/"))
		if err != nil {
			return nil, fmt.Errorf("%.200s is no pattern", pattern)
		}
		for _, path := range matches {
			info, err := os.Stat(path)
			isHidden := filepath.Base(path)[0] == '.' && filepath.Base(pattern)[0] != '.'
			if err != nil || isHidden || only != "" && info.IsDir() != (only == "dirs") {
				continue
			}
			if !filepath.IsAbs(pattern) {
				path, _ = filepath.Rel(folder, path) // Both are absolute, or both relative.
			}
			paths = append(paths, path)
		}
	}
	return paths, nil
}
