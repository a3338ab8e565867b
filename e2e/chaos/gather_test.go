package chaos

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// standstill is how long a cluster may make no progress once the faults are over. A list of Slurm's jobs that was
// slow puts off the next, and so the sweep, by twenty times as long.
const standstill = 2 * time.Minute

const selectUnfinished = "qselect -s QRHEWTS"

// settle asks until nothing is left, or what is left has stopped changing, and returns that. Once the cluster has been
// found stuck, it does not wait again.
func (s *site) settle(left func() []string) []string {
	last := left()
	for changed := time.Now(); len(last) > 0 && !s.stuck && time.Since(changed) < standstill; {
		time.Sleep(200 * time.Millisecond)
		if now := left(); !slices.Equal(last, now) {
			last, changed = now, time.Now()
		}
	}
	s.stuck = s.stuck || len(last) > 0
	return last
}

// gather lets the cluster finish its work, stops it, and returns what can be seen of it.
func (s *site) gather(submissions []*submission) *evidence {
	e := &evidence{submissions: submissions, harms: s.harms.done, denials: s.watch.denials}
	if s.Slurm != nil {
		// slurmrestd 22.05 can die by itself while its connections are being cut. A site's init would start it again.
		s.Slurm.StopREST()
		s.Slurm.StartREST()
	}
	s.Until("qstat -B")
	if unfinished := s.settle(s.unfinished); len(unfinished) == 0 {
		e.leaks = s.leakedCores()
	}
	e.shown, e.holds = s.shownJobs(), s.holds
	e.runs = readJournal(strings.Split(s.Read("journal"), "\n"))
	s.settle(func() []string { return s.gatherBooks(e) })
	e.leaks = append(e.leaks, s.settle(s.leakedInBackends)...)
	for _, d := range slices.Concat(s.nodes, s.serverDaemons()) {
		d.stop(syscall.SIGTERM)
	}
	e.leaks = append(e.leaks, s.settle(s.leakedProcesses)...)
	e.runs = readJournal(strings.Split(s.Read("journal"), "\n"))
	s.gatherBooks(e)
	s.gatherOutput(e)
	e.strays = append(e.strays, e.tmpDirsLeft()...)
	return e
}

// gatherBooks returns what they still lack.
func (s *site) gatherBooks(e *evidence) (flaws []string) {
	e.books = nil
	for _, server := range s.serverDaemons() {
		e.books = append(e.books, s.readBooks(server.name, server.home))
	}
	e.records = e.books[0].endRecords()
	for _, j := range e.jobs() {
		flaws = append(flaws, e.flawsInRecords(j)...)
	}
	for _, b := range e.books {
		flaws = append(flaws, e.flawsInBooks(b)...)
	}
	return flaws
}

func (e *evidence) tmpDirsLeft() (left []string) {
	for _, j := range e.jobs() {
		for _, r := range e.runs[j.name] {
			if home.Exists(r.tmpDir) {
				left = append(left, r.tmpDir)
			}
		}
	}
	return left
}

// keepEvidence copies the logs of a failed round to the folder that the environment names, if it names one.
func (s *site) keepEvidence(e *evidence) {
	dir := os.Getenv(variablePrefix + "KEEP")
	if dir == "" {
		return
	}
	var notes strings.Builder
	for _, h := range e.harms {
		fmt.Fprintln(&notes, h.from.Format(time.StampMilli), h.to.Format(time.StampMilli), h.kind, h.place)
	}
	for _, name := range sortedKeys(e.shown) {
		fmt.Fprintf(&notes, "%+v\n", e.shown[name])
	}
	s.Check(os.MkdirAll(dir, 0o755))
	s.Check(os.WriteFile(filepath.Join(dir, "harms-and-jobs"), []byte(notes.String()), 0o644))
	s.RunManager("cp -a journal *.log " + shellword.Join(string(s.State), dir))
	if s.Slurm != nil {
		s.Slurm.Run("cp *.log " + shellword.Join(dir))
	}
}

// gatherOutput reads the streams once nothing can move them any more. One that is kept is a leak unless qstat names it.
func (s *site) gatherOutput(e *evidence) {
	e.files = map[string]string{}
	for _, j := range e.shown {
		for _, path := range j.keptPaths() {
			// It is gone if it has been delivered since.
			if text, err := os.ReadFile(path); err == nil {
				e.files[path] = string(text)
			}
		}
	}
	strays := s.glob(s.destination, "[oe]/.*")
	for _, spool := range append([]string{s.slurmSpool}, s.spools()...) {
		strays = slices.Concat(strays, s.glob(spool, "undelivered/*.*"), s.glob(spool, "undelivered/*/*"))
	}
	for _, path := range strays {
		if _, named := e.files[strings.TrimSuffix(path, ".record")]; !named {
			e.strays = append(e.strays, path)
		}
	}
	for _, path := range s.glob(s.destination, "[oe]/[^.]*") {
		text, err := os.ReadFile(path)
		s.Check(err)
		e.files[strings.TrimPrefix(path, s.destination+"/")] = string(text)
	}
}

func (s *site) glob(pattern ...string) []string {
	paths, err := filepath.Glob(filepath.Join(pattern...))
	s.Check(err)
	return paths
}

// unfinished first undoes what the last faults may have led to since.
func (s *site) unfinished() []string {
	if s.has(sickNodes) {
		s.clearSickly()
	}
	if s.has(fullDisks) && s.Slurm != nil {
		s.releaseHeld()
	}
	return strings.Fields(s.Must(selectUnfinished))
}

// leakedCores asks for all cores at once, which only a scheduler that has lost none can give.
func (s *site) leakedCores() []string {
	id := s.Submit("true", "-N", probeName, "-q", nativeQueue, "-l",
		fmt.Sprintf("nodes=%d:ppn=%d", len(nodeNames), coresPerNode))
	if len(s.settle(s.unfinished)) > 0 {
		return []string{"cores: " + s.Attr(id, "comment")}
	}
	return nil
}

func (s *site) shownJobs() map[string]shownJob {
	var list struct {
		Jobs []shownJob `xml:"Job"`
	}
	s.Check(xml.Unmarshal([]byte(s.Must("qstat -x -t")), &list))
	jobs := map[string]shownJob{}
	for _, j := range list.Jobs {
		j.times = jobs[j.Name].times + 1
		jobs[j.Name] = j
	}
	return jobs
}

func (s *site) leakedInBackends() (leaks []string) {
	add := func(kind string, things []string) {
		for _, thing := range things {
			leaks = append(leaks, kind+" "+strings.TrimSpace(thing))
		}
	}
	for _, spool := range s.spools() {
		add("the record", s.glob(spool, "jobs/*"))
		isSocket := func(path string) bool { return filepath.Base(path) == "control" }
		add("the job's file", slices.DeleteFunc(s.glob(spool, "supervisors/*/*"), isSocket))
	}
	add("cores with",
		slices.Collect(strings.Lines(s.Must("pbsnodes "+strings.Join(nodeNames, " ")+" | sed -n '/^ *jobs = /p'"))))
	if s.Slurm != nil {
		queue := s.Slurm.Run("squeue -h -o '%i, %T for %r, %k'")
		add("the Slurm job", slices.Collect(strings.Lines(queue.Stdout+queue.Stderr)))
		add("the spool folder", s.glob(s.slurmSpool, "jobs/*"))
	}
	return leaks
}

func (s *site) leakedProcesses() (leaks []string) {
	isOurs := func(p process) bool {
		return p.isProduct() || slices.Contains(p.environment, "PBS_O_WORKDIR="+s.User.Work)
	}
	for _, p := range s.processes(isOurs) {
		leaks = append(leaks, fmt.Sprintf("the process %d: %.200q", p.pid, strings.Join(p.arguments, " ")))
	}
	return leaks
}
