package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/hostrange"
)

const (
	// maxFeatures keeps a list of properties, which every group gets a copy of, small.
	maxFeatures = 64
	// maxExcluded bounds the names that each host is compared with.
	maxExcluded = 4096
)

func tooManyFeatures() error { return fmt.Errorf("more than %d properties", maxFeatures) }

// features reads properties that must all be there, as "a:b" or "a&b". Each may be a choice, "a|b", and "!a" is met by
// a host that lacks a.
func (p *parser) features(r Resource, text string) ([]string, error) {
	var all []string
	for _, written := range splitAny(text, ":&,+ ") {
		choices := splitAny(withoutBrackets(strings.Trim(written, `'"`)), "|")
		switch {
		case slices.ContainsFunc(choices, isNoProperty):
			const form = "write properties as a:b for both, a|b for either and !a for a host without a"
			p.cannotHonourTerm(r, term{Name: written}, Problem{Cause: NotHonoured, Fix: form})
		case len(choices) > 0:
			all = append(all, strings.Join(choices, "|"))
		}
	}
	if len(all) > maxFeatures {
		return nil, tooManyFeatures()
	}
	return all, nil
}

// addFeatures takes in a feature= inside -L or select.
func (p *parser) addFeatures(r Resource, g *Group, t term) error {
	more, err := p.features(r, t.value())
	g.Features = append(g.Features, more...)
	if len(g.Features) > maxFeatures {
		return tooManyFeatures()
	}
	return err
}

func withoutBrackets(text string) string {
	if len(text) > 1 && slices.Contains([]string{"()", "[]"}, text[:1]+text[len(text)-1:]) {
		return text[1 : len(text)-1]
	}
	return text
}

func isNoProperty(choice string) bool {
	name := strings.TrimPrefix(choice, "!")
	return name == "" || strings.ContainsAny(name, "!()[]")
}

func (p *parser) readHosts(r Resource) {
	if r.Name == "host" && p.has("hostlist") && p.given["hostlist"].Value != r.Value {
		p.cannotHonour(r, NotHonoured.Because("hostlist already names the job's hosts").Advise("drop one of them"))
	}
	// Moab marks a list to choose from with ^, and one that may be added to with *.
	if strings.HasSuffix(r.Value, "*") {
		p.cannotHonour(r,
			NotHonoured.Because("a host list cannot be added to").Advise("ask for nodes=HOST+N to have that host and N more"))
	}
	for _, entry := range splitAny(strings.TrimRight(r.Value, "^*"), "+, ") {
		for _, host := range splitAny(entry, ":") {
			if !isNumber(host) && !strings.HasPrefix(host, "ppn=") {
				p.request.Hosts = append(p.request.Hosts, host)
			} else {
				p.cannotHonourTerm(r, term{Name: entry},
					NotHonoured.Because("a host list gives no counts").Advise("ask for nodes=HOST:ppn=N"))
			}
		}
	}
}

// readExcluded reads Moab's "n1:n2:n[5-8]".
func (p *parser) readExcluded(r Resource) {
	list := strings.Join(splitAny(r.Value, `:+ '"`), ",")
	hosts, err := hostrange.Expand(list, maxExcluded-len(p.request.ExcludedHosts))
	if err != nil || slices.ContainsFunc(hosts, func(host string) bool { return !isPlainName(host) }) {
		const form = "write up to %d hosts with : between them, and ranges as n[5-8]"
		p.cannotHonour(r, Problem{Cause: NotHonoured}.Advise(form, maxExcluded))
		return
	}
	p.request.ExcludedHosts = append(p.request.ExcludedHosts, hosts...)
}

// SameHost compares host names, ignoring case, and the domain if only one has it.
func SameHost(a, b string) bool {
	shortA, _, longA := strings.Cut(a, ".")
	shortB, _, longB := strings.Cut(b, ".")
	if longA && longB {
		return strings.EqualFold(a, b)
	}
	return strings.EqualFold(shortA, shortB)
}

// HasHost reports whether one of the names stands for the host.
func HasHost(names []string, host string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return SameHost(name, host) })
}

// MeetsFeature reports whether a host meets an entry of [Group.Features]. has says whether it has one property.
func MeetsFeature(entry string, has func(property string) bool) bool {
	for choice := range strings.SplitSeq(entry, "|") {
		property, negated := strings.CutPrefix(choice, "!")
		if has(property) != negated {
			return true
		}
	}
	return false
}
