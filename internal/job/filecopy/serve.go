// Package filecopy moves a job's files between its node and its submit host where the two share no file system.
// Both ends run as the job's owner, and the submit host runs nothing but the three fixed commands here.
package filecopy

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"syscall"
	"time"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/peek"
	"github.com/pbsgate/pbsgate/internal/job/task"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// Order is what the server asks of a submit host.
type Order struct {
	User, Group string
	UID         uint32
	api.Copy
	// Peek, if set, asks for a job's output instead of a copy.
	Peek *peek.Target `cbor:",omitempty"`
}

const (
	// putScript unpacks into a folder of its own, so that a broken stream replaces nothing.
	putScript = `unpacked=$(mktemp -d) || exit; trap 'rm -rf -- "$unpacked"' EXIT
tar -xpf - -C "$unpacked" && find "$unpacked" -mindepth 1 -maxdepth 1 -print0 |
xargs -0 sh -c 'cp -Rp -- "$@" "$0"' "$1"`
	getScript = `tar -cf - -C "$1" -- "$2"`
)

func shell(script string, args ...string) []string {
	return append([]string{"/bin/sh", "-c", script, "pbsgate"}, args...)
}

func (o *Order) command() ([]string, error) {
	file := string(o.Path)
	switch {
	case !path.IsAbs(file):
		return nil, fmt.Errorf("%q is not an absolute path", file)
	case o.Kind == api.Deliver:
		return o.deliverCommand(), nil
	case o.Kind == api.Put:
		return shell(putScript, file), nil
	case o.Kind == api.Get:
		return shell(getScript, path.Dir(path.Clean(file)), path.Base(file)), nil
	}
	return nil, fmt.Errorf("%q is not deliver, put or get", o.Kind)
}

func (o *Order) deliverCommand() []string {
	delivery := jobenv.Delivery{Destination: jobenv.Destination{
		Path: string(o.Path), Name: string(o.Name), Unique: string(o.Unique), Umask: fs.FileMode(o.Umask), Append: o.Append,
	}}
	if o.Since != 0 {
		delivery.Since = time.Unix(o.Since, 0)
	}
	if o.Size == nil {
		return delivery.DirectCommand(0)
	}
	delivery.Size = *o.Size
	return delivery.DirectCommand(delivery.Patience())
}

// Serve carries out an order on this host, as a task whose command the caller has no say in.
func Serve(stream io.ReadWriter, o Order, accounts *account.Directory) {
	start := func(_, _ []string, stdio [3]*os.File) (int, <-chan syscall.WaitStatus, error) {
		cmd, err := o.asOwner(accounts)
		if err != nil {
			return 0, nil, err
		}
		cmd.Stdin, cmd.Stdout, cmd.Stderr = stdio[0], stdio[1], stdio[2]
		if err := cmd.Start(); err != nil {
			return 0, nil, err
		}
		ended := make(chan syscall.WaitStatus, 1)
		go func() {
			_ = cmd.Wait()
			ended <- cmd.ProcessState.Sys().(syscall.WaitStatus)
		}()
		return cmd.Process.Pid, ended, nil
	}
	task.Serve(stream, start, func() bool { return false })
}

func (o *Order) asOwner(accounts *account.Directory) (*exec.Cmd, error) {
	argv, err := o.command()
	if err != nil {
		return nil, err
	}
	user, err := accounts.Owner(o.User, &o.UID, o.Group)
	if err != nil {
		return nil, err
	}
	return user.Command(context.Background(), argv)
}
