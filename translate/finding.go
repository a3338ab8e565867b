package translate

import (
	"errors"
	"fmt"
)

// Position is a place in a script. The zero value stands for the command line.
type Position struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

// String returns "file:line:column", or nothing for the zero value.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Level says how well a part of a request is carried over.
type Level string

// The levels, from best to worst.
const (
	Exact        Level = "exact"
	Approximated Level = "approximated"
	Ignored      Level = "ignored"
	Refused      Level = "refused"
)

// Finding says what becomes of one part of a request.
type Finding struct {
	Level    Level    `json:"level"`
	Position Position `json:"position,omitzero"`
	// Subject is the user's own words, such as "qos=high".
	Subject string `json:"subject"`
	// Reason gives the cause and, where there is one, a way out.
	Reason string `json:"reason"`

	// The rest is for code, and is not sent to clients. Findings that an older release stored lack it.

	Cause Cause `json:"-"`
	// Attribute is the attribute concerned, such as "Resource_List.qos", or an option that sets none, such as "-v".
	Attribute string `json:"-"`
	// Word is the value concerned, or the part of it, such as one variable of -v.
	Word string `json:"-"`
	// Why and Fix are the two parts of the reason, if it came from a [Problem]. They are not stored.
	Why, Fix string `json:"-"`
}

// Explain returns the finding with err as its reason, and with the parts of the [Problem] in err if there is one.
func (f Finding) Explain(err error) Finding {
	f.Reason = err.Error()
	if p, ok := errors.AsType[Problem](err); ok {
		f.Cause, f.Why, f.Fix = p.Cause, p.Why, p.Fix
	}
	return f
}

// Same reports whether two findings tell the user the same, as an old one and a new one may.
func (f Finding) Same(other Finding) bool {
	f.Cause, f.Attribute, f.Word, f.Why, f.Fix = other.Cause, other.Attribute, other.Word, other.Why, other.Fix
	return f == other
}

// SameWord reports whether two findings are about the same value of the same attribute.
func (f Finding) SameWord(other Finding) bool {
	return f.Attribute == other.Attribute && f.Word == other.Word
}

// String returns the finding as one line.
func (f Finding) String() string {
	text := fmt.Sprintf("%s: %s: %s", f.Subject, f.Level, f.Reason)
	if place := f.Position.String(); place != "" {
		return place + ": " + text
	}
	return text
}

// Fault is the kind of an [Error]. Torque has an exit status for each.
type Fault int

// The faults of a resource list.
const (
	UnknownResource Fault = iota + 1
	BadValue
	// Conflict is two resources that cannot be asked for together.
	Conflict
	// ForeignResource is a word of another batch system that also uses the #PBS prefix.
	ForeignResource
)

// Error is a resource that is refused. Its finding has the level [Refused].
type Error struct {
	Fault Fault
	// Resource is the name of the refused resource.
	Resource string
	Finding  Finding
}

func (e *Error) Error() string { return e.Finding.String() }
