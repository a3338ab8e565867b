package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// fakeSlurm is a slurmrestd whose one node is another host, and which takes only the token "good".
func fakeSlurm(t *testing.T) string {
	replies := map[string]string{
		"ping":       `"meta":{"slurm":{"release":"26.05.5"}},"pings":[{"responding":true}]`,
		"jobs":       `"jobs":[]`,
		"nodes":      `"nodes":[{"name":"far1","address":"192.0.2.1","cpus":4,"state":["IDLE"]}]`,
		"partitions": `"partitions":[{"name":"short","flags":["DEFAULT"],"partition":{"state":["UP"]}}]`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reply, ok := replies[path.Base(r.URL.Path)]; !ok {
			http.NotFound(w, r)
		} else if r.Header.Get("X-SLURM-USER-TOKEN") != "good" {
			http.Error(w, "Authentication failure", http.StatusUnauthorized)
		} else {
			fmt.Fprintf(w, `{"errors":[],%s}`, reply)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestDoctorOnNative(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Expect(c.Run("pbsgate doctor"), 0, "ok    server: connection", "ok    native: nodes: 2 of 2 are up",
		"user "+c.User.Name+": known here")
	c.Expect(c.Run("pbsgate doctor --user no-such-user"), 1, "FAIL  native: user no-such-user")
	c.Qmgr("create node n3")
	c.Expect(c.Run("pbsgate doctor"), 1, "FAIL  native: nodes: 2 of 3 are up; down: n3", "To mend it: start their daemons")
	c.Expect(c.RunManager("pbsnodes -o n3; pbsgate doctor"), 0, "offline: n3")
	c.Expect(personal(c, "none")("pbsgate doctor"), 1, "FAIL  server: connection", "pbsgate up")
}

func TestDoctorRunsNoOtherUsersCommand(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.NeedOther()
	c.Qmgr(fmt.Sprintf(`create backend hpc type = slurm, url = "%s", token_command = "touch %s/ran.$(id -un); echo good"`,
		fakeSlurm(t), c.User.Work))
	c.Expect(c.Run("pbsgate doctor"), 1, "FAIL  hpc: token: only the user who runs the server")
	c.Expect(c.Run("test -e ran."+c.User.Name), 1)
}

func TestUpRefusesBadSlurmFlagsBeforeItStartsAnything(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	own, url := personal(c, "own"), fakeSlurm(t)
	for flags, text := range map[string]string{
		"--partition short":                             "need --slurm URL",
		"--listen 127.0.0.1:0":                          "need --slurm URL",
		"--slurm head:6820 --token-file t":              "http://HOST:PORT",
		"--slurm " + url + " --token-file t --listen 7": "HOST:PORT",
		"--slurm " + url:                                "there is no token for Slurm",
	} {
		c.Expect(own("PATH="+testbed.Bin()+" pbsgate up "+flags), 1, text)
	}
	c.Expect(own("pbsgate up --slurm "+url+" --token-file t --jwt-key k"), 2, "can't be used together")
	c.Expect(c.Run("test -e own"), 1)
}

func TestUpKeepsAndRenewsTheToken(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	own, up := personal(c, "own"), "pbsgate up --slurm "+fakeSlurm(t)
	c.Expect(own("SLURM_JWT=stale "+up), 0, "warning: token", "to mend it: get a new token", "nodes     none",
		"queues    batch", "backends  slurm")
	c.Equal("the saved token", "600\nstale",
		c.Must("stat -c %a own/server_priv/slurm.token; cat own/server_priv/slurm.token"))
	c.Expect(own("SLURM_JWT=other "+up+"/other"), 1, "another shape")
	c.Equal("the token after a refusal", "stale\n", c.Read("own/server_priv/slurm.token"))

	c.Expect(own("SLURM_JWT=good pbsgate up"), 0)
	c.Expect(own(up), 0, "warning: listen", "such as far1")
	testbed.Eventually(t, "the server to use the new token", func() bool { return own("pbsnodes far1").Status == 0 })
}

func TestUpFallsBackOnScontrol(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	own := personal(c, "own")
	c.Write("scontrol", "#!/bin/sh\n[ \"$1\" = token ] && echo SLURM_JWT=good\n")
	r := own(`PATH=$PWD:$PATH pbsgate up --nodes 2 --partition long --listen 127.0.0.1:0 --slurm ` + fakeSlurm(t))
	c.Expect(r, 0, "n1, n2", "warning: partition: Slurm has no partition long", "one of: short")
	c.Expect(own("qmgr -c 'list backend slurm'; qmgr -c 'list server'"), 0, "token_command = scontrol token",
		"listen = 127.0.0.1:0", "default_backend = slurm")
}

func TestSlurmPersonalGateway(t *testing.T) {
	c := testbed.Start(t, testbed.Options{Slurm: true})
	own, token := personal(c, "own"), "SLURM_JWT="+c.Slurm.Token(c.User.Name, time.Hour)
	c.Expect(own(token+" pbsgate doctor --slurm "+c.Slurm.URL), 0,
		"ok    slurm: user "+c.User.Name+": known here and to Slurm")
	c.Expect(own("SLURM_JWT="+c.Slurm.Token(c.User.Name, -time.Hour)+" pbsgate doctor --slurm "+c.Slurm.URL), 1,
		"FAIL  slurm: token", "expired")

	r := own(token + " pbsgate up --partition test --slurm unix://" + c.Slurm.Socket)
	c.Expect(r, 0, "backends  slurm")
	c.Equal("warnings", "", r.Stderr)
	c.Expect(own(`echo 'echo $SLURM_JOB_PARTITION $PBS_QUEUE' | qsub -W block=true -o out`), 0)
	c.AwaitFile("out")
	c.Equal("the job's output", "test batch\n", c.Read("out"))
	c.Expect(own("pbsgate doctor"), 0, "queue batch: partition test is up, for jobs of up to 00:30:00")
	c.Expect(own("pbsgate doctor --user "+c.Other.Name), 1,
		"FAIL  slurm: user "+c.Other.Name+": Slurm does not let the token act")
}

func TestSlurmDoctor(t *testing.T) {
	c := testbed.Start(t, testbed.Options{Slurm: true})
	c.Submit("true", "-h")
	doctor := func() testbed.Result { return c.RunManager("pbsgate doctor") }
	r := doctor()
	c.Expect(r, 0, "hpc: connection", "of Slurm "+c.Slurm.Version, "hpc: controller", "hpc: token", "partition long is up",
		"user root: known here and to Slurm", "user "+c.User.Name+": known here and to Slurm", "hpc: listen")
	if strings.Contains(r.Stdout, "native") {
		t.Errorf("a gateway without nodes needs none:\n%s", r.Stdout)
	}
	c.Equal("the jobs left in Slurm", "", c.Slurm.Run("squeue -h").Stdout)

	c.Slurm.Run("scontrol update partition=gpu state=down")
	c.Qmgr(`create queue a queue_type = execution, partition = test, resources_max.walltime = 01:00:00
create queue b queue_type = execution, partition = nowhere
create queue c queue_type = execution, partition = gpu`)
	c.Expect(c.RunManager("pbsgate doctor --user no-such-user"), 1,
		"FAIL  hpc: queue a: it takes jobs of 01:00:00, but partition test starts none above 00:30:00",
		"set queue a resources_max.walltime = 00:30:00", "FAIL  hpc: queue b: Slurm has no partition nowhere",
		"FAIL  hpc: queue c: partition gpu is not up", "FAIL  hpc: user no-such-user: not known here")

	c.Write("key", "not the cluster's key")
	c.Expect(c.Run("pbsgate doctor --jwt-key key --slurm "+c.Slurm.URL), 1, "FAIL  slurm: token", "a copy of the file")
	c.Qmgr("set backend hpc api_version = v0.0.45")
	c.Expect(doctor(), 1, "FAIL  hpc: API version", "unset api_version")
	c.Qmgr("unset backend hpc api_version")
	c.Slurm.StopController()
	c.Expect(doctor(), 1, "ok    hpc: connection", "start slurmctld")
	c.Slurm.StopREST()
	c.Expect(doctor(), 1, "FAIL  hpc: connection", "connection refused", "start slurmrestd")
}

func TestDoctorRunsJobsOnNative(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Expect(c.Run("pbsgate doctor --job"), 0, "ok    native: job of "+c.User.Name, "n1/0+n2/0", "ok    native: qdel of")
	c.Equal("the files that are left", "work", c.Must("ls ~"))
	c.Manage("pbsnodes -o n2")
	c.Expect(c.Run("pbsgate doctor --job --wait 100ms"), 1, "FAIL  native: job of", "is in state Q")
	c.Equal("the jobs that are left", "", c.Must("qselect -s QR"))
}
