package audit

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	// headBytes is what is read of a file to tell what it is.
	headBytes = 64 << 10
	// logWithin is where the first good line of an accounting log must be.
	logWithin = 4 << 10
)

type identity struct{ device, inode uint64 }

// reader rates files, one at a time.
type reader struct {
	inputs
	site     *Site
	progress *Progress
	owners   map[uint32]string
	buffer   []byte
}

// descriptor is an open file. It saves the system calls of an [os.File], which are half the cost of reading a script.
type descriptor int

func (d descriptor) ReadAt(buffer []byte, offset int64) (total int, err error) {
	for total < len(buffer) {
		n, err := unix.Pread(int(d), buffer[total:], offset+int64(total))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return total, err
		case n == 0:
			return total, io.EOF
		default:
			total += n
		}
	}
	return total, nil
}

func (r *reader) read(e entry) {
	r.progress.files.Add(1)
	// The file may have become a pipe since it was listed.
	fd, err := unix.Open(e.path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	if err != nil {
		r.pass(e.path, passedUnreadable)
		return
	}
	defer unix.Close(fd)
	var info unix.Stat_t
	if unix.Fstat(fd, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFREG {
		r.pass(e.path, passedSpecial)
		return
	}
	file, why := r.examine(e, descriptor(fd), info.Size)
	if why != "" {
		r.pass(e.path, why)
	} else if file != nil {
		slices.SortStableFunc(file.Findings, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
		file.Path = e.path
		file.Owner = r.owner(info.Uid)
		file.Verdict = worst(file.Findings)
		file.identity = identity{info.Dev, info.Ino}
		r.files = append(r.files, file)
		r.progress.scripts.Add(1)
	}
}

// examine returns the rated file, or why it is passed over, or neither for a log.
func (r *reader) examine(e entry, d descriptor, size int64) (file *File, why string) {
	text, ok := r.load(d, min(size, headBytes))
	switch {
	case !ok:
		return nil, passedUnreadable
	case bytes.HasPrefix(text, []byte(elf.ELFMAG)):
		if findings := r.site.linkedLibraries(d); findings != nil {
			return &File{Kind: Program, Findings: findings}, ""
		}
		return nil, passedBinary
	case bytes.HasPrefix(text, []byte("\x1f\x8b")), isLog(text):
		r.logs = append(r.logs, e.path)
		return nil, ""
	case isBinary(text):
		return nil, passedBinary
	case size > pbs.MaxScriptBytes:
		return nil, passedHuge
	case size > headBytes && languageOf(e.path, text) == unknownLanguage && !bytes.Contains(text, []byte("#PBS")):
		return nil, passedUnrelated
	case size > headBytes:
		text, ok = r.load(d, size)
		if !ok {
			return nil, passedUnreadable
		}
	}
	file = r.site.rateScript(e, text)
	if file == nil {
		return nil, passedUnrelated
	}
	return file, ""
}

// load returns the start of a file as clean text, which is good until the next call.
func (r *reader) load(d descriptor, size int64) ([]byte, bool) {
	r.buffer = slices.Grow(r.buffer[:0], int(size))[:size]
	n, err := d.ReadAt(r.buffer, 0)
	return text.Clean(r.buffer[:n]), err == nil || errors.Is(err, io.EOF)
}

func isLog(text []byte) bool {
	head := bytes.TrimSpace(text[:min(len(text), logWithin)])
	return !bytes.HasPrefix(head, []byte("#")) && accounting.Recognize(string(head))
}

// isBinary allows for a script that carries an archive after its commands.
func isBinary(text []byte) bool {
	if bytes.HasPrefix(text, []byte("#")) {
		text, _, _ = bytes.Cut(text, []byte("\n"))
	}
	return bytes.IndexByte(text, 0) >= 0
}

func (r *reader) owner(uid uint32) string {
	name, known := r.owners[uid]
	if !known {
		user, _ := r.site.accounts.ByUID(uid) // A user who has left has only a number.
		name = cmp.Or(user.Name, strconv.FormatUint(uint64(uid), 10))
		r.owners[uid] = name
	}
	return name
}

// linkedLibraries returns a finding for each of Torque's libraries that a program or library needs.
func (s *Site) linkedLibraries(file io.ReaderAt) (findings []Finding) {
	// Package elf says that a malformed file may make it panic.
	defer func() { _ = recover() }()
	program, err := elf.NewFile(file)
	if err != nil {
		return nil
	}
	needed, _ := program.ImportedLibraries()
	for _, library := range needed {
		name, _, _ := strings.Cut(library, ".")
		if level, p, known := s.rateLibrary(name); known {
			findings = append(findings, Finding{Level: level, Subject: library, topic: name, inBody: true}.because(p))
		}
	}
	return findings
}
