//go:build browser

package web

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/internal/testbed/browser"
)

// visit is one user's page in a browser.
type visit struct {
	*browser.Tab
	c   *testbed.Cluster
	web *testbed.Web
}

func open(c *testbed.Cluster, as testbed.Account) *visit {
	v := &visit{c: c, web: c.StartWeb(as, serve), Tab: browser.Start(c.T)}
	v.Open(v.web.URL)
	v.Sees(".top", as.Name, "Live")
	return v
}

func (v *visit) showJob(id string) {
	v.T.Helper()
	v.Go("/job?id=" + url.QueryEscape(id))
	v.Sees(".names", id)
}

// agree presses a button, and its like in the question that follows.
func (v *visit) agree(words string) {
	v.T.Helper()
	v.Click("main .button", words)
	v.Click("dialog .button", words)
}

// Were it taken for markup, this would add an element with the id "planted".
const (
	markupName = `<img/id=planted/src=x>`
	markup     = `</pre><b id=planted>&amp;</b><script>document.body.id="planted"</script>`
)

func (v *visit) seesNoMarkup() {
	v.T.Helper()
	v.Counts("[id^=planted]", 0)
}

func (v *visit) fitsAPhone() {
	v.T.Helper()
	v.Do(chromedp.EmulateViewport(360, 700))
	v.Await("the view to fit a phone", `() => document.documentElement.scrollWidth <= 360`)
	v.Do(chromedp.ResetViewport())
}

func TestBrowserFollowsAJobThatHoldsHTML(t *testing.T) {
	testbed.OnBothBackends(t, func(c *testbed.Cluster) {
		v := open(c, c.User)
		v.Sees("#own-jobs", "You have no jobs")
		script := fmt.Sprintf(`echo '%s'; echo trouble >&2; printf '\377 10%%%%\r99%%%%\n'; `, markup) +
			testbed.Gated("job", 3)
		id := c.Submit(script, "-h", "-N", markupName, "-l", "nodes=1:ppn=2,walltime=20:00,mem=300mb", "-c", "enabled")
		c.Submit("true", "-N", "child", "-W", "depend=afterok:"+id)

		v.Click("#own-jobs a", markupName)
		v.Sees("h1", markupName)
		v.Sees("#wait", "user hold")
		v.Sees("#script", markup)
		v.Sees("#findings", "-c enabled", "not checkpointed")
		v.Sees("#dependencies", "1 waits for this one to succeed")
		v.Sees("#output", "once the job starts")

		v.Click(".button", "Release")
		v.Sees(".names", "Running")
		v.Sees("#output", markup+" 99% before")
		v.Sees("#resources", "of 20m", "of 300 MiB", "of 2 cores")
		v.seesNoMarkup()
		v.fitsAPhone()
		v.Click("#output a", "Errors")
		v.Sees("#output", "trouble")
		v.Click("#output a", "Output")

		v.agree("Rerun")
		c.Until(`[ $(wc -l <job.runs) = 2 ]`)
		v.Counts("#resources .chart .line", 2)
		c.Must("touch job.go")
		v.Sees("#output", "before after")
		v.Sees(".names", "Failed")
		v.Sees("#end", "Exit status 3")
		v.Sees("#story", "Submitted", "Started", "Ended")

		v.Go("/jobs?stage=past&failed=true")
		v.Sees("#jobs", markupName, "Failed")
		v.seesNoMarkup()
	})
}

func TestBrowserShowsTheClusterAndDrainsANode(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{
		Qmgr: `create reservation repair start = 2099-03-14T08:00, hosts = n2, comment = "` + markupName + `"`,
	})
	v := open(c, c.Manager)
	v.Counts(".cores .free", 8)
	v.Sees("#reservations", "repair", markupName, "2099", "n2")
	v.Sees("#use", "No job has run")

	id := c.Submit(testbed.WaitsForGo, "-N", "tenant", "-l", "nodes=n2:ppn=3")
	v.Counts(".cores .busy", 3)
	v.Sees(".figures", "38% 3 of 8")
	v.Sees("#queues", "batch native 1 0 0")
	v.Sees("#use", "Mean cores in use", "native")

	// The keyboard alone leads to the node and drains it.
	v.Await("the focus", `() => (document.querySelector(".node").focus(), true)`)
	v.Type(kb.ArrowRight + kb.Enter)
	v.Sees("dialog", "n2", "3 of 4", "bigmem", "tenant")
	v.Type(kb.Tab + kb.Tab)
	v.Focuses("input[name=note]")
	v.Type("<i id=planted>fan" + kb.Enter)
	v.Sees("dialog", "offline", "<i id=planted>fan")
	c.Contains(c.Must("pbsnodes n2"), "state = offline", "note = <i id=planted>fan")
	v.seesNoMarkup()
	v.Counts(".cores .offline", 1)
	v.Click("#drain", "Put back")
	v.Counts(".cores .offline", 0)
	c.Equal("the nodes out of service", "", c.Must("pbsnodes -l"))
	v.Type(kb.Escape)
	v.Counts("dialog", 0)
	v.Click(".node", "n2")
	v.Click("dialog a", "tenant")
	v.Sees(".names", "tenant", "Running")
	v.Type("1")
	v.Sees("#queues")

	c.Must("touch go")
	c.AwaitExit(id, "0")
	v.Do(chromedp.Reload())
	v.Sees("#shares", c.User.Name, "100%")
	v.fitsAPhone()
	const background = `getComputedStyle(document.documentElement).backgroundColor`
	light := v.Await("a colour", "() => "+background)
	v.Click("#theme", "")
	v.Await("another colour", "light => light !== "+background, light)
}

func TestBrowserShowsSlurmBesideNativeNodes(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{
		Slurm: true, Nodes: "own1 np=2\n",
		Qmgr: "create queue local queue_type = Execution, enabled = True, started = True, backend = native",
	})
	c.Await("R", c.Submit(testbed.WaitsForGo, "-l", "nodes=1:ppn=3"), c.Submit(testbed.WaitsForGo, "-q", "local"))
	v := open(c, c.Manager)
	v.Sees("#backend-native", "own1", "1 core in use")
	v.Sees("#backend-hpc", "Slurm: hpc", "n1", "n2", "3 cores in use")
	v.Click("#backend-hpc .node", "n1")
	v.Sees("dialog", "drained with scontrol")
	v.Type(kb.Escape)
	v.Counts("dialog", 0)
	v.Go("/migration")
	v.Sees(".figures", "On native this week", "Queues: local", "On hpc this week", "Queues: batch")

	v.Go("/script")
	v.Click("#example", "")
	v.Sees("#slurm-0", "--nodes=2")
	v.Await("the choice of backend", `() => (document.querySelector("select").focus(), true)`)
	v.Type(kb.ArrowDown)
	v.Sees("#slurm-0", "--partition=long")
	c.Must("touch go")
}

func TestBrowserSearchesSortsAndPagesJobs(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	v := open(c, c.User)
	v.Type("/")
	v.Focuses("#search")
	v.Sees("#jobs", "is waiting or running")
	c.Must(`for i in {0..59}; do echo true | qsub -h -N "job-$((159 - i))"; done`)
	v.Sees(".pager", "1–50 of 60")
	v.Sees("tbody tr", "59 job-100", "Held")

	v.Type("JOB-15")
	v.Sees(".pager", "1–10 of 10")
	v.Type("x")
	v.Click("#jobs a", "Clear the filters")
	v.Click(".pager button", "Next")
	v.Sees(".pager", "51–60 of 60")
	v.Sees("tbody tr", "9 job-150")
	v.Click("th button", "Name")
	v.Sees("tbody tr", "59 job-100")
	v.Click("th button", "Name")
	v.Sees("tbody tr", "0 job-159")
	v.fitsAPhone()

	c.Must("qrls $(seq 0 52)")
	v.Sees(".pager", "1–7 of 7")
	v.Click(".tabs a", "Past")
	v.Sees(".pager", "1–50 of 53")
	v.Sees("tbody tr", "0 job-159", "Succeeded")
	v.Click(".pager button", "Next")
	v.Sees("tbody tr", "50 job-109")
	v.Click("#search", "")
	v.Type("job-12")
	v.Sees(".pager", "1–10 of 10")
	v.Click("label", "Failed only")
	v.Sees("#jobs", "matches")
}

func TestBrowserExplainsHoldsAndDeletes(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Await("R", c.Submit(testbed.WaitsForGo, "-l", "nodes=2:ppn=4,walltime=5:00:00"))
	id := c.Submit("true")
	v := open(c, c.User)
	v.showJob(id)
	v.Sees("#wait", "Should start in", "2 nodes: too few cores free")
	v.Click(".button", "Hold")
	v.Sees(".names", "Held")
	c.Equal("the holds", "u", c.Attr(id, "Hold_Types"))
	v.Click(".button", "Delete")
	v.Click("dialog .button", "Cancel")
	v.Click(".button", "Release")
	v.Sees(".names", "Queued")
	v.agree("Delete")
	v.Sees(".names", "Deleted")
	c.Equal("the state", "C", c.Attr(id, "job_state"))

	c.Must("touch go")
	once := c.Submit("true", "-r", "n")
	c.AwaitExit(once, "0")
	v.showJob(once)
	v.agree("Rerun")
	v.Sees(".report.refused", "rerunnable")
	v.Go("/job?id=999")
	v.Sees("main", "no such job")
}

func TestBrowserMapsAnArrayAndRerunsItsFailures(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: "set server keep_completed = 0"})
	const script = `cd $PBS_O_WORKDIR; [ -e mended ] || case $PBS_ARRAYID in 3 | 4) exit 1;; 6) ` +
		testbed.WaitsForGo + `;; esac; echo element $PBS_ARRAYID`
	id := c.Submit(script, "-t", "1-8%1")
	v := open(c, c.User)
	v.showJob(id)
	v.Sees("#elements", "2 failed 1 running 2 queued 3 succeeded", "3-4")
	c.Must("touch go")
	v.Sees("#elements", "2 failed 6 succeeded")
	c.Until(`[ -z "$(qstat)" ]`)

	v.Click("#elements a.failed", "")
	v.Sees(".names", "0[3]", "Failed")
	v.Sees("#script", "not kept")
	v.Click(".names a", "an array")
	c.Must("touch mended")
	v.agree("Rerun failed")
	v.Sees(".names", "1[]")
	v.Sees("#elements", "2 succeeded")
	c.AwaitText("STDIN.o1-4", "element 4")

	v.showJob(c.Submit("true", "-h", "-t", "1-100000"))
	v.Sees("#elements", "stands for 50 elements", "100,000 held")
	v.fitsAPhone()
}

func TestBrowserRatesAScript(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{NoNodes: true})
	v := open(c, c.User)
	v.Type("3")
	v.Click("textarea", "")
	v.Type("#PBS -l nodes=2:ppn=4\r#PBS -N " + markupName + "\r#PBS -l mem=1gb,pvmem=2gb\rhostname\r")
	v.Sees("#rating-0", "would be accepted", "exact nodes=2:ppn=4 line 1", markupName, "ignored pvmem=2gb line 3")
	v.Sees("#slurm-0", "2 nodes of 4 cores", "--nodes=2")
	v.Click("label", "Rewrite")
	v.Sees("#sbatch", "#SBATCH --nodes=2", "hostname")
	v.seesNoMarkup()
	v.fitsAPhone()
	v.Click("textarea", "")
	v.Await("a selection", `() => (document.querySelector("textarea").select(), true)`)
	v.Type("#PBS -l walltime=soon\r")
	v.Sees("#rating-0", "would be refused", "walltime=soon")
	v.Counts("#slurm-0", 0)
	v.Await("a selection", `() => (document.querySelector("textarea").select(), true)`)
	v.Type("#$ -l h_rt=1:30:00\rhostname\r")
	v.Sees("#translation", "Read as gridengine", "--time=90")
}

func TestBrowserShowsTheMigration(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{NoNodes: true})
	v := open(c, c.User)
	v.Click(".top a", "Migration")
	v.Sees("main", "No job has run")
	// Both jobs ran for an hour on the Tuesday of a past week.
	c.Must(`mkdir torque slurm; start=$(date -d 'tuesday 12:00 3 weeks ago' +%s)
		for job in 1:3:torque 2:1:slurm; do
			IFS=: read number cores backend <<<$job
			echo "$(date -d @$start '+%m/%d/%Y %T');E;90$number.old;user=ann group=lab queue=batch" \
				"ctime=$start start=$start end=$((start + 3600)) Resource_List.nodes=1:ppn=$cores" \
				"exec_host=c1/0-$((cores - 1)) Exit_status=0 resources_used.walltime=01:00:00" >$backend/20240101
		done`)
	c.Manage("pbsgate import history torque && pbsgate import history --backend slurm slurm")
	v.Click(".tabs a", "3 months")
	v.Sees("#weeks", "torque slurm")
	v.Sees("#weeks tbody tr:last-child", "375% 125% 2")
	v.Counts(".chart", 2)
	v.fitsAPhone()

	v.Go("/jobs?stage=past&who=all&days=all")
	v.Click("#jobs a", "901")
	v.Sees("main", "Succeeded", "ann", "torque", "3 cores", "Ended, after 1h")
}

func TestBrowserShowsNothingPrivateOfAnothersJob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.NeedOther()
	id := submitPrivate(c)
	v := open(c, c.User)
	v.showJob(id)
	v.Sees("main", "s3cr3t-output", "s3cr3t-script")

	v.Open(c.StartWeb(c.Other, serve).URL)
	v.Click(".top a", "Jobs")
	v.Click("#jobs a", "Show everyone's")
	v.Click("#jobs a", "private")
	if shown := v.Sees("main", "Running", "only to its owner", "Asked and used"); strings.Contains(shown, secret) {
		t.Errorf("another user sees: %s", shown)
	}
	v.Counts("#output, #script, main .button", 0)
	v.Go("/cluster?node=n1")
	v.Sees("dialog", "Cores in use")
	v.Counts("#drain", 0)

	c.Qmgr("set server query_other_jobs = False")
	v.Go("/job?id=" + id)
	v.Sees("main", "This job is another user's")
}

func TestBrowserRidesOutOutages(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	id := c.Submit(testbed.Gated("job", 0))
	v := open(c, c.User)
	v.Await("the secret to leave the address", `() => !location.search`)
	v.showJob(id)
	v.Do(chromedp.Reload())
	v.Sees("#output", "before")

	c.KillServer()
	v.Sees(".banner", "The batch server does not answer")
	v.Sees("main", "Running", "before")
	c.Up()
	v.Counts(".banner", 0)
	v.Sees(".top", "Live")
	c.Must("touch job.go")
	v.Sees(".names", "Succeeded")
	c.Equal("the output", "before after", v.Sees("#output pre", "after"))

	v.web.Stop()
	v.Sees(".banner", "pbsgate web does not answer")
	c.StartWeb(c.User, serve+" --listen "+strings.TrimPrefix(v.web.Origin, "http://"))
	v.Sees(".banner", "Open the new address")
	v.Do(chromedp.Reload())
	v.Await("the old secret to be tried", `() => location.search`)
	v.Sees("h1", "This page needs its secret")
}

func TestBrowserShowsTheDemo(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{NoNodes: true})
	for _, name := range []string{"run", "past", "work.pbs", "nodes", "site.qmgr"} {
		c.CopyIn("../../examples/demo/"+name, name)
	}
	web := c.StartWeb(c.User, "exec ./run "+testbed.Bin())
	b := browser.Start(t)
	b.Open(web.URL)
	b.Sees("main", "16 nodes", "offline", "Mean cores in use", "genomics", "new-switch")
	b.Go("/migration")
	b.Sees("#weeks", "torque native slurm")
	web.Stop()
	// Other programs' files come and go there meanwhile.
	left := c.Must(`find /tmp -ignore_readdir_race -maxdepth 1 -name 'pbsgate-demo.*' -newer run -user "$USER"`)
	c.Equal("what is left", "", left)
}

func TestBrowserShowsTheServersAcrossAChangeOfLeader(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Servers: 3})
	v := open(c, c.User)
	v.Counts("#servers tbody tr", 3)
	v.Sees("#servers", "leader", "standby", "Lag")
	c.Leader().Stop()
	v.Sees("#servers", "leader", "unreachable")
	v.fitsAPhone()
}
