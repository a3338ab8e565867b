// Package output tests where a job's streams go when folders change, disks fill and hosts are away, on both backends.
package output

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// onBothBackends each get a cluster of their own.
var onBothBackends = map[string]func(*testing.T, testbed.Options){
	"output finds its place":                        checkPlaces,
	"a full destination is said to cut output":      checkFullDestination,
	"the file limit bounds output":                  checkFileLimit,
	"kept output can be fetched and is tried again": checkKeptOutput,
	"qpeek shows output to its owner":               checkPeek,
}

func runChecks(t *testing.T, o testbed.Options) {
	t.Parallel()
	for name, check := range onBothBackends {
		t.Run(name, func(t *testing.T) { check(t, o) })
	}
}

func TestNative(t *testing.T) { runChecks(t, testbed.Options{}) }
func TestSlurm(t *testing.T)  { runChecks(t, testbed.Options{Slurm: true}) }

// site is a cluster whose mail goes to files.
type site struct{ *testbed.Cluster }

func start(t *testing.T, o testbed.Options) site {
	s := site{testbed.StartParallel(t, o)}
	s.CatchMail()
	return s
}

// submitIn gives a script to qsub in a folder of the work folder, where it also starts.
func (s site) submitIn(folder, script, options string) string {
	s.T.Helper()
	return s.Must(fmt.Sprintf(`mkdir -p %s && cd %[1]s && printf '%%s\n' %s | qsub -d "$PWD" %s`,
		folder, shellword.Quote(script), options))
}

// awaitTold waits until a job's owner has had a mail with the text, and its end record has the field.
func (s site) awaitTold(id, text, field string) {
	s.T.Helper()
	s.Until("grep -lF " + shellword.Join("PBS JOB "+id) + " mail/sent.* | xargs grep -qF " + shellword.Join(text))
	s.Until("tracejob " + id + " | grep -q " + shellword.Join("Exit_status=.* "+field))
}

// keptPath returns where qstat says that a job's one undelivered stream is.
func (s site) keptPath(id string) string {
	s.T.Helper()
	_, place, _ := strings.Cut(s.Attr(id, "sched_hint"), " is kept as ")
	_, path, _ := strings.Cut(place, ":")
	return shellword.Join(path)
}

func (s site) awaitNothingKept() {
	s.T.Helper()
	s.Until(`list=$(pbsgate output list) && [ -z "$list" ]`)
}
