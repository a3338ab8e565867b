package e2e

import (
	"os"
	"testing"

	"github.com/pbsgate/pbsgate/internal/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestBytesThatAreNotUTF8Survive(t *testing.T) {
	s := newSite(t)
	const folder, script = "caf\xe9", "caf\xe9/j\xf6b"
	s.Must("mkdir " + folder)
	s.Write(script, "#!/bin/sh\n#PBS -N j\xf6b -o r\xe9sultat\nprintf '%s\\n' '\xff\xfe' \"$WORD\" \"$1\" \"${PBS_O_WORKDIR##*/}\" \"$PBS_JOBNAME\"\n")
	id := s.Must("cd " + folder + " && WORD='\x80\xc3' qsub -h -V -F '\xa0x' j\xf6b")
	s.KillServer()
	s.Up()
	s.Must("qrls " + id)
	s.awaitExit(id, "0")
	s.Equal("the output", "\xff\xfe\n\x80\xc3\n\xa0x\ncaf\xe9\nj\xf6b\n", s.Read(folder+"/r\xe9sultat"))
}

func TestRepeatedKeyMakesOneJob(t *testing.T) {
	s := newSite(t)
	if s.Personal() && !runsAs(s.User) {
		t.Skip("the cluster serves only a user other than the test's")
	}
	submit := func(key string) string {
		client := api.NewClient(s.State)
		defer client.Close()
		submitted, err := client.Submit(t.Context(), &api.Submission{Key: key, Script: "true", Settings: []api.Setting{
			{Name: "Hold_Types", Value: "u"}, {Name: "proxy_user", Value: api.Text(s.User.Name)},
		}})
		s.Check(err)
		return submitted.ID
	}
	ids := submit("a") + " " + submit("a")
	s.KillServer()
	s.Up()
	s.Equal("the ids", "0.head 0.head 0.head 1.head", ids+" "+submit("a")+" "+submit("b"))
	s.Equal("the jobs", "0.head\n1.head", s.Must("qselect"))
}

func runsAs(a testbed.Account) bool { return a.UID == os.Geteuid() }

func TestLimitsEndJobs(t *testing.T) {
	s := newSite(t)
	// tail keeps the whole of a line that has not ended yet.
	const hog, spin = "(head -c 80000000 /dev/zero; sleep 600) | tail -n 1", "while :; do :; done"
	cases := []struct{ limit, script, status, message string }{
		{"mem=40mb", hog, "-10", "job killed: mem "},
		{"pmem=40mb", hog, "-10", "job killed: pmem "},
		{"cput=1", spin, "-12", "job killed: cput "},
		{"mem=40mb", "sleep 1.5; qselect >&2", "0", ".head"},
	}
	ids := make([]string, len(cases))
	for i, tt := range cases {
		ids[i] = s.Submit(tt.script, "-l", tt.limit, "-e", "${PBS_JOBID}")
	}
	for i, tt := range cases {
		s.awaitExit(ids[i], tt.status)
		s.expect(s.Run("cat "+ids[i]), 0, tt.message)
	}
}
