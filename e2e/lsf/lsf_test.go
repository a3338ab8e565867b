// Package lsf tests LSF's commands, on both backends.
package lsf

import (
	"encoding/json"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

type site struct{ *testbed.Cluster }

func TestLSFNativelyAndOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, func(c *testbed.Cluster) {
		s := site{c}
		c.Qmgr("set server kill_delay = 1\ncreate queue brief queue_type = Execution, enabled = True, started = True," +
			" keep_completed = 0")
		s.checkEmptySite()
		s.checkWideJob()
		var checks sync.WaitGroup
		for name, check := range map[string]func(site){
			"forms": site.checkForms, "arrays": site.checkArrays, "dependencies": site.checkDependencies,
			"control": site.checkControl, "interactive": site.checkInteractive, "refusals": site.checkRefusals,
		} {
			checks.Go(func() {
				c.T.(*testing.T).Run(name, func(t *testing.T) {
					own := *c
					own.T = t
					check(site{&own})
				})
			})
		}
		checks.Wait()
		s.checkMemorySettings()
	})
}

var answer = regexp.MustCompile(`^Job <(\d+)> is submitted to (default )?queue <\w+>\.`)

// bsub returns the job's number.
func (s site) bsub(words string) string {
	s.T.Helper()
	said := s.Must("bsub " + words)
	found := answer.FindStringSubmatch(said)
	if found == nil {
		s.T.Fatalf("bsub %s said %q", words, said)
	}
	return found[1]
}

func (s site) fields(names, jobs string) string {
	s.T.Helper()
	return s.Must("bjobs -noheader -o '" + names + "' " + jobs)
}

// await waits for the states of a job or of its elements, with blanks between them.
func (s site) await(job, states string) {
	s.T.Helper()
	s.Until(`[ "$(bjobs -noheader -o stat '` + job + `' | xargs)" = '` + states + `' ]`)
}

func (s site) says(command string, status int, stdout, stderr string) {
	s.T.Helper()
	r := s.Run(command)
	s.Equal(command, []any{status, stdout, stderr}, []any{r.Status, r.Stdout, r.Stderr})
}

func (s site) checkEmptySite() {
	s.says("bjobs", 0, "", "No unfinished job found\n")
	s.says("bjobs -a", 0, "", "No job found\n")
	s.says("LSB_BJOBS_CONSISTENT_EXIT_CODE=Y bjobs -w -p", 255, "", "No pending job found\n")
	s.says("bjobs 99999", 255, "", "Job <99999> is not found\n")
	s.says("bkill 99999", 255, "", "Job <99999>: No matching job found\n")
	s.Equal("the hosts", "n1 4 (fast)\nn2 4 (bigmem)", s.Must("lshosts | awk 'NR > 1 { print $1, $5, $9 }'"))
	s.Contains(s.Must("lsid"), "LSF Standard 10.1.0.13,")
}

func (s site) checkWideJob() {
	s.Write("wide.sh", `#!/bin/sh
#BSUB -J "a long name" -n6 # slots
#BSUB-o logs/wide.%J.%I
echo "$LSB_JOBID|$LSB_JOBNAME|$LSB_JOBINDEX|$LSB_QUEUE|$LSB_PROJECT_NAME|$LSB_DJOB_NUMPROC|$LSB_MCPU_HOSTS|$LSB_HOSTS"
echo "$(wc -l <"$LSB_DJOB_HOSTFILE") $PWD $LS_SUBCWD $(umask) $MINE ${PBS_JOBID-none}" >&2
until [ -e wide.go ]; do sleep 0.05; done
#BSUB -R "span[ptile=3] rusage[mem=100MB, unheard_of=1]" -W 1:30
`)
	s.says("umask 027; MINE=mine bsub -P lab <wide.sh", 0, "Job <1> is submitted to default queue <batch>.\n", "")
	want := "1|a long name|0|batch|lab|6|n1 3 n2 3|n1 n1 n1 n2 n2 n2\n6 " + s.User.Work + " " + s.User.Work +
		" 0027 mine none\n"
	s.AwaitText("logs/wide.1.0", "none")
	s.await("1", "RUN")
	s.Equal("what bpeek shows", "<< output from stdout >>\n"+want, s.Run("bpeek").Stdout)

	table := strings.Split(s.Must("bjobs"), "\n")
	s.Equal("the titles", "JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME", table[0])
	s.Equal("the columns", []string{"RUN   batch     ", "3*n1        *long name", strings.Repeat(" ", 45) + "3*n2"},
		[]string{table[1][16:32], table[1][45:67], table[2]})
	s.Contains(s.Must("bjobs -w -u all -r -q batch -J 'a long*'"), " 3*n1:3*n2   a long name ")
	s.Contains(s.Must("bjobs -l 1"), "Job <1>, Job Name <a long name>", "Status <RUN>", " 90.0 min", "<3*n1> <3*n2>")
	s.Equal("the titles of -W", "16", s.Must("bjobs -W | head -n 1 | wc -w"))
	s.Equal("the queue", "batch Open:Active 6 0 6",
		s.Must("bqueues -noheader batch | awk '{ print $1, $3, $8, $9, $10 }'"))
	s.Equal("the host", "n1 ok 4 3", s.Must("bhosts -noheader fast | awk '{ print $1, $2, $4, $5 }'"))
	if !s.Personal() {
		s.Equal("another user's bkill", 255, s.RunOther("bkill 1").Status)
		s.Equal("another user's bpeek", "", s.RunOther("bpeek 1").Stdout)
	}

	s.Must("touch wide.go; bwait -w 'done(1)'")
	var listed struct {
		Command string
		Jobs    int
		Records []map[string]string
	}
	s.Check(json.Unmarshal([]byte(s.Must("bjobs 1 99999 -json -o 'jobid stat exit_code'")), &listed))
	s.Equal("the records", []any{"bjobs", 2, []map[string]string{
		{"JOBID": "1", "STAT": "DONE", "EXIT_CODE": ""}, {"JOBID": "99999", "ERROR": "Job <99999> is not found"},
	}}, []any{listed.Command, listed.Jobs, listed.Records})
	s.says(`bjobs -a -o "id:3 stat exit_code delimiter='|'"`, 0, "JOB|STAT|EXIT_CODE\n1  |DONE|-\n", "")
	s.says("bkill 1", 255, "", "Job <1>: Job has already finished\n")
}

func (s site) checkForms() {
	r := s.Run(`bsub -K -q brief -oo form.out -e form.err sh -c 'echo a  b; echo "$0" >&2; exit 3' '$LSB_QUEUE'`)
	s.Equal("bsub -K", []any{3, "<<Waiting for dispatch ...>>\n<<Job is finished>>\n"}, []any{r.Status, r.Stderr})
	s.Equal("the files", "a b\nbrief\n", s.Read("form.out")+s.Read("form.err"))
	id := answer.FindStringSubmatch(r.Stdout)[1]
	s.Until("! qstat " + id)
	s.Equal("a job that has left qstat", "EXIT 3", s.fields("stat exit_code", id))
	s.Contains(s.Must("bhist -l "+id), "Exited with exit code 3.")
	s.Equal("its line in bhist", "1", s.Must("bhist -a | grep -c '^"+id+" '"))

	s.Write("form.sh", "#BSUB -oo form.out\r\necho \"$# $1\"\r\n")
	s.bsub("-K form.sh 'x y'")
	s.bsub("-K -o form.out 'echo one | tr a-z A-Z'")
	s.Equal("a replaced file that is then appended to", "1 x y\nONE\n", s.Read("form.out"))
	id = s.bsub("-K -m n2 -cwd 'in.%J' -env 'A=1, B=\"2,3\"' 'echo $A $B $HOSTNAME ${PWD##*/}'")
	s.Equal("the default file", "1 2,3 n2 in."+id+"\n", s.Read("lsf.o"+id))
}

func (s site) checkArrays() {
	id := s.bsub(`-H -J 'part[1-3,7]%2' -o parts/ 'echo $LSB_JOBNAME $LSB_JOBINDEX_END; [ $LSB_JOBINDEX != 2 ]'`)
	s.Equal("the elements", "part[1] PSUSP\npart[2] PSUSP", s.fields("job_name stat", "'"+id+"[1-2]'"))
	each := s.bsub(`-J 'each[1-3]' -o /dev/null -w 'done(part[*])' true`)
	s.says("bkill '"+id+"[7]'", 0, "Job <"+id+"[7]> is being terminated\n", "")
	s.says("bresume -J part", 0, "Job <"+id+"> is being resumed\n", "")
	s.await(id, "DONE EXIT DONE EXIT")
	s.await(each, "DONE EXIT DONE")
	s.Equal("an element's output", "part[3] 7\n", s.Read("parts/"+id+".3.out"))
	s.Equal("the summary", "4 2 2", s.Must("bjobs -A -noheader "+id+" | awk '{ print $4, $6, $8 }'"))
	s.bsub("-K -o /dev/null -w 'numdone(" + id + ", >= 2) && exit(" + id + "[2], 1)' true")
}

func (s site) checkDependencies() {
	gone := s.Submit("true", "-qbrief", "-Ngone", "-o/dev/null", "-joe")
	s.Until("! qstat " + gone)
	first := s.Submit("true", "-h", "-Nfirst-pbs", "-o/dev/null", "-joe")
	child := s.bsub("-o /dev/null -w 'done(first*) && " + gone + " && (done(gone) || exit(gone))' true")
	never := s.bsub("-o /dev/null -w 'exit(" + first + ")' true")
	freed := s.bsub("-o /dev/null -w 'exit(" + first + ")' true")
	s.Equal("a job that waits", "PEND Job dependency condition not satisfied;", s.fields("stat pend_reason", child))
	s.says("bmod -wn -J 'new name' -W 5 "+freed, 0, "Parameters of job <"+freed+"> are being changed\n", "")
	s.await(freed, "DONE")
	s.Equal("the changed job", "new name 5.0", s.fields("job_name runtimelimit", freed))
	s.Must("qrls " + first)
	s.await(child, "DONE")
	s.await(never, "EXIT")
	s.Equal("bwait for what cannot come", 2, s.Run("bwait -w 'done("+never+")'").Status)
	s.Equal("bsub -K for a job that never runs", 126, s.Run("bsub -K -w 'exit(gone)' true").Status)
}

func (s site) checkControl() {
	const loop = `'for s in INT TERM USR1 USR2; do trap "echo $s" $s; done; echo up; while :; do sleep 0.1; done 2>&-'`
	timed := s.bsub("-W 0.1 -o timed " + loop)
	id := s.bsub("-g /some/group -o controlled " + loop)
	s.AwaitText("controlled", "up")
	s.await(id, "RUN")
	s.says(`bkill ""`, 255, "", ": Illegal job ID.\n")
	s.says("bstop "+id, 0, "Job <"+id+"> is being stopped\n", "")
	s.await(id, "USUSP")
	s.Must("bresume " + id)
	s.await(id, "RUN")
	s.Must("bkill -s USR1 " + id)
	s.AwaitText("controlled", "USR1")
	s.says("bkill -g /some 0", 0, "Job <"+id+"> is being terminated\n", "")
	s.await(id, "EXIT")
	s.Equal("the signals", "up\nUSR1\nINT\nTERM\n", s.Read("controlled"))
	s.Contains(s.fields("exit_reason", id), "TERM_OWNER")
	s.await(timed, "EXIT")
	s.Contains(s.fields("exit_code exit_reason", timed), "140 TERM_RUNLIMIT")
}

func (s site) checkInteractive() {
	r := s.Run(`printf 'one\ntwo' | PATH=$PATH:/mine bsub -I -m n1 'tr a-z A-Z; echo; echo ${PATH##*:} >&2; exit 4'`)
	s.Equal("bsub -I", []any{4, "\nONE\nTWO\n", "<<Waiting for dispatch ...>>\n<<Starting on n1>>\n/mine\n"},
		[]any{r.Status, answer.ReplaceAllString(r.Stdout, ""), r.Stderr})
	s.Must(`head -c 1000000 /dev/urandom >noise; bsub -I cat <noise | tail -n +2 | cmp - noise`)
	if _, err := exec.LookPath("script"); err == nil {
		s.Equal("bsub -Is on a terminal", 5, s.Run(`script -qec "bsub -Is 'test -t 0 && exit 5'" /dev/null`).Status)
	}
	s.Must(`printf '#BSUB -o told.out\necho from a script\n' | bsub -I`)
	s.Equal("the output of a script", "from a script\n", s.Read("told.out"))
}

func (s site) checkRefusals() {
	s.says("bsub -q nowhere true", 255, "", "nowhere: No such queue. Job not submitted.\n")
	s.says("bsub -w 'done(99999)' true", 255, "", "99999: No matching job found. Job not submitted.\n")
	s.says("bsub -w 'done(nobody)' true", 255, "", "nobody: No matching job found. Job not submitted.\n")
	for options, cause := range map[string]string{
		"-R 'span[hosts=1'": "Bad resource requirement syntax. Job not submitted.", "-w '1 || 2'": "|| and !",
		"-R unheard_of": "unheard_of", "-n 9": "Job not submitted.", "-m n9": "n9: Bad host name",
	} {
		s.Expect(s.Run("bsub "+options+" true"), 255, cause)
	}
	s.Expect(s.Run(`printf '#!/bin/sh\n#BSUB -W 1:00:00\ntrue\n' | bsub`), 255, "STDIN:2:7: -W 1:00:00: write MINUTES")
}

func (s site) checkMemorySettings() {
	memory := func(options string) string { return s.Attr(s.bsub("-H "+options+" true"), "Resource_List.mem") }
	s.Equal("the default", "50mb", memory("-n 2 -R 'rusage[mem=50]'"))
	s.Qmgr("set server lsf_memory_unit = KB, lsf_memory_scope = slot")
	s.Equal("the site's own", "100mb", memory("-n 2 -M 51200"))
	s.Contains(s.Must(`cat "$PBSGATE_HOME/lsf/lsf.conf"`), "LSF_UNIT_FOR_LIMITS=KB\n", "RESOURCE_RESERVE_PER_TASK=Y\n")
	s.Contains(s.Must("bparams -a"), "RESOURCE_RESERVE_PER_TASK = Y")
	s.Contains(s.Must("lsadmin showconf lim"), "LSF_UNIT_FOR_LIMITS = KB")
	s.Equal("the jobs that are killed", "2", s.Must("bkill 0 | wc -l"))
}

func TestANativeJobWaitsForAPBSJobOnSlurm(t *testing.T) {
	s := site{testbed.StartParallel(t, testbed.Options{
		Slurm: true, Nodes: "own np=1\n",
		Qmgr: "create queue own queue_type = Execution, enabled = True, started = True, backend = native",
	})}
	const script = `cd "$PBS_O_WORKDIR"; until [ -e go ]; do sleep 0.1; done; echo "$SLURM_JOB_ID" >ran`
	parent := s.Submit(script, "-N", "first")
	child := s.bsub(`-q own -w 'done(first)' -o out 'cat ran; echo "$LSB_HOSTS"'`)
	s.Await("R", parent)
	s.Equal("the state meanwhile", "PEND", s.fields("stat", child))
	s.Must("touch go")
	s.AwaitExit(child, "0")
	s.Equal("the output", s.Attr(parent, "slurm_job_id")+"\nown", s.Must("cat out"))
}
