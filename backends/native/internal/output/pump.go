// Package output copies a running job's streams to their files, and knows what it could not write. Start with [Start].
package output

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

const (
	chunkBytes = 64 << 10
	// maxPipeBytes is as large as a job can make its pipe.
	maxPipeBytes = 1 << 20
	// sayPatience bounds the wait for room in a pipe whose file hangs.
	sayPatience = time.Second
)

// ErrNoPipe marks a start that has failed in the run folder, and not in the owner's folders.
var ErrNoPipe = errors.New("cannot make a pipe for the job's output")

// Options says where a stream may be written.
type Options struct {
	Stream jobenv.Stream
	User   account.User
	// RunDir and Room are for a stream that has to be spooled.
	RunDir spool.RunDir
	Room   *spool.Allowance
	// Limit, if not zero, is the size that the job has asked its files to keep within.
	Limit int64
	// Opened is told of a file that has to be delivered.
	Opened func(File)
}

// Pump copies one stream.
type Pump struct {
	Options
	// Writer is the job's end of the FIFO.
	Writer *os.File
	// pipe is the pump's end. It is open for writing too, so it never reads the end of the file.
	pipe    *os.File
	backlog backlog
	// copied is closed when the sink has all that it will take.
	copied chan struct{}
	// dropped is set once nobody wants the stream.
	dropped atomic.Bool
}

// Start makes the stream's FIFO, and begins to copy from it.
func Start(o Options) (*Pump, error) {
	p := &Pump{Options: o, copied: make(chan struct{})}
	var file File
	var err error
	if o.Stream.InPlace {
		file, err = p.openInPlace()
		if err != nil {
			return nil, err
		}
	} else if o.Stream.To.IsLocal() {
		file.HadFolder = p.folderExists()
	}
	if err := p.openPipe(); err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", ErrNoPipe, err), file.Close())
	}
	go p.copy(file)
	return p, nil
}

func (p *Pump) openPipe() (err error) {
	path := p.Stream.Pipe
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return &fs.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	if os.Geteuid() == 0 {
		// A script may open /dev/stdout.
		if err := os.Lchown(path, int(p.User.UID), int(p.User.Groups[0].GID)); err != nil {
			return err
		}
	}
	p.pipe, err = os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	p.Writer, err = os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return errors.Join(err, p.pipe.Close())
	}
	// A script that reads its own output would wait for ever, and take bytes from the pump. It is only a guard.
	_ = p.pipe.Chmod(0o200)
	return nil
}

// copy makes the file only when the first bytes come. By then a job has mostly made or cleared its folders.
func (p *Pump) copy(file File) {
	defer close(p.copied)
	chunk := make([]byte, chunkBytes)
	running := p.read(chunk)
	var err error
	if !p.Stream.InPlace {
		if p.dropped.Load() {
			// A file that is made only to be removed would stay behind if its folder hung.
			return
		}
		file, err = p.open(file.HadFolder)
	}
	out := &sink{backlog: &p.backlog, file: file, limit: p.Limit, shared: p.Stream.InPlace}
	if file.Spooled {
		out.room = p.Room
	}
	p.backlog.locked(func() { p.backlog.file = file })
	out.note(err)
	out.note(p.User.Do(func() error {
		out.flush()
		for running {
			running = p.read(chunk)
			out.flush()
		}
		out.finish()
		return nil
	}))
}

// read waits for more of the stream, and reports whether there may be more still.
func (p *Pump) read(chunk []byte) bool {
	n, err := p.pipe.Read(chunk)
	p.backlog.add(chunk[:n])
	if err != nil {
		p.backlog.addLast(p.drain)
	}
	return err == nil
}

// drain returns what the pipe holds. It does not wait for the end of the file, which a process that has escaped the
// job could put off for ever.
func (p *Pump) drain() []byte {
	var rest []byte
	raw, err := p.pipe.SyscallConn()
	if err != nil {
		return nil
	}
	// A pipe that is closed holds nothing.
	_ = raw.Control(func(fd uintptr) {
		for chunk := make([]byte, 4<<10); len(rest) < maxPipeBytes; {
			n, _ := syscall.Read(int(fd), chunk)
			if n <= 0 {
				return
			}
			rest = append(rest, chunk[:n]...)
		}
	})
	return rest
}

// Say adds a line of the supervisor's own. It is dropped if the file hangs.
func (p *Pump) Say(line string) {
	if p.pipe.SetWriteDeadline(time.Now().Add(sayPatience)) == nil {
		_, _ = p.pipe.WriteString(line + "\n")
	}
}

// Flooded reports whether the job goes on writing at full speed, though there is no room.
func (p *Pump) Flooded() bool { return p.backlog.isFlooded() }

// Result is a stream that has ended.
type Result struct {
	// File has no handle if none could be made.
	File
	// Lost counts the bytes that are not in the file, and Why says why.
	Lost int64
	Why  string
	// Hung is set if a write to the destination has yet to return.
	Hung bool
}

// Finish ends the stream. If its file is not written by the time that ctx ends, it goes on without.
func (p *Pump) Finish(ctx context.Context) Result {
	defer p.pipe.Close()
	// The deadline ends the pump's wait. It fails only for a pipe that is closed.
	_, _ = p.Writer.Close(), p.pipe.SetReadDeadline(time.Now())
	hung := false
	select {
	case <-p.copied:
	case <-ctx.Done():
		hung = true
		p.backlog.addLast(p.drain)
	}
	result, whole := p.backlog.close(hung)
	if result.Lost > 0 && whole != nil && !result.Spooled && !p.Stream.InPlace {
		return p.respool(result, whole)
	}
	return result
}

// Drop ends the stream of a job that did not start, and removes its file. It reports whether a write hangs.
func (p *Pump) Drop(ctx context.Context) (hung bool) {
	p.dropped.Store(true)
	written := p.Finish(ctx)
	if p.Stream.InPlace {
		go written.Close() //nolint:errcheck // The job did not start, so nothing of its own is lost.
	} else {
		written.Discard(p.User)
	}
	return written.Hung
}

// respool saves a short stream that its destination had no room for.
func (p *Pump) respool(cut Result, whole []byte) Result {
	size := int64(len(whole))
	if (p.Limit > 0 && size > p.Limit) || p.Room.Take(size) < size {
		return cut
	}
	file, err := p.openSpooled(cut.HadFolder)
	if err != nil {
		return cut
	}
	if _, err := file.Handle.Write(whole); err != nil {
		file.Discard(p.User)
		return cut
	}
	p.Opened(file)
	cut.Discard(p.User)
	return Result{File: file, Hung: cut.Hung}
}
