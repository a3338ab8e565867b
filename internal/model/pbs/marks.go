package pbs

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// The marks of a template, each of which stands for a fact about a job. "%%" is a percent sign.
const (
	MarkNumber     = "%{number}"
	MarkIndex      = "%{index}"
	MarkName       = "%{name}"
	MarkQueue      = "%{queue}"
	MarkUser       = "%{user}"
	MarkHome       = "%{home}"
	MarkSubmitHost = "%{submit_host}"
	MarkAccount    = "%{account}"
	MarkProject    = "%{project}"
	MarkRestarted  = "%{restarted}"
	MarkTmpDir     = "%{tmpdir}"
	MarkScript     = "%{script}"
	MarkHost       = "%{host}"
	MarkSlots      = "%{slots}"
	MarkHostCount  = "%{host_count}"
	// MarkSlotHosts has a word for each slot, and MarkHostSlots each host followed by its count.
	MarkSlotHosts = "%{slot_hosts}"
	MarkHostSlots = "%{host_slots}"
	// MarkHosts has the hosts with commas between them, and MarkHostCores the cores on the script's host.
	MarkHosts     = "%{hosts}"
	MarkHostCores = "%{host_cores}"
	// MarkSlotFile is a file with a line for each slot, and MarkHostFile the one that host_file lays out.
	MarkSlotFile = "%{slot_file}"
	MarkHostFile = "%{host_file}"
	// MarkPath is the PATH that the job would otherwise have. Only a variable can have it.
	MarkPath = "%{path}"
	// These four are full paths, which only a variable can have.
	MarkStartDir = "%{start_dir}"
	MarkStdin    = "%{stdin}"
	MarkStdout   = "%{stdout}"
	MarkStderr   = "%{stderr}"
)

var (
	pathMarks = []string{
		MarkNumber, MarkIndex, MarkName, MarkQueue, MarkUser, MarkHome, MarkSubmitHost, MarkAccount, MarkProject,
		MarkRestarted, MarkTmpDir, MarkScript, MarkHost, MarkSlots, MarkHostCount, MarkSlotHosts, MarkHostSlots,
		MarkSlotFile, MarkHostFile, MarkHosts, MarkHostCores,
	}
	variableMarks = slices.Concat(pathMarks, []string{MarkPath, MarkStartDir, MarkStdin, MarkStdout, MarkStderr})
)

const indexOrPrefix = "%{index:"

// IndexOr returns the mark for an element's index, which is the word in a job that is no array.
func IndexOr(word string) string { return indexOrPrefix + word + "}" }

// Literal returns the template that stands for the text itself.
func Literal(text string) string { return strings.ReplaceAll(text, "%", "%%") }

// Pieces yields a template's texts and marks, and for each whether it is a mark. A stray "%" is text.
func Pieces(template string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for rest := template; rest != ""; {
			piece, isMark, length := firstPiece(rest)
			if !yield(piece, isMark) {
				return
			}
			rest = rest[length:]
		}
	}
}

func firstPiece(template string) (piece string, isMark bool, length int) {
	if strings.HasPrefix(template, "%%") {
		return "%", false, 2
	}
	if strings.HasPrefix(template, "%{") {
		if end := strings.IndexAny(template[1:], "%}") + 1; template[end] == '}' {
			return template[:end+1], true, end + 1
		}
	}
	length = len(template)
	if next := strings.IndexByte(template[1:], '%'); next >= 0 {
		length = next + 1
	}
	return template[:length], false, length
}

// Facts are the values of some marks.
type Facts map[string]string

// Fill returns the template with the facts in place of their marks. It is still a template.
func (f Facts) Fill(template string) string {
	var filled strings.Builder
	for piece, isMark := range Pieces(template) {
		if value, known := f.valueOf(piece); isMark && known {
			piece, isMark = value, false
		}
		if !isMark {
			piece = Literal(piece)
		}
		filled.WriteString(piece)
	}
	return filled.String()
}

func (f Facts) valueOf(mark string) (value string, known bool) {
	word, hasWord := strings.CutPrefix(mark, indexOrPrefix)
	if !hasWord {
		value, known = f[mark]
		return value, known
	}
	value, known = f[MarkIndex]
	if value == "" {
		value = strings.TrimSuffix(word, "}")
	}
	return value, known
}

// Text is [Facts.Fill] for people and for the file system. A mark without a fact stays as it is.
func (f Facts) Text(template string) string {
	var text strings.Builder
	for piece := range Pieces(f.Fill(template)) {
		text.WriteString(piece)
	}
	return text.String()
}

// maxMarks bounds what one template can grow to.
const maxMarks = 200

func checkMarks(template string, allowed []string) error {
	count := 0
	for piece, isMark := range Pieces(template) {
		if !isMark {
			continue
		}
		if !slices.Contains(allowed, piece) && !strings.HasPrefix(piece, indexOrPrefix) {
			return fmt.Errorf("%.80s stands for nothing here; write %%%% for a percent sign", piece)
		}
		count++
	}
	if count > maxMarks {
		return fmt.Errorf("a value may have at most %d marks", maxMarks)
	}
	return nil
}

// CheckPathTemplate refuses a path that is too long, or has a mark that no path can.
func CheckPathTemplate(template string) error {
	if err := checkPath(template); err != nil {
		return err
	}
	return checkMarks(template, pathMarks)
}
