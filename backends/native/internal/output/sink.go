package output

import (
	"errors"
	"fmt"
	"io"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
)

// maxMarkBytes is room enough for the line that stands in for what was lost.
const maxMarkBytes = 80

var (
	errOverBound   = errors.New("it outgrew the job's room in the node's spool")
	errOverLimit   = errors.New("it outgrew the job's limit on the size of a file")
	errOverwritten = errors.New("the job overwrote its hidden file")
)

// sink writes a backlog to a file. Its methods run with the owner's rights, so that their quota holds.
type sink struct {
	backlog *backlog
	file    File
	// room is nil outside the spool, and limit zero unless the job has one.
	room  *spool.Allowance
	limit int64
	// shared is set for a file that others may write too.
	shared bool
	// size is what the file should have.
	size int64
}

// note keeps the latest cause of a failure, in case that bytes are lost by it.
func (s *sink) note(err error) {
	if errno, isErrno := errors.AsType[syscall.Errno](err); isErrno {
		err = errno
	}
	if err != nil {
		s.backlog.locked(func() { s.backlog.why = err.Error() })
	}
}

// flush writes as much of the backlog as there is room for.
func (s *sink) flush() {
	for s.file.Handle != nil {
		bytes, gap := s.backlog.pending()
		if gap > 0 && !s.mark(gap) {
			return
		}
		n, err := s.write(bytes)
		s.backlog.locked(func() { s.backlog.next += int64(n) })
		s.note(err)
		if n == 0 || !s.mend(s.offset(), int64(n)) {
			return
		}
	}
}

func (s *sink) mark(gap int64) bool {
	line := fmt.Appendf(nil, "\n=>> PBS: %d bytes of output were lost here\n", gap)
	if _, err := s.write(line); err != nil {
		s.note(err)
		return false
	}
	s.backlog.locked(func() { s.backlog.unmarked -= gap })
	return true
}

func (s *sink) write(bytes []byte) (int, error) {
	allowed, refusal := int64(len(bytes)), error(nil)
	if s.limit > 0 && s.size+allowed > s.limit {
		allowed, refusal = max(s.limit-s.size, 0), errOverLimit
	}
	if s.room != nil && allowed > 0 {
		if granted := s.room.Take(allowed); granted < allowed {
			allowed, refusal = granted, errOverBound
		}
	}
	if allowed == 0 {
		return 0, refusal
	}
	n, err := s.file.Handle.Write(bytes[:allowed])
	s.size += int64(n)
	if err == nil {
		return n, refusal
	}
	if s.room != nil {
		s.room.Return(allowed - int64(n))
	}
	return n, err
}

// offset returns the file's size just after a write. Unlike a stat, it does not make NFS flush the file.
func (s *sink) offset() int64 {
	offset, err := s.file.Handle.Seek(0, io.SeekCurrent)
	if err != nil {
		return s.size
	}
	return offset
}

// mend deals with a job that copies its folder away and back, which puts an older copy over the hidden file. It takes
// the file's size and that of the last write, and reports whether there is something to write again.
func (s *sink) mend(size, written int64) bool {
	missing := s.size - size
	if s.shared || missing <= 0 {
		return false
	}
	s.size = size
	if intact := size - written; s.backlog.rewind(intact) {
		s.size = intact
		s.note(s.file.Handle.Truncate(intact))
		return true
	}
	s.backlog.locked(func() { s.backlog.lost += missing })
	s.note(errOverwritten)
	return false
}

// finish writes the stream's end, for which a spool has kept room back.
func (s *sink) finish() {
	if s.file.Handle == nil {
		return
	}
	if bytes, _ := s.backlog.pending(); s.room != nil && len(bytes) > 0 {
		s.backlog.locked(func() { s.backlog.dropAllBut(max(s.room.Tail()-maxMarkBytes, 0)) })
		s.room = nil
		s.flush()
	}
	failure := s.lateFailure()
	if info, err := s.file.Handle.Stat(); err == nil && s.mend(info.Size(), 0) {
		s.flush()
		failure = s.lateFailure()
	}
	if failure != nil {
		// There is no telling which bytes the server has.
		s.backlog.locked(func() { s.backlog.lost = max(s.backlog.lost, 1) })
		s.note(failure)
	}
}

// lateFailure closes a second descriptor of the file. NFS may tell only then that a quota was exceeded.
func (s *sink) lateFailure() (failure error) {
	raw, err := s.file.Handle.SyscallConn()
	if err != nil {
		return err
	}
	err = raw.Control(func(fd uintptr) {
		if second, err := unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0); err == nil {
			failure = syscall.Close(second)
		}
	})
	return errors.Join(err, failure)
}
