package testbed

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// Account is someone who can run commands. Names differ from cluster to cluster.
type Account struct {
	Name       string
	UID, GID   int
	ExtraGroup string // a second group of the account; empty if it has none
	Home       string // a temporary folder
	Work       string // where commands start: a folder in Home
	groups     []uint32
}

// firstID is above the ids that distributions hand out, and below nobody's.
const firstID = 61000

var accountSets atomic.Int32

// newAccounts adds two users to the private machine. They are new for each cluster, so that tests share no home folder.
func newAccounts(t testing.TB, dir string) (user, other Account) {
	t.Helper()
	n := int(accountSets.Add(1))
	id, suffix := firstID+3*n, strconv.Itoa(n)
	user = Account{
		Name: "alice" + suffix, UID: id, GID: id, ExtraGroup: "lab" + suffix, groups: []uint32{uint32(id), uint32(id + 2)},
	}
	other = Account{Name: "bob" + suffix, UID: id + 1, GID: id + 1, groups: []uint32{uint32(id + 1)}}
	for _, a := range []*Account{&user, &other} {
		a.enrol(t, dir)
		Check(t, appendEtc("group", fmt.Sprintf("%s:x:%d:\n", a.Name, a.GID)))
	}
	Check(t, appendEtc("group", fmt.Sprintf("%s:x:%d:%s\n", user.ExtraGroup, id+2, user.Name)))
	return user, other
}

// AddAccount adds a user of the private machine, in the group of the cluster's user. The name may be a number.
func (c *Cluster) AddAccount(name string) Account {
	c.T.Helper()
	c.NeedOther()
	id := firstID + 3*int(accountSets.Add(1))
	a := Account{Name: name, UID: id, GID: c.User.GID, groups: []uint32{uint32(c.User.GID)}}
	a.enrol(c.T, newDir(c.T, "h"))
	return a
}

// enrol gives the account a home in dir, and a line in /etc/passwd.
func (a *Account) enrol(t testing.TB, dir string) {
	t.Helper()
	a.makeHome(t, dir)
	Check(t, appendEtc("passwd", fmt.Sprintf("%s:x:%d:%d::%s:/bin/bash\n", a.Name, a.UID, a.GID, a.Home)))
}

// RemoveAccount makes an account unknown. Its line becomes a comment, since parallel tests read and extend the file.
func (c *Cluster) RemoveAccount(a Account) {
	c.T.Helper()
	text, err := os.ReadFile(etcCopy("passwd"))
	c.Check(err)
	before, _, found := strings.Cut(string(text), fmt.Sprintf("\n%s:x:%d:", a.Name, a.UID))
	if !found {
		c.T.Fatalf("there is no account %s", a.Name)
	}
	file, err := os.OpenFile(etcCopy("passwd"), os.O_WRONLY, 0)
	c.Check(err)
	_, err = file.WriteAt([]byte("#"), int64(len(before)+1))
	c.Check(errors.Join(err, file.Close()))
}

func appendEtc(name, line string) error {
	file, err := os.OpenFile(etcCopy(name), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Close())
}

// personalAccount returns the owner of a personal cluster.
func personalAccount(t testing.TB, dir string) Account {
	t.Helper()
	a := systemAccount(t, "")
	if a.UID == 0 {
		a = systemAccount(t, "nobody")
	}
	a.makeHome(t, dir)
	return a
}

// systemAccount looks up an account that exists already. It asks id, which also knows the users of a directory service.
// Without a name it gives the account that runs the tests.
func systemAccount(t testing.TB, name string) (a Account) {
	t.Helper()
	_, err := fmt.Sscan(runTool(t, "sh", "-ec", "id -un $1; id -u $1; id -g $1", "sh", name), &a.Name, &a.UID, &a.GID)
	Check(t, err)
	return a
}

func (a *Account) makeHome(t testing.TB, dir string) {
	t.Helper()
	a.Home = filepath.Join(dir, a.Name)
	a.Work = filepath.Join(a.Home, "work")
	a.mkdir(t, a.Home)
	a.mkdir(t, a.Work)
}

func (a *Account) mkdir(t testing.TB, path string) {
	t.Helper()
	Check(t, errors.Join(os.Mkdir(path, 0o755), os.Chmod(path, 0o755), os.Chown(path, a.UID, a.GID)))
}

// credential returns nil for the account that runs the tests.
func (a *Account) credential() *syscall.Credential {
	if a.UID == os.Geteuid() {
		return nil
	}
	return &syscall.Credential{Uid: uint32(a.UID), Gid: uint32(a.GID), Groups: a.groups}
}

// Connect calls connect on a thread of the account's, since a unix socket names the user of the thread that connects.
func (a *Account) Connect(connect func() error) error {
	done := make(chan error)
	go func() {
		// A thread that stays locked ends with its goroutine.
		runtime.LockOSThread()
		const unchanged = ^uintptr(0)
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, unchanged, uintptr(a.UID), unchanged); errno != 0 {
			done <- errno
			return
		}
		done <- connect()
	}()
	return <-done
}

func (a *Account) environment() []string {
	return []string{"HOME=" + a.Home, "USER=" + a.Name, "LOGNAME=" + a.Name}
}

func (a *Account) become() []string {
	words := []string{"setpriv", "--reuid", a.Name, "--regid", fmt.Sprint(a.GID), "--init-groups", "env"}
	return append(words, a.environment()...)
}
