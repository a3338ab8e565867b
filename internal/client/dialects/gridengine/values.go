package gridengine

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// MaxTasks is the most tasks of one array.
const MaxTasks = 75_000

const (
	// unlimited is the amount of the word INFINITY.
	unlimited  = -1
	maxSeconds = 100 * 365 * 24 * 3600
	maxBytes   = 1 << 47
)

// parseNumber reads digits, perhaps with a fraction.
func parseNumber(text string) (float64, bool) {
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && strings.Trim(text, "0123456789.") == ""
}

// parseSeconds reads seconds, or three fields, each of which may be empty or above 59.
func parseSeconds(text string) (int64, bool) {
	if strings.EqualFold(text, "infinity") {
		return unlimited, true
	}
	fields := strings.Split(text, ":")
	if text == "" || len(fields) == 2 || len(fields) > 3 {
		return 0, false
	}
	var seconds float64
	for _, field := range fields {
		n, ok := parseNumber("0" + field)
		if !ok {
			return 0, false
		}
		seconds = seconds*60 + n
	}
	return int64(math.Ceil(seconds)), seconds <= maxSeconds
}

// parseBytes reads a size. A capital unit is a power of 1024, and a small one of 1000.
func parseBytes(text string) (int64, bool) {
	if strings.EqualFold(text, "infinity") {
		return unlimited, true
	}
	digits := strings.TrimRight(text, "KMGTkmgt")
	unit, known := map[string]float64{
		"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40,
	}[text[len(digits):]]
	n, ok := parseNumber(digits)
	return int64(n * unit), ok && known && n*unit <= maxBytes
}

// parseCount reads a whole number, or a truth as 1 or 0.
func parseCount(text string) (int64, bool) {
	switch strings.ToLower(text) {
	case "true":
		return 1, true
	case "false":
		return 0, true
	}
	n, err := strconv.ParseUint(strings.TrimSuffix(text, ".0"), 10, 31)
	return int64(n), err == nil
}

func parseYes(o submit.Option) (bool, error) {
	switch strings.ToLower(o.Value()) {
	case "y", "yes":
		return true, nil
	case "n", "no":
		return false, nil
	}
	return false, badValue(o).advise("write y or n")
}

// SplitList returns the entries of a list, which commas or blanks separate.
func SplitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
}

// Range is the tasks of an array. Last is as it was written, and need not be a task.
type Range struct{ First, Last, Step int64 }

func (r Range) String() string { return fmt.Sprintf("%d-%d:%d", r.First, r.Last, r.Step) }

// Len returns the number of tasks.
func (r Range) Len() int64 { return (r.Last-r.First)/r.Step + 1 }

// Contains reports whether the task is in the range.
func (r Range) Contains(task int64) bool {
	return task >= r.First && task <= r.Last && (task-r.First)%r.Step == 0
}

// ParseRange reads FIRST[-LAST[:STEP]], where a colon may stand for the hyphen and the bounds may come in any order.
func ParseRange(text string) (Range, bool) {
	fields := strings.Split(strings.Replace(text, "-", ":", 1), ":")
	if len(fields) > 3 {
		return Range{}, false
	}
	numbers := [3]int64{2: 1}
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, 31)
		if err != nil {
			return Range{}, false
		}
		numbers[i] = int64(n)
	}
	if len(fields) == 1 {
		numbers[1] = numbers[0]
	}
	return Range{min(numbers[0], numbers[1]), max(numbers[0], numbers[1]), numbers[2]}, numbers[2] > 0
}

// parseTasks reads the value of -t: one range, or a list that happens to be one.
func parseTasks(o submit.Option) (Range, error) {
	const form = "write one range, FIRST-LAST[:STEP]"
	var whole Range
	for i, part := range strings.Split(o.Value(), ",") {
		r, ok := ParseRange(strings.TrimSpace(part))
		switch {
		case !ok:
			return Range{}, badValue(o).advise(form)
		case i == 0:
			whole = r
			continue
		case whole.Len() == 1 && r.First > whole.First:
			whole.Step = r.First - whole.First
		}
		if r.First != whole.First+whole.Len()*whole.Step || (r.Len() > 1 && r.Step != whole.Step) {
			return Range{}, refusef(StatusValue, o, "ERROR! -t option only allows one range specification").advise(form)
		}
		whole.Last = r.Last
	}
	return whole, nil
}

// ParseSlots reads N, MIN-MAX, MIN- or -MAX.
func ParseSlots(text string) (least, most int, ok bool) {
	first, last, ranged := strings.Cut(text, "-")
	switch {
	case !ranged:
		last = first
	case first == "":
		first = "1"
	case last == "":
		last = strconv.Itoa(pbs.MaxSlots)
	}
	least, firstErr := strconv.Atoi(first)
	most, lastErr := strconv.Atoi(last)
	least, most = min(least, most), max(least, most)
	return least, min(most, pbs.MaxSlots), firstErr == nil && lastErr == nil && least >= 0 && least <= pbs.MaxSlots
}

// ParseDate reads [[CC]YY]MMDDhhmm[.SS]. Without a year it is in that of now.
func ParseDate(text string, now time.Time) (time.Time, bool) {
	digits, _, _ := strings.Cut(text, ".")
	if len(digits) == len("MMDDhhmm") {
		text = now.Format("2006") + text
	}
	date, err := submit.ParseStartTime(text, now)
	return date, err == nil && len(digits) >= len("MMDDhhmm")
}
