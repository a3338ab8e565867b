package chaos

import (
	"fmt"
	"strings"
	"time"
)

// run is one start of a job's script, as the script's own lines in the journal tell it.
type run struct {
	at time.Time
	// slurmID is "-" on a native node.
	slurmID, tmpDir string
	// began and ended are line numbers, from 1. ended is 0 if the script was cut short.
	began, ended int
}

// readJournal returns each job's runs, in order.
func readJournal(lines []string) map[string][]run {
	runs := map[string][]run{}
	for i, line := range lines {
		var name, event string
		var seconds, microseconds int64
		r := run{began: i + 1}
		// An end has only the first four.
		_, _ = fmt.Sscanf(strings.Replace(line, ".", " ", 1), "%s %s %d %d %s %s",
			&name, &event, &seconds, &microseconds, &r.slurmID, &r.tmpDir)
		r.at = time.Unix(seconds, 0).Add(time.Duration(microseconds) * time.Microsecond)
		if event == "began" {
			runs[name] = append(runs[name], r)
			continue
		}
		for j, begun := range runs[name] {
			if begun.at.Equal(r.at) {
				runs[name][j].ended = i + 1
			}
		}
	}
	return runs
}
