package lsf

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	front "github.com/pbsgate/pbsgate/internal/client/dialects/lsf"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

// stateOptions has the states that each option of bjobs and bhist selects, and the word for there being no such job.
var stateOptions = []struct {
	names, adjective string
	states           []state
}{
	{"-a", "", []state{pending, held, running, suspended, done, exited}},
	{"-p -p0 -p1", "pending ", []state{pending, held}},
	{"-r", "running ", []state{running}},
	{"-s", "suspended ", []state{held, suspended}},
	{"-d", "recently finished ", []state{done, exited}},
	{"-e", "exited ", []state{exited}},
}

// inStates keeps the jobs in the states that the options ask for, and returns the complaint for when none is left.
func (line commandLine) inStates(jobs []job) (kept []job, none string) {
	var wanted []state
	var adjectives []string
	for _, o := range stateOptions {
		if line.has(strings.Fields(o.names)...) {
			wanted, adjectives = append(wanted, o.states...), append(adjectives, o.adjective)
		}
	}
	if wanted == nil {
		return jobs, "No unfinished job found"
	}
	kept = cli.Filtered(jobs, func(j job) bool { return slices.Contains(wanted, j.state()) })
	return kept, "No " + adjectives[0] + "job found"
}

func bjobs(c *call, line commandLine) int {
	operands, ok := c.operands(line)
	if !ok || !c.checkQueue(line) {
		return statusFailed
	}
	layout, err := layoutOf(line)
	if err != nil {
		return c.complainf("%v", err)
	}
	var period time.Duration
	if line.has("-a", "-d", "-A") {
		period = front.Remembered
	}
	attributes := basicAttributes
	if layout != nil || line.has("-l", "-UF", "-W", "-p", "-p0", "-p1") {
		attributes = slices.Concat(basicAttributes, moreAttributes)
	}
	l, unknown := c.chosen(line, operands, period, attributes)
	jobs, none := line.inStates(l.jobs)
	if line.has("-A") {
		jobs, none = c.arraysOf(l, line, len(operands) > 0), "No job array found"
	}
	if c.site.Err() != nil {
		return statusFailed
	}
	if line.has("-json") {
		c.printJSON(layout, jobs, unknown)
	} else {
		c.printJobs(line, layout, jobs)
		for _, o := range unknown {
			c.complainf("Job <%v> is not found", o)
		}
		if len(jobs)+len(unknown) == 0 && line.has("-J") {
			c.complainf("Job <%s> is not found", line.options["-J"])
		} else if len(jobs)+len(unknown) == 0 {
			c.complainf("%s", none)
		}
	}
	isStrict := strings.EqualFold(os.Getenv("LSB_BJOBS_CONSISTENT_EXIT_CODE"), "Y")
	if len(unknown) > 0 && len(unknown) == len(operands) || isStrict && (len(jobs) == 0 || len(unknown) > 0) {
		return statusFailed
	}
	return 0
}

func (c *call) printJobs(line commandLine, layout *layout, jobs []job) {
	switch {
	case len(jobs) == 0:
	case line.has("-A"):
		c.printArrays(line, jobs)
	case line.has("-l", "-UF"):
		c.printDetails(jobs)
	case layout != nil:
		c.printFields(layout, jobs, !line.has("-noheader"))
	default:
		c.printTable(line, jobs)
	}
}

const tableForm = "%-7s %-7s %-5s %-10s %-11s %-11s %-10s %s"

func (c *call) printTable(line commandLine, jobs []job) {
	if !line.has("-noheader") {
		last := "SUBMIT_TIME"
		if line.has("-W") {
			last += "  PROJ_NAME CPU_USED MEM SWAP PIDS START_TIME FINISH_TIME SLOTS"
		}
		c.Sayf(tableForm, "JOBID", "USER", "STAT", "QUEUE", "FROM_HOST", "EXEC_HOST", "JOB_NAME", last)
	}
	for _, j := range jobs {
		number, from, hosts := strconv.FormatInt(j.id.Seq, 10), j.get(pbs.AttrSubmitHost), j.hosts()
		when := c.date(shortLayout, j.submitted())
		if line.has("-W") {
			when = c.wideColumns(j)
		}
		if line.has("-w", "-W") {
			c.Sayf(tableForm, number, j.User, j.state(), j.Queue, from, cmp.Or(strings.Join(hosts, ":"), "   -"), j.name(), when)
		} else {
			first := cmp.Or(append(hosts, "")...)
			c.Sayf(tableForm, number, cut(j.User, 7), j.state(), cut(j.Queue, 10), cut(from, 11), cut(first, 11),
				keepEnd(j.name(), 10), when)
			for _, host := range hosts[min(1, len(hosts)):] {
				c.Sayf("%45s%s", "", cut(host, 11))
			}
		}
		// Tools take the first number of each line for a job's.
		if why := j.whyWaiting(); why != "" && line.has("-p", "-p0", "-p1") && cli.IsTerminal(os.Stdout) {
			c.Sayf(" %s", why)
		}
	}
}

// wideColumns returns those of -W, from the time of submission on.
func (c *call) wideColumns(j job) string {
	cpu, _ := j.used("cput")
	memory, _ := j.used("mem")
	swap, _ := j.used("vmem")
	return fmt.Sprintf("%s %-10s %03d:%02d:%02d.00 %-6d %-6d %s %s %s %d", c.date(wideLayout, j.submitted()), j.project(),
		cpu/3600, cpu/60%60, cpu%60, memory>>10, swap>>10, cmp.Or(j.get(pbs.AttrSessionID), "-"),
		cmp.Or(c.date(wideLayout, j.started()), "-"), cmp.Or(c.date(wideLayout, j.ended()), "-"), j.slots())
}

func cut(text string, width int) string { return fmt.Sprintf("%.*s", width, text) }

// keepEnd shortens a name from the front.
func keepEnd(name string, width int) string {
	if letters := []rune(name); len(letters) > width {
		return "*" + string(letters[len(letters)-width+1:])
	}
	return name
}

// arraysOf returns the arrays of a listing, each followed by all its elements.
func (c *call) arraysOf(l listing, line commandLine, named bool) (jobs []job) {
	seen := map[int64]bool{}
	for _, j := range l.jobs {
		if j.id.IsElement() && !seen[j.id.Seq] && (named || line.has("-a", "-d") || !j.state().hasEnded()) {
			seen[j.id.Seq] = true
			whole := c.find(operand{number: j.id.Seq}, basicAttributes)
			if array, found := whole.arrays[j.id.Seq]; found {
				jobs = append(append(jobs, array), whole.jobs...)
			}
		}
	}
	return jobs
}

func (c *call) printArrays(line commandLine, jobs []job) {
	const form = "%-8v %-11s %-8s %5v %4v %4v %4v %4v %5v %5v %5v"
	if !line.has("-noheader") {
		c.Sayf(form, "JOBID", "ARRAY_SPEC", "OWNER", "NJOBS", pending, done, running, exited, "SSUSP", suspended, held)
	}
	type key struct {
		number int64
		state  state
	}
	counts := map[key]int{}
	for _, j := range cli.Filtered(jobs, func(j job) bool { return !j.isArray() }) {
		counts[key{j.id.Seq, j.state()}]++
	}
	for _, array := range cli.Filtered(jobs, job.isArray) {
		n := func(s state) int { return counts[key{array.id.Seq, s}] }
		c.Sayf(form, array.id.Seq, array.name(), array.User, array.indexes().Len(), n(pending), n(done), n(running),
			n(exited), 0, n(suspended), n(held))
	}
}
