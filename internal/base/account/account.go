// Package account looks up users and acts as them. It asks getent, because without cgo os/user misses LDAP and SSSD.
package account

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	cacheTime = time.Minute
	// ownerCacheTime is short, so that no job starts under an account that has gone. A burst of jobs still shares one
	// look-up.
	ownerCacheTime = time.Second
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
	entries map[query]*entry
	// last holds the latest answer for each name, however old.
	last map[string]User
}

// query keeps names and uids apart, since a name may be a number.
type query struct {
	key   string
	isUID bool
}

type entry struct {
	lookup func() (User, error)
	// answered is zero while the look-up is under way.
	answered time.Time
}

// ByUID finds the user with the given id.
func (d *Directory) ByUID(uid uint32) (User, error) {
	return d.find(query{key: strconv.FormatUint(uint64(uid), 10), isUID: true}, cacheTime)
}

// ByName finds the named user. A name of digits is a name, and never a uid.
func (d *Directory) ByName(name string) (User, error) { return d.find(query{key: name}, cacheTime) }

// find takes no answer that is older than maxAge. Concurrent callers share one look-up.
func (d *Directory) find(q query, maxAge time.Duration) (User, error) {
	d.mu.Lock()
	e := d.entries[q]
	if e == nil || (!e.answered.IsZero() && time.Since(e.answered) >= maxAge) {
		if d.entries == nil {
			d.entries, d.last = map[query]*entry{}, map[string]User{}
		}
		e = &entry{lookup: sync.OnceValues(q.lookup)}
		d.entries[q] = e
	}
	d.mu.Unlock()
	user, err := e.lookup()
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case err != nil:
		delete(d.entries, q)
	case e.answered.IsZero():
		e.answered, d.last[user.Name] = time.Now(), user
	}
	return user, err
}

// Remembered returns the latest answer for the named user, or the zero value. It never waits.
func (d *Directory) Remembered(name string) User {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.last[name]
}

// Submitter finds the account that had the name and uid when it submitted a job, and no later one of that name.
// Without a uid, the name alone counts.
func (d *Directory) Submitter(name string, uid *uint32) (User, error) {
	user, err := d.find(query{key: name}, ownerCacheTime)
	if err == nil && uid != nil && user.UID != *uid {
		// The answer may be older than the job.
		user, err = d.find(query{key: name}, 0)
	}
	if err == nil && uid != nil && user.UID != *uid {
		return User{}, fmt.Errorf("%s has uid %d here, but uid %d submitted the job", name, user.UID, *uid)
	}
	return user, err
}

// Owner finds a job's [Directory.Submitter], running under the named group.
func (d *Directory) Owner(name string, uid *uint32, group string) (User, error) {
	user, err := d.Submitter(name, uid)
	if err != nil {
		return user, err
	}
	user, member := user.InGroup(group)
	if !member {
		return user, fmt.Errorf("user %s is not in group %s", name, group)
	}
	return user, nil
}
