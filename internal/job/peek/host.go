package peek

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/account"
)

const (
	// folderPatience bounds a wait on a folder of a user's.
	folderPatience = 10 * time.Second
	// threadsPerUser bounds the threads that one user's folders can leave hanging.
	threadsPerUser = 4
)

var errHung = fmt.Errorf("the output's folder %w", ErrNoAnswer)

// Host reads the files of the machine that it runs on. Its zero value is ready, and it is safe for concurrent use.
type Host struct {
	// threads has a channel of tokens for each uid.
	threads sync.Map
}

// Open returns the source of a target. Spooled has further paths that its file may have.
func (h *Host) Open(accounts *account.Directory, t Target, spooled ...string) Source {
	threads, _ := h.threads.LoadOrStore(t.UID, make(chan struct{}, threadsPerUser))
	return &local{target: t, spooled: spooled, accounts: accounts, threads: threads.(chan struct{})}
}

type local struct {
	target   Target
	spooled  []string
	accounts *account.Directory
	threads  chan struct{}
	file     *os.File
	// pending is set while a read is under way, which then has the file.
	pending chan reading
}

type reading struct {
	file   *os.File
	answer Answer
	err    error
}

func (l *local) Read(q Question) (Answer, error) {
	owner, err := l.accounts.Owner(l.target.Owner, &l.target.UID, l.target.Group)
	if err != nil {
		return Answer{}, err
	}
	tooLate := time.After(folderPatience)
	if _, err := l.await(tooLate); err != nil {
		return Answer{}, err
	}
	select {
	case l.threads <- struct{}{}:
	case <-tooLate:
		return Answer{}, errHung
	}
	r, done := reading{file: l.file}, make(chan reading, 1)
	l.file, l.pending = nil, done
	go func() {
		defer func() { <-l.threads }()
		r.err = owner.Do(func() (err error) {
			r.file, err = l.target.choose(r.file, q, l.spooled)
			if err == nil {
				r.answer, err = l.target.read(r.file, q)
			}
			return err
		})
		done <- r
	}()
	result, err := l.await(tooLate)
	if err != nil {
		return Answer{}, err
	}
	return result.answer, result.err
}

// await takes the file back from the read that is under way, if there is one.
func (l *local) await(tooLate <-chan time.Time) (reading, error) {
	if l.pending == nil {
		return reading{}, nil
	}
	select {
	case r := <-l.pending:
		l.file, l.pending = r.file, nil
		return r, nil
	case <-tooLate:
		return reading{}, errHung
	}
}

// Close does not wait, since closing a file can hang too.
func (l *local) Close() {
	go func() {
		_, _ = l.await(nil) // Without a limit it cannot fail.
		l.threads <- struct{}{}
		closeFile(l.file)
		<-l.threads
	}()
}
