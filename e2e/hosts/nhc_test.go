package hosts

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// owners prints the users in the order in which NHC learns of them.
const owners = `cat /var/spool/torque/mom_priv/jobs/*.JB 2>/dev/null | sed -n 's/^PBS_O_LOGNAME=//p'`

func TestANodeHasWhatNHCReliesOn(t *testing.T) {
	s := newSite(t, "")
	node := s.boot(1)
	node.root("mount -t tmpfs -o mode=755 none /var/spool; pbsgate join " + s.root("pbsgate hosts invite c1"))
	node.root(`cd $PBSGATE_HOME; mkdir -p mom_priv; echo '$node_check_script check' >mom_priv/config
printf '#!/bin/sh\nPATH=/missing\n[ -d /var/spool/torque ] && $PBSNODES -N "NHC: here" c1\n' >mom_priv/check
chmod 755 mom_priv/check`)
	node.start()
	s.Until("pbsnodes c1 | grep 'NHC: here'")
	s.Qmgr("set node c1 np = 2")
	listed := func() string { return s.Manage(node.enter(s.Manager, owners)) }

	first := s.Submit(testbed.WaitsForGo, "-l", "nodes=c1")
	second := s.MustAs(s.Other, "echo sleep 600 | qsub -r n -l nodes=c1")
	s.Await("R", first, second)
	s.Equal("the owners, the shorter name first", s.Other.Name+"\n"+s.User.Name, listed())
	session := s.MustAs(s.Other, "qstat -f "+second+" | sed -n 's/.*session_id = //p'")
	supervisor := s.Manage("ps -o ppid= -p " + session)
	s.Contains(s.Manage("ps -ww -o args= -p "+supervisor), " pbs_mom")

	var pid int
	_, err := fmt.Sscan(supervisor, &pid)
	s.Check(err)
	s.Check(syscall.Kill(pid, syscall.SIGKILL))
	s.Await("C", second)
	s.Equal("the owners once a supervisor is lost", s.User.Name, listed())
	s.Write("go", "")
	s.Await("C", first)
	s.Equal("the owners at the end", "", listed())
	node.stop(syscall.SIGTERM)
	node.root("! test -e /var/spool/torque")
}
