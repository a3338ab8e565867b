// Package pbs holds the vocabulary that the server and the commands share: job ids, states, error codes, array
// ranges, dependencies, limits on input, and the job with its attribute table.
package pbs

import (
	"cmp"
	"strconv"
	"strings"
)

// TorqueVersion is the release of Torque whose behaviour is matched. Tools read it to tell the PBS dialects apart.
const TorqueVersion = "6.1.2"

// Limits on input.
const (
	MaxScriptBytes      = 16 << 20
	MaxEnvironmentBytes = 4 << 20
	MaxValueBytes       = 64 << 10
	MaxNameBytes        = 236
	MaxArrayElements    = 1_000_000
	MaxArrayIndex       = 1<<31 - 1
	MaxSlotLimit        = 1<<31 - 1
	// MaxPathBytes has room for a host's name and the longest path that Linux takes.
	MaxPathBytes = 256 + 4096
)

// Values of [ID.Index] that name no array element.
const (
	Plain      int64 = -1
	WholeArray int64 = -2
)

// ID names a job, an array or an array element on one server.
type ID struct{ Seq, Index int64 }

// ParseID reads "7", "7[]" or "7[3]", each with an optional ".server" and "@server", and returns the first of the two
// server names. White space around the id is dropped, since tools pass on qsub's line break.
func ParseID(text string) (id ID, server string, ok bool) {
	text, at, _ := strings.Cut(strings.TrimSpace(text), "@")
	text, server, _ = strings.Cut(text, ".")
	number, index, bracketed := strings.Cut(text, "[")
	seq, err := strconv.ParseUint(number, 10, 62)
	if err != nil {
		return ID{}, "", false
	}
	id = ID{int64(seq), Plain}
	if index == "]" {
		id.Index = WholeArray
	} else if bracketed {
		digits, closed := strings.CutSuffix(index, "]")
		element, err := strconv.ParseUint(digits, 10, 31)
		if !closed || err != nil {
			return ID{}, "", false
		}
		id.Index = int64(element)
	}
	return id, cmp.Or(server, at), true
}

// String returns the id without a server name.
func (id ID) String() string {
	number := strconv.FormatInt(id.Seq, 10)
	switch id.Index {
	case Plain:
		return number
	case WholeArray:
		return number + "[]"
	}
	return number + "[" + strconv.FormatInt(id.Index, 10) + "]"
}

// On returns the id with a server name, if there is one.
func (id ID) On(server string) string {
	if server == "" {
		return id.String()
	}
	return id.String() + "." + server
}

// IsElement reports whether id names one element of an array.
func (id ID) IsElement() bool { return id.Index >= 0 }

// Array returns the id of the array that has id's number.
func (id ID) Array() ID { return ID{id.Seq, WholeArray} }

// Compare orders ids by number, with an array ahead of its elements.
func (id ID) Compare(other ID) int {
	if id.Seq != other.Seq {
		return cmp.Compare(id.Seq, other.Seq)
	}
	return cmp.Compare(id.Index, other.Index)
}
