package torque

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pbsgate/pbsgate/internal/server/guard"
	"github.com/pbsgate/pbsgate/internal/server/service"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
)

func TestAClientMayIdleButNotStall(t *testing.T) {
	for name, part := range map[string]string{"in the header": "+2+2", "in the body": "+2+22+19+5alice+5"} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				turn, err := guard.NewTurns().Take(t.Context(), 1000, guard.Changing)
				if err != nil {
					t.Fatal(err)
				}
				client, server := net.Pipe()
				defer client.Close()
				s := &session{Door: &Door{}, ctx: t.Context(), conn: server, caller: &service.Caller{Turn: turn}}
				s.busy.RLock()
				go func() {
					defer server.Close()
					s.run()
				}()

				time.Sleep(24 * time.Hour)
				if _, err := io.WriteString(client, part); err != nil {
					t.Fatalf("after a day of silence: %v", err)
				}
				began := time.Now()
				reply, err := io.ReadAll(client)
				if waited := time.Since(began); err != nil || len(reply) > 0 || waited != batch.RequestTime {
					t.Errorf("got %q and %v after %v, want a hang-up after %v", reply, err, waited, batch.RequestTime)
				}
				if !s.busy.TryLock() {
					t.Error("the request would still hold up a shutdown")
				}
			})
		})
	}
}
