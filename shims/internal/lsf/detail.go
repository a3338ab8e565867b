package lsf

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// historyPeriod is how far back bhist lists jobs that are not named.
const historyPeriod = 14 * 24 * time.Hour

func (j job) firstHost() string {
	if shares := j.shares(); len(shares) > 0 {
		return shares[0].Host
	}
	return ""
}

// startFolder is known only of a job that has started, and was told where to.
func (j job) startFolder() string {
	if j.started() == 0 {
		return ""
	}
	facts := pbs.Facts{pbs.MarkNumber: strconv.FormatInt(j.id.Seq, 10), pbs.MarkUser: j.User, pbs.MarkHome: "$HOME"}
	facts[pbs.MarkIndex] = pbs.NonZero(max(j.id.Index, 0))
	return facts.Text(j.get(pbs.AttrStartDir))
}

// waited and ran return seconds, so far.
func (j job) waited() int64 {
	return max(cmp.Or(j.started(), j.ended(), time.Now().Unix())-j.submitted(), 0)
}

func (j job) ran() int64 {
	if j.started() == 0 {
		return 0
	}
	return max(cmp.Or(j.ended(), time.Now().Unix())-j.started(), 0)
}

// labelled writes "LABEL <VALUE>" for each pair that has a value.
func labelled(pairs ...string) string {
	var parts []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			parts = append(parts, pair[0]+" <"+pair[1]+">")
		}
	}
	return strings.Join(parts, ", ")
}

func (c *call) printDetails(jobs []job) {
	for i, j := range jobs {
		if i > 0 {
			c.Sayf("%s", strings.Repeat("-", 78))
		}
		c.printDetail(j)
	}
}

// printDetail breaks no line, as with LSF's -UF.
func (c *call) printDetail(j job) {
	w := j.words()
	c.Printf("\n")
	c.Sayf("%s", labelled("Job", j.label(), "Job Name", j.name(), "User", j.User, "Project", j.project(),
		"Job Group", string(w.Group), "Status", string(j.state()), "Queue", j.Queue,
		"Job Description", string(w.Description)))
	c.Sayf("%s: %s, %d Task(s);", c.date(longLayout, j.submitted()), labelled(
		"Submitted from host", j.get(pbs.AttrSubmitHost), "CWD", j.get(pbs.AttrWorkDir),
		"Output File", j.file(pbs.AttrOutputPath), "Error File", j.file(pbs.AttrErrorPath),
		"Requested Resources", string(w.Requirements), "Dependency Condition", string(w.Dependency)), j.slots())
	if seconds, set := j.Attributes.Amount(pbs.ResourcePrefix, "walltime"); set {
		c.Printf("\n RUNLIMIT\n %.1f min\n", float64(seconds)/60)
	}
	if bytes, set := j.Attributes.Amount(pbs.ResourcePrefix, "mem"); set {
		c.Printf("\n MEMLIMIT\n %s\n", scaled(bytes))
	}
	if j.started() > 0 {
		c.Sayf("%s: Started %d Task(s) on %s;", c.date(longLayout, j.started()), j.slots(),
			labelled("Host(s)", strings.Join(j.hosts(), "> <"), "Execution CWD", j.startFolder()))
	}
	if why := j.whyWaiting(); why != "" {
		c.Sayf(" PENDING REASONS:")
		c.Sayf(" %s", why)
	}
	if j.state().hasEnded() {
		c.printEnd(j)
	}
	if bytes, set := j.used("mem"); set {
		c.Printf("\n MEMORY USAGE:\n MAX MEM: %s;\n", megabytes(bytes))
	}
}

func (c *call) printEnd(j job) {
	when, e := c.date(longLayout, j.ended()), j.ending()
	seconds, _ := j.used("cput")
	cpu := fmt.Sprintf("The CPU time used is %d.0 seconds.", seconds)
	switch {
	case j.state() == done:
		c.Sayf("%s: Done successfully. %s", when, cpu)
		return
	case e.code != 0:
		c.Sayf("%s: Exited with exit code %d. %s", when, e.code, cpu)
	default:
		c.Sayf("%s: Exited.", when)
	}
	c.Sayf("%s: %s.", when, strings.TrimSuffix("Completed <exit>; "+e.reason, "; "))
	if comment := j.get(pbs.AttrComment); comment != "" {
		c.Sayf(" %s", comment)
	}
}

func bhist(c *call, line commandLine) int {
	operands, ok := c.operands(line)
	if !ok || !c.checkQueue(line) {
		return statusFailed
	}
	var period time.Duration
	if line.has("-a", "-d", "-e") {
		period = historyPeriod
	}
	l, _ := c.chosen(line, operands, period, slices.Concat(basicAttributes, moreAttributes))
	jobs, _ := line.inStates(l.jobs)
	switch {
	case c.site.Err() != nil:
		return statusFailed
	case len(jobs) == 0:
		return c.complainf("No matching job found")
	case line.has("-l", "-UF"):
		c.printDetails(jobs)
		return 0
	}
	const form = "%-7v %-7s %-9s %-7v %-7v %-7v %-7v %-7v %-7v %v"
	c.Sayf("Summary of time in seconds spent in various states:")
	c.Sayf(form, "JOBID", "USER", "JOB_NAME", pending, held, running, suspended, "SSUSP", "UNKWN", "TOTAL")
	for _, j := range jobs {
		user, name := j.User, j.name()
		if !line.has("-w") {
			user, name = cut(user, 7), keepEnd(name, 9)
		}
		c.Sayf(form, j.label(), user, name, j.waited(), 0, j.ran(), 0, 0, 0, j.waited()+j.ran())
	}
	return 0
}
