// Package conformance tests "pbsgate conformance" through the real binary.
package conformance

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	command     = "pbsgate conformance "
	quickly     = " --poll 50ms --timeout 60s "
	secondQueue = "create queue other queue_type=execution,enabled=true,started=true,resources_default.walltime=2:00:00"
)

type site struct{ *testbed.Cluster }

func newSite(t *testing.T, o testbed.Options) site {
	s := site{testbed.StartParallel(t, o)}
	s.Must("mkdir site faulty")
	return s
}

type result struct {
	ID, Verdict, Reason string
	Differences         []struct{ Diff []string }
}

type target struct {
	Name, System string
	Cases        []result
}

// report runs a command line that prints a JSON report, and checks its exit status.
func (s site) report(status int, line string) []target {
	s.T.Helper()
	r := s.Run(line + quickly + "--format json")
	var report struct{ Targets []target }
	if err := json.Unmarshal([]byte(r.Stdout), &report); err != nil || r.Status != status {
		s.T.Fatalf("%s: want a report and status %d: %v\n%v", line, status, err, r)
	}
	return report.Targets
}

// outcomes is [site.report] for the one target of a run.
func (s site) outcomes(status int, line string) map[string]string {
	return s.report(status, line)[0].outcomes()
}

// outcomes gives each case's verdict, with its reason or the lines that differ.
func (t target) outcomes() map[string]string {
	outcomes := map[string]string{}
	for _, c := range t.Cases {
		outcome := strings.TrimSpace(c.Verdict + " " + c.Reason)
		for _, d := range c.Differences {
			for _, line := range d.Diff {
				if line[0] == '-' || line[0] == '+' {
					outcome += "\n" + line
				}
			}
		}
		outcomes[c.ID] = outcome
	}
	return outcomes
}

// wrap returns the start of a command line on which a script stands before the real program.
func (s site) wrap(program, script string) string {
	s.Write("faulty/"+program, "#!/bin/bash\nPATH=${PATH/\"${0%/*}:\"/}\n"+script+"\n")
	return `PATH=$PWD/faulty:$PATH `
}

// unfinished lists the names of the jobs that are not complete.
func (s site) unfinished() string {
	return s.Must(`qstat | awk 'NR > 2 && $5 != "C" { print $2, $5 }'`)
}
