package gridengine

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/translate"
)

// The exit statuses of Grid Engine's qsub.
const (
	// StatusRejected is for what its server refuses.
	StatusRejected  = 1
	StatusUsage     = 2
	StatusDirective = 5
	StatusValue     = 7
	StatusNoScript  = 14
)

// maxShown bounds the user's own words in a message.
const maxShown = 200

// Error is a refusal.
type Error struct {
	Status int
	// Text is in Grid Engine's words, where it has any, since tools match them.
	Text string
	// Hint is the way out, or nothing.
	Hint string
	// Option is what is refused. It is the zero value if no single option is.
	Option submit.Option
}

func (e *Error) Error() string { return e.explained().Error() }

// explained returns the refusal with its place, the user's words and the way out.
func (e *Error) explained() *submit.Error {
	why := strings.TrimSuffix(e.Text+"; "+e.Hint, "; ")
	status := min(e.Status, submit.StatusUsage)
	if e.Option.Name == "" {
		return &submit.Error{Status: status, Text: why, Position: e.Option.Position}
	}
	return e.Option.Refuse(status, "%s", why)
}

func (e *Error) advise(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func refusef(status int, o submit.Option, format string, args ...any) *Error {
	for i, arg := range args {
		if words, isText := arg.(string); isText {
			args[i] = text.Printable(text.Shorten(words, maxShown))
		}
	}
	return &Error{Status: status, Text: fmt.Sprintf(format, args...), Option: o}
}

func rejectf(o submit.Option, format string, args ...any) *Error {
	return refusef(StatusRejected, o, format, args...)
}

func badValue(o submit.Option) *Error {
	return refusef(StatusValue, o, `invalid option argument "%s"`, o.String())
}

func refuseAt(status int, at translate.Position, format string, args ...any) *Error {
	return refusef(status, submit.Option{Position: at}, format, args...)
}

// neutral turns a refusal into the kind that every front end returns.
func neutral(err error) error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.explained()
	}
	return err
}
