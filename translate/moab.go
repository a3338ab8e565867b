package translate

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxFeatures keeps a list of properties, which every group gets a copy of, small.
const maxFeatures = 64

func tooManyFeatures() error { return fmt.Errorf("more than %d properties", maxFeatures) }

// defaultWarning is Moab's notice for a signal= without a time.
const defaultWarning = time.Minute

func splitAny(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

// extensions turns the "NAME:VALUE;..." of -W x= into the resources that mean the same.
func (p *parser) extensions(r Resource) (twins []Resource) {
	for _, entry := range splitAny(r.Value, ";") {
		entry = strings.Trim(entry, ` "'`)
		name, value := entry, ""
		if i := strings.IndexAny(entry, ":="); i >= 0 {
			name, value = entry[:i], entry[i+1:]
		}
		written := Resource{Name: Extensions, Value: entry, Position: r.Position}
		switch name = strings.ToLower(name); name {
		case "":
		case "naccesspolicy", "hostlist", "partition", "gres", "advres", "qos", "flags", "feature", "signal", "software":
			twins = append(twins, Resource{Name: name, Value: value, Position: r.Position})
		case "nmatchpolicy":
			if p.exactNodes = strings.EqualFold(value, "exactnode"); !p.exactNodes {
				p.note(Ignored, written, "only exactnode has a counterpart; ask for procs= to share hosts")
			}
		default:
			p.note(Ignored, written, "this extension of Moab and Maui has no counterpart")
		}
	}
	return twins
}

// features reads properties that must all be there, as "a:b" or "a&b". Each may be a choice, "a|b".
func (p *parser) features(r Resource, text string) ([]string, error) {
	var all []string
	for _, feature := range splitAny(text, ":&,+ ") {
		feature = strings.Join(splitAny(strings.Trim(feature, `[]()'"`), "|"), "|")
		switch {
		case strings.Contains(feature, "!"):
			p.noteTerm(Ignored, r, term{Name: feature}, "a property cannot be excluded; name those that will do, as in a|b")
		case feature != "":
			all = append(all, feature)
		}
	}
	if len(all) > maxFeatures {
		return nil, tooManyFeatures()
	}
	return all, nil
}

func (p *parser) readHosts(r Resource) {
	// Moab marks a list to choose from with ^, and one that may be added to with *.
	list := strings.TrimRight(r.Value, "^*")
	if strings.HasSuffix(r.Value, "*") {
		p.note(Approximated, r, "the job uses no host outside the list")
	}
	for _, entry := range splitAny(list, "+, ") {
		for _, host := range splitAny(entry, ":") {
			if !isNumber(host) && !strings.HasPrefix(host, "ppn=") {
				p.request.Hosts = append(p.request.Hosts, host)
			} else {
				p.noteTerm(Ignored, r, term{Name: entry}, "a host list gives no counts; ask for nodes=HOST:ppn=N")
			}
		}
	}
}

func (p *parser) readAccessPolicy(r Resource) {
	switch strings.ToLower(r.Value) {
	case "shared":
	case "singlejob":
		p.request.Exclusive = true
	case "singletask":
		p.request.Exclusive = true
		p.note(Approximated, r, "the job has its hosts to itself, as with singlejob")
	default:
		p.note(Ignored, r, "hosts are shared with any job; ask for naccesspolicy=singlejob to share with none")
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
		return errors.New("no such signal; write a name or a number and the seconds of notice, as in SIGTERM@300")
	}
	p.request.WarnSignal, p.request.WarnBefore = name, defaultWarning
	if timed {
		p.request.WarnBefore, err = parseTime(before)
	}
	return err
}
