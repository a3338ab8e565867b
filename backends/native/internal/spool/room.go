package spool

import (
	"crypto/rand"
	"errors"
	"math"
	"os"
	"path/filepath"
	"sync"
	"syscall"
)

const (
	// maxReserve is the most that stays free for the node's records, and for a database on the same file system.
	maxReserve = 256 << 20
	// leastShare is the room without which a job that must spool does not start.
	leastShare = 4 << 10
)

// room is the space of the spool's file system, in bytes.
type room struct{ free, total int64 }

func (s Spool) room() room {
	var stat syscall.Statfs_t
	if syscall.Statfs(string(s), &stat) != nil || stat.Blocks == 0 {
		// Some file systems state no size.
		return room{math.MaxInt64 / 4, math.MaxInt64 / 4}
	}
	return room{int64(stat.Bavail) * stat.Frsize, int64(stat.Blocks) * stat.Frsize}
}

func (r room) reserve() int64 { return min(r.total/10, maxReserve) }

// IsShort reports whether the file system is down to its reserve.
func (s Spool) IsShort() bool {
	r := s.room()
	return r.free < r.reserve()
}

// IsFull is [Spool.IsShort], and also tries a write, which a quota or a lack of inodes may refuse.
func (s Spool) IsFull() bool {
	probe := filepath.Join(s.records(), rand.Text()+offerSuffix)
	err := os.WriteFile(probe, make([]byte, 64<<10), 0o600)
	_ = os.Remove(probe) // Else the next daemon takes it for an offer, and removes it.
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || s.IsShort()
}

// Claim is what decides how much a job may spool.
type Claim struct {
	// Limit is the site's bound for any job, and Kept the room that the owner's undelivered output takes already.
	Limit, Kept int64
	// Cores is the job's part of NodeCores.
	Cores, NodeCores int
}

// Allowance is the room for one job's streams. The job is sure of a share: its part, by cores, of what its owner may
// have, which is half of the room above the reserve. So the jobs on a node, or a user's leftovers, never take it all.
// It may go on to the site's limit while the file system is at least half empty.
type Allowance struct {
	spool        Spool
	share, limit int64
	crowded      bool

	mu   sync.Mutex
	used int64
}

// Allow returns a job's allowance.
func (s Spool) Allow(c Claim) *Allowance {
	r := s.room()
	spare := max(r.free-r.reserve(), 0)
	owners := max((spare-c.Kept)/2, 0)
	share := owners / int64(max(c.NodeCores, c.Cores, 1)) * int64(max(c.Cores, 1))
	return &Allowance{spool: s, share: min(share, c.Limit), limit: c.Limit, crowded: c.Kept > 0 && share < leastShare}
}

// Crowded reports whether the owner's undelivered output has left the job no share.
func (a *Allowance) Crowded() bool { return a.crowded }

// Tail returns how much of its end each stream keeps when it is cut. That is part of the share.
func (a *Allowance) Tail() int64 { return a.share / 8 }

// Take returns how many of the bytes may be written, and counts them as used.
func (a *Allowance) Take(bytes int64) int64 {
	r := a.spool.room()
	a.mu.Lock()
	defer a.mu.Unlock()
	tails := 2 * a.Tail()
	shared := min(a.share-tails-a.used, r.free-r.reserve()/2)
	extra := min(a.limit-tails-a.used, r.free-r.total/2)
	granted := max(min(bytes, max(shared, extra)), 0)
	a.used += granted
	return granted
}

// Return gives back what was taken and not written.
func (a *Allowance) Return(bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.used -= bytes
}
