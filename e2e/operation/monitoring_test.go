package operation

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func (s *site) metrics() string { return string(s.call(http.StatusOK, "GET /v1/metrics", "")) }

func (s *site) awaitMetric(line string) {
	s.T.Helper()
	testbed.Eventually(s.T, line, func() bool { return strings.Contains(s.metrics(), "\n"+line+"\n") })
}

// exportsWhatExamplesName holds each metric of the dashboard and the rules, with its labels, against the server's.
func (s *site) exportsWhatExamplesName() {
	exported := s.metrics()
	selector := regexp.MustCompile(`(pbsgate_\w+)(\{[^}]*\})?`)
	matcher := regexp.MustCompile(`\w+=("[^"]*")?`)
	for _, name := range []string{"dashboard.json", "alerts.yml"} {
		text, err := os.ReadFile("../../examples/monitoring/" + name)
		s.Check(err)
		s.Equal("whether "+name+" is JSON", strings.HasSuffix(name, ".json"), json.Valid(text))
		selectors := selector.FindAllStringSubmatch(strings.ReplaceAll(string(text), `\"`, `"`), -1)
		s.Equal("whether "+name+" names metrics", true, len(selectors) > 0)
		for _, found := range selectors {
			series := strings.Join(regexp.MustCompile(`(?m)^`+found[1]+`[{ ].*`).FindAllString(exported, -1), "\n")
			s.Contains(series, found[1])
			for _, label := range matcher.FindAllString(found[2], -1) {
				// Prometheus adds this one.
				if label != "instance=" {
					s.Contains(series, label)
				}
			}
		}
	}
}

func TestLoadAndNodesAreMonitored(t *testing.T) {
	s := siteWith(t, testbed.Options{Nodes: "n1 np=4 gpus=2 memory=1gb\nn2 np=4 memory=1gb\n"})
	s.Await("R", s.Submit(testbed.Gated("a", 0), "-l", "nodes=n1:ppn=3:gpus=1,mem=100mb"))
	f := s.follow(s.User, s.State.Socket(), "")
	f.sees("ready")
	s.Manage("pbsnodes -o -N 'bad fan' n2")
	f.sees("set node n2", "native n2 offline: bad fan")
	s.Kill(s.PID(s.State.NodePIDFile("n2")), syscall.SIGKILL)
	f.sees("native n2 down: its daemon is not connected")
	s.hasMetrics(s.metrics(), `pbsgate_cores{backend="native",state="used"} 3`,
		`pbsgate_cores{backend="native",state="free"} 1`, `pbsgate_cores{backend="native",state="unavailable"} 4`,
		`pbsgate_gpus{backend="native",state="used"} 1`, `pbsgate_gpus{backend="native",state="free"} 1`,
		`pbsgate_memory_bytes{backend="native",state="used"} 1.048576e+08`, `pbsgate_backend_up{backend="native"} 1`,
		`pbsgate_node_down{backend="native",node="n2"} 1`, `pbsgate_job_wait_seconds_count{queue="batch"} 1`,
		`pbsgate_longest_wait_seconds{queue="batch"} 0`)
	s.exportsWhatExamplesName()
	s.Up()
	f.sees("native n2 up: ")
	s.Qmgr("set node n2 state = free")
	f.sees("set node n2", "native n2 online: ")
}

func TestSlurmIsMonitored(t *testing.T) {
	s := siteWith(t, testbed.Options{Slurm: true, SlurmSite: testbed.SlurmSite{Conf: "ReturnToService=0"}})
	s.Await("R", s.Submit(testbed.Gated("a", 0), "-l", "nodes=n1:ppn=3,mem=100mb"))
	f := s.follow(s.User, s.State.Socket(), "")
	f.sees("ready")
	update := func(change, state string) {
		s.Slurm.Must("scontrol update NodeName=n2 " + change)
		s.Until("pbsnodes n2 | grep 'state = " + state + "$'")
	}
	update("State=DOWN Reason=disk", "down")
	f.sees("hpc n2 down: disk")
	update("State=DRAIN Reason=fan", "down,offline")
	f.sees("hpc n2 offline: fan")
	update("State=RESUME", "free")
	// Their order depends on how soon the node answers Slurm.
	s.Equal("events", []string{"hpc n2 online: ", "hpc n2 up: "}, slices.Sorted(slices.Values(f.next(2))))
	s.hasMetrics(s.metrics(), `pbsgate_cores{backend="hpc",state="used"} 3`, `pbsgate_backend_up{backend="hpc"} 1`,
		`pbsgate_memory_bytes{backend="hpc",state="used"} 1.048576e+08`, `pbsgate_job_wait_seconds_count{queue="batch"} 1`)
	s.Slurm.StopREST()
	s.awaitMetric(`pbsgate_backend_up{backend="hpc"} 0`)
	s.Slurm.StartREST()
	s.awaitMetric(`pbsgate_backend_up{backend="hpc"} 1`)
}

// shrinksAfterABurst has some long scripts come and go.
func (s *site) shrinksAfterABurst() {
	size := func() int64 {
		info, err := os.Stat(s.State.Database())
		s.Check(err)
		return info.Size()
	}
	s.Qmgr("create queue burst queue_type=execution, enabled=true, keep_completed=0")
	s.Must(`{ echo true; yes "$(printf '#%01023d' 0)" | head -n 12000; } >long`)
	ids := s.Must("for i in 1 2 3; do qsub -q burst long; done | xargs")
	peak := size()
	s.Must("qdel " + ids)
	testbed.Eventually(s.T, "a smaller database", func() bool { return size() < peak/2 })
}

func TestDatabaseGivesSpaceBack(t *testing.T) {
	s := newSite(t)
	before := s.Submit("exit 3", "-h")
	s.shrinksAfterABurst()
	after := s.Submit("exit 4", "-h")
	s.KillServer()
	s.Up()
	s.Must("qrls " + before + " " + after)
	s.AwaitExit(before, "3")
	s.AwaitExit(after, "4")
}

func TestSlurmKnowsACompactedServerButNotARestoredOne(t *testing.T) {
	s := siteWith(t, testbed.Options{Slurm: true})
	s.Slurm.Must("scontrol update PartitionName=long State=DOWN")
	submit := func() (id, tag string) {
		id = s.Submit("exit 3")
		s.Until("qstat -f " + id + " | grep slurm_job_id")
		return id, regexp.MustCompile(`pbsgate:\w+:`).FindString(s.Slurm.Field(s.Attr(id, "slurm_job_id"), "%k"))
	}
	early, tag := submit()
	s.shrinksAfterABurst()
	s.Restart()
	_, compacted := submit()
	s.Equal("the tag after a compaction", tag, compacted)
	s.Slurm.Must("scontrol update PartitionName=long State=UP")
	s.AwaitExit(early, "3")
	s.Slurm.Must("scontrol update PartitionName=long State=DOWN")
	s.Manage("pbsgate backup saved && pbsgate down --keep-jobs && pbsgate restore --force saved")
	s.Up()
	_, restored := submit()
	s.Equal("whether a restore keeps the tag", false, restored == tag)
}
