package loadleveler

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/pbsscript"
)

const noBlueGene = "a Blue Gene's nodes cannot be given; write job_type = parallel, with node and tasks_per_node"

func (s *step) jobType(o option) outcome {
	switch strings.ToLower(o.Value()) {
	case "serial":
		return header.Exact("the step is one task")
	case "parallel", "mpich":
		s.parallel = true
		return header.Exact("the script runs once, and mpirun starts its tasks")
	case "bluegene":
		return header.Refuse(noBlueGene)
	}
	return header.Refuse("write serial, parallel or MPICH")
}

// path returns the template of a file or a folder.
func (s *step) path() string {
	template := strings.Trim(s.template, `"`)
	if first, _, _ := strings.Cut(template, "/"); first == "~" || first == "$HOME" {
		return pbs.MarkHome + template[len(first):]
	}
	return template
}

// readArguments lets quotes group words.
func (s *step) readArguments(option) outcome {
	lines, _, err := pbsscript.Syntax{Prefixes: []string{""}}.Lines([]byte(s.template))
	for _, line := range lines {
		if line.Err != nil {
			return header.Refuse("%s", line.Err.Reason)
		}
		for _, word := range line.Words {
			s.arguments = append(s.arguments, word.Text)
		}
	}
	return header.Exact("the arguments of the script or the program").Unless(err)
}

func (s *step) environment(option) outcome {
	var dropped []string
	items := strings.Split(s.template, ";")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
		if name, drops := strings.CutPrefix(items[i], "!"); drops {
			dropped = append(dropped, name)
		}
	}
	if slices.ContainsFunc(items, func(item string) bool { return strings.EqualFold(item, "COPY_ALL") }) {
		s.ExportAll(func(name string) bool { return slices.Contains(dropped, name) || strings.HasPrefix(name, "LOADL") })
	}
	for _, item := range items {
		name, value, assigns := strings.Cut(item, "=")
		switch {
		case assigns:
			if err := s.Assign(strings.TrimSpace(name), strings.Trim(strings.TrimSpace(value), `"`)); err != nil {
				return header.Refuse("%v", err)
			}
		case strings.HasPrefix(item, "$"):
			s.Inherit(item[1:])
		case item != "" && item[0] != '!' && !strings.EqualFold(item, "COPY_ALL"):
			return header.Refuse("write COPY_ALL, NAME=VALUE, $NAME or !NAME, with semicolons between them")
		}
	}
	return header.Exact("the variables that the job gets")
}

// wallClockLimit sends SIGXCPU at the soft limit, as LoadLeveler does.
func (s *step) wallClockLimit(o option) outcome {
	hardText, softText, hasSoft := strings.Cut(o.Value(), ",")
	hard, err := header.Clock(hardText)
	if err == nil && hasSoft {
		var soft time.Duration
		if soft, err = header.Clock(softText); soft > 0 && soft < hard {
			s.SetResource("signal", fmt.Sprintf("XCPU@%d", (hard-soft)/time.Second), o.Position)
		}
	}
	return s.TimeLimit(o, "walltime", hard).Unless(err)
}

func cpuLimit(resource string) func(*step, option) outcome {
	return func(s *step, o option) outcome { return s.HardTimeLimit(o, resource) }
}

// processMemory is how sites without ConsumableMemory had jobs ask for memory.
func (s *step) processMemory(o option) outcome {
	hard, _, _ := strings.Cut(o.Value(), ",")
	l := &s.Layout
	if header.IsUnlimited(hard) || l.TaskMemory+l.NodeMemory > 0 {
		return header.Ignore("the job's memory is given otherwise")
	}
	return s.Memory(o, &l.TaskMemory, hard, "b", "each task")
}

func (s *step) nodes(o option) outcome {
	least, most, _ := strings.Cut(o.Value(), ",")
	if strings.TrimSpace(least) == "" && most != "" {
		least = "1"
	}
	return s.Number(o, &s.Layout.Nodes, least, "the number of nodes, which is the least of a range")
}

func (s *step) blocking(o option) outcome {
	if header.IsUnlimited(o.Value()) {
		return header.Exact("the tasks may lie on any nodes")
	}
	return s.Number(o, &s.Layout.NodeTasks, o.Value(), "the tasks on each node")
}

func (s *step) affinity(o option) outcome {
	_, count, counted := strings.Cut(strings.TrimSuffix(o.Value(), ")"), "(")
	if !counted {
		return header.Ignore("tasks are not bound to cores")
	}
	return s.Number(o, &s.Layout.TaskCores, count, "the cores of each task")
}

// resources reads NAME(AMOUNT) entries.
func (s *step) resources(o option, cores *int, memory *int64, whose string) outcome {
	var generic []string
	for entry := range strings.SplitSeq(strings.TrimSuffix(o.Value(), ")"), ")") {
		name, amount, opened := strings.Cut(entry, "(")
		name = strings.Trim(name, " ,")
		var result outcome
		switch lower := strings.ToLower(name); {
		case !opened || !strings.HasSuffix(o.Value(), ")"):
			result = header.Refuse("write entries such as ConsumableCpus(1) ConsumableMemory(2 GB)")
		case lower == "consumablecpus":
			result = s.Number(o, cores, amount, "")
		case lower == "consumablememory":
			result = s.Memory(o, memory, amount, "mb", whose)
		case !strings.HasPrefix(lower, "consumable"):
			generic = append(generic, name+"+"+strings.TrimSpace(amount))
		}
		if result.IsRefusal() {
			return result
		}
	}
	if generic != nil {
		s.SetResource("gres", strings.Join(generic, "%"), o.Position)
	}
	return header.Exact("the cores and memory of " + whose)
}

func (s *step) nodeUsage(o option) outcome {
	switch strings.ToLower(o.Value()) {
	case "shared":
		return header.Exact("this is the default")
	case "not_shared", "slice_not_shared":
		return s.Switch(o, pbs.AttrNodeExclusive, true, "no other job shares the nodes")
	}
	return header.Refuse("write shared or not_shared")
}

func (s *step) dependency(o option) outcome {
	conditions, err := header.Conditions(o.Value())
	if err != nil {
		return header.Refuse("%v", err)
	}
	for _, tests := range conditions {
		t := tests[0]
		index := slices.Index(s.file.stepNames, t.Name)
		kind := dependencyType(t)
		switch {
		case len(tests) > 1:
			return header.Refuse("|| cannot be honoured; test in the script instead")
		case index < 0:
			return header.Refuse("no earlier step is named %.80s", t.Name)
		case kind == "":
			return header.Refuse("the test %s %.80s cannot be honoured; test for one range of exit statuses", t.Operator,
				t.Value)
		}
		s.after = append(s.after, submit.Step{Index: index, Type: kind, Position: o.Position})
	}
	return header.Exact("the step waits for the jobs of those steps, and ends unrun if the test fails")
}

// dependencyType returns nothing for a test that has none. A step that never ran counts as above 255.
func dependencyType(t header.Test) string {
	const highest = 255
	if t.Operator == "!=" && (strings.EqualFold(t.Value, "CC_NOTRUN") || strings.EqualFold(t.Value, "CC_REMOVED")) {
		return fmt.Sprintf("afterexit=0-%d", highest)
	}
	n, err := strconv.Atoi(t.Value)
	if err != nil || n < -1 || n > highest {
		return ""
	}
	ranges := map[string][2]int{
		"==": {n, n}, "<": {0, n - 1}, "<=": {0, n}, ">": {n + 1, highest}, ">=": {max(n, 0), highest},
	}
	if n == 0 {
		ranges["!="] = [2]int{1, highest}
	}
	switch r, known := ranges[t.Operator]; {
	case !known || r[0] > r[1] || r[0] < 0:
		return ""
	case r == [2]int{0, 0}:
		return "afterok"
	case r == [2]int{1, highest}:
		return "afternotok"
	case r == [2]int{0, highest}:
		return "afterany"
	default:
		return fmt.Sprintf("afterexit=%d-%d", r[0], r[1])
	}
}
