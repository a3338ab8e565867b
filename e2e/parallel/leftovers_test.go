package parallel

import "testing"

const killedLeftovers = "Killed what the script left running: "

// stuckFilter is bash that leaves a filter which never ends.
const stuckFilter = `exec > >(cat; ` + holdLock + `; exec sleep 300)`

// bash runs a script as [site.output] does, whatever the user's shell.
func (s site) bash(script string, options ...string) (id, text string) {
	s.T.Helper()
	return s.output(script, append(options, "-S", "/bin/bash")...)
}

func (s site) checkEnd(id, status, comment string) {
	s.T.Helper()
	s.Equal("the exit status and the comment", []string{status, comment},
		[]string{s.Attr(id, "exit_status"), s.Attr(id, "comment")})
}

var leftoverChecks = map[string]func(site){
	"filters finish": func(s site) {
		id, text := s.bash(`exec > >(sleep 2; tee log)
seq 1000 | tee >(sleep 1; gzip >numbers.gz) | wc -l
mkfifo fifo; (sleep 1; cat >copy) <fifo & echo through >fifo
echo late > >(cat >part; sleep 3; exec </dev/null; sleep 1; mv part whole)`)
		s.Equal("the output", "1000\n", text)
		s.Equal("the files", "1000\n1000\nthrough\nlate", s.Must("cat log; zcat numbers.gz | tail -n 1; cat copy whole"))
		s.checkEnd(id, "0", "")
	},
	"a process that holds a filter's pipe is killed first, and named": func(s site) {
		id, text := s.bash(`exec > >(sort); sleep 300 & echo b; echo a; exit 3`)
		s.Equal("the output", "a\nb\n", text)
		s.checkEnd(id, "3", killedLeftovers+"sleep")
	},
	"a filter may run on another node": func(s site) {
		id, _ := s.bash(`echo far > >(pbs_tmrsh "$(tail -n 1 "$PBS_NODEFILE")" "sleep 1; cat >$PWD/far")`, "-l", "nodes=2")
		s.Equal("the file", "far\n", s.Read("far"))
		s.checkEnd(id, "0", "")
	},
	"a daemon on another node is named": func(s site) {
		id, _ := s.bash(`pbsdsh -n 1 sh -c 'sleep 300 >/dev/null 2>&1 &'`, "-l", "nodes=2")
		s.Contains(s.Attr(id, "comment"), killedLeftovers+"sleep")
	},
	"tasks that have ended are no leftovers": func(s site) {
		id, _ := s.bash(`pbsdsh true`, "-l", "nodes=2:ppn=2")
		s.checkEnd(id, "0", "")
	},
	"qdel ends the wait for a filter": func(s site) {
		id := s.Submit(`cd "$PBS_O_WORKDIR"
exec > >(trap 'touch told; exit' TERM; cat; touch alone; while :; do sleep 0.1; done)`, "-S", "/bin/bash")
		s.AwaitFile("alone")
		s.Must("qdel " + id)
		s.AwaitFile("told")
		s.Await("C", id)
	},
	"the walltime ends the wait for a filter, and the script keeps its status": func(s site) {
		id, _ := s.bash(stuckFilter, "-l", "walltime=5")
		s.checkEnd(id, "0", killedLeftovers+"sleep")
		if used := s.Attr(id, "resources_used.walltime"); used >= "00:00:59" {
			s.T.Errorf("the job used %s of 5 seconds", used)
		}
		s.awaitGone()
	},
}

func TestLeftovers(t *testing.T)      { runChecks(t, native, leftoverChecks) }
func TestSlurmLeftovers(t *testing.T) { runChecks(t, slurm, leftoverChecks) }
