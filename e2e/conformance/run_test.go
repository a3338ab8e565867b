package conformance

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestAFaultyQsubFailsTheCasesThatShowItsFault(t *testing.T) {
	s := newSite(t, testbed.Options{})
	const run = command + "run qsub/stdin qsub/stored-options"
	s.Equal("a sound qsub", map[string]string{"qsub/stdin": "passed", "qsub/stored-options": "passed"}, s.outcomes(0, run))

	faulty := s.wrap("qsub", `exec qsub "${@/#proj-42/other}"`)
	s.Equal("a faulty qsub", map[string]string{
		"qsub/stdin":          "passed",
		"qsub/stored-options": "failed\n-Account_Name = proj-42\n+Account_Name = other",
	}, s.outcomes(1, faulty+run))
}

func TestWhatAClusterPrintsStaysTextInEachReport(t *testing.T) {
	s := newSite(t, testbed.Options{})
	faulty := s.wrap("qsub", `printf '<script>]]>&\033[2J\377\n' >&2; exec qsub "$@"`)
	r := s.Run(faulty + command + "run qsub/stdin --html r.html --junit r.xml" + quickly)
	const shown = "+<script>]]>&\\x1b[2J\uFFFD\n"
	s.Equal("status", 1, r.Status)
	s.Contains(r.Stdout, "FAILED qsub/stdin on batch", shown, "0/1 FAILED")
	s.Contains(r.Stderr, "[1/1] failed   qsub/stdin")
	var junit struct {
		Failure string `xml:"testsuite>testcase>failure"`
	}
	s.Check(xml.Unmarshal([]byte(s.Read("r.xml")), &junit))
	s.Contains(junit.Failure, shown)
	page := s.Read("r.html")
	s.Contains(page, `&lt;script&gt;]]&gt;&amp;\x1b[2J`, `href="#cell-0-0"`, `id="cell-0-0"`)
	for _, unwanted := range []string{"<script", "\x1b", "http:", "https:", "src="} {
		if strings.Contains(page, unwanted) {
			t.Errorf("the page holds %q", unwanted)
		}
	}
}

func TestARunWithoutAVerdictDoesNotSucceed(t *testing.T) {
	s := newSite(t, testbed.Options{})
	for arguments, cause := range map[string]string{
		"run qsub/stdin nosuch":                   `no case matches "nosuch"`,
		"run qsub/stdin --authority openpbs":      "no case matches both",
		"run control/qdel-all":                    "no case could run on batch",
		"run qsub/stdin --queue nosuch":           `there is no queue "nosuch"`,
		"run qsub/stdin --scratch nosuch":         "cannot make a scratch folder",
		"run qsub/stdin --html nosuch/r.html":     "cannot write nosuch/r.html",
		"run qsub/stdin --manager false":          "--manager cannot run a program",
		"run qsub/stdin -j 0":                     "must be above zero",
		"run qsub/stdin --run-scripts":            "--run-scripts needs --site",
		"run --site site":                         "holds no .txtar file and no job script",
		"record control/qdel-all --output r.json": "no case could be recorded",
		"compare": "name recordings",
	} {
		r := s.Run(command + arguments)
		s.Refused(r, cause)
		s.Equal(arguments, 2, r.Status)
	}
}

func TestRootIsRefused(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(testbed.Bin(), "pbsgate"), "conformance", "run", "qsub/stdin")
	cmd.Env = []string{"PATH=" + t.TempDir()}
	if said, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(said), "--allow-root") {
		t.Errorf("got %s, %v; want a refusal", said, err)
	}
}

func TestEveryJobGoesToTheChosenQueueWithASmallWalltime(t *testing.T) {
	s := newSite(t, testbed.Options{Qmgr: secondQueue})
	s.Write("site/a.txtar", `-- walltimes --
show() { echo $(value $J 'queue|Resource_List.walltime'); }
held j.sh; show
held <<<$'#PBS -l walltime=7\ntrue'; show
J=$(sh -c 'qsub -h -l walltime=8 j.sh'); show
> 00:05:00 other
> 00:00:07 other
> 00:00:08 other
-- default --
# needs: default-walltime
held j.sh; value $J Resource_List.walltime
> 02:00:00
-- elsewhere --
held <<<$'#PBS -q batch\ntrue'; echo submitted
> submitted
`)
	s.Equal("outcomes", map[string]string{
		"local-a/walltimes": "passed",
		"local-a/default":   "passed",
		"local-a/elsewhere": "skipped sends a job to the queue batch",
		"qsub/defaults":     "skipped needs the default queue",
		"qsub/destination":  "skipped sends a job to the queue batch",
		"directives/errors": "passed",
	}, s.outcomes(0, command+"run --queue other --site site local-a qsub/defaults qsub/destination directives/errors"))
	s.Equal("the queues that got jobs", "other", s.Must(`qstat | awk 'NR > 2 { print $6 }' | sort -u`))
	s.Equal("jobs left", "", s.unfinished())
}

func TestTheClusterIsAskedWhatItSupports(t *testing.T) {
	s := newSite(t, testbed.Options{Nodes: "n1 np=1", Qmgr: "set server keep_completed = 0"})
	s.Write("site/a.txtar", "-- wide --\n# needs: nodes=2\necho\n>\n-- slurm --\n# needs: slurm\necho\n>\n")
	s.Equal("outcomes", map[string]string{
		"local-a/wide":   "skipped needs 2 node(s) of 1 core(s)",
		"local-a/slurm":  "skipped needs jobs that Slurm runs",
		"qsub/stdin":     "skipped needs finished jobs to stay visible (keep_completed)",
		"qsub/job-names": "passed",
		"control/qrerun": "skipped needs a manager (--manager)",
	}, s.outcomes(0, command+"run --site site local-a qsub/stdin qsub/job-names control/qrerun"))
}

func TestAQueuesLimitsAreNoFault(t *testing.T) {
	s := newSite(t, testbed.Options{Qmgr: "set queue batch resources_default.walltime = 60, resources_max.walltime = 120"})
	s.Write("site/a.txtar", "-- long --\nrun qsub -h -l walltime=180 j.sh | tail -n 1\n> ? 0\n")
	s.Equal("outcomes", map[string]string{
		"local-a/long":       "failed\n-? 0\n+? 190",
		"qsub/job-names":     "passed",
		"qsub/option-syntax": "skipped has a job outside the limit resources_max.walltime = 00:02:00",
	}, s.outcomes(1, command+"run --site site local-a qsub/job-names qsub/option-syntax"))
}

func TestSlurmAndNativeQueuesOfOneServerAreToldApart(t *testing.T) {
	s := newSite(t, testbed.Options{Slurm: true, Nodes: "own np=1", Qmgr: secondQueue + ",backend=native"})
	s.Write("site/a.txtar", "-- wide --\n# needs: nodes=2\necho $NODE1 $NODE2\n> n1 n2\n")
	got := s.report(0, command+"compare -q batch -q other --site site --filter local-a --filter qsub/stdin")
	s.Equal("systems", []string{"pbsgate on Slurm", "pbsgate, native"}, []string{got[0].System, got[1].System})
	s.Equal("on Slurm", map[string]string{"local-a/wide": "passed", "qsub/stdin": "passed"}, got[0].outcomes())
	s.Equal("native", map[string]string{"local-a/wide": "skipped needs 2 node(s) of 1 core(s)", "qsub/stdin": "passed"},
		got[1].outcomes())
}

func TestExtensionsAreNotHeldAgainstAnotherSystem(t *testing.T) {
	s := newSite(t, testbed.Options{})
	s.wrap("qmgr", "exit 1")
	foreign := s.wrap("qstat", `exec qstat "$@"`) + command + "run qsub/job-names qsub/grouped-flags"
	s.Equal("by default", map[string]string{
		"qsub/job-names":     "passed",
		"qsub/grouped-flags": "skipped not Torque's behaviour, and the target is not pbsgate (--authority extension)",
	}, s.outcomes(0, foreign))
	s.Equal("when asked for", map[string]string{"qsub/grouped-flags": "passed"},
		s.outcomes(0, foreign+" --authority extension"))
}

func TestCasesThatChangeTheClusterRunOnlyOnAFreshOne(t *testing.T) {
	s := newSite(t, testbed.Options{})
	// The user's own cluster, of which the user is the manager.
	s.Write("reset", "#!/bin/sh\npbsgate down; rm -rf \"$PBSGATE_HOME\"; pbsgate up >&2 && echo \"$PBSGATE_HOME\"\n")
	const own = "export PBSGATE_HOME=$PWD/own; "
	s.Must(own + "./reset")
	defer s.Run(own + "pbsgate down")
	const once = "# needs: throwaway manager\nconfigure 'create queue new'; " +
		"[ $SITE = $PBSGATE_HOME ] && echo made\n> made\n"
	s.Write("site/a.txtar", "-- first --\n"+once+"-- second --\n"+once)
	const run = own + command + "run --site site local-a --manager env --throwaway "
	s.Equal("with a reset", map[string]string{"local-a/first": "passed", "local-a/second": "passed"},
		s.outcomes(0, run+"./reset"))
	const refusal = "error --throwaway: the cluster is not an empty one with one queue, so the case was not run"
	s.Equal("with a command that resets nothing", map[string]string{"local-a/first": refusal, "local-a/second": refusal},
		s.outcomes(1, run+"pwd"))
}
