package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestPersonalClusterRefusesOthers(t *testing.T) {
	s := newSite(t)
	s.NeedOther()
	run := s.personal("home")
	s.expect(run("pbsgate up --nodes 0"), 0)
	submit := "echo true | PBSGATE_HOME=" + testbed.Quote(s.Path("home")) + " qsub"
	if r := s.RunOther(submit); r.Status == 0 || !strings.Contains(r.Stderr, "permission denied") {
		t.Errorf("another user's qsub: %v", r)
	}
	// The server does not rely on the modes of its files.
	s.Must("chmod 755 home; chmod 666 home/server.sock")
	for _, r := range []testbed.Result{s.RunOther(submit), s.RunManager(submit)} {
		if r.Status == 0 || !strings.Contains(r.Stderr, "personal cluster") {
			t.Errorf("qsub with the socket open to all: %v", r)
		}
	}
	s.Equal("the jobs", "", run("qselect").Stdout)
}

func TestSecretsAreHiddenFromOtherUsers(t *testing.T) {
	s := newSite(t)
	s.NeedOther()
	s.Write("job", "# secret-in-script\n"+gated("job", 0))
	id := s.Must("TOKEN=secret-in-environment qsub -V -v KEY=secret-in-option -F secret-in-argument job")
	s.AwaitFile("job.pid")
	s.expect(s.Run("qstat -f -1 "+id), 0, "TOKEN=secret-in-environment", "KEY=secret-in-option")
	files := `cd "$PBSGATE_HOME"; cat server.log server_priv/server.db nodes/n1/node.log`
	entries, err := os.ReadDir(s.State.Node("n1") + "/jobs/0.-1.1")
	s.Check(err)
	for _, entry := range entries {
		files += " nodes/n1/jobs/0.-1.1/" + entry.Name()
	}
	seen := s.RunOther("qstat -f -1; qstat -x; qstat -f -F json; tracejob " + id + "; " + files)
	if !strings.Contains(seen.Stdout, "PBS_O_WORKDIR") || strings.Contains(seen.Stdout+seen.Stderr, "secret-in") {
		t.Errorf("another user sees %v", seen)
	}
}

func TestOutputThroughALinkHasOnlyTheOwnersRights(t *testing.T) {
	s := newSite(t)
	s.NeedOther()
	s.expect(s.RunManager("umask 022; mkdir roots; echo precious >roots/file"), 0)
	s.Must("ln -s roots/file onto; ln -s roots/new beside; touch mine; ln -s mine allowed")
	for _, link := range []string{"onto", "beside"} {
		delivered := s.Submit("echo text", "-o", link)
		s.awaitExit(delivered, "0")
		s.expect(s.Run("qstat -f -1 "+delivered), 0, "undelivered")
		live := s.Submit("echo text", "-k", "oed", "-o", link)
		s.Await("H", live)
		s.expect(s.Run("qstat -f -1 "+live), 0, "permission denied")
	}
	s.awaitExit(s.Submit("echo text", "-o", "allowed"), "0")
	s.Equal("the files", "root file\nprecious\ntext", s.Must("cd roots; stat -c '%U %n' *; cat file ../mine"))
}
