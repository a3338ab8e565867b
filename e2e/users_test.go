package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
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
	c.Manage("umask 022; mkdir roots; echo precious >roots/file")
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

// submitUID submits a job that prints its uid.
const submitUID = "echo 'id -u' | qsub -j oe -o out"

func TestNameThatIsANumberRunsAsItselfNativelyAndOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, func(c *testbed.Cluster) {
		// The first name is another user's uid, and the second is nobody's.
		for _, name := range []string{strconv.Itoa(c.User.UID), fmt.Sprint("2023", c.User.UID)} {
			student := c.AddAccount(name)
			c.AwaitExit(c.MustAs(student, submitUID), "0")
			c.Equal("the uid of "+name+"'s job", fmt.Sprintln(student.UID), c.RunAs(student, "cat out").Stdout)
			c.Refused(c.Run("qdel "+c.MustAs(student, submitUID+" -h")), "Unauthorized")
		}
	})
}

func TestNewAccountOfTheSameNameGetsNoOldJobNativelyAndOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, func(c *testbed.Cluster) {
		old := c.AddAccount(fmt.Sprint("carol", c.User.UID))
		id := c.MustAs(old, submitUID+" -h -v TOKEN=secret")
		c.RemoveAccount(old)
		heir := c.AddAccount(old.Name)

		c.Refused(c.RunAs(heir, "qrls "+id), "Unauthorized")
		if seen := c.RunAs(heir, "qstat -f -1 "+id); strings.Contains(seen.Stdout, "secret") {
			c.T.Errorf("the new account sees the old one's variables: %v", seen)
		}
		c.AwaitExit(c.MustAs(heir, submitUID), "0")
		c.Equal("the uid of the new account's job", fmt.Sprintln(heir.UID), c.RunAs(heir, "cat out").Stdout)

		c.Manage("qrls " + id)
		c.Until("qstat -f -1 " + id + " | grep 'comment = Held after'")
		c.Contains(c.Attr(id, "comment"), fmt.Sprintf("has uid %d here, but uid %d submitted the job", heir.UID, old.UID))
		c.Equal("the starts of the old account's job", "", strings.Trim(c.Attr(id, "start_count"), "0"))
	})
}

func TestJobThatWaitsInSlurmDoesNotRunAsANewAccount(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	c.Slurm.Must("scontrol update PartitionName=long State=DOWN")
	old := c.AddAccount("dave")
	c.Must("mkdir -m 777 open")
	id := c.MustAs(old, "echo 'id -u >"+c.Path("open/uid")+"' | qsub")
	c.Until("qstat -f -1 " + id + " | grep PartitionDown")
	c.RemoveAccount(old)
	heir := c.AddAccount(old.Name)
	c.Slurm.Must("scontrol update PartitionName=long State=UP")
	c.MustAs(heir, "echo true | qsub -l nodes=2:ppn=4")
	c.Until("qselect -s C | grep .")
	c.Manage("qdel " + id)
	c.Await("C", id)
	testbed.Eventually(t, "Slurm to drop the job", func() bool { return c.Slurm.Run("squeue -h").Stdout == "" })
	c.Must("test ! -e open/uid")
}

func TestStrayInSlurmIsSweptAfterItsAccountHasGone(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	c.Slurm.Must("scontrol update PartitionName=long State=DOWN")
	old := c.AddAccount("gwen")
	id := c.MustAs(old, "echo true | qsub")
	c.Until("qstat -f -1 " + id + " | grep PartitionDown")
	comment := c.Slurm.Must("squeue -h -o %k")
	c.KillServer()
	stray := c.Slurm.Sbatch(old, "true", "--hold", "--comment", comment)
	c.RemoveAccount(old)
	// Slurm remembers a user's name until it is reconfigured.
	c.Slurm.Must("scontrol reconfigure")
	c.Up()
	c.Slurm.AwaitField(stray, "%T", "CANCELLED")
}
