package peek

import (
	"strings"
	"testing"
)

func TestLastLines(t *testing.T) {
	long := strings.Repeat("x", maxDataBytes) + "\n"
	for _, tt := range []struct {
		name, text string
		lines      int
		want       string
	}{
		{"an empty file", "", 3, ""},
		{"none", "a\nb\n", 0, ""},
		{"whole lines", "a\nb\nc\n", 2, "b\nc\n"},
		{"an unfinished line counts", "a\nb\nc", 2, "b\nc"},
		{"empty lines count", "a\n\n\n", 2, "\n\n"},
		{"more than there are", "a\nb\n", 5, "a\nb\n"},
		{"lines longer than a block", "a\n" + long + long, 2, long + long},
		{"the search is bounded", strings.Repeat("x", maxTailBytes+9), 1, strings.Repeat("x", maxTailBytes)},
	} {
		t.Run(tt.name, func(t *testing.T) {
			start, err := startOfLastLines(strings.NewReader(tt.text), int64(len(tt.text)), tt.lines)
			if err != nil || tt.text[start:] != tt.want {
				t.Errorf("the lines start at %d (%v), want %d", start, err, len(tt.text)-len(tt.want))
			}
		})
	}
}
