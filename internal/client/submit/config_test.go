package submit

import (
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func (w *workspace) useFilter(body string) {
	w.ConfigFile = w.write("torque.cfg", "SUBMITFILTER "+w.write("filter", "#!/bin/sh\n"+body, 0o755), 0o644)
}

func TestFilterGetsExactArgumentsAndMakesTheJob(t *testing.T) {
	w := newWorkspace(t, "#PBS -p 1")
	w.useFilter(`printf '[%s]' "$@" >&2; echo '#PBS -A filtered -N filtered'; cat`)
	var stderr strings.Builder
	w.Stderr = &stderr
	got := w.prepare("-N a_(2) -v A=b·c -C #PBS j.sh").Submission
	w.check("settings", words("Account_Name=filtered Job_Name=a_(2) Priority=1"), w.chosen(got.Settings))
	w.check("arguments and script",
		[]string{"[-N][a_(2)][-v][A=b c][-C][#PBS][j.sh]", "#PBS -A filtered -N filtered\n#PBS -p 1\ntrue\n"},
		[]string{stderr.String(), string(got.Script)})
}

func TestFilterFailures(t *testing.T) {
	for body, want := range map[string]string{
		"exit 255":           "Your job has been administratively rejected",
		"exit 1":             "submit filter returned an error code",
		"true":               "the submit filter @/filter printed no script",
		"exec cat /dev/zero": "the submit filter @/filter printed more than 16 MiB",
	} {
		w := newWorkspace(t, "")
		w.useFilter(body)
		w.refuses("j.sh", StatusScript, want)
		if body != "true" { // A command needs no script, but passes through the filter too.
			w.refuses("-- hostname", StatusScript, want)
		}
	}
}

func TestConfig(t *testing.T) {
	w := newWorkspace(t, "#PBS -c none")
	w.ConfigFile = w.write("torque.cfg", "# site\r\nRERUNNABLEBYDEFAULT false\r\nDEFAULTCKPT\tenabled\r\n"+
		"validatepath = false # automounts\r\nCLIENTRETRY 30\r\nXAUTHPATH /bin/xauth\r\n", 0o644)
	job := w.prepare("-d /nosuch j.sh")
	w.check("settings", words("Rerunable=False Checkpoint=none init_work_dir=/nosuch"), w.chosen(job.Submission.Settings))
	w.check("findings", []string{"@/torque.cfg:6:1: XAUTHPATH: ignored"}, briefly(job.Submission.Findings))
	testbed.Equal(t, "the patience", 30*time.Second, job.Patience)

	w.write("torque.cfg", "\nCLIENTRETRY often", 0o644)
	w.refuses("j.sh", StatusScript, `@/torque.cfg:2:1: CLIENTRETRY "often"`)
	w.write("torque.cfg", "SUBMITFILTER /nosuch", 0o644)
	w.refuses("j.sh", StatusScript, "the submit filter /nosuch cannot be run - No such file")
}
