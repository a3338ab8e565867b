package conformance

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const (
	bystanders = "waiting H\nworking R"
	// manyJobs has a job of each kind, one of which qsub does not announce.
	manyJobs = "-- jobs --\nheld j.sh; held -t 1-3 j.sh; qsub -h -z j.sh; start A; touch ready\n"
)

func newBusySite(t *testing.T) site {
	s := newSite(t, testbed.Options{})
	s.Submit("true", "-h", "-N", "waiting")
	s.Await("R", s.Submit("sleep 600", "-N", "working"))
	return s
}

func (s site) checkOnlyBystandersAreLeft() {
	s.T.Helper()
	s.Equal("unfinished jobs", bystanders, s.unfinished())
	s.Equal("folders", "", s.Must(`find ~ -name 'pbsgate-case.*'`))
}

// signal runs a command line until a file appears in a case's folder, signals its process group as a terminal would,
// and returns its exit status.
func (s site) signal(line, file string, signal syscall.Signal) int {
	s.T.Helper()
	cmd := s.Command(s.T.Context(), s.User, line+quickly)
	var said strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setpgid = &said, &said, true
	s.Check(cmd.Start())
	testbed.Eventually(s.T, file, func() bool {
		found, _ := filepath.Glob(filepath.Join(s.User.Home, "*/work", file))
		return len(found) > 0
	})
	s.Check(syscall.Kill(-cmd.Process.Pid, signal))
	s.T.Log(cmd.Wait(), said.String())
	return cmd.ProcessState.ExitCode()
}

func TestARunRemovesItsOwnJobsAndNoOthers(t *testing.T) {
	s := newBusySite(t)
	s.Write("site/a.txtar", manyJobs+"echo done\n> done\n")
	s.report(0, command+"run --site site local-a control/qdel-running qsub/silent")
	s.checkOnlyBystandersAreLeft()
}

func TestSoDoesARunThatIsStopped(t *testing.T) {
	s := newBusySite(t)
	s.Write("site/a.txtar", manyJobs+"sleep 600\n> never\n")
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		s.Equal(signal.String(), 130, s.signal("exec "+command+"run --site site local-a", "ready", signal))
		s.checkOnlyBystandersAreLeft()
	}
	s.Equal("record", 130, s.signal("exec "+command+"record -o r.json --site site local-a", "ready", syscall.SIGINT))
	s.checkOnlyBystandersAreLeft()
	s.Must("test ! -e r.json")
}

func TestAJobWhoseQsubWasUnderWayIsRemoved(t *testing.T) {
	s := newBusySite(t)
	s.Write("site/a.txtar", "-- slow --\nexport CASE_SHELL=$$\nJ=$(qsub -h -N slow j.sh 2>&1)\n> never\n")
	// This qsub submits only once the case has been stopped.
	slow := s.wrap("qsub",
		`[[ $* == *slow* ]] && { touch submitting; while [ -e /proc/$CASE_SHELL ]; do sleep 0.02; done; }; exec qsub "$@"`)
	s.Equal("status", 130, s.signal(slow+"exec "+command+"run --site site local-a", "submitting", syscall.SIGINT))
	s.Equal("the slow job", "1", s.Must("qselect -N slow -s C | wc -l"))
	s.checkOnlyBystandersAreLeft()
}

func TestJobsAreRemovedWhereIdsAreBareNumbers(t *testing.T) {
	s := newBusySite(t)
	s.Write("site/a.txtar", "-- jobs --\nheld j.sh; start A; touch ready; sleep 600\n> never\n")
	// Like Slurm's wrappers, this qstat knows neither -t nor where a job came from.
	s.wrap("qstat", `[ "$1" = -t ] && { echo "Unknown option: t" >&2; exit 2; }; qstat "$@" | grep -v Variable_List`)
	bare := s.wrap("qsub", `qsub "$@" | sed 's/\..*//'`)
	s.Equal("status", 130, s.signal(bare+"exec "+command+"run --site site local-a", "ready", syscall.SIGINT))
	s.checkOnlyBystandersAreLeft()
}

func TestNoMoreCasesRunAtOnceThanAskedFor(t *testing.T) {
	s := newSite(t, testbed.Options{})
	const alone = "held j.sh; qselect -s H | wc -l\n> 1\n"
	s.Write("site/a.txtar", "-- a --\n"+alone+"-- b --\n"+alone+"-- c --\n"+alone)
	s.report(0, command+"run --site site local-a -j 1")
}
