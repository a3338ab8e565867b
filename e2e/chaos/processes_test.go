package chaos

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// process is what /proc says of one. Its fields are empty if it has just ended, or is another user's.
type process struct {
	pid                    int
	program                string
	arguments, environment []string
}

// isProduct goes by the binary, which only this test uses.
func (p process) isProduct() bool { return filepath.Dir(p.program) == testbed.Bin() }

func (s *site) processes(chosen func(process) bool) (found []process) {
	words := func(path string) []string {
		text, _ := os.ReadFile(path)
		return strings.Split(string(text), "\x00")
	}
	for _, dir := range s.glob("/proc/[0-9]*") {
		p := process{arguments: words(dir + "/cmdline"), environment: words(dir + "/environ")}
		p.pid, _ = strconv.Atoi(filepath.Base(dir))
		p.program, _ = os.Readlink(dir + "/exe")
		if chosen(p) {
			found = append(found, p)
		}
	}
	return found
}

// signalAll passes over those that have ended.
func signalAll(processes []process, signal syscall.Signal) {
	for _, p := range processes {
		_ = syscall.Kill(p.pid, signal)
	}
}

func (d *daemon) supervises(p process) bool {
	return p.isProduct() && len(p.arguments) > 2 && p.arguments[1] == "job-supervisor" && p.arguments[2] == d.name
}

// hosts reports whether a process would be on the node's machine: its daemon, a supervisor or a job's.
func (d *daemon) hosts(p process) bool {
	return d.supervises(p) || slices.Contains(p.environment, home.Variable+"="+string(d.home))
}
