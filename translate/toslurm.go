package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ToSlurm says what to ask Slurm for. Together with those of [Parse], its findings have a line for each resource.
// If one of them is [Refused], the job must not be submitted. Those for the account and the priority have the
// subjects "-A NAME" and "-p N", and no position.
//
// Slurm has no counterpart of file, nice, signal, cput, pcput, prologue and epilogue, and counts time in minutes. The
// findings take it that the caller wraps the script in one that sees to these.
func ToSlurm(in SlurmInput, site SlurmSite) (SlurmJob, []Finding) {
	t := &slurmer{request: in.Request.WithGPUsAsGres(), site: site, noted: map[Resource]bool{}, seen: map[Finding]bool{}}
	t.job = SlurmJob{
		Name: in.Name, Partition: site.Partition, Minutes: int((in.Request.Walltime + time.Minute - 1) / time.Minute),
	}
	if site.GPUPartition != "" && slices.ContainsFunc(in.Request.Groups, func(g Group) bool { return g.GPUs > 0 }) {
		t.job.Partition = site.GPUPartition
	}
	t.setAccount(in.Account)
	t.setPriority(in.Priority)
	t.standInVirtualMemory()
	t.readSiteResources()
	t.layOut()
	t.addGres()
	t.explainRest()
	return t.job, t.findings
}

// slurmer builds a Slurm job from its own copy of a request.
type slurmer struct {
	request  Request
	site     SlurmSite
	job      SlurmJob
	findings []Finding
	// noted has the resources that a finding speaks of as a whole, and seen keeps a finding from coming twice.
	noted map[Resource]bool
	seen  map[Finding]bool

	// What site resources add to every part.
	constraints []string
	gres        []Generic
}

func (t *slurmer) add(f Finding) {
	if !t.seen[f] {
		t.seen[f] = true
		t.findings = append(t.findings, f)
	}
}

func (t *slurmer) exact(r Resource, reason string) { t.note(Exact, r, Problem{Why: reason}) }

func (t *slurmer) note(level Level, r Resource, why error) {
	f := r.finding(level, why)
	t.noted[r] = true
	if r.Value == "" {
		f.Subject = r.Name
	}
	t.add(f)
}

// source returns the entry of the first of names that counts. A request that was not parsed has only the name.
func (t *slurmer) source(names ...string) Resource {
	for _, name := range names {
		for _, s := range t.request.sources {
			if s.Name == name && s.Level != Ignored {
				return s.Resource
			}
		}
	}
	return Resource{Name: names[0]}
}

// layoutSource returns the entry that shaped the groups.
func (t *slurmer) layoutSource() Resource {
	if r := t.source(Tasks, "select", "procs", "mppwidth", "size", "nodes", "ncpus"); r.Value != "" {
		return r
	}
	return Resource{Name: "nodes"}
}

func (t *slurmer) setAccount(account string) {
	if account == "" {
		return
	}
	t.job.Account = renamed(t.site.Accounts, account)
	f := Finding{Level: Exact, Subject: "-A " + account, Attribute: AccountAttribute}
	f.Reason = "becomes --account=" + t.job.Account
	if t.job.Account == "" {
		f.Level = Ignored
		f = f.Explain(NoEffect.Because("the site drops this account; the job runs under its owner's default one"))
	}
	t.add(f)
}

func (t *slurmer) setPriority(priority int) {
	f := Finding{Subject: "-p " + strconv.Itoa(priority), Attribute: PriorityAttribute}
	switch {
	case priority < 0:
		t.job.Nice = -priority
		f.Level, f.Reason = Exact, fmt.Sprintf("becomes --nice=%d, which lowers the priority too", t.job.Nice)
		t.add(f)
	case priority > 0:
		f.Level = Ignored
		t.add(f.Explain(NoEffect.Because("only Slurm's administrators may raise a priority").
			Advise("give your other jobs a negative -p instead")))
	}
}

func renamed(names map[string]string, name string) string {
	if target, mapped := names[name]; mapped {
		return target
	}
	return name
}

// standInVirtualMemory keeps a job that names only virtual memory from getting Slurm's default, which is often tiny.
// Beside real memory of any kind it is a generous ceiling, which as a request no node might meet.
func (t *slurmer) standInVirtualMemory() {
	r := &t.request
	hasReal := r.Memory > 0 || r.ProcessMemory > 0 ||
		slices.ContainsFunc(r.Groups, func(g Group) bool { return g.Memory > 0 })
	standIn := func(source Resource, virtual int64, actual *int64, like string) {
		const unlimited = "Slurm sets no limit on virtual memory, and "
		if source.Name == Tasks {
			source = Resource{Name: "swap", Position: source.Position}
		}
		if virtual > 0 && hasReal {
			t.note(Ignored, source, Overridden.Because(unlimited+"the job's real memory is given"))
		} else if virtual > 0 {
			*actual = virtual
			t.note(Approximated, source,
				Reinterpreted.Because(unlimited+"the amount is asked for as real memory, like %s", like))
		}
	}
	standIn(t.source("vmem", Tasks), r.VirtualMemory, &r.Memory, "mem")
	standIn(t.source("pvmem"), r.ProcessVirtualMemory, &r.ProcessMemory, "pmem")
	if r.ChunkVirtualMemory > 0 && !hasReal {
		r.giveEachChunk(r.ChunkVirtualMemory)
		r.Memory = 0
	}
}

// explainRest gives a finding to each entry that has none yet.
func (t *slurmer) explainRest() {
	if t.request.CPUTime > 0 {
		t.note(Approximated, t.source("cput"), Reinterpreted.Because("the limit applies to each process, not to their sum"))
	}
	for _, s := range t.request.sources {
		if s.Level == Exact && !t.noted[s.Resource] {
			t.exact(s.Resource, t.outcome(s.Name))
		}
	}
}

// outcome says what an entry that is carried over exactly becomes.
func (t *slurmer) outcome(name string) string {
	switch name {
	case "walltime":
		if t.job.Minutes == 0 {
			return "the partition's default time limit applies"
		}
		if t.request.Walltime%time.Minute == 0 {
			return fmt.Sprintf("becomes --time=%d, in minutes", t.job.Minutes)
		}
		return fmt.Sprintf("becomes --time=%d, in minutes; the job's wrapper keeps to the second", t.job.Minutes)
	case "pcput", "file":
		return "the job's wrapper sets this limit on each process"
	case "nice", "signal", "prologue", "epilogue", "wd":
		return "the job's wrapper sees to it"
	case "cput", "vmem", "pvmem":
		return "zero is no limit"
	case "ompthreads":
		return "becomes NCPUS and OMP_NUM_THREADS"
	case "mem", "pmem":
		return t.becomes("--mem")
	case "gpus", "ngpus":
		return t.becomes("--gres")
	case "feature":
		return t.becomes("--constraint", "--exclude")
	case "host", "hostlist":
		return t.becomes("--nodelist", "--exclude")
	case "excludenodes":
		return t.becomes("--exclude")
	case "flags", "jobflags", "naccesspolicy":
		return t.becomes("--exclusive")
	}
	return t.becomes("--")
}

// becomes lists the options of the first few parts that start with one of the prefixes.
func (t *slurmer) becomes(prefixes ...string) string {
	const mostShown = 4
	isOther := func(option string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(option, prefix) })
	}
	var parts []string
	for _, p := range t.job.Parts[:min(len(t.job.Parts), mostShown)] {
		options := slices.DeleteFunc(p.Options(), isOther)
		if len(options) > 0 {
			parts = append(parts, strings.Join(options, " "))
		}
	}
	if len(t.job.Parts) > mostShown {
		parts = append(parts, "...")
	}
	return "becomes " + cmp.Or(strings.Join(parts, " : "), "Slurm's default")
}
