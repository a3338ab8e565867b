package service

import (
	"context"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

// Overview gives the load of every node and queue.
func (s *Service) Overview(ctx context.Context, c *Caller) (*api.Overview, error) {
	if err := s.survey(ctx, c, backends.NodesOnly); err != nil {
		return nil, err
	}
	return s.Query.Overview(c.Caller), nil
}
