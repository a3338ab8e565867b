package hosts

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const sshd = "/usr/sbin/sshd"

// pamStack has the lines of docs/nodes.md, after stand-ins for the distribution's.
const pamStack = `auth required pam_deny.so
account required pam_permit.so
account [success=1 default=ignore] pam_succeed_if.so quiet uid eq 0
account required pam_exec.so quiet stdout %[1]s
session required pam_env.so user_readenv=1
session [success=1 default=ignore] pam_succeed_if.so quiet uid eq 0
session required pam_exec.so quiet stdout %[1]s
`

// sshServer is Debian's sshd on a host's loopback, with a PAM folder of its own.
type sshServer struct {
	*host
	folder string
}

func (h *host) startSSH() sshServer {
	s := sshServer{h, filepath.Join(h.dir, "ssh")}
	if _, err := user.Lookup("sshd"); err != nil {
		h.AddAccount("sshd")
	}
	h.root(fmt.Sprintf(`mkdir -p %[1]s/pam && cd %[1]s && ssh-keygen -q -t ed25519 -N '' -f key && chmod 644 key.pub &&
		for name in root %[2]s %[3]s; do install -m 600 -o $name key key.$name; done`, s.folder, h.User.Name, h.Other.Name))
	daemon := h.Command(context.Background(), h.Manager, h.enter(h.Manager, fmt.Sprintf(`exec unshare --mount sh -c '
		mount --bind %[1]s/pam /etc/pam.d && mount -t tmpfs -o mode=755 none /run && mkdir /run/sshd &&
		exec %[2]s -D -f /dev/null -E %[1]s/log -h %[1]s/key -o ListenAddress=127.0.0.1 -o PidFile=none -o UsePAM=yes \
			-o StrictModes=no -o AuthorizedKeysFile=%[1]s/key.pub'`, s.folder, sshd)))
	h.Check(daemon.Start())
	h.T.Cleanup(func() {
		_ = daemon.Process.Kill()
		_ = daemon.Wait()
		testbed.ShowLog(h.T, filepath.Join(s.folder, "log"))
	})
	h.AwaitText(filepath.Join(s.folder, "log"), "listening")
	return s
}

func (s sshServer) setPAM(stack string) {
	s.Check(os.WriteFile(filepath.Join(s.folder, "pam", "sshd"), []byte(stack), 0o644))
}

// ssh returns the start of a command that logs in as whoever runs it.
func (s sshServer) ssh() string {
	return "ssh -F none -i " + s.folder + "/key.$(id -un) -o BatchMode=yes -o StrictHostKeyChecking=no " +
		"-o UserKnownHostsFile=/dev/null -o KexAlgorithms=curve25519-sha256 127.0.0.1 "
}

// guest takes 40 MB, notes the signals that it gets, and holds a lock in a process that has left its session.
const guest = `cd work; head -c 40000000 /dev/zero | tail -n 1 >/dev/null
trap 'echo USR1' USR1; cat /proc/self/cgroup >guest.cgroup
exec 9>guest.lock; flock 9; (trap '' USR1 TERM HUP; touch guest.ready; exec setsid sleep 600) >/dev/null 2>&1 &
while :; do sleep 0.1; done`

func (c threeNodes) logIn() {
	if _, err := os.Stat(sshd); err != nil && os.Getenv("CI") == "" {
		c.T.Log("sshd is not installed, so logins are not tested")
		return
	}
	if !c.nodes[1].hasCgroups() {
		c.T.Log("there are no cgroups, so logins are not tested")
		return
	}
	s := c.nodes[1].startSSH()
	c.Qmgr("set server node_requeue_delay = 600")
	helper := filepath.Join(testbed.Bin(), "pbsgate") + " pam --home " + s.state
	for _, stack := range []string{
		fmt.Sprintf(pamStack, "/missing/pbsgate pam"),
		"account required pam_exec.so " + helper + " --wrong\nsession required pam_permit.so\n",
	} {
		s.setPAM(stack)
		s.root(s.ssh() + "true")
	}
	s.setPAM(fmt.Sprintf(pamStack, helper))
	c.Refused(s.run(c.User, s.ssh()+"true"), "you have no job on this node")

	id := c.login.user(`echo 'cd $PBS_O_WORKDIR; trap : USR1; touch host.ready
until [ -e go.host ]; do sleep 0.1; done' | qsub -l nodes=c1+c2 -j oe -o host.out`)
	c.AwaitFile("host.ready")
	c.Await("R", id)
	c.Refused(s.run(c.Other, s.ssh()+"true"), "you have no job on this node")
	// What the user tells PAM changes nothing, and the node's daemon is not needed.
	c.Must(`printf 'PAM_USER=root\nPAM_TYPE=close_session\nPBSGATE_HOME=/missing\n' >~/.pam_environment`)
	c.Write("guest", guest)
	session := c.Command(context.Background(), c.Manager, s.enter(c.User, s.ssh()+"bash work/guest >guest.out 2>&1"))
	s.stop(syscall.SIGTERM)
	c.Check(session.Start())
	c.AwaitFile("guest.ready")
	s.start()
	c.Must("qsig -s USR1 " + id)
	c.Until("grep -qx USR1 guest.out")
	number, _, _ := strings.Cut(id, ".")
	c.Contains(c.Read("guest.cgroup"), "/pbsgate/job"+number+"-")

	c.Must("touch go.host; rm ~/.pam_environment")
	c.AwaitExit(id, "0")
	c.Until("flock -n guest.lock true")
	_ = session.Wait()
	if used := c.UsedKiB(id); used < 39000 {
		c.T.Errorf("the job is said to have used %d kb, which leaves out its login", used)
	}
	c.Expect(s.run(c.User, s.ssh()+"true"), 255)
}
