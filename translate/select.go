package translate

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

const (
	selectForm = "[COUNT:]NAME=VALUE[:NAME=VALUE...], with + between groups"
	placeForm  = "free, pack or scatter, then :shared or :excl"
)

func (p *parser) readSelect(r Resource) error {
	parts, err := parseParts(r.Value, selectForm)
	if err != nil {
		return err
	}
	for _, part := range parts {
		count, terms, err := part.leadingCount()
		if err != nil {
			return err
		}
		g := Group{Count: count, Cores: 1, Ranks: 1}
		for _, t := range terms {
			if err := p.chunkTerm(r, &g, t); err != nil {
				return fmt.Errorf("%s: %w", t, err)
			}
		}
		g.Threads = cmp.Or(g.Threads, g.Cores)
		p.selected = append(p.selected, g)
	}
	return nil
}

func (p *parser) chunkTerm(r Resource, g *Group, t term) (err error) {
	if t.bare() {
		return errors.New("a value is missing; the form is " + selectForm)
	}
	switch strings.ToLower(t.Name) {
	case "ncpus":
		g.Cores, err = parseCount(t.value(), 0)
		if g.Cores == 0 {
			g.Cores = 1
			p.noteTerm(Approximated, r, t, Reinterpreted.Because("a chunk has at least one core"))
		}
	case "mpiprocs":
		g.Ranks, err = parseCount(t.value(), 0)
	case "ompthreads":
		g.Threads, err = parseCount(t.value(), 1)
	case "ngpus", "gpus":
		g.GPUs, err = parseCount(t.value(), 0)
	case "mem":
		g.Memory, err = parseBytes(t.value())
	case "host", "vnode":
		if g.Host != "" && g.Host != t.value() {
			p.cannotHonourTerm(r, t, NotHonoured.Because("a chunk is on one host").Advise("put + between chunks"))
		}
		g.Host = t.value()
	case "feature":
		err = p.addFeatures(r, g, t)
	case "ppn":
		err = errors.New("a part of nodes; in select, write ncpus and mpiprocs")
	case "walltime", "cput", "place":
		err = Misplaced.Because("a resource of the whole job").Advise("put a comma before it, not a colon")
	default:
		p.leaveToSite(r, t)
	}
	return err
}

func (p *parser) readPlace(r Resource) error {
	parts, err := parseParts(r.Value, placeForm)
	if err != nil {
		return err
	}
	if len(parts) > 1 {
		return errors.New("+ has no meaning here; the form is " + placeForm)
	}
	for _, t := range parts[0].Terms {
		switch word := strings.ToLower(t.String()); {
		case word == "free" || word == "pack" || word == "scatter" || word == "vscatter":
			if p.arrangement != "" {
				return fmt.Errorf("%s and %s exclude each other", p.arrangement, word)
			}
			p.arrangement = word
		case word == "excl" || word == "exclhost":
			p.request.Exclusive = true
		case word == "shared":
		case strings.HasPrefix(word, "group="):
			p.cannotHonourTerm(r, t,
				NotHonoured.Because("hosts are not grouped by a resource").Advise("ask for a property with feature="))
		default:
			return fmt.Errorf("%s is no placement; the form is %s", t, placeForm)
		}
	}
	return nil
}
