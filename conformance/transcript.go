package conformance

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// After each step the shell prints the values of the step's placeholders, framed by bytes that no case prints.
const (
	endOfOutput = "\x1d"
	endOfValue  = "\x1f"
	endOfStep   = "\x1e"
)

// endedEarly closes the output of a step that the session did not get past.
const endedEarly = "the case ended here\n"

// placeholder matches {{NAME}}, the value of a shell variable, and {{NAME:WIDTH}}, that value cut or padded to a column.
var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\{\{(\w+)(?::(\d+))?\}\}`) })

// script returns the case as one bash program.
func (c *testCase) script() string {
	var text strings.Builder
	for _, s := range c.steps {
		text.WriteString(s.Commands + "printf %s " + endOfOutput)
		for _, match := range placeholder().FindAllStringSubmatch(s.Output, -1) {
			fmt.Fprintf(&text, `"$%s"%s`, match[1], endOfValue)
		}
		text.WriteString(endOfStep + "\n")
	}
	return text.String()
}

// read splits what the script printed into steps, and returns them beside the expected ones with their placeholders filled.
func (c *testCase) read(printed string) (want, got []step) {
	for _, s := range c.steps {
		record, rest, complete := strings.Cut(printed, endOfStep)
		output, values, _ := strings.Cut(record, endOfOutput)
		if !complete {
			output += endedEarly
		}
		want = append(want, step{s.Line, s.Commands, fill(s.Output, strings.Split(values, endOfValue))})
		got = append(got, step{s.Line, s.Commands, output})
		if !complete {
			break
		}
		printed = rest
	}
	return want, got
}

// fill leaves a placeholder without a value as it is, so that a missing job id cannot match missing output.
func fill(expected string, values []string) string {
	next := 0
	return placeholder().ReplaceAllStringFunc(expected, func(text string) string {
		next++
		if next > len(values) || values[next-1] == "" {
			return text
		}
		if width, err := strconv.Atoi(placeholder().FindStringSubmatch(text)[2]); err == nil {
			return fmt.Sprintf("%-*.*s", width, width, values[next-1])
		}
		return values[next-1]
	})
}
