// Package accounting writes and reads Torque's accounting log: one file a day, one line for each event of a job.
// [Log] writes it and finds one job, and [History] reads all finished jobs.
package accounting

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/logfile"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	fileLayout  = "20060102"
	stampLayout = "01/02/2006 15:04:05"
)

// Kind is the letter of a record.
type Kind string

// The kinds of record.
const (
	Queued  Kind = "Q"
	Started Kind = "S"
	Ended   Kind = "E"
	Deleted Kind = "D"
	Aborted Kind = "A"
	Rerun   Kind = "R"
)

// Field is one key=value of a record. It is left out if its value is empty.
type Field struct{ Key, Value string }

// Format returns a record without its time stamp. Readers split at blanks and semicolons, so neither may stay in a
// value: a job's name could forge a key with them.
func Format(kind Kind, id string, fields []Field) string {
	plain := func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsControl(r) || r == ';' {
			return '_'
		}
		return r
	}
	text, separator := append(make([]byte, 0, 1024), string(kind)+";"+id+";"...), ""
	for _, f := range fields {
		if f.Value != "" {
			text = append(append(text, separator...), strings.Map(plain, f.Key)...)
			text, separator = append(append(text, '='), strings.Map(plain, f.Value)...), " "
		}
	}
	return string(text)
}

// Entry is a record with its time.
type Entry struct {
	Time time.Time
	// Text is what [Format] returns.
	Text string
}

// Log is a folder of daily files.
type Log string

// FileName returns the name of a day's file.
func FileName(day time.Time) string { return day.Format(fileLayout) }

// IsFileName reports whether a name is that of a day's file.
func IsFileName(name string) bool {
	_, err := time.Parse(fileLayout, name)
	return err == nil
}

func (l Log) file(day time.Time) string { return filepath.Join(string(l), FileName(day)) }

// Append is [Writer.Write] and then [Writer.Sync].
func (l Log) Append(entries []Entry, again bool) error {
	w := Writer{Log: l}
	err := w.Write(entries, again)
	return errors.Join(err, w.Sync())
}

// Writer adds to a log. Readers see what it has written at once, but it outlasts the machine only after a sync.
type Writer struct {
	Log Log
	// unsynced is open from a write until the next sync.
	unsynced *os.File
	// named is the last file whose name is known to be on disk.
	named string
}

// Write appends entries. Set again if some of them may have been written before, by a server that stopped or a call
// that failed: what the file already ends with is then not repeated.
func (w *Writer) Write(entries []Entry, again bool) error {
	for len(entries) > 0 {
		path, day := w.Log.file(entries[0].Time), dateOf(entries[0].Time)
		var text []byte
		for ; len(entries) > 0 && dateOf(entries[0].Time) == day; entries = entries[1:] {
			text = append(entries[0].Time.AppendFormat(text, stampLayout), ';')
			text = append(append(text, entries[0].Text...), '\n')
		}
		if err := w.appendTo(path, text, again); err != nil {
			return err
		}
	}
	return nil
}

func dateOf(t time.Time) [2]int { return [2]int{t.Year(), t.YearDay()} }

func (w *Writer) appendTo(path string, text []byte, again bool) (err error) {
	if w.unsynced == nil || w.unsynced.Name() != path {
		if err := w.Sync(); err != nil {
			return err
		}
		w.unsynced, err = os.OpenFile(path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o644)
		if err != nil {
			return err
		}
	}
	if again {
		text, err = unwritten(w.unsynced, text)
		if err != nil {
			return err
		}
	}
	_, err = w.unsynced.Write(text)
	return err
}

// Sync puts what has been written on disk, and leaves no file open.
func (w *Writer) Sync() error {
	file := w.unsynced
	w.unsynced = nil
	if file == nil {
		return nil
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil || w.named == file.Name() {
		return err
	}
	if err := home.SyncFolder(string(w.Log)); err != nil {
		return err
	}
	w.named = file.Name()
	return nil
}

// unwritten drops the longest start of text that the file ends with, from the start of a line on. A power cut
// can leave zeros in place of what was not synced. The file is then cut back to before them.
func unwritten(file *os.File, text []byte) ([]byte, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	tail := make([]byte, min(size, int64(len(text))))
	if _, err := file.ReadAt(tail, size-int64(len(tail))); err != nil {
		return nil, err
	}
	for !couldBegin(text, tail) {
		_, tail, _ = bytes.Cut(tail, []byte("\n"))
	}
	sound, _, hasZeros := bytes.Cut(tail, []byte{0})
	if hasZeros {
		err = file.Truncate(size - int64(len(tail)-len(sound)))
	}
	return text[len(sound):], err
}

// couldBegin reports whether text begins with start, in which a zero stands for any byte.
func couldBegin(text, start []byte) bool {
	for i, b := range start {
		if b != 0 && b != text[i] {
			return false
		}
	}
	return true
}

// Find returns a job's records from the last days, oldest first. An array's include those of its elements.
func (l Log) Find(id pbs.ID, now time.Time, days int) ([]Entry, error) {
	times := make([]int64, days)
	for back := range times {
		times[back] = now.AddDate(0, 0, -back).Unix()
	}
	return l.FindOn(id, times)
}

// FindOn is [Log.Find] for the days of some times, which are seconds since the epoch.
func (l Log) FindOn(id pbs.ID, times []int64) ([]Entry, error) {
	files := map[string]bool{}
	for _, seconds := range times {
		files[l.file(time.Unix(seconds, 0))] = true
	}
	var entries []Entry
	for _, file := range slices.Sorted(maps.Keys(files)) {
		found, err := find(file, id)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		entries = append(entries, found...)
	}
	return entries, nil
}

func find(path string, id pbs.ID) ([]Entry, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var entries []Entry
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, logfile.MaxLineBytes)
	for lines.Scan() {
		parts := strings.SplitN(lines.Text(), ";", 4)
		if len(parts) < 4 {
			continue
		}
		if other, _, ok := pbs.ParseID(parts[2]); !ok || (other != id && (other.Array() != id || !other.IsElement())) {
			continue
		}
		if stamp, err := time.ParseInLocation(stampLayout, parts[0], time.Local); err == nil {
			entries = append(entries, Entry{stamp, strings.Join(parts[1:], ";")})
		}
	}
	return entries, lines.Err()
}
