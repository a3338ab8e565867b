package chaos

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// bigJob needs more room than the database has to spare.
const bigJob = `{ echo 'touch "$PBS_O_WORKDIR/big.ran"'; yes '# padding' | head -n 200000; } | qsub`

// cramped is a cluster of one node, with a running job and one folder on a disk that can be filled.
type cramped struct {
	*testbed.Cluster
	testbed.Disk
	running string
}

func newCramped(t *testing.T, folder func(home.Dir) string) cramped {
	testbed.NeedMount(t)
	c := testbed.Start(t, testbed.Options{Nodes: "n1 np=4\n"})
	c.Manage("pbsgate down")
	disk := c.Mount(folder(c.State))
	c.Up()
	running := c.Submit(testbed.Gated("gated", 7), "-o", "gated.out")
	c.Await("R", running)
	c.AwaitFile("gated.pid")
	return cramped{c, disk, running}
}

func (c cramped) endRecords(id string) int {
	return strings.Count(c.Manage("cat "+shellword.Join(c.State.Accounting())+"/*"), ";E;"+id+";")
}

// expectWholeResult is for the job that was running when the disk filled.
func (c cramped) expectWholeResult() {
	c.T.Helper()
	c.AwaitExit(c.running, "7")
	c.Equal("the output", "before\nafter\n", c.Read("gated.out"))
	testbed.Eventually(c.T, "one end record", func() bool { return c.endRecords(c.running) == 1 })
}

func TestFullDiskRefusesJobsAndLosesNone(t *testing.T) {
	c := newCramped(t, func(d home.Dir) string { return string(d) })
	c.Fill()
	c.Refused(c.Run(bigJob), "no space left on device")
	c.Must("touch gated.go")
	c.AwaitFile("gated.out")
	c.Restart()
	c.Refused(c.Run(bigJob), "the server cannot write its database")
	c.Contains(c.Must("qstat"), c.running)

	c.Free()
	c.expectWholeResult()
	c.Equal("the jobs", c.running, c.Must("qselect; test ! -e big.ran"))
	c.AwaitExit(c.Must(bigJob), "0")
}

func TestDaemonsThatWereStoppedStartOnAFullDisk(t *testing.T) {
	testbed.NeedMount(t)
	c := testbed.Start(t, testbed.Options{Nodes: "n1\n"})
	held := c.Submit("true", "-h")
	c.Manage("pbsgate down")
	disk := c.Mount(string(c.State))
	disk.Fill()
	c.Up()
	c.Equal("the jobs", held, c.Must("qselect"))

	disk.Free()
	c.AwaitText(c.State.PIDFile(), fmt.Sprintln(c.Servers()[0].PID()))
}

func TestFullAccountingDiskOnlyDelaysRecords(t *testing.T) {
	c := newCramped(t, home.Dir.Accounting)
	c.Fill()
	c.Must("touch gated.go")
	const elements = 20
	array := c.Submit("true", "-t", fmt.Sprint("1-", elements))
	c.Await("C", array, c.running)
	c.AwaitText(c.State.ServerLog(), "Records cannot be passed on")
	c.Restart()

	c.Free()
	c.expectWholeResult()
	for i := 1; i <= elements; i++ {
		element := strings.Replace(array, "[]", fmt.Sprintf("[%d]", i), 1)
		testbed.Eventually(t, "one end record of "+element, func() bool { return c.endRecords(element) == 1 })
	}
	c.Equal("torn records", "", c.Manage("awk -F';' 'NF != 4' "+shellword.Join(c.State.Accounting())+"/*"))
}

func TestFullSpoolKeepsResultsAndMakesJobsWait(t *testing.T) {
	c := newCramped(t, func(d home.Dir) string { return d.Node("n1") })
	c.Fill()
	waiting := c.Submit("exit 3")
	c.Until("pbsnodes n1 | grep 'is full'")
	c.Equal("the state of the new job", "Q", c.Attr(waiting, "job_state"))

	// With its daemon gone, the spool is the only place for the result.
	c.Kill(c.PID(c.State.NodePIDFile("n1")), syscall.SIGKILL)
	c.Fill()
	c.Must("touch gated.go")
	c.AwaitFile("gated.out")
	c.Up()
	c.expectWholeResult()

	c.Free()
	c.AwaitExit(waiting, "3")
}

func TestDamagedDatabaseIsRefusedAndNeverOverwritten(t *testing.T) {
	c := testbed.Start(t, testbed.Options{Nodes: "n1\n"})
	held := c.Submit("echo the-script", "-h", "-N", "the-name")
	c.Manage("pbsgate down")
	path, page := c.State.Database(), os.Getpagesize()
	sound, err := os.ReadFile(path)
	c.Check(err)
	zeroed := func(from, to int) []byte {
		harmed := bytes.Clone(sound)
		clear(harmed[from:to])
		return harmed
	}
	flipped := bytes.Clone(sound)
	for i := 2 * page; i < len(flipped); i++ {
		flipped[i] ^= 0xff
	}
	for name, harmed := range map[string][]byte{
		"empty":                 {},
		"cut within its header": sound[:100],
		"cut after its header":  sound[:3*page],
		"all zeros":             zeroed(0, len(sound)),
		"first header zeroed":   zeroed(0, page),
		"second header zeroed":  zeroed(page, 2*page),
		"pages zeroed":          zeroed(2*page, len(sound)),
		"pages flipped":         flipped,
		"garbage":               bytes.Repeat([]byte("garbage "), page),
		"a job renamed":         bytes.ReplaceAll(sound, []byte("the-name"), []byte("the-nome")),
		"a script altered":      bytes.ReplaceAll(sound, []byte("the-script"), []byte("the-scrupt")),
	} {
		c.Check(os.WriteFile(path, harmed, 0o600))
		t.Log(name)
		c.Expect(c.RunManager("pbsgate up"), 1, "server.db is damaged", "restore it from a backup")
		after, err := os.ReadFile(path)
		c.Check(err)
		c.Equal(name+": whether the file is as it was", true, bytes.Equal(harmed, after))
	}
	c.Check(os.WriteFile(path, sound, 0o600))
	c.Up()
	c.Equal("the job", "the-name", c.Attr(held, "Job_Name"))
}
