package output

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func (s site) expectCut(id, cause string) {
	s.T.Helper()
	s.Await("C", id)
	s.Contains(s.Attr(id, "comment"), "The output was cut", cause)
	s.awaitTold(id, "The output was cut", "output_lost=1")
}

func checkFullDestination(t *testing.T, o testbed.Options) {
	disk := testbed.NewDisk(t)
	s := start(t, o)
	s.Must("ln -s " + disk.Dir() + " small")
	gate := "cd " + s.Path(".") + "; touch %[1]s.ready; until [ -e %[1]s.go ]; do sleep 0.05; done; "
	gated := func(name, script, options string) string {
		return s.submitIn("small", "echo start; "+fmt.Sprintf(gate, name)+script, options+" -j oe -o "+name)
	}
	const printsUntilSeen = "until cat small/.*.OU | grep -qx end; do echo end; sleep 0.1; done"
	long := gated("long", "seq 3000000; "+fmt.Sprintf(gate, "freed")+printsUntilSeen, "")
	short, live := gated("short", "seq 50000", ""), gated("live", "seq 50000", "-k oed")
	runaway := gated("runaway", "yes", "")
	s.Until("ls {long,short,live,runaway}.ready && [ $(cat small/.*.OU small/live | wc -l) = 4 ]")
	disk.Fill()
	s.Must("touch runaway.go")
	s.AwaitExit(runaway, "-9")
	s.expectCut(runaway, "o space left")
	s.Must("touch long.go live.go")
	s.expectCut(live, "o space left")
	s.AwaitFile("freed.ready")
	s.Must("touch short.go")
	s.AwaitExit(short, "0")
	s.Contains(s.Attr(short, "comment"), "Not all of the job's files were delivered")

	disk.Free()
	s.Must("touch freed.go")
	s.expectCut(long, "o space left")
	s.Equal("the exit status, though there was room again at the end", "0", s.Attr(long, "exit_status"))
	s.Must("grep -qx start small/long && grep -qx end small/long && grep -q 'PBS: .* lost' small/long")
	s.awaitNothingKept()
	s.Must("{ echo start; seq 50000; } | cmp - small/short")
}

func checkFileLimit(t *testing.T, o testbed.Options) {
	s := start(t, o)
	id := s.submitIn(".", "seq 100000", "-l file=64kb -j oe -o out")
	s.expectCut(id, "")
	s.Must("[ $(wc -c <out) -le 66000 ] && [ $(head -n 1000 out | tail -n 1) = 1000 ]")
}

func TestSpooledOutputKeepsItsStartAndEndWithinTheBound(t *testing.T) {
	s := start(t, testbed.Options{})
	s.Manage("pbsgate down")
	config := filepath.Join(string(s.State), "mom_priv", "config")
	s.Manage("mkdir -p " + filepath.Dir(config) + "; echo '$spool_limit 1mb' >" + config)
	s.Up()
	id := s.submitIn(".", "seq 3000000; echo why it failed >&2", "-o /nonexistent/out -e /nonexistent/err")
	s.expectCut(id, "room in the node's spool")
	s.Must("pbsgate output fetch " + id + " >out; [ $(wc -c <out) -le 1048576 ]")
	s.Equal("the ends", "1\n3000000", s.Must("head -n 1 out; tail -n 1 out"))
	s.Equal("the other stream", "why it failed", s.Must("pbsgate output fetch -e "+id))
	var lost, kept int
	_, err := fmt.Sscan(
		s.Must(`sed -n 's/^=>> PBS: \([0-9]*\) bytes.*/\1/p' out; echo $(($(wc -c <out) - $(grep PBS: out | wc -c) - 1))`),
		&lost, &kept)
	s.Check(err)
	s.Equal("the bytes that are kept or said to be lost", s.Must("seq 3000000 | wc -c"), fmt.Sprint(lost+kept))
}

func TestNodeThatIsShortOfRoomTakesNoJobsAndSaysSo(t *testing.T) {
	testbed.NeedMount(t)
	s := start(t, testbed.Options{Nodes: "n1 np=4\n"})
	s.Manage("pbsgate down")
	disk := s.Mount(s.State.Node("n1"))
	s.Up()
	s.Check(os.WriteFile(filepath.Join(s.State.Node("n1"), "ballast"), []byte(strings.Repeat("x", 1<<20)), 0o600))
	disk.Fill()
	s.Until("pbsnodes n1 | grep -q 'spool.*is full'")
	id := s.submitIn(".", "echo text", "-j oe -o out")
	s.Until("qstat -f " + id + " | grep -q 'Not Running'")
	disk.Free()
	s.AwaitExit(id, "0")
	s.Equal("the output", "text\n", s.Read("out"))
}
