package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

var stateDir = flag.String("dir", "/var/tmp", "a `folder` on the disk that is to hold the servers' state")

func TestMain(m *testing.M) {
	flag.Parse()
	if flag.Lookup("test.bench").Value.String() != "" {
		testbed.Main(m)
	}
}

// site is a cluster whose commands may take as long as they need.
type site struct {
	*testbed.Cluster
	// prelude goes before each snippet.
	prelude string
	disk    string
}

func newSite(b *testing.B, options testbed.Options) *site {
	disk, err := os.MkdirTemp(*stateDir, "pbsgate-bench")
	testbed.Check(b, err)
	b.Cleanup(func() { _ = os.RemoveAll(disk) })
	s := &site{Cluster: testbed.Start(b, options), disk: disk}
	s.Check(os.Chmod(disk, 0o755))
	s.Manage("pbsgate down")
	s.moveToDisk(string(s.State), "pbsgate")
	s.Up()
	s.Write("true.sh", "#!/bin/bash\ntrue\n")
	return s
}

// moveToDisk leaves a link in a folder's place. Clusters start in /tmp, where a sync may cost nothing.
func (s *site) moveToDisk(dir, name string) {
	moved := filepath.Join(s.disk, name)
	s.output(exec.Command("mv", dir, moved))
	s.Check(os.Symlink(moved, dir))
}

// install builds a program of this module, and puts it on the users' PATH.
func (s *site) install(pkg string) {
	binary := filepath.Join(testbed.Bin(), filepath.Base(pkg))
	s.output(exec.Command("go", "build", "-o", binary, "github.com/pbsgate/pbsgate/"+pkg))
	s.Check(os.Chmod(binary, 0o755))
}

func (s *site) output(cmd *exec.Cmd) string {
	s.T.Helper()
	cmd.Stderr = os.Stderr
	text, err := cmd.Output()
	if err != nil {
		s.T.Fatalf("%s: %v", cmd, err)
	}
	return strings.TrimSpace(string(text))
}

// sh runs a snippet as the user. Any command in it that fails ends the benchmark.
func (s *site) sh(format string, args ...any) string {
	s.T.Helper()
	return s.output(s.Command(s.T.Context(), s.User, "set -e\n"+s.prelude+fmt.Sprintf(format, args...)))
}

// numbers reads the words of text.
func (s *site) numbers(text string) (values []float64) {
	s.T.Helper()
	for word := range strings.FieldsSeq(text) {
		value, err := strconv.ParseFloat(word, 64)
		s.Check(err)
		values = append(values, value)
	}
	return values
}

// microseconds is the clock in bash, which reads it without starting a process.
const microseconds = "${EPOCHREALTIME/./}"

// medianMillis runs a snippet several times in one shell.
func (s *site) medianMillis(runs int, snippet string) float64 {
	s.T.Helper()
	took := s.numbers(
		s.sh(`for _ in {1..%d}; do t=%s; { %s; } >/dev/null; echo $((%[2]s - t)); done`, runs, microseconds, snippet))
	slices.Sort(took)
	return took[len(took)/2] / 1000
}

// residentMB returns the memory of the process that a pid file names.
func (s *site) residentMB(pidFile string) float64 { return s.statusMB(pidFile, "VmRSS") }

func (s *site) statusMB(pidFile, field string) float64 {
	return s.numbers(strings.TrimSuffix(testbed.ProcessStatus(s.PID(pidFile), field), "kB"))[0] / 1024
}

// cpuSeconds returns the time for which the process that a pid file names has computed.
func (s *site) cpuSeconds(pidFile string) float64 {
	const ticksPerSecond = 100
	ticks := s.numbers(s.sh("sed 's/.*) //' /proc/%d/stat | cut -d ' ' -f 12,13", s.PID(pidFile)))
	return (ticks[0] + ticks[1]) / ticksPerSecond
}

// coresUsed returns how much of a core that process uses over a while.
func (s *site) coresUsed(pidFile string, window time.Duration) float64 {
	before := s.cpuSeconds(pidFile)
	time.Sleep(window)
	return (s.cpuSeconds(pidFile) - before) / window.Seconds()
}

func seconds(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}
