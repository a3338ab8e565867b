package node

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/backends/native/internal/spool"
	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/job/jobenv"
	"github.com/pbsgate/pbsgate/internal/job/undelivered"
)

func (d *daemon) openUndelivered() (err error) {
	d.kept, err = undelivered.Open(d.spool.Undelivered(), undelivered.Options{
		Host: d.Name, Accounts: &d.accounts, Program: d.Program, Environment: []string{home.Variable + "=" + d.Home},
		Emptied: d.tellFacts, Log: d.Log,
	})
	return err
}

// takeKept takes over what a report says was kept. The server learns of it before it learns of the job's end.
func (d *daemon) takeKept(r *link.Report) {
	for _, item := range r.Kept {
		d.kept.Notice(item)
	}
	if len(r.Kept) > 0 {
		d.tellFacts()
	}
	r.Kept = nil
}

// salvageOutput keeps what a killed supervisor had written, and adds where to the report.
func (d *daemon) salvageOutput(runDir spool.RunDir, r *link.Report) {
	for _, stream := range []string{"stdout", "stderr"} {
		item, err := undelivered.ReadItem(runDir.Draft(stream))
		if err != nil {
			item, err = d.describeSpooled(runDir.File(stream), stream, r.Key)
		}
		if err != nil {
			continue
		}
		item, err = d.kept.Adopt(item)
		if item.File != "" {
			r.Notes += jobenv.UndeliveredNote(stream, item.To, "the job was lost", d.Name, item.File)
			r.Kept = append(r.Kept, item)
		} else if !errors.Is(err, undelivered.ErrUnknown) {
			r.Cut += fmt.Sprintf("%s could not be kept (%v)\n", stream, err)
		}
	}
}

// describeSpooled reads a run folder of version 1 of the spool, which has each stream under its own name and no draft.
func (d *daemon) describeSpooled(file, stream string, k link.Key) (undelivered.Item, error) {
	info, err := os.Stat(file)
	if err != nil {
		return undelivered.Item{}, err
	}
	owner, err := d.accounts.ByUID(info.Sys().(*syscall.Stat_t).Uid)
	return undelivered.Item{
		Job: fmt.Sprint(k.Job), Owner: owner.Name, UID: owner.UID, Stream: stream, File: file, Spooled: true, Shelved: true,
		To: jobenv.Destination{Path: "its destination", Unique: fmt.Sprintf("%d.%d.%d.%s", k.Job, k.Index, k.Try, stream)},
	}, err
}
