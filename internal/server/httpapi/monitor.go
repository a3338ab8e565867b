package httpapi

import (
	"context"
	"net"
	"time"

	"golang.org/x/net/netutil"

	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/service"
)

const (
	listenRetry = 5 * time.Second
	// maxMonitors keeps callers whom nobody has identified from using up the server's descriptors.
	maxMonitors = 64
)

// SetMetricsAddress moves the port of [Server.ServeMetrics], or with an empty address closes it. It does not block,
// and is not for concurrent use.
func (s *Server) SetMetricsAddress(address string) {
	select {
	case <-s.metricsAddress:
	default:
	}
	s.metricsAddress <- address
}

// ServeMetrics serves health and metrics to anyone, over plain HTTP, until ctx ends.
func (s *Server) ServeMetrics(ctx context.Context) {
	var address string
	var retry <-chan time.Time
	closePort := func() {}
	for {
		select {
		case <-ctx.Done():
			closePort()
			return
		case <-retry:
		case wanted := <-s.metricsAddress:
			if wanted == address {
				continue
			}
			closePort()
			address, retry, closePort = wanted, nil, func() {}
		}
		if address == "" {
			continue
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil {
			if retry == nil {
				s.service.Log.Error().Err(err).Msg("Metrics are not served until the port can be opened. " +
					"Set metrics_listen to an address of this host and a free port.")
			}
			retry = time.After(listenRetry)
			continue
		}
		web := s.service.server([]route{
			{"GET /v1/health", service.Anyone, guard.Waiting, tinyBody, s.service.health},
			{"GET /v1/metrics", service.Anyone, guard.Waiting, tinyBody, s.service.metrics},
		})
		web.ReadTimeout = readTimeout
		go web.Serve(netutil.LimitListener(listener, maxMonitors)) //nolint:errcheck // It ends when the port is closed.
		closePort = func() { _, _ = listener.Close(), web.Close() }
	}
}
