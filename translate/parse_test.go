package translate

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// resourceList reads "a=1,b=2". An entry may also be "-L=..." or "-W x=...".
func resourceList(text string) []Resource {
	var list []Resource
	for _, entry := range splitAny(text, ",") {
		name, value, _ := strings.Cut(entry, "=")
		list = append(list, Resource{Name: name, Value: value})
	}
	return list
}

func anywhere(count, cores int) Group {
	return Group{Count: count, Cores: cores, Ranks: cores, Threads: cores}
}

func onHosts(count, cores int) Group {
	g := anywhere(count, cores)
	g.Spread = true
	return g
}

func edited(g Group, edit func(*Group)) Group {
	edit(&g)
	return g
}

type parseCase struct {
	in   string
	want Request
	// findings are "level subject".
	findings string
}

func checkParse(t *testing.T, dialect Dialect, cases []parseCase) {
	t.Helper()
	for _, tt := range cases {
		t.Run(tt.in, func(t *testing.T) {
			got, findings, err := Parse(resourceList(tt.in), dialect)
			testbed.Check(t, err)
			if tt.want.Groups == nil {
				tt.want.Groups = []Group{anywhere(1, 1)}
			}
			got.sources, got.unmet = nil, nil
			var brief []string
			for _, f := range findings {
				brief = append(brief, string(f.Level)+" "+f.Subject)
			}
			testbed.Equal(t, "the findings", tt.findings, strings.Join(brief, ", "))
			if diff := cmp.Diff(tt.want, got, cmp.AllowUnexported(Request{})); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func inGroups(groups ...Group) Request { return Request{Groups: groups} }

func TestNodes(t *testing.T) {
	onN1 := edited(onHosts(1, 2), func(g *Group) { g.Host = "n1" })
	fast := edited(onHosts(2, 1), func(g *Group) { g.Features = []string{"fast"} })
	withGPUs := edited(onHosts(2, 4), func(g *Group) { g.GPUs = 2 })
	checkParse(t, Torque, []parseCase{
		{"", inGroups(anywhere(1, 1)), ""},
		{"nodes=2:ppn=4+1", inGroups(onHosts(2, 4), onHosts(1, 1)), ""},
		{"nodes=9,nodes=2", inGroups(onHosts(2, 1)), ""},
		{"nodes=n1:ppn=2+n1:ppn=2", inGroups(onN1, onN1), ""},
		{"nodes=10.0.0.7", inGroups(edited(onHosts(1, 1), func(g *Group) { g.Host = "10.0.0.7" })), ""},
		{"nodes=2:fast#shared", inGroups(fast), ""},
		{"nodes=2#fast#excl", Request{Groups: []Group{fast}, Exclusive: true}, ""},
		{"nodes=1:gpus=0", inGroups(onHosts(1, 1)), ""},
		{"nodes=2:ppn=4:gpus=2:shared", inGroups(withGPUs), "ignored shared"},
		{"nodes=2:ppn=4,gpus=2", inGroups(withGPUs), ""},
		{"nodes=2:ppn=4:gpus=2,gpus=1", inGroups(withGPUs), "ignored gpus=1"},
		{"nodes=1:ncpus=8:mem=1gb", inGroups(edited(onHosts(1, 8), func(g *Group) { g.Memory = 1 << 30 })), ""},
		{"nodes=2,feature=fast", inGroups(fast), ""},
	})
}

func TestProcessorCounts(t *testing.T) {
	ranks := func(count, ranks, depth int) Group {
		return Group{Count: count, Cores: ranks * depth, Ranks: ranks, Threads: depth, Spread: true}
	}
	oneGPU := edited(anywhere(1, 1), func(g *Group) { g.GPUs = 1 })
	checkParse(t, Torque, []parseCase{
		{"procs=6", inGroups(anywhere(6, 1)), ""},
		{"nodes=1:ppn=2,procs=3", inGroups(onHosts(1, 2), anywhere(3, 1)), ""},
		{"procs=3,nodes=1:ppn=2", inGroups(onHosts(1, 2), anywhere(3, 1)), ""},
		{"ncpus=3", inGroups(anywhere(1, 3)), ""},
		{"gpus=1", inGroups(oneGPU), ""},
		{"procs=3,gpus=1", inGroups(oneGPU, anywhere(2, 1)), "approximated gpus=1"},
		{"procs=5,tpn=2", inGroups(ranks(2, 2, 1), ranks(1, 1, 1)), ""},
		{"nodes=4,tpn=2", inGroups(ranks(2, 2, 1)), "approximated tpn=2"},
		{"nodes=2:ppn=4,tpn=2", inGroups(onHosts(2, 4)), "ignored tpn=2"},
		{"size=8,nodes=1", inGroups(anywhere(8, 1)), "approximated size=8"},
		{"mppwidth=8,mppnppn=4,mppdepth=2,nodes=1", inGroups(ranks(2, 4, 2)), "approximated mppwidth=8"},
		{"mppwidth=8,nodes=2", inGroups(onHosts(2, 1)), "ignored mppwidth=8"},
	})
}

func TestTasks(t *testing.T) {
	checkParse(t, Torque, []parseCase{
		{"-L=tasks=2", inGroups(anywhere(2, 1)), ""},
		{"-L=tasks=1:lprocs=4,-L=tasks=2:memory=1kb:gpus=1:feature=a", inGroups(anywhere(1, 4),
			edited(anywhere(2, 1), func(g *Group) { g.Memory, g.GPUs, g.Features = 1024, 1, []string{"a"} })), ""},
		{"-L=tasks=2:lprocs=all:place=node:swap=1kb",
			Request{Groups: []Group{edited(onHosts(2, 1), func(g *Group) { g.WholeHost = true })}, VirtualMemory: 2048},
			"approximated swap=1kb"},
		{"-L=tasks=2:place=socket=2:usecores:maxtpn=1", inGroups(onHosts(2, 1)), "ignored place=socket=2, ignored usecores"},
	})
}

func TestProWords(t *testing.T) {
	pro := func(groups ...Group) Request { return Request{Groups: groups, Pro: true} }
	four := Group{Count: 1, Cores: 4, Ranks: 1, Threads: 4}
	checkParse(t, Torque, []parseCase{
		{"select=ncpus=4,nodes=1", pro(four), ""},
		{"select=2:ncpus=4:mpiprocs=2:ompthreads=3:mem=1kb:ngpus=1+1:mpiprocs=0:host=n2", pro(
			Group{Count: 2, Cores: 4, Ranks: 2, Threads: 3, Memory: 1024, GPUs: 1},
			Group{Count: 1, Cores: 1, Threads: 1, Host: "n2"}), ""},
		{"select=2,place=scatter:excl", Request{Groups: []Group{onHosts(2, 1)}, Exclusive: true, Pro: true}, ""},
		{"select=2,place=pack:shared:group=rack", Request{Groups: []Group{anywhere(2, 1)}, Pack: true, Pro: true},
			"ignored group=rack"},
		{"select=4,nodes=2", pro(onHosts(2, 1)), "ignored select=4"},
		{"select=1:model=a+1:model=a,jobtype=b", Request{
			Groups: []Group{anywhere(1, 1), anywhere(1, 1)}, Pro: true, Site: resourceList("model=a,jobtype=b"),
		}, ""},
		{"ncpus=4,ngpus=2,wd=True",
			Request{Groups: []Group{edited(four, func(g *Group) { g.GPUs = 2 })}, Pro: true, StartInWorkDir: true}, ""},
	})
	checkParse(t, PBSPro, []parseCase{{"ncpus=4", pro(four), ""}})
}

func TestJobWideWords(t *testing.T) {
	checkParse(t, Torque, []parseCase{
		{"walltime=3600,cput=2:00,pcput=5",
			Request{Walltime: time.Hour, CPUTime: 2 * time.Minute, ProcessCPUTime: 5 * time.Second}, ""},
		{"mem=1k,pmem=2,vmem=3,pvmem=4,file=1w",
			Request{Memory: 1024, ProcessMemory: 2, VirtualMemory: 3, ProcessVirtualMemory: 4, FileSize: 8}, ""},
		{"nice=25,prologue=/p,epilogue=e", Request{Nice: 19, Prologue: "/p", Epilogue: "e"}, "approximated nice=25"},
		{"feature=", Request{}, ""},
		{"feature=a:b&c|d:!e",
			inGroups(edited(anywhere(1, 1), func(g *Group) { g.Features = []string{"a", "b", "c|d", "!e"} })), ""},
		{"host=n2", Request{Hosts: []string{"n2"}}, ""},
		{"hostlist=n1+n2^", Request{Hosts: []string{"n1", "n2"}}, ""},
		{"signal=SIGUSR1@5:00", Request{WarnSignal: "USR1", WarnBefore: 5 * time.Minute}, ""},
		{"signal=15", Request{WarnSignal: "TERM", WarnBefore: time.Minute}, ""},
		{"naccesspolicy=SINGLEJOB", Request{Exclusive: true}, ""},
		{"naccesspolicy=singleuser", Request{Exclusive: true}, "approximated naccesspolicy=singleuser"},
		{"excludenodes=a:n[08-10],-W x=EXCLUDENODES:b", Request{ExcludedHosts: []string{"a", "n08", "n09", "n10", "b"}}, ""},
		{"gpus=2:shared", Request{Groups: withGPUs(anywhere(1, 1), 2)}, "ignored shared"},
		{"depend=afterok:1,-W x=depend:afterany:2", Request{}, ""},
		{"-W x=FLAGS:ADVRES:course.1", Request{Site: resourceList("advres=course.1")}, ""},
		{"qos=high,gres=matlab+2", Request{Site: resourceList("qos=high,gres=matlab+2")}, ""},
		{
			"-W x=NACCESSPOLICY:SINGLEJOB;nmatchpolicy:exactnode;HOSTLIST:n1;QOS=high;GRES:gpu@1;DDISK:5",
			Request{
				Groups: withGPUs(anywhere(1, 1), 1), Exclusive: true, Hosts: []string{"n1"}, Site: resourceList("qos=high,ddisk=5"),
				GPUGres: Resource{Name: "gres", Value: "gpu@1"},
			},
			"",
		},
	})
}

func TestRefusalSaysWhereReadingStops(t *testing.T) {
	for value, want := range map[string]string{
		"1+": "ends too early", "1:ppn= ": "ends too early", "1 2": `from "2" on`, "1::a": `from ":a" on`,
		`1:a="b`: `from "\"b" on`, "1#": "ends too early",
	} {
		if _, err := parseExpression(value, nodesForm); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", value, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for fault, lists := range map[Fault][]string{
		UnknownResource: {"memory=1gb", "nodes=1,ppn=2", "jobfs=1gb", "select=1,Walltime=5"},
		ForeignResource: {"elapstim_req=1:00", "select=1,cpunum_job=4"},
		Conflict:        {"nodes=1,ncpus=2", "-L=tasks=1,mem=1gb", "-L=tasks=1,procs=2"},
		BadValue: {"nodes=", "nodes=0", "nodes=-1", "nodes=1.5", "nodes=1+", "nodes=1:ppn=0", "nodes=1:ppn=x",
			"nodes=1:walltime=1:00", "nodes=99999999999999999999", "nodes=100000:ppn=100000",
			"mppwidth=9999999,mppdepth=9999999", "procs=0", "nodect=2", "procct=2", "neednodes=2", "nice=-1", "epilogue=",
			"signal=NOSUCH@5", "wd=maybe", "mppmem=lots", "select=0", "select=1:fast", "select=1#excl", "place=pack:scatter",
			"place=near", "gpus=2:k80", "gpus=:shared", "-L=lprocs=2", "-L=tasks=1:colour=blue", "-L=tasks=9:swap=4000pb"},
	} {
		for _, text := range lists {
			list := resourceList(text)
			_, _, err := Parse(list, Torque)
			refusal, ok := errors.AsType[*Error](err)
			if !ok || refusal.Fault != fault || !strings.Contains(text, refusal.Resource+"=") {
				t.Errorf("Parse(%q) = %#v, want fault %d", text, err, fault)
			}
		}
	}
}

func TestRefusalGivesPlaceAndWayOut(t *testing.T) {
	_, _, err := Parse([]Resource{{"ppn", "8", Position{"j.sh", 2, 17}}}, Torque)
	const want = "j.sh:2:17: ppn=8: refused: no such resource; ppn is a part of nodes: write nodes=N:ppn=P, with a colon"
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

// FuzzParse checks that whatever is accepted can be placed, and means the same in its stored spelling.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"nodes=2:ppn=4:gpus=1:shared+n1#excl,procs=3,gpus=2", "select=2:ncpus=4:mem=1.5gb+1:a='b',place=scatter",
		"mem=1.1gib,walltime=1-2:3", "-L=tasks=2:lprocs=all:swap=1gb", "-W x=HOSTLIST:a;SIGNAL:15@9",
		"mppwidth=9,mppnppn=2,ngpus=3", "nodes=3,tpn=2,feature=a|b",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		list := resourceList(text)
		request, _, err := Parse(list, Torque)
		if err != nil {
			return
		}
		if n := request.Processors(); n < 1 || n > maxCount {
			t.Errorf("%d processors", n)
		}
		for _, g := range request.Groups {
			if g.Count < 1 || g.Cores < 1 || g.Threads < 1 || request.ChunkMemory(g) < 0 {
				t.Errorf("%+v cannot be placed", g)
			}
		}
		for i, r := range list {
			if stored, err := Canonical(r); err == nil {
				list[i].Value = stored
			}
		}
		again, _, err := Parse(list, Torque)
		request.Site, again.Site, request.sources, again.sources = nil, nil, nil, nil
		request.unmet, again.unmet = nil, nil
		if diff := cmp.Diff(request, again, cmp.AllowUnexported(Request{})); err != nil || diff != "" {
			t.Errorf("the stored list gives %v (-written +stored):\n%s", err, diff)
		}
	})
}
