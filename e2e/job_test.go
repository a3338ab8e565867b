package e2e

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestBytesThatAreNotUTF8Survive(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	const folder, script = "caf\xe9", "caf\xe9/j\xf6b"
	c.Must("mkdir " + folder)
	c.Write(script, "#!/bin/sh\n#PBS -N j\xf6b -o r\xe9sultat\n"+
		"printf '%s\\n' '\xff\xfe' \"$WORD\" \"$1\" \"${PBS_O_WORKDIR##*/}\" \"$PBS_JOBNAME\"\n")
	id := c.Must("cd " + folder + " && WORD='\x80\xc3' qsub -h -V -F '\xa0x' j\xf6b")
	c.Restart()
	c.Must("qrls " + id)
	c.AwaitExit(id, "0")
	c.Equal("the output", "\xff\xfe\n\x80\xc3\n\xa0x\ncaf\xe9\nj\xf6b\n", c.Read(folder+"/r\xe9sultat"))
}

func TestRepeatedKeyMakesOneJob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	submit := func(key string) string {
		server := client.New(c.State)
		defer server.Close()
		var submitted *api.Submitted
		c.Check(c.Manager.Connect(func() (err error) {
			submitted, err = server.Submit(t.Context(), &api.Submission{Key: key, Script: "true", Settings: []api.Setting{
				{Name: "Hold_Types", Value: "u"}, {Name: "proxy_user", Value: api.Text(c.User.Name)},
			}})
			return err
		}))
		return submitted.ID
	}
	ids := submit("a") + " " + submit("a")
	c.Restart()
	c.Equal("the ids", "0.head 0.head 0.head 1.head", ids+" "+submit("a")+" "+submit("b"))
	c.Equal("the jobs", "0.head\n1.head", c.Must("qselect"))
}

func TestLimitsEndJobs(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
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
		ids[i] = c.Submit(tt.script, "-l", tt.limit, "-e", "${PBS_JOBID}")
	}
	for i, tt := range cases {
		c.AwaitExit(ids[i], tt.status)
		c.Expect(c.Run("cat "+ids[i]), 0, tt.message)
	}
}
