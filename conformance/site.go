package conformance

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/translate"
)

// target says how to reach a cluster, and what may be done to it.
type target struct {
	// shell returns a bash that will run script as an ordinary user, with the batch commands in PATH.
	shell func(ctx context.Context, script string) *exec.Cmd
	// scratch is a folder of the user's that the nodes see too.
	scratch string
	// chosenQueue gets every job. If it is "", jobs go where they would.
	chosenQueue string
	// asManager and asOther are the words that run a program as a manager and as a second user; nil if there is none.
	asManager, asOther []string
	// throwaway is the server's home if the cluster is empty, has one queue and will serve a single case. Otherwise "".
	throwaway string
	// runScripts allows the site's own job scripts to run.
	runScripts bool
	// walltime is given to the jobs that have none, unless it is zero.
	walltime time.Duration
	// poll is the pause between two looks at a condition, and timeout the most that a case may take.
	poll, timeout time.Duration
}

// site is a target, and what was learnt by asking it.
type site struct {
	target
	user, group, extraGroup, loginShell, home, host string

	system              string // in words
	pbsgate, slurm      bool   // whether pbsgate answers, and whether Slurm places the queue's jobs
	gridEngine          bool   // the commands speak Grid Engine unless they are told otherwise
	forgets             bool   // finished jobs leave qstat at once
	server              string
	queue, defaultQueue string // queue is the one that gets the jobs
	queues              []string
	limits              string // the attributes of the queue that runs the jobs, and of the server
	nodes               []node // those in service that the queue can use
}

type node struct {
	name       string
	cores      int
	properties []string
}

// detached returns a shell that the terminal's signals do not reach, and whose children end with it when ctx is done.
func (t *target) detached(ctx context.Context, script string) *exec.Cmd {
	cmd := t.shell(ctx, script)
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setsid = true
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = grace
	return cmd
}

// ask returns what script printed on stdout.
func (t *target) ask(ctx context.Context, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	output, err := t.detached(ctx, script).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(exit.Stderr))
	}
	return string(output), err
}

// nodesFor returns the nodes that are wide enough. If the case needs a property, the second has it and the first does
// not.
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
		native:     !s.slurm,
		onSlurm:    s.slurm,
		extraGroup: s.extraGroup != "",
		property:   mark != "",
		bashLogin:  strings.HasSuffix(s.loginShell, "/bash"),

		history:         !s.forgets,
		defaultQueue:    !s.redirects(),
		defaultWalltime: true,
		realScripts:     s.runScripts,
	}
	for _, f := range n.features {
		if !offered[f] {
			return descriptions[f]
		}
	}
	if n.has(throwaway) && s.redirects() {
		return descriptions[defaultQueue]
	}
	for _, program := range n.programs {
		if _, err := s.ask(ctx, "command -v "+program); err != nil {
			return "the program " + program
		}
	}
	return ""
}

// lacksAfresh saves resetting a cluster only to learn that it is still like this one.
func (s *site) lacksAfresh(ctx context.Context, n needs) string {
	fresh := *s
	fresh.throwaway = "yet to start"
	return fresh.lacks(ctx, n)
}

// overLimit is Torque's qsub's text. Its exit status does not say which limit is meant.
var overLimit = regexp.MustCompile(`cannot satisfy (?:queue|server) (max|min) (\w+) requirement`)

// limitMet names the site's limit that rightly refused a built-in case's job, or returns "".
// For the site's own cases, such a refusal is what they are meant to find.
func (s *site) limitMet(c *testCase, printed string) string {
	match := overLimit.FindStringSubmatch(printed)
	if match == nil || c.Local || c.needs.has(throwaway) || strings.Contains(c.Text, match[0]) {
		return ""
	}
	name := "resources_" + match[1] + "." + match[2]
	if value := valueAfter(s.limits, " "+name+" = "); value != "" {
		return name + " = " + value
	}
	return ""
}

// redirects reports whether jobs must be sent to another queue than they would go to.
func (s *site) redirects() bool { return s.queue != s.defaultQueue }

// qsubWrapper returns the program that a case calls as qsub.
func (s *site) qsubWrapper(dir string, c *testCase) string {
	var queue, walltime string
	if s.chosenQueue != "" && !c.needs.has(throwaway) && !c.needs.has(defaultQueue) {
		queue = s.chosenQueue
	}
	if s.walltime > 0 && !c.needs.has(throwaway) && !c.needs.has(defaultWalltime) {
		walltime = translate.FormatTime(s.walltime)
	}
	return fmt.Sprintf("_dir=%s _queue=%s _walltime=%s _default_queue=%s _queues=%s\n%s", shellword.Quote(dir),
		shellword.Quote(queue), shellword.Quote(walltime), shellword.Quote(s.defaultQueue),
		shellword.Quote(strings.Join(s.queues, " ")), c.harness().qsub)
}

// variables returns the assignments that tell a case about the site.
func (s *site) variables(n needs) string {
	var text strings.Builder
	set := func(name, value string) { fmt.Fprintf(&text, "%s=%s\n", name, shellword.Quote(value)) }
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
	fmt.Fprintf(&text, "_manager=(%s)\n_other=(%s)\n", shellword.Join(s.asManager...), shellword.Join(s.asOther...))
	return text.String()
}
