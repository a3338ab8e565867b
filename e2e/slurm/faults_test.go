package slurm

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// faultyProxy stands in front of the real slurmrestd.
type faultyProxy struct {
	// Each request that lose matches reaches Slurm, but its reply is dropped. One that cut matches does not reach it.
	lose, cut atomic.Pointer[func(*http.Request) bool]
	requests  atomic.Int64
}

func throughProxy(c *testbed.Cluster) *faultyProxy {
	c.T.Helper()
	target, err := url.Parse(c.Slurm.URL)
	c.Check(err)
	p, forward := &faultyProxy{}, httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		if cut := p.cut.Load(); cut != nil && (*cut)(r) {
			panic(http.ErrAbortHandler)
		}
		if lose := p.lose.Load(); lose != nil && (*lose)(r) {
			forward.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	c.T.Cleanup(server.Close)
	c.Qmgr(fmt.Sprintf("set backend hpc url = %q", server.URL))
	return p
}

// stall keeps the requests that match waiting until their release.
func (p *faultyProxy) stall(matches func(*http.Request) bool) (release func()) {
	released := make(chan struct{})
	p.cut.Store(new(func(r *http.Request) bool {
		if matches(r) {
			<-released
		}
		return false
	}))
	return func() { close(released) }
}

// firstPosts matches the first n POST requests whose path ends as the pattern says.
func firstPosts(n int64, pattern string) *func(*http.Request) bool {
	var seen atomic.Int64
	return new(func(r *http.Request) bool {
		matches, _ := filepath.Match("/slurm/*/"+pattern, r.URL.Path)
		return r.Method == http.MethodPost && matches && seen.Add(1) <= n
	})
}

func TestSlurmLostRepliesRunAJobOnce(t *testing.T) {
	t.Parallel()
	// A request is sent three times before the backend hears of a failure.
	for name, lost := range map[string]*func(*http.Request) bool{
		"one submission": firstPosts(1, "job/submit"), "submissions": firstPosts(4, "job/submit"),
		"releases": firstPosts(4, "job/[0-9]*"),
	} {
		t.Run(name, func(t *testing.T) {
			c := testbed.StartParallel(t, testbed.Options{Slurm: true})
			throughProxy(c).lose.Store(lost)
			c.AwaitExit(c.Submit(countsItsRuns+"; exit 3"), "3")
			awaitEmptySlurm(c)
			c.Equal("the runs", "ran\n", c.Read("runs"))
		})
	}
}

func TestSlurmJobIsReleasedAfterACrashBeforeItsRelease(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	proxy := throughProxy(c)
	proxy.cut.Store(firstPosts(1<<30, "job/[0-9]*"))
	id := c.Submit(countsItsRuns)
	testbed.Eventually(t, "Slurm's id", func() bool { return c.Attr(id, "slurm_job_id") != "" })
	c.KillServer()
	proxy.cut.Store(nil)
	c.Up()
	c.Await("C", id)
	awaitEmptySlurm(c)
	c.Equal("the runs", "ran\n", c.Read("runs"))
}

func TestSlurmOutagesAreRiddenOut(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]func(*testbed.Cluster) (begin, end func()){
		"slurmrestd": func(c *testbed.Cluster) (func(), func()) { return c.Slurm.StopREST, c.Slurm.StartREST },
		"slurmctld":  func(c *testbed.Cluster) (func(), func()) { return c.Slurm.StopController, c.Slurm.StartController },
		"token": func(c *testbed.Cluster) (func(), func()) {
			file := filepath.Join(c.T.TempDir(), "token")
			issue := func(lifetime time.Duration) func() {
				return func() { c.Check(os.WriteFile(file, []byte(c.Slurm.Token("root", lifetime)), 0o600)) }
			}
			issue(time.Hour)()
			c.Qmgr("unset backend hpc jwt_key\nset backend hpc token_file = " + file)
			return issue(-time.Hour), issue(2 * time.Hour)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := testbed.StartParallel(t, testbed.Options{Slurm: true})
			begin, end := outage(c)
			running := c.Submit(waitsForGo+"; exit 4", "-N", "early")
			c.Await("R", running)
			c.AwaitFile("up.early")
			begin()
			awaitComment(c, running, "last known state")
			queued, deleted := c.Submit(countsItsRuns), c.Submit(countsItsRuns)
			c.Must("qdel " + deleted + "; touch go")
			c.Equal("the states", "R Q C", attrOfEach(c, "job_state", running, queued, deleted))
			end()
			c.Await("C", running, queued)
			c.Equal("the exit statuses", "4 0", c.Attr(running, "exit_status")+" "+c.Attr(queued, "exit_status"))
			c.Equal("the runs", "ran\n", c.Read("runs"))
		})
	}
}

func TestSlurmForgottenJobKeepsItsStatusOrIsLost(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true, SlurmSite: testbed.SlurmSite{Conf: "MinJobAge=2"}})
	recorded, unrecorded := c.Submit(waitsForGo+"; exit 5"), c.Submit(waitsForGo)
	c.Await("R", recorded, unrecorded)
	c.KillServer()
	c.Must("touch go")
	awaitInSlurm(c, "scontrol show job", noJobs)
	number, _, _ := strings.Cut(unrecorded, ".")
	c.Must("rm ~/.pbsgate/results/" + number + ".*")
	c.Up()
	c.Await("C", recorded, unrecorded)
	c.Equal("the exit statuses", "5 -4", c.Attr(recorded, "exit_status")+" "+c.Attr(unrecorded, "exit_status"))
	awaitComment(c, unrecorded, "forgotten")
}

func TestSlurmRefusalAndCancellationEndTheJobWithTheReason(t *testing.T) {
	c := testbed.StartParallel(t, withQueue("odd", "nosuch"))
	refused := c.Submit("true", "-q", "odd")
	c.Refused(c.Run("echo true | qsub -l mem=1tb"), "cannot locate feasible nodes")
	c.Refused(c.Run("echo true | qsub -l gres=disk:2"), "cannot locate feasible nodes")
	running := c.Submit("echo before; "+waitsForGo, "-N", "wide", "-l", "nodes=2:ppn=4", "-j", "oe", "-o", "wide.out")
	c.AwaitFile("up.wide")
	pending := c.Submit(countsItsRuns)
	awaitComment(c, pending, "for the reason")
	c.Slurm.Run("scancel " + c.Attr(pending, "slurm_job_id"))
	c.Slurm.Run("scancel " + c.Attr(running, "slurm_job_id"))
	c.Await("C", refused, running, pending)
	awaitComment(c, refused, "partition")
	awaitComment(c, pending, "CANCELLED")
	c.Equal("the exit statuses", "-1 271 -1", attrOfEach(c, "exit_status", refused, running, pending))
	c.Equal("the cancelled job's output", "before", c.Must("head -n 1 wide.out"))
}

func TestSlurmHoldsNoMoreThanMaxJobs(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true, Qmgr: "set backend hpc max_jobs = 3"})
	array := c.Submit(waitsForGo, "-t", "2000-2009")
	awaitComment(c, strings.Replace(array, "[]", "[2009]", 1), "max_jobs")
	awaitInSlurm(c, "squeue -h -o %T", "RUNNING\nRUNNING\nRUNNING")
	c.Must("touch go")
	c.Await("C", array)
	c.Equal("the elements that ran", "10", c.Must("ls up.* | wc -l"))
}

func TestSlurmIsNotAskedByQstat(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	proxy := throughProxy(c)
	id := c.Submit(waitsForGo)
	c.Await("R", id)
	// The backend's own few requests now wait for replies that never come, so any further ones would be the commands'.
	var stalled atomic.Bool
	defer proxy.stall(func(*http.Request) bool { stalled.Store(true); return true })()
	testbed.Eventually(t, "a request", stalled.Load)
	before := proxy.requests.Load()
	c.Must("for i in $(seq 20); do qstat -f " + id + " && pbsnodes && echo true | qsub || exit; done")
	if added := proxy.requests.Load() - before; added > 6 {
		t.Errorf("sixty commands made %d requests to Slurm", added)
	}
}

func TestSlurmJobsRunWhileItsListNeverComes(t *testing.T) {
	c := testbed.StartParallel(t, withQueue("quick", "short"))
	defer throughProxy(c).stall(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/jobs") })()
	c.Restart()
	c.Slurm.Must("scontrol update PartitionName=long State=DRAIN")
	drained, deleted := c.Submit("true"), c.Submit(waitsForGo, "-q", "quick")
	awaitComment(c, drained, "Slurm refuses it for now: Required partition not available")
	c.AwaitExit(c.Submit("exit 3", "-q", "quick"), "3")
	c.AwaitFile("up.STDIN")
	c.Must("qdel " + deleted)
	c.AwaitExit(deleted, "271")
	c.Slurm.Must("scontrol update PartitionName=long State=UP")
	c.AwaitExit(drained, "0")
}

func TestSlurmUserWhoseRequestsHangDelaysNoOther(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	// That is what slurmrestd does to a user who is over the rate limit.
	release := throughProxy(c).stall(func(r *http.Request) bool {
		return r.Header.Get("X-SLURM-USER-NAME") == c.Other.Name
	})
	array := c.MustAs(c.Other, "echo true | qsub -t 1-20")
	c.AwaitExit(c.Submit("true"), "0")
	release()
	c.Await("C", array)
}

func TestSlurmHungHomeDelaysNoJob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	killed := c.Submit(waitsForGo)
	c.AwaitFile("up.STDIN")
	c.Await("R", killed)
	// The nodes have mounts of their own, so it hangs only for the server.
	testbed.Hang(t, filepath.Join(c.User.Home, ".pbsgate"))
	c.Slurm.Must("scancel -f -s KILL " + c.Attr(killed, "slurm_job_id"))
	c.AwaitExit(c.MustAs(c.Other, "echo true | qsub"), "0")
	c.AwaitExit(c.Submit("exit 3"), "3")
	c.AwaitExit(killed, "271")
}

func TestSlurmReusedIDIsNotOurJob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	c.Slurm.Must("scontrol update PartitionName=long State=DOWN")
	id, slurmID := submitPending(c, "exit 7", "-N", "same")
	submitted := c.Slurm.Field(slurmID, "%V")
	c.KillServer()
	c.Slurm.StopController()
	c.Slurm.Must("rm -rf state/*_state* state/hash*; while [ $(date +%s) = " + submitted + " ]; do sleep 0.1; done")
	c.Slurm.StartController()
	c.Equal("the new job's id", slurmID, c.Slurm.Sbatch(c.User, "true", "-J", "same", "-H"))
	c.Up()
	c.AwaitExit(id, "-4")
	c.Equal("the other job", "JobHeldUser", c.Slurm.Field(slurmID, "%r"))
}

func TestSlurmJobsAreLeftAloneByARestoredCopy(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	c.Slurm.Must("scontrol update PartitionName=long State=DOWN")
	early, earlyInSlurm := submitPending(c, countsItsRuns)
	c.Manage("pbsgate backup ~/backup.tar.gz")
	late, lateInSlurm := submitPending(c, countsItsRuns)
	const inCopy = "export PBSGATE_HOME=~/copy; "
	c.Manage(inCopy + "pbsgate restore ~/backup.tar.gz && pbsgate up")
	defer c.Manage(inCopy + "pbsgate down --keep-jobs")
	// The copy has swept once it lists the other server's job.
	c.Contains(c.Manage(inCopy+"qstat @hpc"), lateInSlurm+"@hpc")
	testbed.Eventually(t, "the copy to look",
		func() bool { return strings.Contains(c.Manage(inCopy+"qstat -f -1 "+early), "pending in Slurm") })
	c.Slurm.Must("scontrol update PartitionName=long State=UP")
	c.AwaitExit(early, "0")
	c.AwaitExit(late, "0")
	c.Equal("Slurm's ids", earlyInSlurm+" "+lateInSlurm, c.Attr(early, "slurm_job_id")+" "+c.Attr(late, "slurm_job_id"))
	c.Equal("the runs", "ran\nran\n", c.Read("runs"))
}
