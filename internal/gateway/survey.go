package gateway

import (
	"context"
	"time"
)

const (
	// surveyWait bounds the wait for a backend that has only just started to ask for its nodes.
	surveyWait  = 2 * time.Second
	surveyCheck = 10 * time.Millisecond
)

// surveyor is a backend that learns its nodes from elsewhere.
type surveyor interface {
	// Surveying is true until the first try at that has ended, well or badly.
	Surveying() bool
}

// AwaitNodes gives backends that have just started a moment to learn their nodes, so that a listing does not look like
// that of an empty cluster. The gateway's goroutine must not call it.
func (g *Gateway) AwaitNodes(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, surveyWait)
	defer cancel()
	for _, configured := range g.published.Load().config.Backends {
		backend, surveys := g.backend(configured.Name).(surveyor)
		for surveys && backend.Surveying() {
			select {
			case <-ctx.Done():
				return
			case <-time.After(surveyCheck):
			}
		}
	}
}
