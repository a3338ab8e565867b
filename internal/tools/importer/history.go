package importer

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/translate"
)

// historyBatchBytes leaves room in a request for one more line of the greatest length.
const historyBatchBytes = 2 << 20

// HistoryLoad is what [LoadHistory] did.
type HistoryLoad struct {
	api.LogLoaded
	// Findings has a line for each thing that is left out.
	Findings []string
}

// LoadHistory sends the finished jobs of logs, folders of logs, or copies of Torque's home, a batch at a time.
func LoadHistory(
	ctx context.Context, paths []string, now time.Time, send func([]api.Text) (*api.LogLoaded, error),
) (*HistoryLoad, error) {
	load := &HistoryLoad{}
	logs, err := logsAt(paths)
	if err != nil {
		return load, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var lines []api.Text
	size := 0
	flush := func() {
		if len(lines) == 0 || ctx.Err() != nil {
			return
		}
		loaded, err := send(lines)
		if err != nil {
			stop(err)
			return
		}
		load.Added += loaded.Added
		load.Known += loaded.Known
		load.TooOld += loaded.TooOld
		lines, size = nil, 0
	}
	var f findings
	_, err = f.readLogs(ctx, logs, func(job *accounting.Job) {
		if err := job.CheckPlausible(now); err != nil {
			f.note(place{job.File, job.Line}, translate.Ignored, "end record", err.Error())
			return
		}
		lines = append(lines, api.Text(job.Record))
		size += len(job.Record)
		if len(lines) == api.MaxLogRecords || size >= historyBatchBytes {
			flush()
		}
	})
	flush()
	load.Findings = f.text()
	switch {
	case ctx.Err() != nil:
		return load, context.Cause(ctx)
	case err == nil && load.LogLoaded == api.LogLoaded{}:
		return load, errors.New("there is no finished job in " + commentText(strings.Join(paths, ", ")))
	}
	return load, err
}
