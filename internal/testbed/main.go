// Package testbed gives tests real clusters: the real binary, real processes and, on request, a real Slurm.
// Call [Main] from TestMain, then [Start] for each cluster.
//
// Run by an ordinary user, clusters are personal ones. Run by root, the tests move to a private machine named "head",
// made of namespaces, where each cluster has two accounts of its own and no process outlives the run. Where root
// cannot make namespaces, clusters are personal ones of the user "nobody".
package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// The test binary runs itself twice more to reach the private machine. These variables tell each run its part.
const (
	stageVariable = "PBSGATE_TESTBED_STAGE"
	dirVariable   = "PBSGATE_TESTBED_DIR"
	stageInit     = "init"
	stageTests    = "tests"
)

// patience bounds every wait. It is generous because it only matters when a test fails.
const patience = 90 * time.Second

// bed is set once, before any test runs.
var bed struct {
	dir     string // holds the binary and every cluster; any user can reach it
	private bool   // the tests run as root on the private machine
}

// Main builds the product, runs the tests and exits.
func Main(m *testing.M) {
	status, err := runStage(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		status = 1
	}
	os.Exit(status)
}

func runStage(m *testing.M) (int, error) {
	bed.dir = os.Getenv(dirVariable)
	switch os.Getenv(stageVariable) {
	case stageInit:
		return runInit()
	case stageTests:
		bed.private = true
		return m.Run(), nil
	}
	// Not TMPDIR, which may be private, or too long for the paths of sockets.
	dir, err := os.MkdirTemp("/tmp", "testbed")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	bed.dir = dir
	if err := build(); err != nil {
		return 0, err
	}
	if os.Geteuid() == 0 {
		status, err := enterPrivateMachine()
		if !errors.Is(err, errNoNamespaces) {
			return status, err
		}
		fmt.Fprintf(os.Stderr, "testbed: %v; using personal clusters\n", err)
	}
	return m.Run(), nil
}

func build() error {
	binary := filepath.Join(Bin(), "pbsgate")
	steps := []*exec.Cmd{copyProgram("pbsgate"), copyProgram("pbsgate-commands"),
		exec.Command(binary, "shims", "install", Bin())}
	for _, cmd := range steps {
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, output)
		}
	}
	// The tests' users must be able to run it, whatever the umask.
	return exec.Command("chmod", "755", bed.dir, Bin(), binary, binary+"-commands").Run()
}

// copyProgram builds a program into [Bin]. Unlike go build, go run keeps the linked program in Go's cache, so only the
// first package of tests waits for the linker.
func copyProgram(name string) *exec.Cmd {
	cmd := exec.Command("go", "run", "-exec", "install -D -t "+Bin(), "github.com/pbsgate/pbsgate/cmd/"+name)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return cmd
}

// Bin returns the folder that holds pbsgate and its shims.
func Bin() string { return filepath.Join(bed.dir, "bin") }

// Eventually waits until done returns true, and fails the test if it never does.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	if !within(patience, done) {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func within(limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// newDir makes a folder that any user can reach, and removes it after the test.
func newDir(t testing.TB, prefix string) string {
	t.Helper()
	if bed.dir == "" {
		t.Fatal("call testbed.Main from TestMain")
	}
	dir, err := os.MkdirTemp(bed.dir, prefix)
	Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	Check(t, os.Chmod(dir, 0o755))
	return dir
}

// writeFile gives the file its mode whatever the umask.
func writeFile(path, text string, mode os.FileMode) error {
	return errors.Join(os.WriteFile(path, []byte(text), mode), os.Chmod(path, mode))
}

// ShowLog adds the end of a log file to a failed test's output.
func ShowLog(t testing.TB, path string) {
	t.Helper()
	const most = 8 << 10
	if text, err := os.ReadFile(path); err == nil && len(text) > 0 && t.Failed() {
		t.Logf("%s:\n%s", filepath.Base(path), text[max(0, len(text)-most):])
	}
}
