package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/translate"
)

// survey learns what cases may not assume. A system that cannot answer a question still gets its cases run,
// or skipped for want of what it did not show.
func survey(ctx context.Context, t target) (*site, error) {
	s := &site{target: t}
	if err := s.learnIdentity(ctx); err != nil {
		return nil, fmt.Errorf("cannot survey the cluster: %w", err)
	}
	if err := s.learnGridEngine(ctx); err != nil || s.gridEngine {
		return s, err
	}
	server, err := s.ask(ctx, "qstat -B -f")
	if lacksServer(err) {
		return nil, fmt.Errorf("cannot survey the cluster: qstat: %w", err)
	}
	s.server, s.defaultQueue = valueAfter(server, "Server: "), valueAfter(server, " default_queue = ")
	if err := s.learnQueues(ctx); err != nil {
		return nil, err
	}
	queue := s.executionQueue(ctx)
	backend := cmp.Or(valueAfter(queue, " backend = "), valueAfter(server, " default_backend = "), backends.Native)
	s.learnSystem(ctx, server, backend)
	s.limits = queue + server
	s.fitWalltime()
	nodes, _ := s.ask(ctx, "pbsnodes -a")
	s.nodes = usableNodes(nodes, queue, backend)
	return s, ctx.Err()
}

// lacksServer reads qstat's complaint, since the systems under test share no exit status for a server that is down.
func lacksServer(err error) bool {
	exit, failed := errors.AsType[*exec.ExitError](err)
	return failed && strings.Contains(strings.ToLower(string(exit.Stderr)), "cannot connect")
}

func (s *site) learnIdentity(ctx context.Context) error {
	identity, err := s.ask(ctx, `command -v qsub >/dev/null || { echo "qsub is not in PATH" >&2; exit 1; }
		printf '%s\n' "$SHELL" "$HOME" "$HOSTNAME" "$(id -un)" "$(id -gn)" "$(id -Gn)"`)
	if err != nil {
		return err
	}
	lines := strings.Split(identity, "\n")
	if len(lines) != 7 {
		return fmt.Errorf("bash printed more than it was asked for: %q", identity)
	}
	s.loginShell, s.home, s.host, s.user, s.group = lines[0], lines[1], lines[2], lines[3], lines[4]
	groups := strings.Fields(lines[5])
	if i := slices.IndexFunc(groups, func(group string) bool { return group != s.group }); i >= 0 {
		s.extraGroup = groups[i]
	}
	return nil
}

func (s *site) learnQueues(ctx context.Context) error {
	listing, _ := s.ask(ctx,
		`qstat -Q | awk 'rows { print $1 } /^---/ { rows = 1 }'; qstat -Q -f | sed -n 's/^Queue: //p'`)
	s.queues = slices.Compact(slices.Sorted(strings.FieldsSeq(listing)))
	if s.defaultQueue == "" && len(s.queues) == 1 {
		s.defaultQueue = s.queues[0]
	}
	s.queue = cmp.Or(s.chosenQueue, s.defaultQueue)
	if s.chosenQueue != "" && len(s.queues) > 0 && !slices.Contains(s.queues, s.chosenQueue) {
		return fmt.Errorf("there is no queue %q; the cluster has %s", s.chosenQueue, strings.Join(s.queues, ", "))
	}
	return nil
}

// executionQueue returns the attributes of the queue, or of the first one that it routes to.
func (s *site) executionQueue(ctx context.Context) (attributes string) {
	var seen []string
	for name := s.queue; name != "" && !slices.Contains(seen, name); {
		seen = append(seen, name)
		attributes, _ = s.ask(ctx, "qstat -Q -f "+shellword.Quote(name))
		name, _, _ = strings.Cut(valueAfter(attributes, " route_destinations = "), ",")
	}
	return attributes
}

func (s *site) learnSystem(ctx context.Context, server, backend string) {
	succeeds := func(script string) bool {
		_, err := s.ask(ctx, script)
		return err == nil
	}
	version := valueAfter(server, " pbs_version = ")
	// pbsgate gives Torque's version, but no other system has backends.
	s.pbsgate = version != "" &&
		succeeds(`[[ $(readlink -f "$(command -v qstat)") == */pbsgate ]] || qmgr -c 'list backend'`)
	switch {
	case s.pbsgate && backend == backends.Native:
		s.system = "pbsgate, native"
	case s.pbsgate:
		s.system, s.slurm = "pbsgate on Slurm", true
	case version != "":
		s.system = "PBS server " + version
	case succeeds(`grep -qI sbatch "$(command -v qsub)"`):
		s.system, s.slurm = "Slurm's wrappers", true
	default:
		s.system = "unknown system"
	}
}

// fitWalltime keeps the run's walltime within the queue's limits.
func (s *site) fitWalltime() {
	if s.walltime == 0 {
		return
	}
	limit := func(name string) time.Duration {
		seconds, _ := translate.Amount("walltime", valueAfter(s.limits, " "+name+".walltime = "))
		return time.Duration(seconds) * time.Second
	}
	s.walltime = max(s.walltime, limit("resources_min"))
	s.walltime = min(s.walltime, cmp.Or(limit("resources_max"), s.walltime))
}

// learnHistory deletes a held job to see whether it stays in qstat. If no job can be had, the cases will say so.
func (s *site) learnHistory(ctx context.Context) error {
	probe := &testCase{steps: []step{{Commands: `exec 2>/dev/null; held -m n j.sh; [ -n "$(states $J)" ] && qdel $J &&
		eventually eval '[[ $(states $J) != [HQE] ]]' && [ -z "$(states $J)" ] && echo gone` + "\n"}}}
	seen := s.observe(ctx, probe)
	s.forgets = slices.Equal(seen.Outputs, []string{"gone\n"})
	if seen.Error != "" {
		return fmt.Errorf("cannot try a job: %s", seen.Error)
	}
	return ctx.Err()
}

// valueAfter returns the rest of the first line that holds label.
func valueAfter(text, label string) string {
	_, rest, _ := strings.Cut(text, label)
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

// usableNodes returns the nodes in service that jobs of a queue may get, and no more of them than one job may have.
func usableNodes(listing, queue, backend string) []node {
	property := valueAfter(queue, " resources_default.neednodes = ")
	// Idle nodes come first, since a case that names a busy one would wait for it.
	var nodes, busy []node
	for entry := range strings.SplitSeq(strings.TrimSpace(listing), "\n\n") {
		name, _, _ := strings.Cut(entry, "\n")
		state := valueAfter(entry, " state = ")
		cores, err := strconv.Atoi(valueAfter(entry, " np = "))
		if err != nil || strings.Contains(state, "down") || strings.Contains(state, "offline") ||
			strings.Contains(state, "unknown") {
			continue
		}
		properties := strings.FieldsFunc(valueAfter(entry, " properties = "), func(r rune) bool { return r == ',' })
		switch {
		case cmp.Or(valueAfter(entry, " backend = "), backends.Native) != backend,
			property != "" && !slices.Contains(properties, property):
		case valueAfter(entry, " jobs = ") != "":
			busy = append(busy, node{name, cores, properties})
		default:
			nodes = append(nodes, node{name, cores, properties})
		}
	}
	nodes = append(nodes, busy...)
	if most, err := strconv.Atoi(valueAfter(queue, " resources_max.nodect = ")); err == nil && most > 0 {
		nodes = nodes[:min(most, len(nodes))]
	}
	return nodes
}
