package history

import (
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestJobsThatHaveLeftQstat(t *testing.T) { testJobs(newSite(t, testbed.Options{})) }

func TestJobsThatHaveLeftQstatOnSlurm(t *testing.T) {
	testJobs(newSite(t, testbed.Options{Slurm: true}))
}

func testJobs(s site) {
	s.Equal("an empty history", "[]", s.Must("qhist --format json"))
	late := s.Submit("sleep 600", "-N", "late", "-l", "walltime=1")
	good := s.finish("echo fine", "-N", "good", "-l", "nodes=1:ppn=2,mem=1gb")
	bad := s.finish("exit 3", "-N", "@1+1")
	held := s.Submit("true", "-N", "held", "-h")
	s.Expect(s.Run("qhist "+held), 170, "has not ended")
	s.Must("qdel " + held)
	s.awaitGone(held)
	s.awaitGone(late)

	s.Equal("a new server's remarks", "", s.Run("qhist").Stderr)
	s.Equal("the named", "good succeeded, @1+1 failed, held deleted", s.list(bad+" "+held+" "+good))
	s.Equal("by name", "late out_of_time", s.list("--name 'l*' --failed"))
	s.Equal("in another queue", "", s.list("-q other"))
	s.Equal("before they ended", "", s.list("--until 1h"))
	s.Expect(s.Run("qhist"), 0, "OUTCOME", "out_of_time", "good")
	s.Expect(s.Run("qhist --format=csv "+bad), 0, "id,name,user,", ",'@1+1,", ",3,failed,")
	s.Expect(s.Run("qhist "+good), 0, "finished successfully", "1gb", "-l nodes=1:ppn=", "walltime=00:0")
	s.Expect(s.Run("qhist --format json "+good), 0, `"fit": "nodes=1:ppn=`)
	s.Expect(s.Run("qhist "+late), 0, "killed at its walltime limit of 00:00:01", "-l nodes=1:ppn=1,")
	s.Expect(s.Run("qhist "+good+" 999"), 153, "good", "Unknown Job Id")
	s.Expect(s.Run("qhist --since never"), 2, "not a time")
	s.Expect(s.Run("pbsgate usage --by queue --format csv"), 0, "queue,jobs,failed,", "batch,3,2,")
	s.Expect(s.Run("pbsgate usage --by queue --format json"), 0, `"queue": "batch"`, `"jobs": 3`)

	s.Equal("the output", "fine", s.Must("qpeek -f "+good))
	s.Expect(s.Run("qpeek "+held), 170, "has ended without output")
	s.Expect(s.Run("checkjob "+bad), 0, "State: Completed", "Completion Code: 3")
	s.Expect(s.Run("tracejob "+bad), 0, "Exit_status=3")
	s.Expect(s.Run("qstat -x "+bad), 153, "Unknown Job Id")
	s.Expect(s.Run("qstat -x"), 0, "<Data></Data>")
	const pro = "PBSGATE_DIALECT=pbspro "
	s.Expect(s.Run(pro+"qstat -xf "+bad), 0, "job_state = F", "Exit_status = 3")
	s.Expect(s.Run(pro+"qstat -x"), 0, "good", "late", "held")
	s.Expect(s.Run(pro+"qstat "+bad), 35, "Job has finished")
	s.Expect(s.Run("qdel -x "+bad+" && "+pro+"qstat -x "+bad), 153, "Unknown Job Id")
	s.Equal("after qdel -x", "@1+1 failed", s.list(bad))
}

func TestARequeuedJobCountsOnce(t *testing.T) {
	s := newSite(t, testbed.Options{})
	id := s.Submit(testbed.Gated("a", 0), "-N", "twice")
	s.AwaitFile("a.pid")
	s.Must("qrerun " + id)
	s.Until("[ $(wc -l <a.runs) = 2 ] && touch a.go")
	s.Expect(s.Run("qhist "+s.awaitGone(id)), 0, "Earlier run:", "queued again", "finished successfully")
	s.Equal("the list", "twice succeeded", s.list(""))
	s.Expect(s.Run("pbsgate usage --by backend --format csv"), 0, "native,1,0,")
}

func TestFailedElementsRunAgain(t *testing.T) {
	s := newSite(t, testbed.Options{})
	s.Write("work.sh", `#!/bin/sh
cd "$PBS_O_WORKDIR"; echo "$PBS_ARRAYID $SECRET $1 $PBS_NUM_PPN"
[ -e mended ] || [ "$PBS_ARRAYID" = 1 ] || [ "$PBS_ARRAYID" = 5 ]`)
	id := s.Must("qsub -h -t 1-6%3 -N work -l nodes=1:ppn=2 -v SECRET=hush -F whisper work.sh")
	s.Must("qdel -t 6 '" + id + "' && qrls '" + id + "'")
	s.awaitGone(id)
	array := "'" + id + "'"
	s.Restart()
	s.Expect(s.Run("qhist "+array), 0, "6 elements", "3 failed (2-4)", "2 succeeded", "1 deleted (6)",
		"Failed indexes: 2-4,6\n")
	s.Equal("the failures", "work deleted, work-2 failed, work-3 failed, work-4 failed", s.list("--failed "+array))
	s.Equal("an element that never ran", "work-6 deleted", s.list("'"+strings.Replace(id, "[]", "[6]", 1)+"'"))
	s.Expect(s.Run("PBSGATE_DIALECT=pbspro qstat -xt "+array), 0, "[1]", "[5]")
	number, _, _ := strings.Cut(id, "[")
	task := number + ".2"
	s.Equal("an element's output", "2 hush whisper 2", s.Must("qpeek "+task))

	again := s.awaitGone(s.Must("touch mended; qrerun --failed " + array))
	s.Equal("the new array's output", "2 hush whisper 2\n3 hush whisper 2\n4 hush whisper 2\n6 hush whisper 2",
		s.Must("cat work.o"+strings.TrimSuffix(again, "[]")+"-*"))
	s.Expect(s.Run("qrerun --failed '"+again+"'"), 170, "no element")
	s.Expect(s.Run("qrerun --failed "+s.finish("false")), 156, "not an array")

	s.NeedOther()
	s.Expect(s.RunOther("qrerun --failed "+array), 159)
	s.Expect(s.RunManager("qrerun --failed "+array), 159)
	s.Expect(s.RunOther("tracejob "+array), 159)
	s.Expect(s.RunOther("qpeek "+task), 159)
	s.Expect(s.RunManager("qpeek "+task), 159)
	shown := s.RunOther("set -f; qhist -u all --format json; qhist " + array + "; checkjob -v " + array +
		"; PBSGATE_DIALECT=pbspro qstat -xtf")
	s.Expect(shown, 0, "work-2", "Job_Name = work")
	s.Equal("secrets shown", false, strings.Contains(shown.Stdout, "hush") || strings.Contains(shown.Stdout, "whisper"))
	s.Equal("the files' modes", "600", s.Manage(`stat -c %a "$PBSGATE_HOME"/server_priv/history.db* | sort -u`))

	s.Qmgr("set server query_other_jobs = False")
	s.Equal("another's list", "", s.listAs(s.Other, "-u all")+s.listAs(s.Other, "-u "+s.User.Name))
	s.Equal("another's usage", "[]", s.MustAs(s.Other, "pbsgate usage --format json"))
	s.Equal("another's qstat -x", "", s.MustAs(s.Other, "PBSGATE_DIALECT=pbspro qstat -x"))
	s.Expect(s.RunOther("qhist "+array), 159)
	s.Expect(s.RunOther("PBSGATE_DIALECT=pbspro qstat -xf "+array), 159)
	s.Expect(s.RunOther("checkjob "+array), 1, "not permitted")
	s.Equal("the manager's list", "STDIN failed", s.listAs(s.Manager, "-u all --name STDIN"))
}

func TestFailedElementsOfOtherKindsOfArrayRunAgain(t *testing.T) {
	s := newSite(t, testbed.Options{Qmgr: `create queue door
set queue door queue_type = Route, route_destinations = batch, enabled = True, started = True
set queue batch from_route_only = True`})
	const script = `cd "$PBS_O_WORKDIR"; echo $PBS_ARRAY_INDEX $PBS_O_QUEUE; [ -e mended ] || [ $PBS_ARRAY_INDEX = 1 ]`
	array := s.finish(script, "-J", "1-2", "-q", "door", "-N", "pro", "-j", "oe")
	again := s.awaitGone(s.Must("touch mended; qrerun --failed '" + array + "'"))
	s.Equal("the new output", "2 door\n", s.Read("pro.o"+strings.TrimSuffix(again, "[]")+".2"))

	first := s.Submit("true", "-q", "door", "-h")
	early := s.Submit("true", "-q", "door", "-t", "1-4%2", "-W", "depend=afterok:"+first)
	s.Must("qdel '" + early + "'")
	later := s.Must("qrerun --failed '" + s.awaitGone(early) + "'")
	s.Expect(s.Run("qstat -f '"+later+"'"), 0, "Hold_Types = s", "depend = afterok:"+first, "job_array_request = 1-4%2")
	s.Must("qrls " + first)
	s.Expect(s.Run("qhist '"+s.awaitGone(later)+"'"), 0, "4 succeeded")
}

func TestOldLogsAreLoadedOnce(t *testing.T) {
	s := newSite(t, testbed.Options{})
	day := time.Now().UTC().AddDate(0, 0, -40).Truncate(24 * time.Hour)
	user, noon := s.User.Name, day.Add(12*time.Hour)
	live := s.Submit("true", "-h", "-v", "SECRET=hush")
	number, _, _ := strings.Cut(live, ".")
	s.Write("log", endRecord("500", user, "solve", noon, 0)+"a torn line\n"+endRecord("501[1]", user, "scan-1", noon, 0)+
		endRecord("501[2]", user, "scan-2", noon, 1)+endRecord("502", "gone", "night", day.Add(25*time.Hour), 0)+
		endRecord("503", user, "ancient", noon.AddDate(-3, 0, 0), 0)+endRecord(number, "gone", "namesake", noon, 0))
	s.Expect(s.RunManager("pbsgate import history log"), 0, "log:2", "history: 5. There already: 0.", "Too old: 1.")
	s.Expect(s.RunManager("gzip <log >log.gz; pbsgate import history log.gz"), 0, "history: 0. There already: 5.")
	s.Equal("the last week", "", s.list(""))
	s.Equal("that day", "solve succeeded, scan-1 succeeded, scan-2 failed",
		s.list("--since 50d --until "+day.Format(time.DateOnly)))
	s.Expect(s.Run("qhist 500.old"), 0, "2.0 on average", "(50%)", "-l nodes=1:ppn=2:gpus=1,mem=1280mb,walltime=02:45:00")
	s.Expect(s.Run("qhist '501[]'"), 0, "2 elements", "Failed indexes: 2\n")
	s.Expect(s.Run("qrerun --failed '501[]'"), 170, "qsub -t 2")
	s.Expect(s.Run("tracejob 500; checkjob 500"), 0, "Started on c1", "Completion Code: 0")
	s.Equal("the variables of a job with the same number", "0",
		s.RunManager("PBSGATE_DIALECT=pbspro qstat -xf " + number + ".old | grep -c hush").Stdout[:1])
	period := " --since " + day.Format(time.RFC3339) + " --until " + day.AddDate(0, 0, 1).Format(time.RFC3339)
	s.Equal("the day's usage, with half of a job that ran over midnight",
		"account,jobs,failed,core_hours,gpu_hours,mean_wait,longest_wait,efficiency\nlab,4,1,36.0000,9.0000,600.0,600,0.5000",
		s.Must("pbsgate usage --by account --format csv"+period))
	s.Expect(s.Run("pbsgate usage --by backend --step week --since 60d"), 0, "WEEK", "torque", "40.00")
	s.Expect(s.Run("qpeek 500"), 170, "without output")
	s.Must("qdel " + live)
	s.Equal("a number that two servers have used", "STDIN deleted", s.list("-u all "+s.awaitGone(live)))
	s.Equal("the former server's", "namesake succeeded", s.list("-u all "+number+".old"))
	s.Qmgr("set server history_days = 30")
	s.Equal("after the retention is lowered", "STDIN deleted", s.list("--since 50d"))
	s.Expect(s.RunOther("pbsgate import history "+s.Path("log")), 1)
}
