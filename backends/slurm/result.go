package slurm

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/account"
)

const (
	maxResultBytes = 1 << 20
	cleanTimeout   = 30 * time.Second
	// leftoversMark comes after the notes, and before the names of the programs that the wrapper had to kill.
	leftoversMark = ";leftovers: "
)

// result is the wrapper's word on how a job ended. Version 1 is one line:
//
//	result1 PHASE STATUS CPU_SECONDS PEAK_KB CENTISECONDS SIGNALLED_BY_SLURM NOTES...
//
// The copy in a file has a second line, of HOST:CORES words.
type result struct {
	phase            backends.Phase
	status           int
	usage            backends.Usage
	signalledBySlurm bool
	notes            string
	leftovers        []string
	streams          streamNotes
	hosts            []rest.Allocation
	written          time.Time
}

// parseResult returns nil for anything else, such as letters.
func parseResult(text string) *result {
	line, hosts, _ := strings.Cut(text, "\n")
	var r result
	var cpu, peak, elapsed int64
	if _, err := fmt.Sscanf(line, "result1 %s %d %d %d %d %t", &r.phase, &r.status, &cpu, &peak, &elapsed, &r.signalledBySlurm); err != nil {
		return nil
	}
	if (r.phase != backends.Ended && r.phase != backends.Failed) || min(cpu, peak, elapsed) < 0 {
		return nil
	}
	r.usage = backends.Usage{CPUTime: time.Duration(cpu) * time.Second, Walltime: time.Duration(elapsed) * time.Second / 100, Memory: peak << 10, VirtualMemory: peak << 10}
	if fields := strings.SplitN(line, " ", 8); len(fields) == 8 {
		notes, leftovers, _ := strings.Cut(fields[7], leftoversMark)
		r.streams, r.notes = splitNotes(notes)
		r.leftovers = strings.Fields(leftovers)
	}
	for _, word := range strings.Fields(hosts) {
		host, count, _ := strings.Cut(word, ":")
		cores, _ := strconv.ParseUint(count, 10, 16)
		r.hosts = append(r.hosts, rest.Allocation{Host: host, CPUs: int(cores)})
	}
	return &r
}

func (r *result) fill(s *backends.Status) {
	s.ExitStatus, s.Usage, s.Cut = r.status, r.usage, r.streams.cut
	if r.phase == backends.Ended && r.status != backends.ExitVetoed && r.notes != "" {
		s.Notes += r.notes + "\n"
	}
}

func (r *result) reason() string {
	switch {
	case r.phase == backends.Failed:
		return r.notes
	case r.status == backends.ExitVetoed:
		return "Not run: " + r.notes
	case r.status == backends.ExitWalltime:
		return "Job killed: it exceeded its walltime"
	}
	return backends.LeftoversReason(r.leftovers)
}

// spoolOf returns the folder of a user's jobs on Slurm's nodes.
func (b *Backend) spoolOf(user account.User) string {
	if b.opts.SpoolDir != "" {
		return path.Join(b.opts.SpoolDir, user.Name)
	}
	return path.Join(user.Home, ".pbsgate")
}

func (b *Backend) resultFile(a *attempt, user account.User) string {
	return path.Join(b.spoolOf(user), "results", a.name())
}

// readResult reads the wrapper's file with the owner's rights, and returns nil if it cannot.
func (b *Backend) readResult(a *attempt) *result {
	user, err := b.accounts.Submitter(a.Spec.User, a.Spec.UID)
	if err != nil {
		return nil
	}
	file, err := user.OpenFile(b.resultFile(a, user), os.O_RDONLY, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	text, err := io.ReadAll(io.LimitReader(file, maxResultBytes))
	r := parseResult(string(text))
	if err != nil || r == nil {
		return nil
	}
	r.written = info.ModTime()
	return r
}

// leftover is what a closed attempt leaves behind: a held job in Slurm, or else the wrapper's file.
type leftover struct {
	attempt *attempt
	cancel  bool
}

// clear may fail quietly: the next sweep cancels a held job, and the wrapper removes old files.
func (p *poller) clear(ctx context.Context, leftovers []leftover) {
	ended := map[string][]*attempt{}
	for _, l := range leftovers {
		if a := l.attempt; l.cancel {
			_ = p.client.Cancel(ctx, p.stopperOf(a), a.id)
		} else {
			ended[a.Spec.User] = append(ended[a.Spec.User], a)
		}
	}
	for name, attempts := range ended {
		p.cleaning.Go(func() { _ = p.removeResults(ctx, name, attempts) })
	}
}

func (b *Backend) removeResults(ctx context.Context, name string, attempts []*attempt) error {
	user, err := b.accounts.Submitter(name, attempts[0].Spec.UID)
	if err != nil {
		return err
	}
	credential, err := user.Credential()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, cleanTimeout)
	defer cancel()
	rm := exec.CommandContext(ctx, "rm", "-f", "--")
	for _, a := range attempts {
		rm.Args = append(rm.Args, b.resultFile(a, user))
	}
	rm.Env, rm.SysProcAttr = []string{}, &syscall.SysProcAttr{Credential: credential}
	return rm.Run()
}
