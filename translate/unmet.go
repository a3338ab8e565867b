package translate

import (
	"slices"
	"strings"
)

// unmet is a word that decides when, how often or where a job runs, and that the request does not carry.
type unmet struct {
	Finding
	// siteName is the resource's name if a site can give it a meaning.
	siteName string
}

// Refusals returns a finding for each word that decides when, how often or where the job runs, and that nothing would
// honour. A job that has one must not be admitted. [Parse] does not fail on them, so that a job which was admitted
// earlier, or which has the word from a queue's default, can still be read.
// isMapped reports whether the site has said what a resource becomes.
func (r *Request) Refusals(isMapped func(name string) bool) []Finding {
	var findings []Finding
	for _, word := range r.unmet {
		if word.siteName == "" || !isMapped(word.siteName) {
			word.Cause = NotHonoured
			findings = append(findings, word.Finding)
		}
	}
	return findings
}

// cannotHonour leaves r out of the request, and has admission refuse it.
func (p *parser) cannotHonour(r Resource, why Problem) {
	p.note(Ignored, r, why)
	p.refuseLast()
}

// cannotHonourTerm is cannotHonour for one part of r.
func (p *parser) cannotHonourTerm(r Resource, t term, why Problem) {
	p.noteTerm(Ignored, r, t, why)
	p.refuseLast()
}

func (p *parser) refuseLast() {
	refusal := p.findings[len(p.findings)-1]
	refusal.Level = Refused
	p.request.unmet = append(p.request.unmet, unmet{Finding: refusal})
}

// judgeSiteResources finds the decisive words among those that are left to the backends, none of which acts on them.
func (p *parser) judgeSiteResources() {
	for _, r := range p.request.Site {
		if why := whyDecisive(r); why != nil {
			p.request.unmet = append(p.request.unmet, unmet{r.finding(Refused, why), r.Name})
		}
	}
}

// whyDecisive returns why a job cannot run without the site resource, or nil if it can.
func whyDecisive(r Resource) error {
	byProperty := NotHonoured.Because("hosts are not chosen by this").
		Advise("ask for a property with feature=, or name hosts with hostlist=")
	switch r.Name {
	case "arch", "opsys", "os":
		if r.Value == "" || strings.EqualFold(r.Value, "linux") {
			return nil
		}
		return byProperty
	case "nodeset", "reqattr", "minprocspeed", "gmetric", "image", "latency", "subnode", "subnode_list", "nodemask",
		"mppnodes", "mpphost", "mpplabels", "mpparch", "vnode", "aoe", "rmtype", "tid":
		return byProperty
	case "geometry", "taskdistpolicy", "trl", "procs_bitmap", "taskspn":
		return NotHonoured.Because("ranks are not laid out by this").
			Advise("ask for nodes=N:ppn=P, with + between unlike groups")
	case "deadline", "termtime":
		return NotHonoured.Because("a job cannot be given a time by which it ends").Advise("use -a and walltime")
	case "spriority":
		return NotHonoured.Because("a job cannot be put ahead of all others").Advise("use -p, or ask an operator for qrun")
	case "queuejob":
		waits, err := parseSwitch(r.Value)
		if waits && err == nil {
			return nil
		}
		return NotHonoured.Because("a job always waits for its turn").Advise("check with showbf what can start at once")
	case "retrycount", "retrycc", "wcrequeue":
		return NotHonoured.Because("a job is run again only after a failure of its node, or by qrerun").
			Advise("submit another with depend=afternotok")
	case "trig":
		return NotHonoured.Because("there are no triggers").Advise("use depend= or epilogue=")
	case "termsig":
		return NotHonoured.Because("a job is always ended with SIGTERM").Advise("ask for a warning with signal=")
	case "stagein":
		return NotHonoured.Because("files are not copied by this").Advise("use -W stagein=")
	case "hostlist", "excludenodes", "naccesspolicy", "depend", "nodes", "procs", "tpn", "flags", "jobflags":
		// Only a term of select brings these here.
		return NotHonoured.Because("a resource of the whole job").Advise("put a comma before it, not a colon")
	}
	return nil
}

// checkReplaced refuses a choice of hosts that -W x= and -l, or two extensions, give differently.
func (p *parser) checkReplaced(r Resource) {
	choosesHosts := slices.Contains([]string{"feature", "hostlist", "gres", "advres"}, r.Name)
	if choosesHosts && r.Value != p.given[r.Name].Value {
		p.cannotHonour(r, NotHonoured.Because("a later %s would replace it", r.Name).Advise("write both in one value"))
	}
}
