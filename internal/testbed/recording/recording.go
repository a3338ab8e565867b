// Package recording reads what Torque 6.1.2's own clients sent and received, so that tests can replay it.
//
// A line of a recording is a connection's number, a verb and perhaps an argument. Bytes are quoted as in Go. The verb
// "+" adds bytes to the line before, and "* N" after them repeats them. Lines that start with "#" are comments.
package recording

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// Verb says what happened on a connection.
type Verb string

// The verbs, as the client sees them. EOF means that the other end has closed.
const (
	Open     Verb = "open"
	Sent     Verb = ">"
	Received Verb = "<"
	EOF      Verb = "eof"
	Close    Verb = "close"
)

// Event is one thing that happened. Data is the bytes, or for [Open] the kind of connection.
type Event struct {
	Conn int
	Verb Verb
	Data string
}

// Read returns the events of a file, in their order.
func Read(path string) ([]Event, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var events []Event
	for i, line := range strings.Split(string(text), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		event, err := parse(line)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		case event.Verb == "+" && len(events) > 0:
			events[len(events)-1].Data += event.Data
		default:
			events = append(events, event)
		}
	}
	return events, nil
}

func parse(line string) (Event, error) {
	number, rest, _ := strings.Cut(line, " ")
	verb, argument, _ := strings.Cut(rest, " ")
	conn, err := strconv.Atoi(number)
	if err != nil || !strings.HasPrefix(argument, `"`) {
		return Event{conn, Verb(verb), argument}, err
	}
	quoted, err := strconv.QuotedPrefix(argument)
	if err != nil {
		return Event{}, err
	}
	times := 1
	if count, repeats := strings.CutPrefix(argument[len(quoted):], " * "); repeats {
		times, err = strconv.Atoi(count)
	}
	data, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it.
	return Event{conn, Verb(verb), strings.Repeat(data, times)}, err
}
