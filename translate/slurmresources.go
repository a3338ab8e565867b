package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

func slurmCount(g Generic) string { return fmt.Sprintf("%s:%d", g.Name, g.Count) }

// naturalTargets has what a site resource becomes if the site does not say.
var naturalTargets = map[string]string{"qos": toQOS, "advres": toReservation, "gres": toGres, "software": toLicense}

func (t *slurmer) readSiteResources() {
	resources := t.request.Site
	if policy := t.source("naccesspolicy"); policy.Value != "" && t.site.Resources[policy.Name] != "" {
		resources = slices.Concat(resources, []Resource{policy})
		if !strings.EqualFold(policy.Value, "shared") {
			t.request.Exclusive = strings.Contains(strings.ToLower(t.source("place").Value), "excl") ||
				strings.Contains(t.source("nodes").Value, "#excl")
		}
	}
	values := map[string]string{}
	for _, r := range resources {
		target := cmp.Or(t.site.Resources[r.Name], naturalTargets[r.Name])
		if earlier, repeated := values[r.Name]; repeated && target != "" && target != toIgnore {
			if earlier != r.Value {
				t.note(Refused, r,
					Contradictory.Because("on Slurm this holds for the whole job, so every chunk must give it the same value"))
			}
			continue
		}
		values[r.Name] = r.Value
		t.mapResource(r, target)
	}
}

func (t *slurmer) mapResource(r Resource, target string) {
	switch kind, name, _ := strings.Cut(target, "/"); kind {
	case toIgnore:
		t.note(Ignored, r, NoEffect.Because("the site ignores this resource on Slurm"))
	case toRefuse:
		t.note(Refused, r, NotHonoured.Because("the site does not allow this resource on Slurm").Advise("remove it"))
	case toQOS:
		t.setName(r, &t.job.QOS, "qos", t.site.QOS)
	case toAccount:
		t.setName(r, &t.job.Account, "account", t.site.Accounts)
	case toReservation:
		t.setName(r, &t.job.Reservation, "reservation", nil)
	case toPartition:
		t.setPartitions(r)
	case toConstraint:
		t.addConstraints(r)
	case toGres:
		t.gres = append(t.gres, t.counted(r, name)...)
	case toLicense:
		t.addLicenses(r, t.counted(r, name))
	default:
		t.leaveUnmapped(r)
	}
}

func (t *slurmer) leaveUnmapped(r Resource) {
	switch {
	case r.Name == "partition":
		t.checkPartition(r)
	case r.Name == Launcher && r.Value == Srun:
		t.exact(r, "Slurm has it")
	case t.site.RefuseUnknown:
		t.note(Refused, r, UnmappedResource.Because("nothing on Slurm stands for this resource").
			Advise("remove it, or ask the site to map it"))
	default:
		t.note(Ignored, r, UnmappedResource.Because("nothing on Slurm stands for this resource, unless the site maps it"))
	}
}

// checkPartition refuses a partition that Slurm has, unless the job's queue leads there anyway.
func (t *slurmer) checkPartition(r Resource) {
	reason := Overridden.Because("the queue decides the partition").Advise("choose another queue with -q")
	names := splitAny(r.Value, ":|")
	switch {
	case slices.Contains(names, cmp.Or(t.job.Partition, t.site.DefaultPartition)):
		t.exact(r, "it is the queue's partition")
	case t.site.IsPartition != nil && slices.ContainsFunc(names, t.site.IsPartition):
		t.note(Refused, r, reason)
	default:
		t.note(Ignored, r, reason)
	}
}

func (t *slurmer) setName(r Resource, field *string, option string, names map[string]string) {
	switch target, mapped := names[r.Value]; {
	case r.Value == "":
		t.note(Ignored, r, NoEffect.Because("it names no %s", option))
	case mapped && target == "":
		t.note(Ignored, r, NoEffect.Because("the site drops this %s on Slurm", option))
	case mapped || t.checkName(r, option, r.Value):
		*field = renamed(names, r.Value)
		t.exact(r, "becomes --"+option+"="+*field)
	}
}

// setPartitions reads Moab's "a:b", which is a choice.
func (t *slurmer) setPartitions(r Resource) {
	names := strings.Split(strings.ReplaceAll(r.Value, "|", ":"), ":")
	if !slices.ContainsFunc(names, func(name string) bool { return !t.checkName(r, "partition", name) }) {
		t.job.Partition = strings.Join(names, ",")
		t.exact(r, "becomes --partition="+t.job.Partition)
	}
}

// addConstraints asks for the feature that r's value names or, if that is true, for the one that r itself names.
func (t *slurmer) addConstraints(r Resource) {
	choice := r.Value
	if on, err := parseSwitch(r.Value); err == nil && !on {
		t.exact(r, "it asks for no feature")
		return
	} else if err == nil {
		choice = r.Name
	}
	term := t.constraintTerm(r, choice)
	if term != "" {
		t.constraints = append(t.constraints, term)
	}
	if !t.noted[r] {
		t.exact(r, "becomes "+cmp.Or(strings.Join(SlurmPart{Constraints: term}.Options(), ""), "no constraint"))
	}
}

// counted reads r's value as an amount of name, or of r itself, or else as a list of names with their counts.
func (t *slurmer) counted(r Resource, name string) []Generic {
	var list []Generic
	switch count, isAmount := parseAmount(r.Value); {
	case isAmount && (name != "" || naturalTargets[r.Name] == ""):
		list = []Generic{{cmp.Or(name, r.Name), count, r}}
		if name == "" && !t.checkName(r, "resource", r.Name) {
			return nil
		}
	case name != "":
		t.note(Refused, r,
			Malformed.Because("on Slurm this is an amount of %s", name).Advise("write a whole number or a size"))
		return nil
	default:
		list = t.countedList(r)
	}
	list = slices.DeleteFunc(list, func(c Generic) bool { return c.Count == 0 })
	if len(list) == 0 && !t.noted[r] {
		t.exact(r, "it asks for nothing")
	}
	return list
}

// parseAmount reads a count, a size or a switch.
func parseAmount(text string) (int64, bool) {
	if amount, err := parseBytes(text); err == nil {
		return amount, true
	}
	on, err := parseSwitch(text)
	if on {
		return 1, true
	}
	return 0, err == nil
}

func (t *slurmer) countedList(r Resource) []Generic {
	list, _, err := parseGenerics(r)
	if err != nil {
		t.note(Refused, r, err)
	}
	if slices.ContainsFunc(list, func(g Generic) bool { return !t.checkName(r, "resource", g.Name) }) {
		return nil
	}
	return list
}

func (t *slurmer) addLicenses(r Resource, licenses []Generic) {
	var names []string
	for _, license := range licenses {
		names = append(names, slurmCount(license))
	}
	if list := strings.Join(names, ","); list != "" {
		t.job.Licenses = strings.TrimPrefix(t.job.Licenses+","+list, ",")
		t.exact(r, "becomes --licenses="+list)
	}
}

// addGres puts the generic resources on each node of every part.
func (t *slurmer) addGres() {
	parts := t.job.Parts
	hasGPUs := slices.ContainsFunc(parts, func(p SlurmPart) bool { return p.GPUs > 0 })
	for _, c := range t.gres {
		if isGPU(c.Name) && hasGPUs {
			t.note(Ignored, c.Source, Overridden.Because("the job's GPUs are already given"))
			continue
		}
		for i := range parts {
			if isGPU(c.Name) {
				parts[i].GPUs = int(min(c.Count, maxCount))
			} else {
				parts[i].Gres = append(parts[i].Gres, slurmCount(c))
			}
		}
	}
	for _, c := range t.gres {
		switch {
		case t.noted[c.Source]:
		case len(parts) == 1 && parts[0].Tasks == 1:
			t.exact(c.Source, t.becomes("--gres"))
		default:
			t.note(Approximated, c.Source,
				Reinterpreted.Because("%s, which counts for each node, not for each task", t.becomes("--gres")))
		}
	}
}
