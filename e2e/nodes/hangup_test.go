package nodes

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestHangupReopensTheLogsUnderARunningJob(t *testing.T) {
	c := testbed.StartParallel(t, oneNode)
	id := startGated(c, "job")
	for log, pid := range map[string]int{c.State.ServerLog(): c.PID(c.State.PIDFile()), c.State.NodeLog("n1"): daemon(c)} {
		c.Manage(fmt.Sprintf("mv %s %[1]s.1", log))
		c.Check(syscall.Kill(pid, syscall.SIGHUP))
		c.AwaitText(log, "The log has been reopened.")
	}
	c.Must("touch job.go")
	c.AwaitExit(id, "3")

	// The supervisor is older than the log.
	install(c, "epilogue", "700", "exit 1")
	c.AwaitExit(c.Submit("true"), "0")
	c.AwaitText(c.State.NodeLog("n1"), "An epilogue failed.")
}

func TestHangupRereadsTheConfiguration(t *testing.T) {
	c := testbed.StartParallel(t, oneNode)
	reload := func(text string) {
		install(c, "config", "644", text)
		c.Check(syscall.Kill(daemon(c), syscall.SIGHUP))
	}
	install(c, "check", "700", "#!/bin/sh\necho ERROR no fan")
	reload("$node_check_script check\r\n$down_on_error true\r\n")
	c.Until("pbsnodes n1 | grep 'message=ERROR no fan' && pbsnodes -l down | grep n1")

	reload("$down_on_error false\n$prologalarm soon\n")
	c.AwaitText(c.State.NodeLog("n1"), "mom_priv/config:2: ")
	c.Must("pbsnodes -l down | grep n1")

	reload("")
	c.AwaitExit(c.Submit("true"), "0")
}
