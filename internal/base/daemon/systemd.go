package daemon

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	systemd "github.com/coreos/go-systemd/v22/daemon"
)

// Ready tells systemd, if that waits for this process, that the units after it may start.
func Ready() {
	if _, err := systemd.SdNotify(true, systemd.SdNotifyReady); err != nil {
		new(Logger()).Warn().Err(err).Msg("systemd cannot be told that the daemon is ready.")
	}
}

// Unit is the name of a systemd unit. systemctl answers for it, since that needs no D-Bus, which may stop first.
type Unit string

func (u Unit) ask(ctx context.Context, args ...string) (string, error) {
	answer, err := exec.CommandContext(ctx, "systemctl", append(args, "--", string(u))...).Output()
	if err != nil {
		return "", fmt.Errorf("systemctl %s %s: %w", args[0], u, err)
	}
	return strings.TrimSpace(string(answer)), nil
}

// Cgroup returns the path of a running unit's cgroup, from the top of a hierarchy.
func (u Unit) Cgroup(ctx context.Context) (string, error) {
	answer, err := u.ask(ctx, "show", "--property=ControlGroup")
	path := strings.TrimPrefix(answer, "ControlGroup=")
	if err == nil && path == "" {
		return "", fmt.Errorf("%s is not running; see systemctl status %[1]s", u)
	}
	return path, err
}

// WillStop reports whether systemd waits to stop the unit, as it does at shutdown.
func (u Unit) WillStop(ctx context.Context) (bool, error) {
	answer, err := u.ask(ctx, "list-jobs", "--no-legend", "--full")
	// The columns are a number, the unit, what is to be done, and its state.
	job := strings.Fields(answer)
	return len(job) > 2 && job[1] == string(u) && job[2] == "stop", err
}
