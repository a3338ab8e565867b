package view

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	secondsPerDay = 24 * 60 * 60
	unlimited     = "INFINITY"
	none          = "[NONE]"
)

// span spells seconds as Maui does: [-][days:]HH:MM:SS, with one digit for one to nine hours of less than a day.
func span(seconds int64) string {
	switch {
	case seconds < 0:
		return "-" + span(-seconds)
	case seconds >= secondsPerDay:
		return fmt.Sprintf("%d:%s", seconds/secondsPerDay, clock(seconds%secondsPerDay))
	case seconds >= 3600:
		return strings.TrimPrefix(clock(seconds), "0")
	}
	return clock(seconds)
}

// limit is span for a duration of which zero means that there is no limit.
func limit(seconds int64) string {
	if seconds == 0 {
		return unlimited
	}
	return span(seconds)
}

func remaining(job *api.Standing) string {
	if job.Walltime == 0 {
		return unlimited
	}
	return span(job.Walltime - job.Elapsed)
}

// date is ctime(3) without the year.
func date(seconds int64) string { return time.Unix(seconds, 0).Format("Mon Jan _2 15:04:05") }

func percent[N int | float64](part, whole N) float64 {
	if whole == 0 {
		return 0
	}
	return 100 * float64(part) / float64(whole)
}

// entryID names an entry of a line. As in Moab, "7(100)" stands for a hundred elements of array 7.
func entryID(job *api.Standing, id string) string {
	if job.Elements > 0 {
		return strings.Replace(id, "[]", fmt.Sprintf("(%d)", job.Elements), 1)
	}
	return id
}

// MoabState returns Moab's word for the job's state.
func MoabState(job *api.Standing) string {
	switch {
	case job.Removed:
		return "Removed"
	case job.Section == api.Completed:
		return "Completed"
	case job.State == string(pbs.Suspended):
		return "Suspended"
	case job.Section == api.Active && job.State != string(pbs.Running):
		return "Starting"
	case job.Section == api.Active:
		return "Running"
	case len(job.Waits) == 0:
		return "Idle"
	}
	switch job.Waits[0].Cause {
	case api.UserHold:
		return "UserHold"
	case api.SystemHold:
		if pbs.Holds(job.Holds).Without(pbs.UserHold) == pbs.OperatorHold {
			return "BatchHold"
		}
		return "SystemHold"
	case api.Dependency:
		return "Hold"
	default:
		return "Idle"
	}
}

// reasons returns all that the job waits for, as one line.
func reasons(job *api.Standing) string {
	list := make([]string, len(job.Waits))
	for i, wait := range job.Waits {
		list[i] = Line(string(wait.Reason))
	}
	return strings.Join(list, "; ")
}

// points returns the job's priority as a whole number, or "-" if the native backend gives it none.
func points(job *api.Standing) string {
	if job.Priority == nil {
		return "-"
	}
	return fmt.Sprint(wholePoints(job))
}

// wholePoints is, as under Maui, a billion and the job's precedence if an operator has given it one.
func wholePoints(job *api.Standing) int64 {
	if job.Precedence > 0 {
		return 1_000_000_000 + int64(job.Precedence)
	}
	return int64(math.Round(cmp.Or(job.Priority, &api.Priority{}).Total()))
}

// qosCell is the first two letters of the job's QOS, which is all that showq has room for.
func qosCell(job *api.Standing) string { return fmt.Sprintf("%.2s", cell(cmp.Or(job.QOS, "-"))) }

func mebibytes(bytes int64) int64 { return bytes >> 20 }
