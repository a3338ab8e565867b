// Package logfile streams the lines of large logs: single files or folders of them, plain or gzipped. Start with
// [Walk]. What cannot be read is a [Problem] that is reported and passed over, so one bad day does not cost a year.
package logfile

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// MaxLineBytes leaves room for the host list of a very wide job.
	MaxLineBytes = 16 << 20
	headBytes    = 64 << 10
	// binaryWithin is short because a crash can leave zero bytes further on in a good log.
	binaryWithin = 512
)

// Problem is a line, or with a Line of zero a file, that was passed over.
type Problem struct {
	File  string `json:"file"`
	Line  int    `json:"line,omitempty"`
	Cause string `json:"cause"`
}

func (p Problem) String() string {
	if p.Line == 0 {
		return p.File + ": " + p.Cause
	}
	return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Cause)
}

// File is an open log.
type File struct {
	Path string
	// Head is the start of the text, from which to tell its format.
	Head string

	text   *bufio.Reader
	stop   <-chan struct{}
	report func(Problem)
}

// Walk calls visit for each file that the paths name, and in the order of their names for those under a folder.
// It stops at a path that does not exist, and at visit's first error.
func Walk(ctx context.Context, paths []string, report func(Problem), visit func(*File) error) error {
	for _, path := range paths {
		files, err := filesAt(path, report)
		if err != nil {
			return err
		}
		for _, file := range files {
			if err := errors.Join(read(ctx, file, report, visit), ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

func filesAt(path string, report func(Problem)) (files []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	// The separator makes a link to a folder count as the folder.
	err = filepath.WalkDir(path+string(filepath.Separator), func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			return nil
		}
		if info, missing := os.Stat(file); err != nil || missing != nil || !info.Mode().IsRegular() {
			report(Problem{File: file, Cause: "not a file or folder that can be read"})
		} else {
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

func read(ctx context.Context, path string, report func(Problem), visit func(*File) error) error {
	f := &File{Path: path, stop: ctx.Done(), report: report}
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		err = f.decode(file)
	}
	if err == nil {
		return visit(f)
	}
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		err = named.Err
	}
	f.Reject(0, err)
	return nil
}

func (f *File) decode(file io.Reader) (err error) {
	raw := bufio.NewReader(file)
	var text io.Reader = raw
	if magic, _ := raw.Peek(2); string(magic) == "\x1f\x8b" {
		text, err = gzip.NewReader(raw)
		if err != nil {
			return err
		}
	}
	f.text = bufio.NewReaderSize(transform.NewReader(text, unicode.BOMOverride(transform.Nop)), headBytes)
	head, _ := f.text.Peek(headBytes) // A failure comes again when the lines are read.
	if slices.Contains(head[:min(len(head), binaryWithin)], 0) {
		return errors.New("not text; unpack it first, unless it is a single gzipped log")
	}
	f.Head = string(head)
	return nil
}

// Reject reports a line, or with zero the whole file.
func (f *File) Reject(line int, cause error) { f.report(Problem{f.Path, line, cause.Error()}) }

// Lines yields each line that is not blank with its number, without white space around it.
func (f *File) Lines() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		end := byte('\n')
		if head := []byte(f.Head); !slices.Contains(head, end) && slices.Contains(head, '\r') {
			end = '\r'
		}
		var line []byte
		var err error
		for number := 1; err == nil; number++ {
			line, err = f.next(line[:0], end)
			switch text := bytes.TrimSpace(line); {
			case errors.Is(err, context.Canceled):
			case err != nil && !errors.Is(err, io.EOF):
				f.Reject(number, fmt.Errorf("cannot read from here on: %w", err))
			case len(line) > MaxLineBytes:
				f.Reject(number, fmt.Errorf("the line is longer than %d MiB", MaxLineBytes>>20))
			case len(text) > 0 && !yield(number, string(text)):
				return
			}
		}
	}
}

// next reads to the end of a line, but keeps little more than MaxLineBytes of it.
func (f *File) next(line []byte, end byte) ([]byte, error) {
	for {
		select {
		case <-f.stop:
			return nil, context.Canceled
		default:
		}
		part, err := f.text.ReadSlice(end)
		if len(line) <= MaxLineBytes {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}
