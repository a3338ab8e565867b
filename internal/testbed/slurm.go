package testbed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
)

const (
	slurmVariable     = "PBSGATE_TEST_SLURM"
	slurmRootVariable = "PBSGATE_TEST_SLURM_ROOT"
)

// Slurm is a real Slurm on loopback. Nodes n1 (feature fast) and n2 (bigmem, two GPUs) have 4 cores and 8192 MB each.
// The partitions are short (the default, 4 hours), long (7 days), test (30 minutes) and gpu (n2, one day).
type Slurm struct {
	URL         string // of slurmrestd
	Socket      string // slurmrestd's unix socket
	JWTKey      string // the path of the key that signs tokens
	Version     string // such as "22.05.8"
	User, Other Account

	t       testing.TB
	site    SlurmSite
	dir     string
	root    string // the tree that holds Slurm's programs
	port    int    // slurmrestd's; the other daemons have those that follow
	daemons map[string]*exec.Cmd
}

// The ports are free because the network is private, and they lie below those that a server or the kernel chooses.
const firstPort = 10820

// Each Slurm's ports, counted from slurmrestd's.
const (
	controllerPort = 1 + iota
	n1Port
	n2Port
	dbdPort
	databasePort
	portsInSlurm
)

// SlurmSite is what a production cluster has, and the plain test cluster does not.
type SlurmSite struct {
	// Conf holds more lines for slurm.conf. A key that is set twice has the later value.
	Conf string
	// Edit is a script for sed that changes slurm.conf.
	Edit string
	// Accounting adds slurmdbd, and enforces its limits. Both users have the account "science".
	Accounting bool
	// Plugin is the text of a job_submit.lua.
	Plugin string
	// OffPath moves the nodes' Slurm commands to a folder that only the first user's profile knows.
	OffPath bool
}

var slurms atomic.Int32

// NeedSlurm skips the test unless PBSGATE_TEST_SLURM=1.
func NeedSlurm(t testing.TB) {
	t.Helper()
	if os.Getenv(slurmVariable) != "1" {
		t.Skip("needs Slurm: run as root with " + slurmVariable + "=1")
	}
}

// StartSlurm starts a Slurm from Debian's packages and stops it, with its jobs, when the test ends. It skips the test
// as [NeedSlurm] does. PBSGATE_TEST_SLURM_ROOT may name a Debian tree with another release, in which jobs then run too.
func StartSlurm(t testing.TB) *Slurm {
	t.Helper()
	return startSlurm(t, SlurmSite{})
}

func startSlurm(t testing.TB, site SlurmSite) *Slurm {
	t.Helper()
	NeedSlurm(t)
	if !bed.private {
		t.Fatal("Slurm tests need root, with the right to make namespaces")
	}
	root, err := slurmRoot()
	Check(t, err)
	s := &Slurm{t: t, site: site, dir: newDir(t, "s"), root: root, daemons: map[string]*exec.Cmd{}}
	s.port = firstPort + portsInSlurm*int(slurms.Add(1))
	s.URL = fmt.Sprintf("http://127.0.0.1:%d", s.port)
	s.Socket, s.JWTKey = s.path("rest/socket"), s.path("jwt.key")
	s.User, s.Other = newAccounts(t, s.dir)
	s.configure()
	t.Cleanup(s.stop)

	s.start("munged", s.command(context.Background(), "exec munged --foreground --force --key-file=munge.key"+
		" --socket=$PWD/munge.sock --pid-file=munged.pid --seed-file=munge.seed"))
	Eventually(t, "munged to listen", func() bool { return home.Exists(s.path("munge.sock")) })
	if site.Accounting {
		s.startAccounting()
	}
	s.StartController()
	s.startNode("n1")
	s.startNode("n2")
	s.StartREST()
	Eventually(t, "two idle Slurm nodes",
		func() bool { return s.Run("sinfo -h -p short -o '%D %t'").Stdout == "2 idle\n" })
	return s
}

// slurmRoot returns the tree to run Slurm in, having shared with it what daemons and jobs need of the private machine.
var slurmRoot = sync.OnceValues(func() (string, error) {
	root := filepath.Join("/", os.Getenv(slurmRootVariable))
	for _, program := range []string{"munged", "slurmctld", "slurmd", "slurmrestd"} {
		if !home.Exists(filepath.Join(root, "usr/sbin", program)) {
			return "", fmt.Errorf(
				"%s has no %s: install slurmctld, slurmd, slurmrestd, slurm-client, slurm-wlm-jwt-plugin and munge", root, program)
		}
	}
	if root == "/" {
		return root, nil
	}
	// The tree may lack the files to mount on, and must not change, so a copy of its /etc gets them.
	etc := filepath.Join(bed.dir, "slurm-etc")
	problems := []error{
		exec.Command("cp", "-a", filepath.Join(root, "etc"), etc).Run(),
		writeFile(filepath.Join(etc, "hosts"), "", 0o644),
		bind(etc, filepath.Join(root, "etc")),
	}
	for _, path := range []string{"/dev", "/proc", "/sys", "/tmp", installed, "/etc/passwd", "/etc/group", "/etc/hosts"} {
		problems = append(problems, bind(path, filepath.Join(root, path)))
	}
	return root, errors.Join(problems...)
})

func (s *Slurm) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Slurm) command(ctx context.Context, snippet string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", snippet)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "SLURM_CONF=" + s.path("slurm.conf")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Chroot: s.root}
	return cmd
}

// Run runs a shell snippet as root, with scontrol, squeue and the rest in PATH.
func (s *Slurm) Run(snippet string) Result {
	s.t.Helper()
	return capture(s.t, func(ctx context.Context) *exec.Cmd { return s.command(ctx, snippet) })
}

// Must is [Slurm.Run] for a snippet that has to succeed. It returns stdout without its last line break.
func (s *Slurm) Must(snippet string) string {
	s.t.Helper()
	return s.Run(snippet).output(s.t, snippet)
}

// MustAs is [Slurm.Must] in the bash of an ordinary user, who also has pbsgate in PATH.
func (s *Slurm) MustAs(as Account, snippet string) string {
	s.t.Helper()
	words := append(as.become(), "PATH=/usr/bin:/bin:"+Bin(), "bash", "-ec", snippet)
	return s.Must("cd " + as.Work + " && exec " + shellword.Join(words...))
}

// Sbatch submits a command line as an ordinary user would, and returns the job's id.
func (s *Slurm) Sbatch(as Account, line string, options ...string) string {
	s.t.Helper()
	return s.MustAs(as, "sbatch --parsable -o /dev/null "+shellword.Join(append(options, "--wrap", line)...))
}

// Field returns one of squeue's for a job, such as "%T".
func (s *Slurm) Field(id, field string) string {
	s.t.Helper()
	return s.Must(fmt.Sprintf("SLURM_TIME_FORMAT=%%s squeue -h -t all -j %s -o %s", id, shellword.Quote(field)))
}

// AwaitField waits until [Slurm.Field] has the value.
func (s *Slurm) AwaitField(id, field, value string) {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("%s of Slurm's job %s to be %s", field, id, value),
		func() bool { return s.Field(id, field) == value })
}

// Commands returns a folder with an scontrol that reaches this Slurm from anywhere, for root.
func (s *Slurm) Commands() string {
	s.t.Helper()
	dir := newDir(s.t, "b")
	script := fmt.Sprintf("#!/bin/sh\nSLURM_CONF=%s exec /usr/sbin/chroot %s scontrol \"$@\"\n", s.path("slurm.conf"),
		s.root)
	s.Must(fmt.Sprintf("printf %%s %s >%s/scontrol && chmod 755 %[2]s/scontrol", shellword.Quote(script), dir))
	return dir
}

// Token returns a token of the named user. A negative lifetime gives one that has expired.
func (s *Slurm) Token(user string, lifetime time.Duration) string {
	s.t.Helper()
	key, err := os.ReadFile(s.JWTKey)
	Check(s.t, err)
	now := time.Now()
	claims := jwt.MapClaims{"sun": user, "iat": now.Unix(), "exp": now.Add(lifetime).Unix()}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(key)
	Check(s.t, err)
	return token
}

// StartController starts slurmctld, which resumes from its saved state.
func (s *Slurm) StartController() {
	s.t.Helper()
	s.start("slurmctld", s.command(context.Background(), "exec slurmctld -D"))
	s.awaitPort("slurmctld", s.port+controllerPort)
}

// StopController lets slurmctld save its state and waits for its end.
func (s *Slurm) StopController() { s.end("slurmctld", syscall.SIGTERM) }

// StartREST starts slurmrestd.
func (s *Slurm) StartREST() {
	s.t.Helper()
	// The accounting half of the API needs slurmdbd, and its name changed in 23.11.
	apis, accounting := "slurmctld", ",slurmdbd"
	if s.Version < "23.11" {
		apis, accounting = "v0.0.38", ",dbv0.0.38"
	}
	if s.site.Accounting {
		apis += accounting
	}
	_ = os.Remove(s.Socket) // left by an earlier run, if any
	cmd := s.command(context.Background(),
		fmt.Sprintf("exec slurmrestd -a rest_auth/jwt -s %s 127.0.0.1:%d unix:%s", apis, s.port, s.Socket))
	// It refuses to run as root, and passes each request's token on only if this variable is set.
	nobody := systemAccount(s.t, "nobody")
	cmd.SysProcAttr.Credential = nobody.credential()
	cmd.Env = append(cmd.Env, "SLURM_JWT=daemon")
	s.start("slurmrestd", cmd)
	s.awaitPort("slurmrestd", s.port)
	Eventually(s.t, "slurmrestd's socket", func() bool { return os.Chmod(s.Socket, 0o666) == nil })
}

// StopREST kills slurmrestd.
func (s *Slurm) StopREST() { s.end("slurmrestd", syscall.SIGKILL) }

// StallREST freezes slurmrestd for a while. Requests wait, and are then carried out even if their senders have gone.
func (s *Slurm) StallREST(d time.Duration) {
	s.t.Helper()
	process := s.daemons["slurmrestd"].Process
	Check(s.t, process.Signal(syscall.SIGSTOP))
	time.Sleep(d)
	Check(s.t, process.Signal(syscall.SIGCONT))
}

// RunOn is [Slurm.Run] among a node's own mounts and processes. umount needs both, to find itself in /proc.
func (s *Slurm) RunOn(node, snippet string) Result {
	s.t.Helper()
	pid := s.daemons[node].Process.Pid
	return s.Run(fmt.Sprintf("nsenter --mount --pid --root --wd --target %d sh -c %s", pid, shellword.Quote(snippet)))
}

// startNode gives the node its own host name, and its own process ids, so that its jobs end when its shell does.
func (s *Slurm) startNode(name string) {
	s.t.Helper()
	hide := ""
	if s.site.OffPath {
		hide = "for c in scontrol squeue srun scancel sstat sacct; do " +
			"cp -n /usr/bin/$c commands/; mount --bind /dev/null /usr/bin/$c; done; "
	}
	cmd := s.command(context.Background(),
		fmt.Sprintf("%smount -t proc proc /proc && hostname %s && slurmd -D -N %[2]s; exit", hide, name))
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWUTS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNS
	s.start(name, cmd)
}

func (s *Slurm) start(name string, cmd *exec.Cmd) {
	s.t.Helper()
	if s.daemons[name] != nil {
		s.t.Fatalf("%s is running already", name)
	}
	log, err := os.OpenFile(s.path(name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	Check(s.t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	Check(s.t, cmd.Start())
	s.daemons[name] = cmd
}

func (s *Slurm) awaitPort(name string, port int) {
	s.t.Helper()
	Eventually(s.t, name+" to listen", func() bool {
		if dead(s.daemons[name].Process.Pid) {
			s.t.Fatalf("%s ended as it started", name)
		}
		conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", port))
		return err == nil && conn.Close() == nil
	})
}

func (s *Slurm) end(name string, signal syscall.Signal) {
	if cmd := s.daemons[name]; cmd != nil {
		delete(s.daemons, name)
		// It may have ended already, and its status says only that it was signalled.
		_ = cmd.Process.Signal(signal)
		_ = cmd.Wait()
	}
}

func (s *Slurm) stop() {
	for _, name := range []string{"slurmrestd", "n1", "n2", "slurmctld", "slurmdbd", "mariadbd", "munged"} {
		s.end(name, syscall.SIGKILL)
		ShowLog(s.t, s.path(name+".log"))
	}
}
