// Package identity tests that a job runs as the account that submitted it, or not at all, on both backends.
package identity

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func onBothBackends(t *testing.T, test func(*testbed.Cluster, string)) {
	t.Helper()
	t.Parallel()
	for _, backend := range []string{"Native", "Slurm"} {
		t.Run(backend, func(t *testing.T) {
			test(testbed.StartParallel(t, testbed.Options{Slurm: backend == "Slurm"}), backend)
		})
	}
}

func submitAs(c *testbed.Cluster, who testbed.Account, options string) string {
	c.T.Helper()
	r := c.RunAs(who, "echo 'id -u' | qsub -j oe -o out "+options)
	c.Expect(r, 0)
	return strings.TrimSpace(r.Stdout)
}

func TestNameThatIsANumberRunsAsItselfNativelyAndOnSlurm(t *testing.T) {
	onBothBackends(t, func(c *testbed.Cluster, _ string) {
		// The first name is another user's uid, and the second is nobody's.
		for _, name := range []string{strconv.Itoa(c.User.UID), fmt.Sprint("2023", c.User.UID)} {
			student := c.AddAccount(name)
			id := submitAs(c, student, "")
			c.AwaitExit(id, "0")
			c.Equal("the uid of "+name+"'s job", fmt.Sprintln(student.UID), c.RunAs(student, "cat out").Stdout)
			c.Refused(c.Run("qdel "+submitAs(c, student, "-h")), "Unauthorized")
		}
	})
}

func TestNewAccountOfTheSameNameGetsNoOldJobNativelyAndOnSlurm(t *testing.T) {
	onBothBackends(t, func(c *testbed.Cluster, backend string) {
		old := c.AddAccount("carol" + backend)
		id := submitAs(c, old, "-h -v TOKEN=secret")
		c.RemoveAccount(old)
		heir := c.AddAccount(old.Name)

		c.Refused(c.RunAs(heir, "qrls "+id), "Unauthorized")
		if seen := c.RunAs(heir, "qstat -f -1 "+id); strings.Contains(seen.Stdout, "secret") {
			c.T.Errorf("the new account sees the old one's variables: %v", seen)
		}
		own := submitAs(c, heir, "")
		c.AwaitExit(own, "0")
		c.Equal("the uid of the new account's job", fmt.Sprintln(heir.UID), c.RunAs(heir, "cat out").Stdout)

		c.Manage("qrls " + id)
		c.Until("qstat -f -1 " + id + " | grep 'comment = Held after'")
		c.Contains(c.Attr(id, "comment"), fmt.Sprintf("has uid %d here, but uid %d submitted the job", heir.UID, old.UID))
		c.Equal("the starts of the old account's job", "", strings.Trim(c.Attr(id, "start_count"), "0"))
	})
}

func TestJobThatWaitsInSlurmDoesNotRunAsANewAccount(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Slurm: true})
	c.Expect(c.Slurm.Run("scontrol update PartitionName=long State=DOWN"), 0)
	old := c.AddAccount("dave")
	c.Must("mkdir -m 777 open")
	r := c.RunAs(old, "echo 'id -u >"+c.Path("open/uid")+"' | qsub")
	c.Expect(r, 0)
	id := strings.TrimSpace(r.Stdout)
	c.Until("qstat -f -1 " + id + " | grep PartitionDown")
	c.RemoveAccount(old)
	heir := c.AddAccount(old.Name)
	c.Expect(c.Slurm.Run("scontrol update PartitionName=long State=UP"), 0)
	c.Expect(c.RunAs(heir, "echo true | qsub -l nodes=2:ppn=4"), 0)
	c.Until("qselect -s C | grep .")
	c.Manage("qdel " + id)
	c.Await("C", id)
	testbed.Eventually(t, "Slurm to drop the job", func() bool { return c.Slurm.Run("squeue -h").Stdout == "" })
	c.Must("test ! -e open/uid")
}
