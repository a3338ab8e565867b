package translate

import (
	"slices"
	"strings"
)

// isPlainName reports whether a name has nothing that Slurm reads as an operator, a count, a range, a list or a path.
func isPlainName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && !strings.ContainsRune(digits+"_-.", r)
	})
}

// checkName refuses r unless name is plain.
func (t *slurmer) checkName(r Resource, what, name string) bool {
	plain := isPlainName(name)
	if !plain {
		t.note(Refused, r, BadSlurmName.Because("%.80q cannot be the name of a %s on Slurm", name, what).
			Advise("write only letters, digits, _, - and ."))
	}
	return plain
}

// constraintsFor returns the constraint that asks for all features, and for those of the site resources.
// Its terms are sorted, so that groups which list the same features in another order come out alike.
func (t *slurmer) constraintsFor(features []string) string {
	terms := slices.Clone(t.constraints)
	for _, choice := range features {
		if isNegated(choice) {
			continue // It becomes a list of excluded nodes.
		}
		if term := t.constraintTerm(t.featureSource(choice), choice); term != "" {
			terms = append(terms, term)
		}
	}
	slices.Sort(terms)
	terms = slices.Compact(terms)
	for i, term := range terms {
		if len(terms) > 1 && strings.Contains(term, "|") {
			terms[i] = "(" + term + ")"
		}
	}
	return strings.Join(terms, "&")
}

func (t *slurmer) featureSource(choice string) Resource {
	if r := t.source("feature"); strings.Contains(r.Value, choice) {
		return r
	}
	return t.layoutSource()
}

// constraintTerm maps "a" or "a|b". What the site maps a name to may be an expression; what a user wrote may not.
func (t *slurmer) constraintTerm(r Resource, choice string) string {
	var targets []string
	names := strings.Split(choice, "|")
	for _, name := range names {
		switch target, mapped := t.site.Features[name]; {
		case !mapped:
			if t.checkName(r, "feature", name) {
				targets = append(targets, name)
			}
		case target == "":
			f := Finding{Level: Ignored, Position: r.Position, Subject: name, Attribute: ResourcePrefix + name}
			t.add(f.Explain(NoEffect.Because("the site drops this property on Slurm")))
		case len(names) > 1 && strings.ContainsAny(target, "&,[(*"):
			t.note(Refused, r, BadSlurmName.Because("%s stands for %s on Slurm, which cannot be one of several choices", name,
				target).Advise("ask for one of them"))
		default:
			targets = append(targets, target)
		}
	}
	return strings.Join(targets, "|")
}
