package slurm

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/slurm/internal/rest"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
)

const (
	// stepsMark comes first among the notes of a job that had steps, before a time by which they had ended.
	stepsMark = "steps:"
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
	hosts            []rest.Allocation
	written          time.Time
	stepsUntil       time.Time
	// cut says what output is lost, and kept gives, by a stream's label, why it was not delivered.
	cut  string
	kept map[string]string
	// sickNode is the node by whose fault the job could not start.
	sickNode string
}

// parseResult returns nil for anything else, such as letters.
func parseResult(text string) *result {
	line, hosts, _ := strings.Cut(text, "\n")
	var r result
	var cpu, peak, elapsed int64
	if _, err := fmt.Sscanf(line, "result1 %s %d %d %d %d %t", &r.phase, &r.status, &cpu, &peak, &elapsed,
		&r.signalledBySlurm); err != nil {
		return nil
	}
	if (r.phase != backends.Ended && r.phase != backends.Failed) || min(cpu, peak, elapsed) < 0 {
		return nil
	}
	r.usage = backends.Usage{
		CPUTime: time.Duration(cpu) * time.Second, Walltime: time.Duration(elapsed) * time.Second / 100,
		Memory: peak << 10, VirtualMemory: peak << 10,
	}
	if fields := strings.SplitN(line, " ", 8); len(fields) == 8 {
		notes, leftovers, _ := strings.Cut(fields[7], leftoversMark)
		if steps, hadSteps := strings.CutPrefix(notes, stepsMark); hadSteps {
			steps, notes, _ = strings.Cut(steps, ";")
			seconds, _ := strconv.ParseInt(steps, 10, 64)
			r.stepsUntil = time.Unix(seconds, 0)
		}
		r.readNotes(notes)
		r.leftovers = strings.Fields(leftovers)
	}
	for _, word := range strings.Fields(hosts) {
		host, count, _ := strings.Cut(word, ":")
		cores, _ := strconv.ParseUint(count, 10, 16)
		r.hosts = append(r.hosts, rest.Allocation{Host: host, CPUs: int(cores)})
	}
	return &r
}

// readNotes takes in the notes that start with a mark. The others are for people.
func (r *result) readNotes(all string) {
	r.kept = map[string]string{}
	var others []string
	for note := range strings.SplitSeq(all, ";") {
		note = strings.TrimSpace(note)
		mark, words, _ := strings.Cut(note, ":")
		subject, words, _ := strings.Cut(words, " ")
		switch {
		case mark == "cut":
			count, why, _ := strings.Cut(words, " ")
			bytes, _ := strconv.ParseInt(count, 10, 64)
			r.cut += jobenv.CutNote(subject, bytes, why)
		case mark == "kept":
			r.kept[subject] = jobenv.WhyUndelivered(1, words)
		case mark == "sick":
			r.sickNode = subject
		case note != "":
			others = append(others, note)
		}
	}
	r.notes = strings.Join(others, "; ")
}

func (r *result) fill(s *backends.Status) {
	s.ExitStatus, s.Usage, s.Cut = r.status, r.usage, r.cut
	if r.phase == backends.Ended && !backends.NotRun(r.status) && r.notes != "" {
		s.Notes += r.notes + "\n"
	}
}

func (r *result) reason() string {
	switch {
	case r.phase == backends.Failed:
		return r.notes
	case backends.NotRun(r.status):
		return "Not run: " + r.notes
	case r.status == backends.ExitWalltime:
		return "Job killed: it exceeded its walltime"
	}
	return backends.LeftoversReason(r.leftovers)
}
