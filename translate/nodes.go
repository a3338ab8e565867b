package translate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const nodesForm = "COUNT or HOST, then any of :ppn=N, :gpus=N and :PROPERTY, with + between groups"

func (p *parser) readNodes(r Resource) error {
	parsed, err := parseExpression(r.Value, nodesForm)
	if err != nil {
		return err
	}
	var common []string
	for _, suffix := range parsed.Suffixes {
		switch suffix {
		case "excl":
			p.request.Exclusive = true
		case "shared":
		default:
			common = append(common, suffix)
		}
	}
	for _, part := range parsed.Parts {
		g, err := p.nodeGroup(r, part)
		if err != nil {
			return err
		}
		g.Features = append(g.Features, common...)
		if len(g.Features) > maxFeatures {
			return tooManyFeatures()
		}
		p.nodes = append(p.nodes, g)
	}
	return nil
}

func (p *parser) nodeGroup(r Resource, part part) (Group, error) {
	count, terms, err := part.leadingCount()
	if err != nil {
		return Group{}, err
	}
	g := Group{Count: count, Cores: 1, Spread: true}
	if len(terms) == len(part.Terms) && terms[0].bare() && !strings.HasPrefix(terms[0].Name, "!") {
		g.Host, terms = terms[0].Name, terms[1:]
	}
	for _, t := range terms {
		if err := p.nodeTerm(r, &g, t); err != nil {
			return Group{}, fmt.Errorf("%s: %w", t, err)
		}
	}
	g.Ranks, g.Threads = g.Cores, g.Cores
	p.followConventions(&g,
		slices.ContainsFunc(terms, func(t term) bool { return !t.bare() && (t.Name == "ppn" || t.Name == "ncpus") }))
	return g, nil
}

func (p *parser) nodeTerm(r Resource, g *Group, t term) (err error) {
	switch {
	case t.bare() && (g.GPUs > 0 && isGPUMode(t.Name) || t.Name == "exclusive_process" || t.Name == "exclusive_thread"):
		p.ignoreGPUMode(r, t)
	case t.bare():
		g.Features = append(g.Features, t.Name)
	case t.Name == "ppn" || t.Name == "ncpus":
		var cores int
		cores, err = parseCount(t.value(), 1)
		g.Cores = max(g.Cores, cores)
	case t.Name == "gpus" || t.Name == "ngpus":
		g.GPUs, err = parseCount(t.value(), 0)
	case t.Name == "mem":
		g.Memory, err = parseBytes(t.value())
	case t.Name == "mics":
		_, err = parseCount(t.value(), 0)
		p.leaveToSite(r, t)
	case Known(t.Name):
		err = Misplaced.Because("a resource of its own").Advise("put a comma before it, not a colon")
	default:
		err = errors.New("not a part of nodes; the form is " + nodesForm)
	}
	return err
}

// readGPUs reads the job-wide "N[:MODE...]".
func (p *parser) readGPUs(r Resource) (err error) {
	words := strings.Split(r.Value, ":")
	for _, mode := range words[1:] {
		if !isGPUMode(mode) {
			return UnknownName.Because("%.80q is no mode of a GPU", mode).
				Advise("write gpus=N or gpus=N:MODE, and a model as feature=")
		}
		p.ignoreGPUMode(r, term{Name: mode})
	}
	p.gpus, err = parseCount(words[0], 0)
	return err
}

func isGPUMode(word string) bool {
	modes := []string{"shared", "default", "exclusive", "exclusive_process", "exclusive_thread", "prohibited", "reseterr"}
	return slices.Contains(modes, strings.ToLower(word))
}

func (p *parser) ignoreGPUMode(r Resource, t term) {
	p.noteTerm(Ignored, r, t, NoEffect.Because("the mode of a GPU is left as the host has it"))
}
