// Package quota counts a backend's jobs against the limits on running jobs that travel with each of them.
package quota

import (
	"fmt"

	"github.com/pbsgate/pbsgate/backends"
)

type scope struct{ queue, user, group string }

// Counts is the number of jobs that hold a place, by queue, user and group. Make one with make.
type Counts map[scope]int

func scopes(s *backends.Spec) [6]scope {
	return [...]scope{
		{queue: s.Queue}, {queue: s.Queue, user: s.User}, {queue: s.Queue, group: s.Group},
		{}, {user: s.User}, {group: s.Group},
	}
}

// Add counts a job, or with a negative n stops counting it.
func (c Counts) Add(s *backends.Spec, n int) {
	for _, at := range scopes(s) {
		c[at] += n
		if c[at] == 0 {
			delete(c, at)
		}
	}
}

// Reached names the limit that keeps the job from starting, or returns nothing. The jobs in more count too.
func (c Counts) Reached(s *backends.Spec, more ...Counts) string {
	l := s.Limits
	if l == (backends.Limits{}) || s.Now {
		return ""
	}
	limits := [...]int{l.Queue, l.QueueUser, l.QueueGroup, l.All, l.AllUser, l.AllGroup}
	names := [...]string{"max_running", "max_user_run", "max_group_run"}
	for i, at := range scopes(s) {
		count := c[at]
		for _, other := range more {
			count += other[at]
		}
		if limits[i] > 0 && count >= limits[i] {
			owner := "the server"
			if at.queue != "" {
				owner = "queue " + at.queue
			}
			return fmt.Sprintf("%s has reached its %s of %d", owner, names[i%len(names)], limits[i])
		}
	}
	return ""
}
