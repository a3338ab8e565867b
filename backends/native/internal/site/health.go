package site

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
	"unicode"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
)

const (
	maxMessage = 256
	// outputDelay is how long to read from what a check has left in the background.
	outputDelay = time.Second
)

// Monitor runs the health check, one at a time.
type Monitor struct {
	config      atomic.Pointer[Config]
	environment []string
	changed     func(link.Health)
	// starts takes a channel for the message of a check that has yet to begin. asked asks for a check.
	starts  chan chan string
	asked   chan struct{}
	stopped chan struct{}

	health atomic.Pointer[link.Health]
}

// NewMonitor returns a monitor that calls changed whenever the node's health changes.
func NewMonitor(c Config, environment []string, changed func(link.Health)) *Monitor {
	m := &Monitor{
		environment: environment, changed: changed,
		starts: make(chan chan string), asked: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	m.health.Store(&link.Health{Declining: c.CheckScript != "" && c.CheckInterval > 0 && c.DownOnError})
	m.config.Store(&c)
	return m
}

// Reconfigure replaces the settings, and judges the node's health by the new ones at once.
func (m *Monitor) Reconfigure(c Config) {
	m.config.Store(&c)
	m.askForCheck()
}

// Health returns the outcome of the last check.
func (m *Monitor) Health() link.Health { return *m.health.Load() }

// JobStarts fails if the node must refuse the job.
func (m *Monitor) JobStarts() error {
	c := m.config.Load()
	if c.CheckScript == "" || !c.CheckAtStart {
		return nil
	}
	answer := make(chan string, 1)
	select {
	case m.starts <- answer:
	case <-m.stopped:
		return errors.New("the daemon is stopping")
	}
	if message := <-answer; message != "" {
		return fmt.Errorf("the health check says %s", message)
	}
	return nil
}

// JobEnded asks for a check, if the site wants one then, and does not wait for it.
func (m *Monitor) JobEnded() {
	if m.config.Load().CheckAtEnd {
		m.askForCheck()
	}
}

func (m *Monitor) askForCheck() {
	select {
	case m.asked <- struct{}{}:
	default:
	}
}

// Run checks until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	defer close(m.stopped)
	var due <-chan time.Time
	if m.config.Load().CheckInterval > 0 {
		due = time.After(0)
	}
	for {
		var waiting []chan string
		select {
		case <-ctx.Done():
			return
		case <-due:
		case <-m.asked:
		case answer := <-m.starts:
			waiting = append(m.waitingStarts(), answer)
		}
		c := m.config.Load()
		message := m.check(ctx, c)
		if ctx.Err() == nil {
			m.record(c, message)
		}
		for _, answer := range waiting {
			answer <- message
		}
		// A node in error gets no jobs, so only the clock can bring it back.
		due = nil
		if c.CheckScript != "" && (c.CheckInterval > 0 || message != "") {
			due = time.After(time.Duration(max(c.CheckInterval, 1)) * c.UpdateTime)
		}
	}
}

// waitingStarts lets jobs that start together share a check.
func (m *Monitor) waitingStarts() (waiting []chan string) {
	for {
		select {
		case answer := <-m.starts:
			waiting = append(waiting, answer)
		default:
			return waiting
		}
	}
}

func (m *Monitor) record(c *Config, message string) {
	// A node that went on refusing jobs would have the whole queue held for failed starts.
	failed := message != ""
	health := link.Health{Message: message, Down: failed && c.DownOnError, Declining: failed && c.CheckAtStart}
	old := m.health.Swap(&health)
	if health != *old {
		m.changed(health)
	}
}

// check returns the error message, or nothing for a healthy node. As in Torque, the exit status does not count.
func (m *Monitor) check(ctx context.Context, c *Config) string {
	if c.CheckScript == "" {
		return ""
	}
	if os.Geteuid() == 0 {
		// Without the folder, NHC looks for a batch system on a PATH of its own.
		_ = makeOwnersDir()
	}
	var output head
	cmd := exec.Command(c.CheckScript)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.WaitDelay = "/", m.environment, &output, outputDelay
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err := Vet(c.CheckScript)
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return message("ERROR: the health check cannot run: " + err.Error())
	}
	ctx, cancel := context.WithTimeout(ctx, c.CheckTimeout)
	defer cancel()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = cmd.Wait()
	}()
	select {
	case <-ended:
		return message(string(output))
	case <-ctx.Done():
		// A script that is stuck in the kernel may never die, so nothing waits for it.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		if errors.Is(ctx.Err(), context.Canceled) {
			return "ERROR: the daemon is stopping"
		}
		return fmt.Sprintf("ERROR: the health check took more than %.0f s", c.CheckTimeout.Seconds())
	}
}

func message(output string) string {
	if !strings.HasPrefix(output, "ERROR") {
		return ""
	}
	line := []rune(strings.Join(strings.FieldsFunc(output, unicode.IsControl), " "))
	return string(line[:min(len(line), maxMessage)])
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(data []byte) (int, error) {
	*h = append(*h, data[:min(len(data), 4*maxMessage-len(*h))]...)
	return len(data), nil
}
