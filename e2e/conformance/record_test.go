package conformance

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const (
	// telling prints all that differs between two clusters, and expects nothing.
	telling = "-- telling --\r\nsettle; finish -o out <<<'echo $PBS_JOBID $USER $PBS_O_WORKDIR; date; " +
		"cat $PBS_NODEFILE'\r\ncat out; value $J Resource_List.mem\r\n"
	script = "#!/bin/sh\n#PBS -N real -l walltime=60\necho \"$PBS_JOBID\"; echo oops >&2; touch ~/ran; exit 3\n"
)

func TestARecordingIsReplayedOnAnotherCluster(t *testing.T) {
	old := newSite(t, testbed.Options{})
	old.Write("site/ours.txtar", telling)
	old.Write("site/real.pbs", script)
	old.Write("site/refused.pbs", "#PBS -l walltime=soon\ntrue\n")
	old.Write("site/notes.txt", "Ask before running these.\n")
	r := old.Run(command + "record --output r.json --site site local-ours scripts qsub/stdin control/qdel-all" + quickly)
	old.Equal("the summary", "r.json: 4 recorded, 1 skipped, 0 out of time or in error\n", r.Stdout)
	old.Contains(r.Stderr, "passing over site/notes.txt")
	old.Must("test ! -e ~/ran")
	old.Equal("jobs left", "", old.unfinished())
	recording := old.Read("r.json")
	old.Contains(recording, `<JOB2>.<HOST> <USER> <WORK>\n<TIME>\n<HOST>\n`, "Job_Name = real",
		"Illegal attribute or resource value")

	const more = ",resources_default.nodes=1,resources_default.mem=1gb\nset server next_job_number = 70000"
	next := site{testbed.Start(t, testbed.Options{Nodes: "m1 np=2", Qmgr: secondQueue + more})}
	next.Write("r.json", recording)
	want := map[string]string{
		"local-ours/telling": "passed", "scripts/real.pbs": "passed", "scripts/refused.pbs": "passed", "qsub/stdin": "passed",
		"control/qdel-all": "skipped not recorded: needs a throwaway cluster (--throwaway)",
	}
	next.Equal("a queue like the old one", want, next.outcomes(0, command+"run --against r.json"))

	want["local-ours/telling"], want["scripts/real.pbs"] = "failed\n+1gb", "failed\n+Resource_List.mem = 1gb"
	next.Equal("a queue with another default", want, next.outcomes(1, command+"run --against r.json --queue other"))

	var columns []string
	for _, column := range next.report(1, command+"compare r.json --queue batch --queue other --filter scripts/real.pbs") {
		columns = append(columns, column.Name+" "+column.Cases[0].Verdict)
	}
	next.Equal("side by side", []string{"r.json passed", "batch passed", "other failed"}, columns)
}

func TestASitesScriptRunsOnlyWithConsent(t *testing.T) {
	s := newSite(t, testbed.Options{})
	s.Write("site/real.pbs", script)
	ignoresHold := s.wrap("qsub", `for word; do shift; [ "$word" = -h ] || set -- "$@" "$word"; done
	id=$(qsub "$@"); echo $id; until qstat -f $id | grep -q 'job_state = C'; do sleep 0.05; done`)
	s.Must(ignoresHold + command + "record -o r.json --site site scripts" + quickly + "&& test ! -e ~/ran")

	s.Must(command + "record -o r.json --site site --run-scripts scripts script-runs" + quickly + "&& rm ~/ran")
	s.Contains(s.Read("r.json"), `exit_status = 3\nstderr: oops\nstdout: <JOB1>.<HOST>\n`)
	s.Equal("a replay", map[string]string{
		"scripts/real.pbs":     "passed",
		"script-runs/real.pbs": "skipped needs consent to run the site's scripts (--run-scripts)",
	}, s.outcomes(0, command+"run --against r.json"))
	s.Must("test ! -e ~/ran")
	s.Equal("with consent", "passed", s.outcomes(0, command+"run --against r.json --run-scripts")["script-runs/real.pbs"])
	s.Must("test -e ~/ran")
}

func TestANewerOrDamagedRecordingIsRefused(t *testing.T) {
	s := newSite(t, testbed.Options{})
	s.Must(command + "record -o r.json qsub/job-names" + quickly)
	good := s.Read("r.json")
	for text, cause := range map[string]string{
		`{"format": "pbsgate-conformance-recording", "version": 2, "cases": 1}`: "the recording has version 2",
		good[:len(good)/2]:                         "the recording is damaged: line ",
		strings.Replace(good, "align", "alien", 1): "the recording is damaged: its cases do not match its checksum",
		"": "not a recording",
	} {
		s.Write("bad.json", text)
		s.Refused(s.Run(command+"run --against bad.json"), "bad.json: "+cause)
	}
	s.Write("mailed.json", "\uFEFF"+strings.ReplaceAll(good, "\n", "\r\n"))
	s.report(0, command+"compare mailed.json")
}
