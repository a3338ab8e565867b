package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestPersonalClusterRefusesOthers(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.NeedOther()
	run := personal(c, "home")
	c.Expect(run("pbsgate up --nodes 0"), 0)
	submit := "echo true | PBSGATE_HOME=" + shellword.Join(c.Path("home")) + " qsub"
	c.Refused(c.RunOther(submit), "permission denied")
	// The server does not rely on the modes of its files.
	c.Must("chmod 755 home; chmod 666 home/server.sock")
	c.Refused(c.RunOther(submit), "personal cluster")
	c.Refused(c.RunManager(submit), "personal cluster")
	c.Equal("the jobs", "", run("qselect").Stdout)
}

func TestSecretsAreHiddenFromOtherUsers(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.NeedOther()
	c.Write("job", "# secret-in-script\n"+testbed.Gated("job", 0))
	id := c.Must("TOKEN=secret-in-environment qsub -V -v KEY=secret-in-option -F secret-in-argument job")
	c.AwaitFile("job.pid")
	c.Expect(c.Run("qstat -f -1 "+id), 0, "TOKEN=secret-in-environment", "KEY=secret-in-option")
	files := `cd "$PBSGATE_HOME"; cat server.log server_priv/server.db nodes/n1/node.log`
	spooled, _ := filepath.Glob(c.State.Node("n1") + "/supervisors/*/*")
	spooled = slices.DeleteFunc(spooled, func(path string) bool { return strings.HasSuffix(path, ".pipe") })
	records, _ := filepath.Glob(c.State.Node("n1") + "/jobs/*")
	c.Contains(c.Manage("cat "+shellword.Join(spooled...)+" || true"), "secret-in-script", "secret-in-environment")
	files += " " + shellword.Join(append(spooled, records...)...)
	pipes, _ := filepath.Glob(c.State.Node("n1") + "/supervisors/*/*.pipe")
	c.Refused(c.RunOther("cat "+shellword.Join(pipes...)), "Permission denied")
	seen := c.RunOther("qstat -f -1; qstat -x; qstat -f -F json; tracejob " + id + "; " + files)
	if !strings.Contains(seen.Stdout, "PBS_O_WORKDIR") || strings.Contains(seen.Stdout+seen.Stderr, "secret-in") {
		t.Errorf("another user sees %v", seen)
	}
}

func TestOutputThroughALinkHasOnlyTheOwnersRights(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.NeedOther()
	c.Expect(c.RunManager("umask 022; mkdir roots; echo precious >roots/file"), 0)
	c.Must("ln -s roots/file onto; ln -s roots/new beside; touch mine; ln -s mine allowed")
	for _, link := range []string{"onto", "beside"} {
		delivered := c.Submit("echo text", "-o", link)
		c.AwaitExit(delivered, "0")
		c.Expect(c.Run("qstat -f -1 "+delivered), 0, "undelivered")
		live := c.Submit("echo text", "-k", "oed", "-o", link)
		c.Await("H", live)
		c.Expect(c.Run("qstat -f -1 "+live), 0, "permission denied")
	}
	c.AwaitExit(c.Submit("echo text", "-o", "allowed"), "0")
	c.Equal("the files", "root file\nprecious\ntext", c.Must("cd roots; stat -c '%U %n' *; cat file ../mine"))
}
