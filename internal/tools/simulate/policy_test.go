package simulate

import (
	"fmt"
	"strings"
	"testing"
)

// monday is a midnight, in UTC.
const monday = 1_699_833_600

// logOf writes a log from jobs such as "ann 10 100 nodes=2 queue=q", which arrives at second 10 and runs for 100.
func logOf(jobs ...string) (log string) {
	for i, job := range jobs {
		var user string
		var arrives, runs int
		_, _ = fmt.Sscan(job, &user, &arrives, &runs)
		log += fmt.Sprintf("11/13/2023 00:00:00;E;%d.h;user=%s group=%[2]s queue=q etime=%d start=%[3]d end=%d",
			i+1, user, monday+arrives, monday+arrives+runs)
		for _, word := range append(strings.Fields(job)[3:], fmt.Sprint("walltime=", runs)) {
			if !strings.HasPrefix(word, "queue=") && !strings.HasPrefix(word, "x=") {
				word = "Resource_List." + word
			}
			log += " " + word
		}
		log += "\n"
	}
	return log
}

type waits = map[string]int64

func longestOf(r Result) waits {
	longest := waits{}
	for _, user := range r.Users {
		longest[user.Name] = user.Waits.Longest
	}
	return longest
}

const (
	oneCore  = "n1 np=1\n"
	twoNodes = "n1 np=1 old\nn2 np=1 new\n"
	queues   = "create queue q queue_type=e\ncreate queue r queue_type=e\n"
	noShares = "set server fairshare=false\n"
	// daily keeps all nodes from 08:00 to 17:00.
	daily = `create reservation day days="Mon,Tue,Wed,Thu,Fri,Sat,Sun",opens=08:00,closes=17:00,time_zone=UTC,users=z`
)

func TestEachKindOfPolicyChangesWhoWaits(t *testing.T) {
	// In a race, b would go before c. In a pair, both would start at once.
	race := func(a, b, c string) string { return logOf("a 0 100 "+a, "b 10 100 "+b, "c 20 100 "+c) }
	pair := logOf("a 0 100", "b 0 100")
	overtaken, oneByOne := waits{"a": 0, "b": 190, "c": 80}, waits{"a": 0, "b": 100}
	const fast = "create qos fast Priority=1000\n"
	// After a and b have had a core each, they want both.
	rematch := func(b string) string {
		return logOf("a 0 100", "b 0 90 "+b, "b 10 100 procs=2", "a 20 100 procs=2")
	}
	for _, tt := range []struct {
		name, nodes, script, trace string
		want                       waits
		// binds is set if order of arrival keeps to it too.
		binds bool
	}{
		{"a hard limit", twoNodes, "set server limit.cores=1", pair, oneByOne, true},
		{"a timed limit", twoNodes, "set server limit.core_seconds=160", pair, waits{"a": 0, "b": 40}, true},
		{"a soft limit", twoNodes, noShares + "create user a soft_limit.jobs=1",
			logOf("a 0 100", "a 0 100", "b 0 100"), waits{"a": 100, "b": 0}, true},
		{"an idle limit", oneCore, noShares + "create user DEFAULT idle_limit.jobs=1",
			logOf("c 0 100", "a 1 100", "a 2 100", "b 3 100"), waits{"a": 298, "b": 197, "c": 0}, true},
		{"a group's priority", oneCore, "create group c Priority=1000", race("", "", ""), overtaken, false},
		{"a QOS by -l", oneCore, fast + "set server allowed_qos=fast", race("", "", "qos=fast"), overtaken, false},
		{"a QOS by -W x", oneCore, fast + "create user c allowed_qos=fast",
			race("", "qos=fast", "x=QOS:fast"), overtaken, false},
		{"a default QOS", oneCore, fast + "create user c default_qos=fast", race("", "", ""), overtaken, false},
		{"the expansion factor", oneCore, "set server expansion_weight=100",
			logOf("a 0 100", "b 10 1000", "c 20 100"), overtaken, false},
		{"a queue's hosts", twoNodes, queues + "set queue q hostlist=n2", pair, oneByOne, true},
		{"a queue's properties", twoNodes, queues + "set queue q features_required=new", pair, oneByOne, true},
		{"a queue's hosts, of those in the log", "", queues + "set queue q hostlist=n2",
			strings.Replace(pair, "queue=q", "queue=q exec_host=n1/0+n2/0", 1), oneByOne, true},
		{"partitions", twoNodes, "set node n1 partition=p\nset server allowed_partitions=p", pair, oneByOne, true},
		{"node sets", twoNodes + "n3 np=1 old\n", `set server node_sets="old,new"`,
			logOf("a 0 100", "b 0 100 nodes=2"), oneByOne, true},
		{"a standing reservation", oneCore, daily, logOf("a 0 36000"), waits{"a": 17 * 3600}, true},
		{"a queue's share", oneCore, "set server fairshare_queue_weight=1", race("", "", "queue=r"), overtaken, false},
		{"a floor", oneCore, "set server fairshare_targets=user:c:10+", race("", "", ""), overtaken, false},
		{"GPUs in the charge", "n1 np=2 gpus=1\n", "set server fairshare_gpu_cores=4", rematch("nodes=1:gpus=1"),
			waits{"a": 80, "b": 190}, false},
		{"memory in the charge", "n1 np=2 memory=4gb\n", "set server fairshare_charge=equivalents", rematch("mem=3gb"),
			waits{"a": 80, "b": 190}, false},
	} {
		t.Run(tt.name, func(t *testing.T) {
			with := mustSimulate(t, tt.trace, Options{NodesFile: tt.nodes, Script: tt.script})
			without := Options{NodesFile: tt.nodes}
			if strings.HasPrefix(tt.script, noShares) {
				without.Script = noShares
			}
			plain := mustSimulate(t, tt.trace, without)
			expect(t, tt.want, longestOf(with.Policy))
			if fmt.Sprint(longestOf(plain.Policy)) == fmt.Sprint(tt.want) {
				t.Error("the waits are the same without the policy")
			}
			if !tt.binds {
				tt.want = longestOf(plain.FirstCome)
			}
			expect(t, tt.want, longestOf(with.FirstCome))
		})
	}
}

func TestPreemptionIsCarriedOutAndCounted(t *testing.T) {
	const rivals = "create user high preemptor=true\ncreate user low preemptible=true\n"
	trace := logOf("low 0 7200", "high 1800 900")
	for _, tt := range []struct {
		settings    []string
		waits       waits
		preemptions Preemptions
		span        int64
	}{
		{nil, waits{"low": 2700, "high": 0}, Preemptions{1, 1, 0, 0, 0.5}, 9900},
		{[]string{"preempt_grace=1800"}, waits{"low": 4500, "high": 1800}, Preemptions{1, 1, 0, 0, 1}, 11700},
		{[]string{"preempt_grace=6000"}, waits{"low": 0, "high": 5400}, Preemptions{}, 8100},
		{[]string{"preempt_policy=suspend"}, waits{"low": 900, "high": 0}, Preemptions{1, 0, 1, 0, 0}, 8100},
		{[]string{"preempt_policy=cancel"}, waits{"low": 0, "high": 0}, Preemptions{1, 0, 0, 1, 0.5}, 2700},
	} {
		t.Run(fmt.Sprint(tt.settings), func(t *testing.T) {
			r := mustSimulate(t, trace, Options{NodesFile: oneCore, Script: rivals, Settings: tt.settings})
			expect(t, tt.waits, longestOf(r.Policy))
			expect(t, tt.preemptions, *r.Policy.Preemptions)
			expect(t, tt.span, r.Policy.Use.Span)
			expect(t, 1-tt.preemptions.LostCoreHours*3600/float64(tt.span), r.Policy.Use.Overall)
			expect(t, waits{"low": 0, "high": 5400}, longestOf(r.FirstCome))
		})
	}
}

func TestAJobThatCanNeverRunIsReportedAndTheReplayEnds(t *testing.T) {
	for _, tt := range []struct{ script, job, want string }{
		{"create user a limit.cores=1", "100 procs=2", "more than the 1 core"},
		{"create user a limit.seconds=99", "100", "limit.seconds (MAXWC), set on user a"},
		{"create user a limit.nodes=1", "100 procs=2", "more than its limits allow"},
		{queues + "set queue q hostlist=n1", "100 procs=2", "the nodes of queue q"},
		{"set node n1 partition=p", "100 procs=2", "one of the partitions"},
		{"set server node_sets=old", "100 procs=2", "one set of like nodes"},
		{daily, "86400", "still waited"},
	} {
		t.Run(tt.script, func(t *testing.T) {
			r := mustSimulate(t, logOf("a 0 "+tt.job, "b 0 10"), Options{NodesFile: twoNodes, Script: tt.script})
			expect(t, waits{"b": 0}, longestOf(r.Policy))
			lines := append(r.NeverFit.lines(), r.Policy.NeverStarted.lines()...)
			if len(lines) != 1 || !strings.HasPrefix(lines[0], "trace:1: job 1: ") || !strings.Contains(lines[0], tt.want) {
				t.Errorf("got %q, want job 1 with %q", lines, tt.want)
			}
		})
	}
}

func TestALongJobStartsWhenAStandingReservationIsOver(t *testing.T) {
	const days = 100_000
	script := fmt.Sprint(daily, ",end=", monday+days*86400)
	r := mustSimulate(t, logOf("a 0 86400"), Options{NodesFile: oneCore, Script: script})
	expect(t, waits{"a": days*86400 - 7*3600}, longestOf(r.Policy))
}

// Each evening a takes z's place, but after the grace it no longer fits before the morning.
func TestEndlessPreemptionIsGivenUp(t *testing.T) {
	script := daily + "\ncreate user a preemptor=true,no_reservation=true\n" +
		"create user z preemptible=true,preempt_grace=3600"
	r := mustSimulate(t, logOf("z 0 200000", "a 30000 53000"), Options{NodesFile: oneCore, Script: script})
	expect(t, []string{"trace:1: job 1: it was preempted each time that it ran"}, r.Policy.NeverStarted.lines())
}
