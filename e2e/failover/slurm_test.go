package failover

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestJobOnSlurmFindsServersThatCameAfterIt(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true, Qmgr: "set server listen = 127.0.0.11:0"})
	id := c.Submit(onlyByPort+gate("job")+`qstat -f "$PBS_JOBID" | grep job_state`, "-j", "oe", "-o", "job.out")
	c.AwaitFile("job.up")
	first := c.Leader()
	second := c.AddServer("second")
	c.AwaitText(c.User.Home+"/.pbsgate/jobs/*/addresses", addressOf(c, c.AddServer("third")))

	first.Kill()
	c.Must("touch job.go")
	c.Until(second.Env() + "qstat -f " + id + " | grep 'exit_status = '")
	c.Equal("what the job was told", "    job_state = R\n", c.Read("job.out"))
	checkOneEndEach(c, id)
	first.Start()
}

// delayer stands before slurmrestd. While armed, it keeps releases from arriving, as a frozen sender would.
type delayer struct {
	http.Handler
	armed atomic.Bool
	late  atomic.Pointer[http.Request]
}

func (d *delayer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if bytes.Contains(body, []byte(`{"hold":false}`)) && d.armed.Load() {
		d.late.Store(r.Clone(context.Background()))
		<-r.Context().Done()
		return
	}
	d.Handler.ServeHTTP(w, r)
}

func TestALateReleaseStartsNoHeldJobOnSlurm(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true, Servers: 3})
	slurm, err := url.Parse(c.Slurm.URL)
	c.Check(err)
	forward := httputil.NewSingleHostReverseProxy(slurm)
	forward.Transport = &http.Transport{DisableKeepAlives: true}
	forward.ErrorLog = log.New(io.Discard, "", 0)
	d := &delayer{Handler: forward}
	proxy := httptest.NewServer(d)
	defer proxy.Close()
	defer proxy.CloseClientConnections()
	c.Qmgr(`set backend hpc url = "` + proxy.URL + `"`)

	// Slurm is full, so the job waits there whoever releases it.
	blocker := c.Submit(testbed.Gated("blocker", 0), "-l", "nodes=2:ppn=4")
	c.AwaitFile("blocker.pid")
	parked := c.Submit("true")
	c.Until("qstat -f -1 " + parked + " | grep 'pending in Slurm'")
	c.Must("qhold " + parked)
	parkedInSlurm := c.Attr(parked, "slurm_job_id")
	d.armed.Store(true)
	id := c.Submit(`echo run >>"$PBS_O_WORKDIR/runs"`)
	testbed.Eventually(t, "the release", func() bool { return d.late.Load() != nil })
	inSlurm := c.Attr(id, "slurm_job_id")
	c.Leader().Freeze()
	d.armed.Store(false)
	c.Until("qstat -f -1 " + id + " | grep 'pending in Slurm'")
	c.Must("qhold " + id)
	c.Slurm.AwaitField(inSlurm, "%T", "CANCELLED")

	forward.ServeHTTP(httptest.NewRecorder(), d.late.Load())
	for _, server := range c.Servers() {
		server.Thaw()
	}
	c.Must("touch blocker.go")
	c.AwaitExit(blocker, "0")
	c.Must("qrls " + parked)
	c.AwaitExit(parked, "0")
	c.Equal("the id in Slurm of a job whose hold was never in doubt", parkedInSlurm, c.Attr(parked, "slurm_job_id"))
	c.Equal("the job's state and runs", "H", strings.TrimSpace(c.Attr(id, "job_state")+c.Run("cat runs").Stdout))
	c.Must("qrls " + id)
	c.AwaitExit(id, "0")
	c.Equal("its runs", "run\n", c.Read("runs"))
	checkOneEndEach(c, id)
}
