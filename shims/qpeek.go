package shims

import (
	"cmp"
	"errors"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
)

func qpeek(c *call, given givenOptions) int {
	if len(given.operands) != 1 {
		return c.Usagef("give one job")
	}
	q := api.OutputQuery{Stderr: given.has("e"), Follow: given.has("f")}
	if given.has("n") {
		lines, err := given.count('n', 0)
		if err != nil {
			return c.Usagef("%v", err)
		}
		q.Lines = &lines
	}
	id := withTaskAsIndex(given.operands[0])
	var last api.OutputPiece
	err := c.Client.Output(c.Ctx, id, q, func(piece api.OutputPiece) error {
		if q.Follow && piece.State == api.OutputWaiting && last.State != api.OutputWaiting {
			c.Notef("waiting for job %s to start", id)
		}
		last = piece
		_, _ = c.Stdout.Write(piece.Data) // The flush reports a failure.
		return c.Stdout.Flush()
	})
	refusal, refused := errors.AsType[*pbs.Error](err)
	switch {
	case refused:
		return c.Refused(refusal, cmp.Or(refusal.Detail, refusal.Error()))
	case err != nil:
		c.Errorf("cannot write the output: %v", err)
		return statusFailed
	case last.State == api.OutputWaiting:
		c.Errorf("job %s has not started; qpeek -f waits for it", id)
		return cli.StatusOf(pbs.Refuse(pbs.BadState))
	case last.State == api.OutputRunning && last.Offset == 0:
		c.Notef("job %s has written nothing there so far", id)
	}
	return 0
}
