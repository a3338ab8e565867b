package view

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

// traceIndent is the column at which a record's text starts.
const traceIndent = 26

// Trace writes a job's story as tracejob does. A width above zero wraps the records at blanks.
func Trace(w io.Writer, trace api.Trace, width int) {
	fmt.Fprintf(w, "\nJob: %s\n\n", trace.ID)
	for _, record := range trace.Records {
		text := Line(string(record.Text))
		if width > 0 {
			text = strings.Join(wrap(text, width-traceIndent), "\n"+strings.Repeat(" ", traceIndent))
		}
		fmt.Fprintf(w, "%-20s %-5s%s\n", time.Unix(record.Time, 0).Format("01/02/2006 15:04:05"), record.Source, text)
	}
}

func wrap(text string, width int) []string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
