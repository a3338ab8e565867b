package spool

import (
	"os"
	"time"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
)

// Owned is an attempt of one user's that has no result yet.
type Owned struct {
	Key    link.Key
	RunDir RunDir
	Began  time.Time
}

// OwnedBy returns the user's attempts that have no result. Records of version 1 name no user.
func (s Spool) OwnedBy(uid uint32) (owned []Owned) {
	keys, _ := s.keys()
	for _, k := range keys {
		record := s.Record(k)
		traces, err := record.Traces()
		if err != nil || traces.UID == nil || *traces.UID != uid {
			continue
		}
		_, unfinished := record.Result()
		if info, err := os.Stat(string(record)); err == nil && unfinished != nil {
			owned = append(owned, Owned{k, s.RunDir(traces.RunDir), info.ModTime()})
		}
	}
	return owned
}
