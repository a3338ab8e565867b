package translate

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// defaultWarning is Moab's notice for a signal= without a time.
const defaultWarning = time.Minute

func splitAny(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

// extensions turns the "NAME:VALUE;..." of -W x= into the resources that mean the same.
func (p *parser) extensions(r Resource) (twins []Resource) {
	for _, entry := range splitAny(r.Value, ";") {
		entry = strings.Trim(entry, ` "'`)
		name, value := CutExtension(entry)
		written := Resource{Name: Extensions, Value: entry, Position: r.Position}
		switch {
		case entry == "":
		case name == "nmatchpolicy":
			p.exactNodes = strings.EqualFold(value, "exactnode")
			if !p.exactNodes {
				p.cannotHonour(written,
					NotHonoured.Because("only exactnode has a counterpart").Advise("ask for procs= to share hosts"))
			}
		case strings.Contains(value, ",") && !TakesList(name):
			p.cannotHonour(written, NotHonoured.Because("this extension takes one value").Advise("put ; between extensions"))
		case isExtension(name):
			twins = append(twins, Resource{Name: name, Value: value, Position: r.Position})
		case Known(name):
			p.cannotHonour(written, NotHonoured.Because("this is no extension").Advise("write -l %s=VALUE", name))
		default:
			p.cannotHonour(written,
				NotHonoured.Because("no such extension of Moab or Maui is known").Advise("correct or drop it"))
		}
	}
	return twins
}

// CutExtension splits one entry of -W x= into its name, in lower case, and its value.
func CutExtension(entry string) (name, value string) {
	name = entry
	if i := strings.IndexAny(entry, ":="); i >= 0 {
		name, value = entry[:i], entry[i+1:]
	}
	return strings.ToLower(name), value
}

// ExtensionValues returns the values that a -W x= gives to one extension, whose name is in lower case.
func ExtensionValues(extensions, wanted string) []string {
	var values []string
	for _, entry := range splitAny(extensions, ";") {
		if name, value := CutExtension(strings.Trim(entry, ` "'`)); name == wanted {
			values = append(values, strings.Trim(value, `"'`))
		}
	}
	return values
}

// WithoutExtension returns a -W x= less the entries of one extension, whose name is in lower case.
func WithoutExtension(extensions, unwanted string) string {
	names := func(entry string) bool { return len(ExtensionValues(entry, unwanted)) > 0 }
	return strings.Join(slices.DeleteFunc(strings.Split(extensions, ";"), names), ";")
}

// isExtension reports whether -W x= may give the resource.
func isExtension(name string) bool {
	switch name {
	case "nodes", "neednodes", "select", "place", "wd", "tpn", "gpus", "prologue", "epilogue":
		return false
	}
	return kindOf(name) == textKind
}

// TakesList reports whether a resource's value may hold commas.
func TakesList(name string) bool {
	return slices.Contains([]string{"hostlist", "excludenodes", "feature", "mppnodes", "depend", "flags", "jobflags"},
		name)
}

func (p *parser) readAccessPolicy(r Resource) {
	switch strings.ToLower(r.Value) {
	case "shared":
	case "singlejob":
		p.request.Exclusive = true
	case "singletask", "singleuser", "singlegroup", "singleaccount", "singleclass", "uniqueuser":
		p.request.Exclusive = true
		p.note(Approximated, r, Reinterpreted.Because("the job has its hosts to itself, as with singlejob"))
	default:
		p.cannotHonour(r, NotHonoured.Because("no such policy is known").Advise("write shared or singlejob"))
	}
}

// readFlags reads Moab's job flags. All that follows ADVRES is the name of a reservation.
func (p *parser) readFlags(r Resource) {
	flags := splitAny(r.Value, ":,+ ")
	for i, flag := range flags {
		switch strings.ToLower(flag) {
		case "advres":
			if len(flags) != i+2 || p.has("advres") {
				p.cannotHonour(r,
					NotHonoured.Because("a job can be tied to one reservation, by its name").Advise("write advres=NAME"))
				return
			}
			p.leaveToSite(r, term{Name: "advres", Values: flags[i+1:]})
			return
		case "allprocs", "dedicated":
			p.request.Exclusive = true
			p.noteTerm(Approximated, r, term{Name: flag},
				Reinterpreted.Because("the job has its hosts to itself, as with naccesspolicy=singlejob"))
		case "backfill", "preemptee", "restartable", "suspendable":
			p.noteTerm(Ignored, r, term{Name: flag}, NoEffect.Because("it only permits what the site's own policy decides"))
		default:
			p.cannotHonourTerm(r, term{Name: flag},
				NotHonoured.Because("this flag of Moab and Maui has no counterpart").Advise("drop it"))
		}
	}
}

// readSignal reads "SIGNAL[@TIME]".
func (p *parser) readSignal(r Resource) (err error) {
	name, before, timed := strings.Cut(r.Value, "@")
	if number, err := strconv.ParseUint(name, 10, 8); err == nil {
		name = unix.SignalName(syscall.Signal(number))
	}
	name = strings.TrimPrefix(strings.ToUpper(name), "SIG")
	if unix.SignalNum("SIG"+name) == 0 {
		return UnknownName.Because("no such signal").
			Advise("write a name or a number and the seconds of notice, as in SIGTERM@300")
	}
	p.request.WarnSignal, p.request.WarnBefore = name, defaultWarning
	if timed {
		p.request.WarnBefore, err = parseTime(before)
	}
	return err
}
