package rest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// These tell apart the causes of [ErrUnavailable] that have different cures. An error wraps one of them besides.
var (
	// ErrNoConnection is a url or CA file that will not do, or a slurmrestd that does not answer.
	ErrNoConnection = errors.New("no connection")
	// ErrVersion is a slurmrestd that does not serve the version of the API.
	ErrVersion = errors.New("no such version of the API")
	// ErrHungUp is how Slurm 22.05 reports both a controller that is down and a token that is refused.
	ErrHungUp = errors.New("the controller hung up")

	errNoSuchPath = errors.New("no such path")
)

// outage is an [ErrUnavailable] with a known cause.
type outage struct {
	cause error
	text  string
}

func (o outage) Error() string   { return ErrUnavailable.Error() + ": " + o.text }
func (o outage) Unwrap() []error { return []error{ErrUnavailable, o.cause} }

func failf(cause error, format string, args ...any) error {
	return outage{cause, fmt.Sprintf(format, args...)}
}

// Slurm's error numbers.
const (
	unspecified       = -1
	unexpectedMessage = 1000
	authentication    = 1007
	invalidJobID      = 2017
	alreadyDone       = 2021
	zeroBytes         = 5005
	unknownUser       = 6010
)

// final reports whether Slurm would give the same answer to the same request later. A number that is not known to be
// final is not: to wait in vain does less harm than to end a job that could have run.
func final(number int) bool {
	switch number {
	case 2000, 2001, 2003, 2004, // partition: invalid, no default, not for the user's group, without those nodes
		2002, 2010, unknownUser, // permission, user
		2005, 2006, 2008, 2014, 2018, 2025, 2069, // CPUs, nodes and tasks that the cluster does not have
		2009, 2012, 2063, 2127, // script, length of a field, working directory, environment
		2029, 2044, 2048, 2123, // feature, memory, licenses, nice
		2072, 2102, 2115, 2119, 2122, // gres
		2036, 2038, 2081, 2108, // not supported, dependency, array, one part alone
		2045, 2057, 2066, // account, wckey, QOS
		2051, 2052, 2053, 2054, // time limit, reservation
		alreadyDone, 2024, 2073, 2084, 2085: // the job is not in a state for the request
		return true
	}
	// slurmrestd could not parse the request.
	return number == 9001 || number/100 == 92
}

// reply is any of the API's replies, all of which embed an envelope.
type reply interface{ head() *envelope }

type envelope struct {
	Meta struct {
		// In v0.0.38 the key is Slurm.
		Slurm  struct{ Release string }
		Plugin struct {
			Accounting *string `json:"accounting_storage"`
		}
	}
	// Errors is nil only in what is not one of the API's replies.
	Errors, Warnings []problem

	status int
	token  string // of the request
}

func (e *envelope) head() *envelope { return e }

type problem struct {
	Error, Description, Source string
	Number                     int `json:"error_number"`
	Code                       int `json:"error_code"` // This and Errno stand for Number in some of the replies of v0.0.38.
	Errno                      int
}

func (p problem) number() int { return cmp.Or(p.Number, p.Code, p.Errno) }

func (e *envelope) has(numbers ...int) bool {
	return slices.ContainsFunc(e.Errors, func(p problem) bool { return slices.Contains(numbers, p.number()) })
}

func (e *envelope) refusesToken() bool {
	return e.has(authentication) || (!e.has(unknownUser) && (e.status == http.StatusUnauthorized || e.status == statusNoAuthentication))
}

func (e *envelope) doubtsToken() bool {
	return e.refusesToken() || e.has(zeroBytes, unspecified, unexpectedMessage)
}

// failure goes by Slurm's error numbers, since each release has its own HTTP statuses for them.
func (e *envelope) failure() error {
	if len(e.Errors) == 0 && e.status == http.StatusOK {
		return nil
	}
	words := cmp.Or(e.words(e.Errors), fmt.Sprintf("HTTP %d", e.status))
	switch {
	case e.refusesToken():
		return fmt.Errorf("%w: %s", ErrToken, words)
	case e.has(invalidJobID):
		return fmt.Errorf("%w: %s", ErrUnknownJob, words)
	case slices.ContainsFunc(e.Errors, func(p problem) bool { return final(p.number()) }):
		return fmt.Errorf("%w: %s", ErrRejected, words)
	case e.has(zeroBytes, unspecified, unexpectedMessage):
		return failf(ErrHungUp, "%s; the controller is down, or has refused the token", words)
	}
	return fmt.Errorf("%w: %s", ErrUnavailable, words)
}

// words joins what Slurm says, without repeats.
func (e *envelope) words(problems []problem) string {
	var all []string
	for _, p := range problems {
		text := cmp.Or(p.Error, p.Description)
		switch {
		case strings.Contains(p.Description, text):
			text = p.Description
		case p.Description != "" && p.Description != "Batch job submission failed":
			text += " (" + p.Description + ")"
		}
		if strings.HasPrefix(p.Source, "#/") {
			text += " at " + p.Source
		}
		if text != "" && !slices.Contains(all, text) {
			all = append(all, text)
		}
	}
	return excerpt(redact(strings.Join(all, "; "), e.token))
}
