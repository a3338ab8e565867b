// Package account looks up users and acts as them. It asks getent, because without cgo os/user misses LDAP and SSSD.
package account

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	lookupTimeout = 10 * time.Second
	cacheTime     = time.Minute
	// getentNotFound is getent's exit status for a key that no source knows.
	getentNotFound = 2
)

// ErrUnknown marks a user whom the system does not know.
var ErrUnknown = errors.New("no such user")

// Group is one of a user's groups. Its name is its number if it has no other.
type Group struct {
	Name string
	GID  uint32
}

// User is an account. Its first group is the one that its processes run under.
type User struct {
	Name        string
	UID         uint32
	Groups      []Group
	Home, Shell string
}

// InGroup returns the user with the named group as the first, and whether the user is a member.
func (u User) InGroup(name string) (User, bool) {
	i := slices.IndexFunc(u.Groups, func(g Group) bool { return g.Name == name })
	if i < 0 {
		return u, false
	}
	u.Groups = slices.Concat(u.Groups[i:i+1], u.Groups[:i], u.Groups[i+1:])
	return u, true
}

// Directory looks up users and remembers them for a minute. The zero value is ready for concurrent use.
type Directory struct {
	mu      sync.Mutex
	entries map[string]entry
	// last holds the latest answer for each name, however old.
	last map[string]User
}

type entry struct {
	lookup  func() (User, error)
	expires time.Time
}

// ByUID finds the user with the given id.
func (d *Directory) ByUID(uid uint32) (User, error) {
	return d.ByName(strconv.FormatUint(uint64(uid), 10))
}

// ByName finds the named user. Concurrent callers share one look-up.
func (d *Directory) ByName(name string) (User, error) {
	d.mu.Lock()
	e := d.entries[name]
	if now := time.Now(); now.After(e.expires) {
		if d.entries == nil {
			d.entries, d.last = map[string]entry{}, map[string]User{}
		}
		e = entry{sync.OnceValues(func() (User, error) { return lookup(name) }), now.Add(cacheTime)}
		d.entries[name] = e
	}
	d.mu.Unlock()
	user, err := e.lookup()
	d.mu.Lock()
	defer d.mu.Unlock()
	if err != nil {
		delete(d.entries, name)
	} else {
		d.last[user.Name] = user
	}
	return user, err
}

// Remembered returns the latest answer for the named user, or the zero value. It never waits.
func (d *Directory) Remembered(name string) User {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.last[name]
}

// ForJob finds the named user, running under the named group.
func (d *Directory) ForJob(name, group string) (User, error) {
	user, err := d.ByName(name)
	if err != nil {
		return user, err
	}
	user, member := user.InGroup(group)
	if !member {
		return user, fmt.Errorf("user %s is not in group %s", name, group)
	}
	return user, nil
}

func lookup(key string) (User, error) {
	user, err := lookupPasswd(key)
	self := strconv.Itoa(os.Geteuid())
	if errors.Is(err, ErrUnknown) && key == self {
		// Containers often run under an id that has no entry.
		gid := os.Getegid()
		user, err = User{Name: self, UID: uint32(os.Geteuid()), Groups: []Group{{strconv.Itoa(gid), uint32(gid)}}, Home: "/"}, nil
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

func lookupPasswd(key string) (User, error) {
	line, err := ask("getent", "passwd", "--", key)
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
	user := User{Name: fields[0], UID: uint32(uid), Home: fields[5], Shell: fields[6]}
	user.Groups, err = lookupGroups(user.Name)
	return user, err
}

// lookupGroups relies on id, which lists the primary group first.
func lookupGroups(user string) ([]Group, error) {
	list, err := ask("id", "-G", "--", user)
	if err != nil {
		return nil, err
	}
	numbers := strings.Fields(list)
	lines, err := ask("getent", append([]string{"group"}, numbers...)...)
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

func ask(program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	file, err := exec.LookPath(program)
	if err != nil {
		file = "/usr/bin/" + program
	}
	cmd := exec.CommandContext(ctx, file, args...)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil && cmd.ProcessState.ExitCode() != getentNotFound {
		return "", fmt.Errorf("%s %s: %w; check the system's name service", program, strings.Join(args, " "), err)
	}
	return strings.TrimSpace(string(out)), nil
}
