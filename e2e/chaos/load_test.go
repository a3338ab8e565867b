package chaos

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// backlog is how many submissions to a queue may be unfinished.
const backlog = 8

type answer int

const (
	acknowledged answer = iota
	refused
	// unanswered is a submission whose server went away before its reply. It may have been stored.
	unanswered
)

// submission is one call of qsub.
type submission struct {
	name, queue string
	// elements is zero for a plain job.
	elements int
	// status is that of a plain job. Each element adds its index.
	status int
	// lines is how many numbered lines follow the first, by the stream's folder.
	lines map[string]int
	// once is set if it is not rerunnable.
	once bool
	// Unless anyEnd is set, it depends on its parent's true status.
	parent          *submission
	anyEnd          bool
	asked, answered time.Time
	answer          answer
	// said is the job's id, or qsub's complaint.
	said string
}

// job is a plain job or an element, by the name that qstat and the accounting log give it.
type job struct {
	name   string
	status int
	of     *submission
}

func (s *submission) jobs() []job {
	if s.elements == 0 {
		return []job{{s.name, s.status, s}}
	}
	jobs := make([]job, s.elements)
	for i := range jobs {
		jobs[i] = job{fmt.Sprint(s.name, "-", i), s.status + i, s}
	}
	return jobs
}

// jobScript keeps its own journal, away from all that the round breaks. It prints before and after its chore, so a disk
// may be full for either part. Like most scripts, it carries on when a write fails.
const jobScript = `cd "$PBS_O_WORKDIR"; me=%s${PBS_ARRAYID:+-$PBS_ARRAYID}; out=%d; err=%d
at=$EPOCHREALTIME; echo "$me began $at ${SLURM_JOB_ID:--} $TMPDIR" >>journal
echo "output of $me"; seq $((out / 2))
%s
{ echo "errors of $me" && seq $err; } >&2
seq $((out / 2 + 1)) $out
echo "$me ended $at" >>journal; printf . >>done.%s
exit $((%d + ${PBS_ARRAYID:-0}))
`

var chores = []string{":", ":", "sleep 0.05", "sleep 0.3", "sleep 1", `sleep 3600 & touch "$TMPDIR/scratch"`}

// load submits jobs to all queues. Chains of dependencies cross from one backend to the other.
type load struct {
	*site
	count       atomic.Int64
	mu          sync.Mutex
	submissions []*submission
	// latest is the end of each queue's chain.
	latest map[string]*submission
}

func newLoad(s *site) *load {
	s.Must(fmt.Sprintf("mkdir %s/o %[1]s/e; touch journal", s.destination))
	return &load{site: s, latest: map[string]*submission{}}
}

func (l *load) done(queue string) int {
	info, err := os.Stat(l.Path("done." + queue))
	if err != nil {
		return 0
	}
	return int(info.Size())
}

func (l *load) submitter(queue string) func(dice) {
	var open []string
	return func(d dice) {
		d.pause(l.pace(100 * time.Millisecond))
		if len(open) >= backlog {
			open = l.stillOpen(open)
		} else if s := l.submitNext(d, queue); s.extendsChain() {
			open = append(open, s.said)
		}
	}
}

// extendsChain is false for a native job that waits for Slurm, which is slower and must not hold up the native jobs.
func (s *submission) extendsChain() bool {
	return s.answer == acknowledged && (s.queue == slurmQueue || s.parent == nil || s.parent.queue == s.queue)
}

func (l *load) submitNext(d dice, queue string) *submission {
	s := l.invent(d, fmt.Sprint(queue, l.count.Add(1)), queue)
	l.submit(d, s)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.submissions = append(l.submissions, s)
	if s.answer == acknowledged {
		l.watch.acknowledge(s.said)
	}
	if s.extendsChain() {
		l.latest[queue] = s
	}
	return s
}

func (l *load) stillOpen(ids []string) []string {
	time.Sleep(l.pace(200 * time.Millisecond))
	r := l.Run(selectUnfinished)
	unfinished := strings.Fields(elementIndex.ReplaceAllString(r.Stdout, "[]"))
	return slices.DeleteFunc(ids, func(id string) bool { return r.Status == 0 && !slices.Contains(unfinished, id) })
}

func (l *load) invent(d dice, name, queue string) *submission {
	s := &submission{name: name, queue: queue, status: d.IntN(2) * d.IntN(100), once: d.oneIn(3), anyEnd: d.oneIn(3)}
	if d.oneIn(3) {
		s.elements = 2 + d.IntN(7)
	}
	s.lines, s.parent = pickLines(d), l.pickParent(d, queue)
	return s
}

// pickLines makes some streams larger than a pipe, and a few larger than any buffer.
func pickLines(d dice) map[string]int {
	switch {
	case d.oneIn(40):
		return map[string]int{"o": 400_000}
	case d.oneIn(3):
		return map[string]int{"o": d.IntN(20_000), "e": d.IntN(3_000)}
	}
	return nil
}

func (l *load) pickParent(d dice, queue string) *submission {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case d.oneIn(3):
		return l.latest[queue]
	case d.oneIn(5):
		return l.latest[pick(d, l.queues)]
	}
	return nil
}

func (l *load) submit(d dice, s *submission) {
	nodes := 1
	if s.queue == nativeQueue && d.oneIn(3) {
		nodes = 2
	}
	options := fmt.Sprintf("-N %s -q %s -o %s/o/%[1]s -e %[3]s/e/%[1]s -l nodes=%[4]d:ppn=%d", s.name, s.queue,
		l.destination, nodes, 1+d.IntN(4)/3)
	if s.elements > 0 {
		options += fmt.Sprint(" -t 0-", s.elements-1)
	}
	if s.once {
		options += " -r n"
	}
	if s.parent != nil {
		options += fmt.Sprintf(" -W 'depend=%s:%s'", s.parent.condition(s.anyEnd), s.parent.said)
	}
	script := fmt.Sprintf(jobScript, s.name, s.lines["o"], s.lines["e"], pick(d, chores), s.queue, s.status)
	if d.oneIn(5) {
		// The database has room to spare for small jobs even on a full disk.
		script += strings.Repeat("# padding\n", 5000)
	}
	s.asked = time.Now()
	r := l.Run(fmt.Sprintf("qsub %s <<'END'\n%sEND", options, script))
	s.answered, s.said = time.Now(), strings.TrimSpace(r.Stderr)
	switch {
	case r.Status == 0:
		s.answer, s.said = acknowledged, strings.TrimSpace(r.Stdout)
	case strings.Contains(r.Stderr, "may have been carried out"):
		s.answer = unanswered
	default:
		s.answer = refused
	}
}

// condition returns one that the submission's true end meets.
func (s *submission) condition(anyEnd bool) string {
	switch {
	case s.elements > 0:
		return "afteranyarray"
	case anyEnd:
		return "afterany"
	case s.status == 0:
		return "afterok"
	}
	return "afternotok"
}
