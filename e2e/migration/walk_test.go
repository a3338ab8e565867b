// Package migration follows docs/migration.md, command by command, with jobs in flight.
package migration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// walk is the site, and the page's blocks of commands that have not been run yet.
type walk struct {
	*testbed.Cluster
	old    *testbed.Cluster
	slurm  *testbed.Slurm
	blocks []string
	// submitted are the jobs that the test keeps in flight.
	submitted []string
}

func blocksOfPage(t *testing.T) (blocks []string) {
	page, err := os.ReadFile("../../docs/migration.md")
	testbed.Check(t, err)
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// copyExample adds nothing to what a reader has.
func copyExample(c *testbed.Cluster) {
	site, err := filepath.Abs("../../examples/migration")
	c.Check(err)
	c.Manage(fmt.Sprintf("cp -r %s/. . && chown -R %s .", shellword.Join(site), c.User.Name))
}

func startWalk(t *testing.T) *walk {
	w := &walk{slurm: testbed.StartSlurm(t), blocks: blocksOfPage(t)}
	// The new nodes' daemons are up from the start, and know nothing of their GPUs.
	w.old = testbed.Start(t, testbed.Options{Bare: true, Nodes: "c1 np=4\nc2 np=4 gpus=2"})
	w.Cluster = testbed.Start(t, testbed.Options{Bare: true, Nodes: "c1 np=4\nc2 np=4"})
	copyExample(w.old)
	copyExample(w.Cluster)
	w.old.Manage("qmgr <torque/server.qmgr")
	return w
}

// try runs the page's next block, where its first line says. The block must hold the given words.
func (w *walk) try(words string) testbed.Result {
	w.T.Helper()
	block := w.blocks[0]
	w.Contains(block, words)
	script := fmt.Sprintf("set -e; SLURM_URL=%s SLURM_KEY=%s\n%s", shellword.Join(w.slurm.URL),
		shellword.Join(w.slurm.JWTKey), block)
	switch where, _, _ := strings.Cut(block, "\n"); {
	case strings.Contains(where, "old cluster"):
		return w.old.Run(script)
	case strings.Contains(where, "as root"):
		return w.RunManager(script)
	}
	return w.Run(script)
}

func (w *walk) step(words string) string {
	w.T.Helper()
	r := w.try(words)
	if r.Status != 0 {
		w.T.Fatalf("%s\n%v", w.blocks[0], r)
	}
	w.blocks = w.blocks[1:]
	return r.Stdout
}

// job submits one that notes its run, and waits for the file go.NAME.
func (w *walk) job(name, queue string, options ...string) string {
	w.T.Helper()
	script := `cd "$PBS_O_WORKDIR"; echo $PBS_JOBNAME >>runs; until [ -e go.$PBS_JOBNAME ]; do sleep 0.1; done
echo "${SLURM_JOB_PARTITION-native}"`
	id := w.Submit(script, append([]string{"-N", name, "-q", queue, "-j", "oe", "-o", name + ".out"}, options...)...)
	w.submitted = append(w.submitted, id)
	return id
}

// finish lets jobs end, and expects each to have run where given: natively, or in a partition.
func (w *walk) finish(where string, ids ...string) {
	w.T.Helper()
	for _, id := range ids {
		name := w.Attr(id, "Job_Name")
		w.Write("go."+name, "")
		w.Await("C", id)
		w.Equal("the status and place of "+name, "0 "+where+"\n", w.Attr(id, "exit_status")+" "+w.Read(name+".out"))
	}
}

// outputs runs the site's scripts as they are.
func (w *walk) outputs() string {
	w.T.Helper()
	ids := strings.Fields(w.Must(`for script in scripts/*; do qsub -o "${script#*/}.out" "$script"; done`))
	w.Await("C", ids...)
	return w.Must("cat *.pbs.out; rm *.pbs.out")
}

func TestTheFirstStepNeedsNeitherAServerNorSlurm(t *testing.T) {
	c := testbed.Start(t, testbed.Options{Bare: true})
	copyExample(c)
	report := c.Must(`set -e; export PBSGATE_HOME="$PWD/none"; ` + blocksOfPage(t)[0])
	c.Contains(report, "4 of 4 scripts", "100% of the recorded core-hours", "smoke.pbs:4")
	c.Contains(c.Read("audit.html"), "<svg")
}

func TestOneSiteWalksFromTorqueToSlurmAndBack(t *testing.T) {
	const outputs = "259200 seconds in queue longwall\nsmoke in queue testing\n" +
		"4 ranks on 2 nodes in queue default\n1 GPU in queue default"
	w := startWalk(t)
	w.step("audit")
	w.step("record")
	w.Write("torque.recording", w.old.Read("torque.recording"))
	w.Contains(w.step("import"), "Too old for fair share: 4.")
	w.Equal("the first new job", "50001.head", w.Must("qsub -h scripts/smoke.pbs"))
	w.step("run --against")
	w.Contains(w.Read("native.html"), "depend")
	w.Equal("the outputs on native nodes", outputs, w.outputs())

	w.step("create backend")
	small, early := w.job("small", "testing"), w.job("early", "longwall")
	w.Await("R", small, early)
	wide := w.job("wide", "testing", "-l", "nodes=2:ppn=4")
	w.step("queue testing")
	w.finish("test", wide)
	w.finish("native", small)
	w.Contains(w.step("compare"), "default", "testing")

	waiting, held := w.job("waiting", "default", "-l", "nodes=2:ppn=4"), w.job("held", "default", "-h")
	child := w.job("child", "longwall", "-W", "depend=afterok:"+early)
	gpu := w.job("gpu", "default", "-l", "nodes=1:gpus=1", "-W", "depend=afterok:"+child)
	w.step("queue longwall")
	w.finish("short", waiting)
	w.finish("native", early)
	w.finish("long", child)
	w.finish("gpu", gpu)
	w.Equal("the outputs on Slurm", outputs, w.outputs())

	late := w.job("late", "longwall", "-l", "nodes=2:ppn=4")
	w.Await("R", late)
	pending, last := w.job("pending", "default"), w.job("last", "testing", "-W", "depend=afterok:"+late)
	testbed.Eventually(t, "a job to be pending in Slurm",
		func() bool { return strings.Contains(w.Attr(pending, "comment"), "pending in Slurm") })
	w.step("unset queue")
	w.Must("qrls " + held)
	w.finish("native", pending, held)
	w.Refused(w.try("delete backend"), "still has job "+late)
	w.finish("long", late)
	w.finish("native", last)
	testbed.Eventually(t, "Slurm to have no job", func() bool { return w.slurm.Run("squeue -h").Stdout == "" })
	w.step("delete backend")

	w.Equal("the blocks that were not run", []string{}, w.blocks)
	w.Equal("the jobs that ran exactly once", fmt.Sprint(len(w.submitted)), w.Must("sort runs | uniq -u | wc -l"))
}
