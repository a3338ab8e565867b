package tryout

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

const (
	stdoutName, stderrName = "out", "err"
	followInterval         = 30 * time.Millisecond
)

// follower copies what is added to the output files in a folder. An array has two for each element.
type follower struct {
	dir            string
	stdout, stderr io.Writer
	copied         map[string]int64
}

// start returns the function that copies the rest and stops.
func (f *follower) start() (stop func()) {
	f.copied = map[string]int64{}
	stopping := make(chan struct{})
	var copier sync.WaitGroup
	copier.Go(func() {
		for last := false; !last; f.copyNew() {
			select {
			case <-stopping:
				last = true
			case <-time.After(followInterval):
			}
		}
	})
	return func() { close(stopping); copier.Wait() }
}

// copyNew passes over what it cannot read. The next round tries again.
func (f *follower) copyNew() {
	entries, _ := os.ReadDir(f.dir)
	for _, entry := range entries {
		info, err := entry.Info()
		from := f.copied[entry.Name()]
		if err != nil || !info.Mode().IsRegular() || info.Size() <= from {
			continue
		}
		to := f.stdout
		if strings.HasPrefix(entry.Name(), stderrName) {
			to = f.stderr
		}
		if file, err := os.Open(filepath.Join(f.dir, entry.Name())); err == nil {
			n, _ := io.Copy(to, io.NewSectionReader(file, from, info.Size()-from))
			f.copied[entry.Name()] += n
			_ = file.Close()
		}
	}
}
