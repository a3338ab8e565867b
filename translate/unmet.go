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
func (p *parser) cannotHonour(r Resource, reason string) {
	p.note(Ignored, r, reason)
	p.refuseLast()
}

// cannotHonourTerm is cannotHonour for one part of r.
func (p *parser) cannotHonourTerm(r Resource, t term, reason string) {
	p.noteTerm(Ignored, r, t, reason)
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
		reason := whyDecisive(r)
		if reason != "" {
			p.request.unmet = append(p.request.unmet, unmet{refuse(BadValue, r, reason).Finding, r.Name})
		}
	}
}

// whyDecisive returns why a job cannot run without the site resource, or nothing if it can.
func whyDecisive(r Resource) string {
	const byProperty = "hosts are not chosen by this; ask for a property with feature=, or name hosts with hostlist="
	switch r.Name {
	case "arch", "opsys", "os":
		if r.Value == "" || strings.EqualFold(r.Value, "linux") {
			return ""
		}
		return byProperty
	case "nodeset", "reqattr", "minprocspeed", "gmetric", "image", "latency", "subnode", "subnode_list", "nodemask",
		"mppnodes", "mpphost", "mpplabels", "mpparch", "vnode", "aoe", "rmtype", "tid":
		return byProperty
	case "geometry", "taskdistpolicy", "trl", "procs_bitmap", "taskspn":
		return "ranks are not laid out by this; ask for nodes=N:ppn=P, with + between unlike groups"
	case "deadline", "termtime":
		return "a job cannot be given a time by which it ends; use -a and walltime"
	case "spriority":
		return "a job cannot be put ahead of all others; use -p, or ask an operator for qrun"
	case "queuejob":
		waits, err := parseSwitch(r.Value)
		if waits && err == nil {
			return ""
		}
		return "a job always waits for its turn; check with showbf what can start at once"
	case "retrycount", "retrycc", "wcrequeue":
		return "a job is run again only after a failure of its node, or by qrerun; submit another with depend=afternotok"
	case "trig":
		return "there are no triggers; use depend= or epilogue="
	case "termsig":
		return "a job is always ended with SIGTERM; ask for a warning with signal="
	case "stagein":
		return "files are not copied by this; use -W stagein="
	case "hostlist", "excludenodes", "naccesspolicy", "depend", "nodes", "procs", "tpn", "flags", "jobflags":
		// Only a term of select brings these here.
		return "a resource of the whole job; put a comma before it, not a colon"
	}
	return ""
}

// checkReplaced refuses a choice of hosts that -W x= and -l, or two extensions, give differently.
func (p *parser) checkReplaced(r Resource) {
	choosesHosts := slices.Contains([]string{"feature", "hostlist", "gres", "advres"}, r.Name)
	if choosesHosts && r.Value != p.given[r.Name].Value {
		p.cannotHonour(r, "a later "+r.Name+" would replace it; write both in one value")
	}
}
