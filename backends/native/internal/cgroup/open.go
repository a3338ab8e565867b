package cgroup

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// openFiles keeps a group's files open from job to job, since opening one costs more than using it.
type openFiles struct {
	mu    sync.Mutex
	files map[fileKey]*os.File
}

// fileKey does not change when the group is renamed.
type fileKey struct {
	parent, name string
	flag         int
}

func (o *openFiles) open(dir, name string, flag int) (file *os.File, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	key := fileKey{filepath.Dir(dir), name, flag}
	file = o.files[key]
	if file != nil {
		return file, nil
	}
	if o.files == nil {
		o.files = map[fileKey]*os.File{}
	}
	o.files[key], err = os.OpenFile(filepath.Join(dir, name), flag, 0)
	return o.files[key], err
}

// number returns zero for a file that this kernel lacks.
func (o *openFiles) number(dir, name string) (n int64) {
	if file, err := o.open(dir, name, os.O_RDONLY); err == nil {
		var text [32]byte
		length, _ := syscall.Pread(int(file.Fd()), text[:], 0)
		n, _ = strconv.ParseInt(strings.TrimSpace(string(text[:max(length, 0)])), 10, 64)
	}
	return n
}

// writeZero clears a counter, or in a list of tasks adds the calling thread.
func (o *openFiles) writeZero(dir, name string) error {
	file, err := o.open(dir, name, os.O_WRONLY)
	if err == nil {
		_, err = file.WriteString("0")
	}
	return err
}

// close may be called on nil.
func (o *openFiles) close() {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, file := range o.files {
		_ = file.Close()
	}
	o.files = nil
}
