package translate

import (
	"errors"
	"fmt"
	"strings"
)

const tasksForm = "tasks=N, then any of :lprocs=N, :memory=SIZE, :swap=SIZE, :gpus=N, :feature=NAME and :place=node"

// readTasks reads one -L option.
func (p *parser) readTasks(r Resource) error {
	parts, err := parseParts(r.Value, tasksForm)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if part.Terms[0].Name != "tasks" {
			return errors.New("the number of tasks comes first; the form is " + tasksForm)
		}
		g := Group{Cores: 1}
		for _, t := range part.Terms {
			if err := p.taskTerm(r, &g, t); err != nil {
				return fmt.Errorf("%s: %w", t, err)
			}
		}
		g.Ranks, g.Threads = g.Cores, g.Cores
		p.tasks = append(p.tasks, g)
	}
	return nil
}

func (p *parser) taskTerm(r Resource, g *Group, t term) (err error) {
	switch t.Name {
	case "tasks":
		g.Count, err = parseCount(t.value(), 1)
	case "lprocs":
		if t.value() == "all" {
			g.WholeHost, g.Spread = true, true
		} else {
			g.Cores, err = parseCount(t.value(), 1)
		}
	case "memory":
		g.Memory, err = parseBytes(t.value())
	case "swap":
		err = p.taskSwap(r, g, t)
	case "gpus":
		g.GPUs, err = parseCount(t.value(), 0)
	case "feature":
		err = p.addFeatures(r, g, t)
	case "place":
		err = p.taskPlace(r, g, t)
	case "usecores", "usethreads", "allowthreads", "usefastcores":
		p.noteTerm(Ignored, r, t, NoEffect.Because("cores and hardware threads are not told apart"))
	case "maxtpn":
		var most int
		most, err = parseCount(t.value(), 1)
		if most < g.Count {
			g.Spread = true
			if most > 1 {
				p.noteTerm(Approximated, r, t, Reinterpreted.Because("each task gets a host of its own"))
			}
		}
	case "mics", "gres", "disk", "opsys", "arch", "reqattr", "cpt", "cgroup_per_task", "cph", "cgroup_per_host":
		p.leaveToSite(r, t)
	default:
		if !t.bare() || !isGPUMode(t.Name) {
			return errors.New("not a part of -L; the form is " + tasksForm)
		}
		p.ignoreGPUMode(r, t)
	}
	return err
}

func (p *parser) taskSwap(r Resource, g *Group, t term) error {
	each, err := parseBytes(t.value())
	if err != nil {
		return err
	}
	if each > (maxBytes-p.request.VirtualMemory)/int64(g.Count) {
		return errors.New("the sum over all tasks is over 4096pb")
	}
	p.request.VirtualMemory += each * int64(g.Count)
	if g.Count > 1 {
		p.noteTerm(Approximated, r, t, Reinterpreted.Because("the limit applies to the sum over all tasks, as vmem does"))
	}
	return nil
}

func (p *parser) taskPlace(r Resource, g *Group, t term) error {
	unit, count, counted := strings.Cut(t.value(), "=")
	if counted && !isNumber(count) {
		p.cannotHonourTerm(r, t, Problem{Cause: NotHonoured, Fix: "write place=UNIT or place=UNIT=COUNT"})
	}
	switch unit {
	case "node":
		if isNumber(count) && count != "1" {
			p.cannotHonourTerm(r, t, NotHonoured.Because("a task is within one host").Advise("ask for more tasks"))
		}
		g.WholeHost, g.Spread = true, true
	case "socket", "numanode", "numachip", "core", "thread":
		p.noteTerm(Ignored, r, t, NoEffect.Because("a task gets its lprocs cores anywhere on one host"))
	default:
		return Problem{Cause: Malformed, Fix: "write node, socket, numanode, core or thread"}
	}
	return nil
}
