package importer

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/accounting"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// nextNumber is the lowest job number that no source shows to have been used.
type nextNumber struct {
	number int64
	from   string
}

func (n *nextNumber) raise(number int64, from string) {
	if number > n.number {
		*n = nextNumber{number, from}
	}
}

// readJobFiles goes by names alone, such as 12.head.JB, 13-4.head.JB and 13.head.AR.
func (im *importer) readJobFiles(folder string) error {
	jobs := 0
	err := filepath.WalkDir(folder+string(filepath.Separator), func(path string, _ fs.DirEntry, err error) error {
		name := filepath.Base(path)
		digits := name[:len(name)-len(strings.TrimLeft(name, "0123456789"))]
		if number, bad := strconv.ParseInt(digits, 10, 48); bad == nil &&
			(filepath.Ext(name) == ".JB" || filepath.Ext(name) == ".AR") {
			im.next.raise(number+1, path)
			jobs++
		}
		return err
	})
	if jobs > 0 {
		im.note(place{file: folder}, translate.Ignored, fmt.Sprintf("job files (%d)", jobs),
			"jobs are not carried over; let them end under Torque, or submit them again")
	}
	return err
}

func (im *importer) continueNumbers(ctx context.Context) error {
	for _, folder := range im.Sources.paths[jobFiles] {
		if err := im.readJobFiles(folder); err != nil {
			return err
		}
	}
	totals, err := im.readLogs(ctx, im.Sources.paths[Accounting], func(*accounting.Job) {})
	if err != nil {
		return err
	}
	if totals.HighestNumber > 0 {
		im.next.raise(totals.HighestNumber+1, "the accounting logs")
	}
	if im.next.number == 0 {
		im.note(place{}, translate.Ignored, config.AttrNextJobNumber, "no file shows the old job numbers; set it with qmgr")
		return nil
	}
	im.next.raise(im.Target.nextJob, "the new server, which is further on")
	if !im.set(place{}, api.Server, "", config.AttrNextJobNumber, strconv.FormatInt(im.next.number, 10)) {
		im.next = nextNumber{}
	}
	return nil
}
