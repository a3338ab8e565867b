package hosts

import (
	"fmt"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

// install puts a file in the host's mom_priv.
func (h *host) install(name, text string) {
	h.root(fmt.Sprintf(`cd %s && mkdir -p mom_priv && cd mom_priv && echo %s >%s && chmod 755 %[3]s`, h.state,
		shellword.Quote(text), name))
}

// joinSisters has c2's prologue reject a job, which then runs on c1 and c3. Only c3 has a scratch disk.
func (c threeNodes) joinSisters() {
	journal := " >>" + c.Path("sisters")
	c.nodes[1].install("prologue.parallel", "echo $(hostname) refuses"+journal+"; exit 1")
	last := c.nodes[2]
	last.install("prologue.parallel", `echo $(hostname) joins $PBS_MSHOST in $(stat -c %U "$TMPDIR")`+journal)
	last.install("epilogue.parallel", `echo $(hostname) leaves $(cat "$TMPDIR/data") ${10}`+journal)
	last.install("config", "$tmpdir "+c.local)
	last.stop(syscall.SIGTERM)
	last.start()

	c.Must("touch sisters")
	script := "echo job" + journal + `; pbsdsh -n 1 sh -c 'echo data >"$TMPDIR/data"'; exit 3`
	c.AwaitExit(c.Submit(script, "-l", "nodes=2"), "3")
	c.Equal("what the nodes did", "c2 refuses\nc3 joins c1 in "+c.User.Name+"\njob\nc3 leaves data 3",
		c.Must("uniq sisters"))
	c.Equal("what is left on the scratch disk", "", last.user("ls -A "+c.local))
	c.Contains(c.Must("pbsnodes c2"), "the last job failed to start", "prologue.parallel exited with status 1")

	for _, node := range c.nodes[1:] {
		node.root("rm " + node.state + "/mom_priv/*.parallel")
	}
	c.root("pbsnodes -c c2")
}
