package conformance

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

// target says how to reach a cluster, and what may be done to it.
type target struct {
	// shell returns a bash that will run script as an ordinary user, with the batch commands in PATH.
	shell func(ctx context.Context, script string) *exec.Cmd
	// scratch is a folder of the user's that the nodes see too.
	scratch string
	// asManager and asOther are the words that run a program as a manager and as a second user; nil if there is none.
	asManager, asOther []string
	// throwaway is the server's home if the cluster is empty, has one queue and will serve a single case. Otherwise "".
	throwaway string
	// native is false if Slurm places the jobs.
	native bool
	// poll is the pause between two looks at a condition, and timeout the most that a case may take.
	poll, timeout time.Duration
}

// site is a target, and what was learnt by asking it.
type site struct {
	target
	user, group, extraGroup, loginShell string
	server, queue                       string
	nodes                               []node // those in service
}

type node struct {
	name       string
	cores      int
	properties []string
}

// survey learns what cases may not assume.
func survey(ctx context.Context, t target) (*site, error) {
	s := &site{target: t}
	identity, err := s.ask(ctx, `command -v qsub >/dev/null || { echo "qsub is not in PATH" >&2; exit 1; }
		echo "${SHELL:-unknown}"; id -un; id -gn; id -Gn`)
	words := strings.Fields(identity)
	if err != nil || len(words) < 3 {
		return nil, fmt.Errorf("cannot survey the cluster: %w", err)
	}
	s.loginShell, s.user, s.group = words[0], words[1], words[2]
	if i := slices.IndexFunc(words[3:], func(group string) bool { return group != s.group }); i >= 0 {
		s.extraGroup = words[3+i]
	}
	// A system that cannot answer these still gets its cases run, or skipped for want of nodes.
	server, _ := s.ask(ctx, "qstat -B -f")
	s.server, s.queue = valueAfter(server, "Server: "), valueAfter(server, " default_queue = ")
	nodes, _ := s.ask(ctx, "pbsnodes -a")
	s.nodes = parseNodes(nodes)
	return s, nil
}

// ask returns what script printed on stdout.
func (s *site) ask(ctx context.Context, script string) (string, error) {
	cmd := s.shell(ctx, script)
	var stderr strings.Builder
	cmd.Stderr, cmd.WaitDelay = &stderr, grace
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String()))
	}
	return string(output), err
}

// valueAfter returns the rest of the first line that holds label.
func valueAfter(text, label string) string {
	_, rest, _ := strings.Cut(text, label)
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func parseNodes(listing string) []node {
	var nodes []node
	for entry := range strings.SplitSeq(strings.TrimSpace(listing), "\n\n") {
		name, _, _ := strings.Cut(entry, "\n")
		state := valueAfter(entry, " state = ")
		cores, err := strconv.Atoi(valueAfter(entry, " np = "))
		if err != nil || strings.Contains(state, "down") || strings.Contains(state, "offline") || strings.Contains(state, "unknown") {
			continue
		}
		properties := strings.FieldsFunc(valueAfter(entry, " properties = "), func(r rune) bool { return r == ',' })
		nodes = append(nodes, node{name, cores, properties})
	}
	return nodes
}

// nodesFor returns the nodes that are wide enough. If the case needs a property, the second has it and the first does not.
func (s *site) nodesFor(n needs) (nodes []node, mark string) {
	nodes = slices.DeleteFunc(slices.Clone(s.nodes), func(candidate node) bool { return candidate.cores < n.cores })
	if !n.has(property) {
		return nodes, ""
	}
	for i := 1; i < len(nodes); i++ {
		for _, p := range nodes[i].properties {
			if !slices.Contains(nodes[0].properties, p) {
				nodes[1], nodes[i] = nodes[i], nodes[1]
				return nodes, p
			}
		}
	}
	return nodes, ""
}

// lacks describes the first need that the site does not meet, or returns "".
func (s *site) lacks(ctx context.Context, n needs) string {
	nodes, mark := s.nodesFor(n)
	if len(nodes) < n.nodes || len(nodes) == 0 && n.cores > 0 {
		return fmt.Sprintf("%d node(s) of %d core(s)", max(n.nodes, 1), max(n.cores, 1))
	}
	offered := map[feature]bool{
		manager:    s.asManager != nil,
		secondUser: s.asOther != nil,
		throwaway:  s.throwaway != "",
		native:     s.native,
		onSlurm:    !s.native,
		extraGroup: s.extraGroup != "",
		property:   mark != "",
		bashLogin:  strings.HasSuffix(s.loginShell, "/bash"),
	}
	for _, f := range n.features {
		if !offered[f] {
			return f.description()
		}
	}
	for _, program := range n.programs {
		if _, err := s.ask(ctx, "command -v "+program); err != nil {
			return "the program " + program
		}
	}
	return ""
}

// variables returns the assignments that tell a case about the site.
func (s *site) variables(n needs) string {
	var text strings.Builder
	set := func(name, value string) { fmt.Fprintf(&text, "%s=%s\n", name, quote(value)) }
	set("ME", s.user)
	set("GROUP", s.group)
	set("GROUP2", s.extraGroup)
	set("SERVER", s.server)
	set("QUEUE", s.queue)
	set("SITE", s.throwaway)
	nodes, mark := s.nodesFor(n)
	set("PROPERTY", mark)
	for i, chosen := range nodes[:min(len(nodes), 2)] {
		set(fmt.Sprint("NODE", i+1), chosen.name)
		set(fmt.Sprint("CORES", i+1), strconv.Itoa(chosen.cores))
	}
	set("_poll", fmt.Sprint(s.poll.Seconds()))
	set("_patience", fmt.Sprint(int(s.timeout.Seconds()*3/4)))
	fmt.Fprintf(&text, "_manager=(%s)\n_other=(%s)\n", quote(s.asManager...), quote(s.asOther...))
	return text.String()
}

func quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}
