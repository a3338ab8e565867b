package testbed

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Host is the name of the private machine, and of every cluster's server.
const Host = "head"

// statusNoNamespaces is how the private machine's first process says that it could not set the machine up.
const statusNoNamespaces = 97

// installed is where the private machine has the commands, so that a login shell finds them.
const installed = "/usr/local/bin"

var errNoNamespaces = errors.New("root cannot make namespaces here")

// self returns a command that runs this test binary again, as the given stage.
func self(stage string) *exec.Cmd {
	env := append(os.Environ(), stageVariable+"="+stage, dirVariable+"="+bed.dir)
	return &exec.Cmd{Path: "/proc/self/exe", Args: os.Args, Env: env, Stdout: os.Stdout, Stderr: os.Stderr}
}

// enterPrivateMachine runs the tests in new namespaces and returns their exit status.
func enterPrivateMachine() (int, error) {
	cmd := self(stageInit)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWUTS | unix.CLONE_NEWNET | unix.CLONE_NEWPID,
		Pdeathsig:  syscall.SIGKILL,
	}
	// Pdeathsig follows the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// Ctrl-C ends the tests; this process stays to remove their files.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("%w: %w", errNoNamespaces, err)
	}
	err := cmd.Wait()
	switch status := cmd.ProcessState.ExitCode(); {
	case status == statusNoNamespaces:
		return 0, errNoNamespaces
	case status < 0:
		return 0, err
	default:
		return status, nil
	}
}

// runInit is the private machine's first process. It reaps orphans, and its end is the end of every other process.
func runInit() (int, error) {
	if err := furnish(); err != nil {
		fmt.Fprintln(os.Stderr, "testbed:", err)
		return statusNoNamespaces, nil
	}
	tests := self(stageTests)
	if err := tests.Start(); err != nil {
		return 0, err
	}
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return 0, err
		case pid == tests.Process.Pid && status.Signaled():
			return 0, fmt.Errorf("the tests died of signal %v", status.Signal())
		case pid == tests.Process.Pid:
			return status.ExitStatus(), nil
		}
	}
}

func furnish() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return fmt.Errorf("making mounts private: %w", err)
	}
	syscall.Umask(0o022)
	return errors.Join(
		unix.Mount("proc", "/proc", "proc", 0, ""),
		unix.Sethostname([]byte(Host)),
		raiseLoopback(),
		bind(Bin(), installed),
		// Root's nodes list the owners of their jobs there.
		unix.Mount("none", "/var/spool", "tmpfs", 0, "mode=755"),
		replaceEtc("hosts", "127.0.0.1 "+Host+"\n127.0.0.1 localhost\n127.0.0.1 n1\n127.0.0.1 n2\n"),
		copyEtc("passwd"),
		copyEtc("group"),
	)
}

func bind(from, to string) error {
	if err := unix.Mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return fmt.Errorf("mounting %s on %s: %w", from, to, err)
	}
	return nil
}

// etcCopy is the file that stands in for /etc/NAME.
func etcCopy(name string) string { return filepath.Join(bed.dir, name) }

func copyEtc(name string) error {
	text, err := os.ReadFile("/etc/" + name)
	if err != nil {
		return err
	}
	// Root's jobs must not run the real root's profile, which a kill could leave half done.
	moved := strings.Replace(string(text), ":/root:", ":"+bed.dir+":", 1)
	return replaceEtc(name, strings.TrimRight(moved, "\n")+"\n")
}

func replaceEtc(name, text string) error {
	if err := writeFile(etcCopy(name), text, 0o644); err != nil {
		return err
	}
	return bind(etcCopy(name), "/etc/"+name)
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	device, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	device.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	// Slurm resolves names with AI_ADDRCONFIG, which finds nothing while 127.0.0.1 is the only address.
	alias, err := unix.NewIfreq("lo:1")
	if err != nil {
		return err
	}
	return errors.Join(unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, device), alias.SetInet4Addr([]byte{127, 0, 0, 2}),
		unix.IoctlIfreq(socket, unix.SIOCSIFADDR, alias))
}
