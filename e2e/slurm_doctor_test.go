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
	s := newSite(t)
	s.expect(s.Run("pbsgate doctor"), 0, "ok    server: connection", "ok    native: nodes: 2 of 2 are up", "user "+s.User.Name+": known here")
	s.expect(s.Run("pbsgate doctor --user no-such-user"), 1, "FAIL  native: user no-such-user")
	s.Qmgr("create node n3")
	s.expect(s.Run("pbsgate doctor"), 1, "FAIL  native: nodes: 2 of 3 are up; down: n3", "To mend it: start their daemons")
	s.expect(s.RunManager("pbsnodes -o n3; pbsgate doctor"), 0, "offline: n3")
	s.expect(s.personal("none")("pbsgate doctor"), 1, "FAIL  server: connection", "pbsgate up")
}

func TestDoctorRunsNoOtherUsersCommand(t *testing.T) {
	s := newSite(t)
	s.NeedOther()
	s.Qmgr(fmt.Sprintf(`create backend hpc type = slurm, url = "%s", token_command = "touch %s/ran.$(id -un); echo good"`, fakeSlurm(t), s.User.Work))
	s.expect(s.Run("pbsgate doctor"), 1, "FAIL  hpc: token: only the user who runs the server")
	s.expect(s.Run("test -e ran."+s.User.Name), 1)
}

func TestUpRefusesBadSlurmFlagsBeforeItStartsAnything(t *testing.T) {
	s := newSite(t)
	own, url := s.personal("own"), fakeSlurm(t)
	for flags, text := range map[string]string{
		"--partition short":                             "need --slurm URL",
		"--listen 127.0.0.1:0":                          "need --slurm URL",
		"--slurm head:6820 --token-file t":              "http://HOST:PORT",
		"--slurm " + url + " --token-file t --listen 7": "HOST:PORT",
		"--slurm " + url:                                "there is no token for Slurm",
	} {
		s.expect(own("PATH="+testbed.Bin()+" pbsgate up "+flags), 1, text)
	}
	s.expect(own("pbsgate up --slurm "+url+" --token-file t --jwt-key k"), 2, "can't be used together")
	s.expect(s.Run("test -e own"), 1)
}

func TestUpKeepsAndRenewsTheToken(t *testing.T) {
	s := newSite(t)
	own, up := s.personal("own"), "pbsgate up --slurm "+fakeSlurm(t)
	s.expect(own("SLURM_JWT=stale "+up), 0, "warning: token", "to mend it: get a new token", "nodes     none", "queues    batch", "backends  slurm")
	s.Equal("the saved token", "600\nstale", s.Must("stat -c %a own/server_priv/slurm.token; cat own/server_priv/slurm.token"))
	s.expect(own("SLURM_JWT=other "+up+"/other"), 1, "another shape")
	s.Equal("the token after a refusal", "stale\n", s.Read("own/server_priv/slurm.token"))

	s.expect(own("SLURM_JWT=good pbsgate up"), 0)
	s.expect(own(up), 0, "warning: listen", "such as far1")
	testbed.Eventually(t, "the server to use the new token", func() bool { return own("pbsnodes far1").Status == 0 })
}

func TestUpFallsBackOnScontrol(t *testing.T) {
	s := newSite(t)
	own := s.personal("own")
	s.Write("scontrol", "#!/bin/sh\n[ \"$1\" = token ] && echo SLURM_JWT=good\n")
	r := own(`PATH=$PWD:$PATH pbsgate up --nodes 2 --partition long --listen 127.0.0.1:0 --slurm ` + fakeSlurm(t))
	s.expect(r, 0, "n1, n2", "warning: partition: Slurm has no partition long", "one of: short")
	s.expect(own("qmgr -c 'list backend slurm'; qmgr -c 'list server'"), 0, "token_command = scontrol token", "listen = 127.0.0.1:0", "default_backend = slurm")
}

func TestSlurmPersonalGateway(t *testing.T) {
	s := site{testbed.Start(t, testbed.Options{Slurm: true}), t}
	own, token := s.personal("own"), "SLURM_JWT="+s.Slurm.Token(s.User.Name, time.Hour)
	s.expect(own(token+" pbsgate doctor --slurm "+s.Slurm.URL), 0, "ok    slurm: user "+s.User.Name+": known here and to Slurm")
	s.expect(own("SLURM_JWT="+s.Slurm.Token(s.User.Name, -time.Hour)+" pbsgate doctor --slurm "+s.Slurm.URL), 1, "FAIL  slurm: token", "expired")

	r := own(token + " pbsgate up --partition test --slurm unix://" + s.Slurm.Socket)
	s.expect(r, 0, "backends  slurm")
	s.Equal("warnings", "", r.Stderr)
	s.expect(own(`echo 'echo $SLURM_JOB_PARTITION $PBS_QUEUE' | qsub -W block=true -o out`), 0)
	s.AwaitFile("out")
	s.Equal("the job's output", "test batch\n", s.Read("out"))
	s.expect(own("pbsgate doctor"), 0, "queue batch: partition test is up, for jobs of up to 00:30:00")
	s.expect(own("pbsgate doctor --user "+s.Other.Name), 1, "FAIL  slurm: user "+s.Other.Name+": Slurm does not let the token act")
}

func TestSlurmDoctor(t *testing.T) {
	s := site{testbed.Start(t, testbed.Options{Slurm: true}), t}
	s.Submit("true", "-h")
	doctor := func() testbed.Result { return s.RunManager("pbsgate doctor") }
	r := doctor()
	s.expect(r, 0, "hpc: connection", "of Slurm "+s.Slurm.Version, "hpc: controller", "hpc: token", "partition long is up",
		"user root: known here and to Slurm", "user "+s.User.Name+": known here and to Slurm", "hpc: listen")
	if strings.Contains(r.Stdout, "native") {
		t.Errorf("a gateway without nodes needs none:\n%s", r.Stdout)
	}
	s.Equal("the jobs left in Slurm", "", s.Slurm.Run("squeue -h").Stdout)

	s.Slurm.Run("scontrol update partition=gpu state=down")
	s.Qmgr(`create queue a queue_type = execution, partition = test, resources_max.walltime = 01:00:00
create queue b queue_type = execution, partition = nowhere
create queue c queue_type = execution, partition = gpu`)
	s.expect(s.RunManager("pbsgate doctor --user no-such-user"), 1,
		"FAIL  hpc: queue a: it takes jobs of 01:00:00, but partition test starts none above 00:30:00", "set queue a resources_max.walltime = 00:30:00",
		"FAIL  hpc: queue b: Slurm has no partition nowhere", "FAIL  hpc: queue c: partition gpu is not up", "FAIL  hpc: user no-such-user: not known here")

	s.Write("key", "not the cluster's key")
	s.expect(s.Run("pbsgate doctor --jwt-key key --slurm "+s.Slurm.URL), 1, "FAIL  slurm: token", "a copy of the file")
	s.Qmgr("set backend hpc api_version = v0.0.45")
	s.expect(doctor(), 1, "FAIL  hpc: API version", "unset api_version")
	s.Qmgr("unset backend hpc api_version")
	s.Slurm.StopController()
	s.expect(doctor(), 1, "ok    hpc: connection", "start slurmctld")
	s.Slurm.StopREST()
	s.expect(doctor(), 1, "FAIL  hpc: connection", "connection refused", "start slurmrestd")
}
