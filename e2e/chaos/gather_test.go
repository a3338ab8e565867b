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

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// standstill is how long a cluster may make no progress once the faults are over.
const standstill = 40 * time.Second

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
	e := &evidence{submissions: submissions}
	s.Until("qstat -B")
	if s.outputFaults {
		s.releaseHeld()
	}
	if unfinished := s.settle(s.unfinished); len(unfinished) == 0 {
		e.leaks = s.leakedCores()
	}
	e.shown = s.shownJobs()
	s.settle(func() []string {
		e.records = s.accountingRecords()
		return slices.DeleteFunc(sortedKeys(e.shown),
			func(name string) bool { return e.shown[name].State != "C" || len(e.records[name]) > 0 })
	})
	e.leaks = append(e.leaks, s.settle(s.leakedInBackends)...)
	for _, d := range append(s.nodes, s.server) {
		d.stop(syscall.SIGTERM)
	}
	e.leaks = append(e.leaks, s.settle(s.leakedProcesses)...)
	e.journal, e.records = strings.Split(s.Read("journal"), "\n"), s.accountingRecords()
	s.gatherOutput(e)
	for _, line := range e.journal {
		if _, tmpDir, began := strings.Cut(line, " began "); began && len(s.glob(tmpDir)) > 0 {
			e.leaks = append(e.leaks, "the temporary folder "+tmpDir)
		}
	}
	return e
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
	for _, spool := range append([]string{s.slurmSpool}, s.spools...) {
		strays = slices.Concat(strays, s.glob(spool, "undelivered/*.*"), s.glob(spool, "undelivered/*/*"))
	}
	for _, path := range strays {
		if _, named := e.files[strings.TrimSuffix(path, ".record")]; !named {
			e.leaks = append(e.leaks, "the undelivered file "+path)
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

func (s *site) unfinished() []string { return strings.Fields(s.Must("qselect -s QRHEWTS")) }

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

func (s *site) accountingRecords() map[string][]string {
	records := map[string][]string{}
	for _, path := range s.glob(s.State.Accounting(), "[0-9]*") {
		text, err := os.ReadFile(path)
		s.Check(err)
		for line := range strings.Lines(string(text)) {
			if name := field(line, "jobname"); strings.Contains(line, ";E;") {
				records[name] = append(records[name], line)
			}
		}
	}
	return records
}

func (s *site) leakedInBackends() (leaks []string) {
	add := func(kind string, things []string) {
		for _, thing := range things {
			leaks = append(leaks, kind+" "+strings.TrimSpace(thing))
		}
	}
	for _, spool := range s.spools {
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

// leakedProcesses finds those of the jobs, and those of pbsgate, whose binary only this test uses.
func (s *site) leakedProcesses() (leaks []string) {
	for _, process := range s.glob("/proc/[0-9]*") {
		// A process may end at any moment, or be another user's.
		environment, _ := os.ReadFile(process + "/environ")
		program, _ := os.Readlink(process + "/exe")
		if filepath.Dir(program) == testbed.Bin() ||
			strings.Contains(string(environment), "PBS_O_WORKDIR="+s.User.Work+"\x00") {
			command, _ := os.ReadFile(process + "/cmdline")
			leaks = append(leaks, fmt.Sprintf("the process %s: %q", filepath.Base(process), command))
		}
	}
	return leaks
}
