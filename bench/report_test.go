package bench

import (
	"fmt"
	"strconv"
)

// target is a bound on a figure. A limit of zero is none.
type target struct {
	limit float64
	floor bool
	// basis says where a limit that was measured comes from.
	basis string
}

func atMost(limit float64, basis string) target  { return target{limit: limit, basis: basis} }
func atLeast(limit float64, basis string) target { return target{limit, true, basis} }

func (t target) judge(value float64) string {
	verdict, bound := "MISSED", "at most"
	if t.floor {
		bound = "at least"
	}
	if value == t.limit || (value > t.limit) == t.floor {
		verdict = "met"
	}
	text := fmt.Sprintf("%-6s  %s %s", verdict, bound, rounded(t.limit))
	if t.basis != "" {
		text += " (" + t.basis + ")"
	}
	return text
}

func rounded(value float64) string {
	decimals := 2
	switch {
	case value >= 100 || value == float64(int(value)):
		decimals = 0
	case value >= 10:
		decimals = 1
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

func heading(format string, args ...any) { fmt.Printf("\n"+format+"\n", args...) }

// show prints a figure beside its targets. A miss does not fail the run, since a busy machine is enough to cause one.
func show(name string, value float64, targets ...target) {
	fmt.Printf("  %-34s %9s", name, rounded(value))
	for _, t := range targets {
		if t.limit != 0 {
			fmt.Print("  ", t.judge(value))
		}
	}
	fmt.Println()
}
