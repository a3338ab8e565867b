package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strconv"
	"strings"
	"time"
)

const (
	lookupTimeout = 10 * time.Second
	// getentNotFound and idNotFound are the programs' exit statuses for a key that no source knows.
	getentNotFound = 2
	idNotFound     = 1
)

func (q query) lookup() (User, error) {
	user, err := q.lookupPasswd()
	if err == nil {
		user.Groups, err = lookupGroups(user.Name)
	}
	self := strconv.Itoa(os.Geteuid())
	if errors.Is(err, ErrUnknown) && q.key == self && (q.isUID || isNameless(self)) {
		// Containers often run under an id that has no entry.
		gid := os.Getegid()
		user = User{Name: self, UID: uint32(os.Geteuid()), Groups: []Group{{strconv.Itoa(gid), uint32(gid)}}, Home: "/"}
		err = nil
	}
	if err == nil && user.UID != 0 && int(user.UID) == os.Geteuid() {
		// A personal cluster's jobs get the home and shell that its owner works with.
		user.Home, user.Shell = cmp.Or(os.Getenv("HOME"), user.Home), firstRealShell(os.Getenv("SHELL"), user.Shell)
	}
	user.Shell = cmp.Or(user.Shell, "/bin/sh")
	return user, err
}

// firstRealShell passes over those that refuse logins, since a service account may run a cluster of its own.
func firstRealShell(shells ...string) string {
	for _, shell := range shells {
		if name := path.Base(shell); shell != "" && name != "nologin" && name != "false" {
			return shell
		}
	}
	return ""
}

func isNameless(uid string) bool {
	_, err := askPasswd(uid)
	return errors.Is(err, ErrUnknown)
}

// lookupPasswd goes through id for a name that getent would read as a uid, because id tries a word as a name first.
// Listing all users would not do: LDAP and SSSD often list none.
func (q query) lookupPasswd() (User, error) {
	if q.isUID || strings.Trim(q.key, "0123456789+- \t\n\v\f\r") != "" {
		return askPasswd(q.key)
	}
	uid, err := ask(idNotFound, "id", "-u", "--", q.key)
	if err != nil {
		return User{}, err
	}
	user, err := askPasswd(uid)
	if errors.Is(err, ErrUnknown) || (err == nil && user.Name != q.key) {
		return User{}, fmt.Errorf("%w: %s", ErrUnknown, q.key)
	}
	return user, err
}

// askPasswd returns a user without groups. A key that is a number stands for a uid.
func askPasswd(key string) (User, error) {
	line, err := ask(getentNotFound, "getent", "passwd", "--", key)
	if err != nil {
		return User{}, err
	}
	fields := strings.Split(line, ":")
	if len(fields) != 7 {
		return User{}, fmt.Errorf("%w: %s", ErrUnknown, key)
	}
	uid, err := strconv.ParseUint(fields[2], 10, 32)
	if err != nil {
		return User{}, fmt.Errorf("user %s has no valid uid: %w", key, err)
	}
	return User{Name: fields[0], UID: uint32(uid), Home: fields[5], Shell: fields[6]}, nil
}

// lookupGroups relies on id, which lists the primary group first. Groups are looked up by their ids alone.
func lookupGroups(user string) ([]Group, error) {
	list, err := ask(idNotFound, "id", "-G", "--", user)
	if err != nil {
		return nil, err
	}
	numbers := strings.Fields(list)
	lines, err := ask(getentNotFound, "getent", append([]string{"group"}, numbers...)...)
	if err != nil {
		return nil, err
	}
	names := map[string]string{}
	for line := range strings.Lines(lines) {
		if fields := strings.Split(line, ":"); len(fields) > 2 {
			names[fields[2]] = fields[0]
		}
	}
	groups := make([]Group, len(numbers))
	for i, number := range numbers {
		gid, err := strconv.ParseUint(number, 10, 32)
		if err != nil {
			return nil, fmt.Errorf("user %s has an invalid group id: %w", user, err)
		}
		groups[i] = Group{cmp.Or(names[number], number), uint32(gid)}
	}
	if len(groups) == 0 {
		return nil, fmt.Errorf("user %s has no group", user)
	}
	return groups, nil
}

// ask returns what a program prints. The exit status notFound is no error.
func ask(notFound int, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	file, err := exec.LookPath(program)
	if err != nil {
		file = "/usr/bin/" + program
	}
	cmd := exec.CommandContext(ctx, file, args...)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil && cmd.ProcessState.ExitCode() != notFound {
		return "", fmt.Errorf("%s %s: %w; check the system's name service", program, strings.Join(args, " "), err)
	}
	return strings.TrimSpace(string(out)), nil
}
