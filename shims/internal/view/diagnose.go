package view

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

const noFigure = "-------"

var (
	mauiKinds  = map[string]string{"account": "acct", "queue": "class"}
	boundSigns = map[string]string{"floor": "+", "ceiling": "-"}
)

// sharePolicy returns the value of Maui's FSPOLICY that comes closest.
func sharePolicy(s *api.Shares) string {
	if !s.Enabled {
		return "[NONE]"
	}
	policy := "DEDICATEDPS"
	if s.Equivalents {
		policy = "DEDICATEDPES"
	}
	if s.Relative {
		policy += "%"
	}
	return policy
}

// FairShare writes the table of diagnose -f.
func FairShare(w io.Writer, s *api.Shares) {
	fmt.Fprintf(w, "FairShare Information\n\nDepth: %d intervals   Interval Length: %s   Decay Rate: %.2f\n\n", s.Depth,
		span(s.Interval), s.Decay)
	fmt.Fprintf(w, "FS Policy: %s\nSystem FS Settings:  Target Usage: 0.00    Flags: 0\n\n", sharePolicy(s))
	row := func(name, used, target, format string, figures []float64) {
		fmt.Fprintf(w, "%-14s %7s %7s", name, used, target)
		for _, figure := range figures {
			fmt.Fprintf(w, format, figure)
		}
		fmt.Fprintln(w)
	}
	var numbers, weights []float64
	for i := range s.Depth {
		numbers, weights = append(numbers, float64(i)), append(weights, math.Pow(s.Decay, float64(i)))
	}
	row("FSInterval", "%   ", "Target", " %7.0f", numbers)
	row("FSWeight", noFigure, noFigure, " %7.4f", weights)
	row("TotalUsage", "100.00", noFigure, " %7.1f", s.Totals)
	kind := ""
	for _, share := range s.Shares {
		if share.Kind != kind {
			kind = share.Kind
			fmt.Fprintf(w, "\n%s\n-------------\n", strings.ToUpper(cmp.Or(mauiKinds[kind], kind)))
		}
		name, target := cell(cmp.Or(string(share.Name), "[NONE]")), noFigure
		if share.Target > 0 || share.Bound != "" {
			target = fmt.Sprintf("%.2f%s", share.Target, boundSigns[share.Bound])
		}
		row(name, fmt.Sprintf("%.2f", share.Used), target, " %7.2f", share.Intervals)
	}
}
