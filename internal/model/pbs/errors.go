package pbs

import (
	"errors"
	"fmt"
	"sync"

	"github.com/pbsgate/pbsgate/translate"
)

// Code is Torque's number for a refusal. Commands exit with it modulo 256.
type Code int

// The codes in use, with Torque's numbers.
const (
	UnknownJob       Code = 15001
	UnknownAttribute Code = 15002
	ReadOnly         Code = 15003
	InvalidRequest   Code = 15004
	UnknownRequest   Code = 15005
	Unauthorized     Code = 15007
	BadHost          Code = 15010
	SystemError      Code = 15012
	UnknownSignal    Code = 15015
	BadValue         Code = 15016
	JobRunning       Code = 15017
	BadState         Code = 15018
	UnknownQueue     Code = 15020
	QueueDisabled    Code = 15023
	QueueDenied      Code = 15024
	BadUser          Code = 15025
	QueueExists      Code = 15027
	WrongQueueType   Code = 15028
	QueueBusy        Code = 15029
	Unsupported      Code = 15031
	QueueIncomplete  Code = 15032
	NoServer         Code = 15036
	UnknownResource  Code = 15037
	OverLimit        Code = 15038
	NoDefaultQueue   Code = 15039
	NotRerunnable    Code = 15040
	NoRoute          Code = 15041
	Unavailable      Code = 15046
	BadGroup         Code = 15047
	QueueFull        Code = 15048
	BadDependency    Code = 15056
	UnknownNode      Code = 15064
	NodeExists       Code = 15068
	UserQueueFull    Code = 15076
	BadArray         Code = 15083
)

// String returns Torque's wording, odd blanks included, since tools match it.
func (c Code) String() string {
	if text, known := codeTexts()[c]; known {
		return text
	}
	return fmt.Sprintf("Error %d", int(c))
}

var codeTexts = sync.OnceValue(func() map[Code]string {
	return map[Code]string{
		UnknownJob:       "Unknown Job Id Error",
		UnknownAttribute: "Undefined attribute ",
		ReadOnly:         "Cannot set attribute, read only or insufficient permission ",
		InvalidRequest:   "Invalid request",
		UnknownRequest:   "Unknown request",
		Unauthorized:     "Unauthorized Request ",
		BadHost:          "Access from host not allowed, or unknown host",
		SystemError:      "System error",
		UnknownSignal:    "Unknown/illegal signal name",
		BadValue:         "Illegal attribute or resource value for",
		JobRunning:       "Cannot modify attribute while job running ",
		BadState:         "Request invalid for state of job",
		UnknownQueue:     "Unknown queue",
		QueueDisabled:    "Queue is not enabled",
		QueueDenied:      "Access to queue is denied",
		BadUser:          "Bad UID for job execution",
		QueueExists:      "Queue already exists",
		WrongQueueType:   "Incompatible type",
		QueueBusy:        "Cannot delete busy queue",
		Unsupported:      "No support for requested service",
		QueueIncomplete:  "Cannot enable queue, incomplete definition",
		NoServer:         "cannot connect to server",
		UnknownResource:  "Unknown resource type ",
		OverLimit:        "Job exceeds queue resource limits",
		NoDefaultQueue:   "No default queue specified",
		NotRerunnable:    "job is not rerunnable",
		NoRoute:          "Job rejected by all possible destinations (check syntax, queue resources, ...)",
		Unavailable:      "Resource temporarily unavailable",
		BadGroup:         "Bad GID for job execution",
		QueueFull:        "Maximum number of jobs already in queue",
		BadDependency:    "Invalid Job Dependency",
		UnknownNode:      "Unknown node ",
		NodeExists:       "Node name already exists",
		UserQueueFull:    "Maximum number of jobs already in queue for user",
		BadArray:         "Bad Job Array Request",
	}
})

// Error is a refusal. Its text is Torque's: the code's wording, then Subject, then "MSG=" and Detail.
type Error struct {
	Code Code
	// Subject names the attribute or resource.
	Subject string
	Detail  string
	// Hint gives the place, cause and way out where tools match the text and leave no room for them.
	Hint string
	// Finding has the cause, attribute and position of a job's refusal, and its reason without Torque's words or the
	// place. It is empty where the code says it all, and is not sent to clients.
	Finding translate.Finding
}

// Because sets the finding and returns e.
func (e *Error) Because(f translate.Finding) *Error {
	f.Level = translate.Refused
	e.Finding = f
	return e
}

func (e *Error) Error() string {
	text := e.Code.String()
	if e.Subject != "" {
		text += " " + e.Subject
	}
	if e.Detail != "" {
		text += " MSG=" + e.Detail
	}
	return text
}

// WithHint sets the hint and returns e.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

// Refuse returns a refusal that has only its code's wording.
func Refuse(code Code) *Error { return &Error{Code: code} }

// Refusef returns a refusal with a detail.
func Refusef(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

// WithHint returns the text of err and its hint, if any, as one line.
func WithHint(err error) string {
	if hint := AsError(err).Hint; hint != "" {
		return err.Error() + "; " + hint
	}
	return err.Error()
}

// AsError returns the refusal in err, or err as a system error.
func AsError(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	return &Error{Code: SystemError, Detail: err.Error()}
}
