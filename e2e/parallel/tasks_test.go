package parallel

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// runChecks gives each check a cluster of its own.
func runChecks(t *testing.T, start func(*testing.T) site, checks map[string]func(site)) {
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(start(t))
		})
	}
}

var taskChecks = map[string]func(site){
	"remote CPU time counts": func(s site) {
		id, _ := s.output(`for t in 2 1; do pbsdsh -n 1 sh -c "ulimit -t $t; while :; do :; done"; done`, "-l", "nodes=2")
		if used := s.Attr(id, "resources_used.cput"); used < "00:00:02" {
			s.T.Errorf("cput is %q after three seconds of remote work", used)
		}
	},
	"a remote daemon outlives its task but not the job": func(s site) {
		_, text := s.output(`other=$(tail -n 1 "$PBS_NODEFILE")
pbs_tmrsh "$other" '`+holdLock+`; setsid sleep 300 </dev/null >/dev/null 2>&1 &' 2>&1 | cat
flock -w 1 lock true || echo alive`, "-l", "nodes=2")
		s.Equal("the output", "alive\n", text)
		s.awaitGone()
	},
	"qdel ends a remote task": func(s site) {
		id := s.Submit(`pbsdsh -n 1 sh -c 'cd "$PBS_O_WORKDIR"; trap "" TERM HUP; `+holdLock+`; touch begun; exec sleep 300'`,
			"-l", "nodes=2")
		s.AwaitFile("begun")
		s.Must("qdel " + id)
		s.Await("C", id)
		s.awaitGone()
	},
	"TMPDIR is there for tasks and goes with the job": func(s site) {
		script := `echo "$TMPDIR" >tmpdir; pbsdsh -o -n 1 sh -c 'touch "$TMPDIR/x" && stat -c %a "$TMPDIR"'`
		if s.Slurm != nil {
			// The nodes share /tmp, so the first one's folder has to be out of the way.
			script = `rmdir "$TMPDIR"; ` + script
		}
		_, text := s.output(script, "-l", "nodes=2")
		s.Equal("the mode of TMPDIR", "700\n", text)
		s.Must(`test -s tmpdir -a ! -e "$(cat tmpdir)"`)
	},
	"pbs_tmrsh takes ssh's command lines": func(s site) {
		_, text := s.output(`other=$(tail -n 1 "$PBS_NODEFILE")
pbs_tmrsh "$other" -- echo -n a
pbs_tmrsh -x -oBatchMode=yes -o ConnectTimeout=5 -p 22 -- "$USER@$other" echo b
echo c | pbs_tmrsh "$other" -n cat
pbs_tmrsh -L 1:a:2 "$other" true 2>/dev/null || echo refused
pbs_tmrsh "x$USER@$other" true 2>/dev/null || echo refused
pbs_tmrsh "$other" exit 9; echo $?`, "-l", "nodes=2")
		s.Equal("the output", "ab\nrefused\nrefused\n9\n", text)
	},
	"GNU parallel spreads work over the nodes": func(s site) {
		s.need("parallel")
		_, text := s.output(`parallel --will-cite -k -j 1 --ssh pbs_tmrsh --sshloginfile "$PBS_NODEFILE" \
'echo {} >>"$PBS_O_WORKDIR/node$PBS_NODENUM"; echo {}' ::: 1 2 3`, "-l", "nodes=2")
		s.Equal("the output", "1\n2\n3\n", text)
		s.Equal("the nodes that worked", "node0 node1", s.Must("echo node*"))
	},
	"scp copies both ways": func(s site) {
		s.need("scp")
		s.Must("mkdir -p in/sub && cd in/sub && head -c 3000000 /dev/urandom >data")
		s.Must("chmod 750 in/sub/data && touch -d 2020-02-02 in/sub/data")
		id, text := s.output(`set -e; other=$(tail -n 1 "$PBS_NODEFILE")
scp -S pbs_tmrsh -rp in "$other:$PWD/there"
scp -S pbs_tmrsh -rp "$other:$PWD/there" back
scp -S pbs_tmrsh in/sub/data "$other:~/at-home"
scp -S pbs_tmrsh "$other:at-h*" again`, "-l", "nodes=2")
		s.Equal("the output", "", text)
		s.checkEnd(id, "0", "")
		s.Equal("the mode and date", "750 2020-02-02",
			s.Must("cmp in/sub/data back/sub/data && cmp again in/sub/data && stat -c '%a %.10y' back/sub/data"))
	},
	"no other user starts a task": func(s site) {
		s.NeedOther()
		id := s.Submit(`cd "$PBS_O_WORKDIR"; export -p | grep -E ' (PBS_JOBID|PBSGATE_LAUNCHER|SLURM_JOB_ID|SLURM_CONF)=' >new
echo "host=$(head -n 1 "$PBS_NODEFILE")" >>new; mv new variables; sleep 300`)
		s.AwaitFile("variables")
		s.Await("R", id)
		snippet := s.Read("variables") + `pbs_tmrsh -n "$host" echo ran`
		s.Equal("the owner's task", "ran", s.Must(snippet))
		if r := s.RunOther(snippet); r.Status != 255 || r.Stdout != "" {
			s.T.Errorf("another user's task: %v", r)
		}
	},
}

func TestTasks(t *testing.T)      { runChecks(t, native, taskChecks) }
func TestSlurmTasks(t *testing.T) { runChecks(t, slurm, taskChecks) }

var scriptChecks = map[string]func(site){
	"a script of 3 MB and 800 kB of variables arrive whole": func(s site) {
		s.Must(`{ echo 'cksum <"$0"; env | grep ^BIG | sort | cksum; exit'; seq 450000; } >big`)
		want := s.Must(`for i in $(seq 40); do export "BIG$i=$(seq -s , 4200)"; done
qsub -V -W block=true -j oe -o out big >/dev/null && cksum <big && env | grep ^BIG | sort | cksum`)
		s.Equal("the checksums", want+"\n", s.Read("out"))
	},
	"nice and file apply": func(s site) {
		_, text := s.output(`nice; (head -c 9000 /dev/zero >large; true) >/dev/null 2>&1; wc -c <large`, "-l",
			"nice=19,file=4kb")
		s.Equal("the priority and the size", "19\n4096\n", text)
	},
	"signal warns before the walltime": func(s site) {
		id, _ := s.output(`trap 'exit 7' USR1; while :; do sleep 0.1; done`, "-l", "walltime=60,signal=USR1@55")
		s.Equal("the exit status", "7", s.Attr(id, "exit_status"))
	},
	"a job deleted in its prologue never starts": func(s site) {
		s.Write("prologue", "#!/bin/sh\ncd \"$PBS_O_WORKDIR\"; touch begun; until [ -e go ]; do sleep 0.05; done\n")
		id := s.Submit(`touch "$PBS_O_WORKDIR/ran"`, "-l", "prologue=prologue")
		s.AwaitFile("begun")
		s.Must("qdel " + id)
		testbed.Eventually(s.T, "the order to reach the job", func() bool {
			return s.Slurm == nil || strings.Contains(s.Slurm.Run("squeue -h -o %k").Stdout, ":kill:") ||
				s.Attr(id, "job_state") == "C"
		})
		if s.Slurm != nil {
			s.Write("go", "")
		}
		s.Await("C", id)
		s.Equal("files of the script", "", s.Must("find . -name ran"))
	},
}

func TestScripts(t *testing.T)      { runChecks(t, native, scriptChecks) }
func TestSlurmScripts(t *testing.T) { runChecks(t, slurm, scriptChecks) }
