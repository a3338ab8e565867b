package supervisor

import (
	"time"

	"github.com/pbsgate/pbsgate/backends/native/internal/cgroup"
)

// spareTime is how long spares wait for the next attempt.
const spareTime = 250 * time.Millisecond

// spares are what an attempt leaves for the next to use again, which is cheaper than making them anew.
type spares struct {
	group *cgroup.Group
}

func (s *spares) takeGroup() *cgroup.Group {
	group := s.group
	s.group = nil
	return group
}

func (s *spares) discard() error {
	return s.takeGroup().Destroy()
}
