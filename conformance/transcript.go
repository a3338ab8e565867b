package conformance

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// After each step the shell prints the values of the step's placeholders, framed by bytes that no case prints.
const (
	endOfOutput = "\x1d"
	endOfValue  = "\x1f"
	endOfStep   = "\x1e"
)

// endedEarly closes the output of a step that the session did not get past.
const endedEarly = "the case ended here\n"

// placeholder matches {{NAME}}, the value of a shell variable, and {{NAME:WIDTH}}, that value cut or padded to a
// column.
var placeholder = regexp.MustCompile(`\{\{(\w+)(?::(\d+))?\}\}`)

// script returns the case as one bash program.
func (c *testCase) script() string {
	var text strings.Builder
	for _, s := range c.steps {
		text.WriteString(s.Commands + "printf %s " + endOfOutput)
		for _, match := range placeholder.FindAllStringSubmatch(s.Output, -1) {
			fmt.Fprintf(&text, `"$%s"%s`, match[1], endOfValue)
		}
		text.WriteString(endOfStep + "\n")
	}
	return text.String()
}

// read splits what the script printed into steps. A line that is as expected comes back as the case has it, with its
// placeholders, and any other is masked, so that the result does not depend on the cluster's names and numbers.
func (c *testCase) read(printed string, mask func(string) string) (outputs []string) {
	for _, s := range c.steps {
		record, rest, complete := strings.Cut(printed, endOfStep)
		output, values, _ := strings.Cut(record, endOfOutput)
		if !complete {
			return append(outputs, s.generalize(output, "", mask)+endedEarly)
		}
		outputs = append(outputs, s.generalize(output, values, mask))
		printed = rest
	}
	return outputs
}

func (s step) generalize(output, values string, mask func(string) string) string {
	written := map[string]string{}
	var filled strings.Builder
	remaining := strings.Split(values, endOfValue)
	for line := range strings.Lines(s.Output) {
		text := fill(line, remaining)
		remaining = remaining[min(len(remaining), len(placeholder.FindAllString(line, -1))):]
		written[text] = line
		filled.WriteString(text)
	}
	if output == filled.String() {
		return s.Output
	}
	var general strings.Builder
	for line := range strings.Lines(output) {
		if expected, found := written[line]; found {
			general.WriteString(expected)
		} else {
			// Braces that a cluster prints must not pass for a placeholder.
			general.WriteString(placeholder.ReplaceAllString(mask(line), "$0 (literally)"))
		}
	}
	return general.String()
}

// fill leaves a placeholder without a value as it is, so that a missing job id cannot match missing output.
func fill(expected string, values []string) string {
	next := 0
	return placeholder.ReplaceAllStringFunc(expected, func(text string) string {
		next++
		if next > len(values) || values[next-1] == "" {
			return text
		}
		if width, err := strconv.Atoi(placeholder.FindStringSubmatch(text)[2]); err == nil {
			return fmt.Sprintf("%-*.*s", width, width, values[next-1])
		}
		return values[next-1]
	})
}
