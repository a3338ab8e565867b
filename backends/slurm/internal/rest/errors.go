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

	// ErrUnexplained is an error whose number does not say whether it will pass. A submit plugin's refusal is one, and
	// in Slurm 22.05 it cannot be told from [ErrHungUp].
	ErrUnexplained = errors.New("no reason is given")

	errNoSuchPath = errors.New("no such path")
)

// ErrPolicy goes with an [ErrNotNow] that comes from the limits of an account or QOS. Slurm has one number for too many
// jobs, which passes, and for too large a job, which does not.
var ErrPolicy = errors.New("a limit is in the way")

// answer is an error in Slurm's own words.
type answer struct {
	// kinds starts with one of the errors that every error of a [Client] wraps.
	kinds []error
	words string
}

func (a answer) Error() string   { return a.kinds[0].Error() + ": " + a.words }
func (a answer) Unwrap() []error { return a.kinds }

// Words returns what an error says, without its kind.
func Words(err error) string {
	if a, known := errors.AsType[answer](err); known {
		return a.words
	}
	return err.Error()
}

// errorf returns an error of a kind, whose [Words] leave the kind out.
func errorf(kind error, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return answer{[]error{kind, cause}, cause.Error()}
}

// failf returns an [ErrUnavailable] with a known cause.
func failf(cause error, format string, args ...any) error {
	return answer{[]error{ErrUnavailable, cause}, fmt.Sprintf(format, args...)}
}

// Slurm's error numbers.
const (
	unspecified       = -1
	unexpectedMessage = 1000
	authentication    = 1007
	invalidJobID      = 2017
	alreadyDone       = 2021
	accountingPolicy  = 2050
	zeroBytes         = 5005
	unknownUser       = 6010
	emptyResult       = 9003
)

// passes reports whether the number is that of a refusal which time may lift.
func passes(number int) bool {
	return slices.Contains([]int{
		11, 12, 28, 2007, 2019, 2090, // the controller has no room for another job
		2070, 2101, 2105, 2074, accountingPolicy, // a partition that is drained or down, submissions that are off, limits
		2016, 2040, 2055, 2056, 2068, 2100, 2118, 2120, 2125, // nodes, licenses or a reservation that are not ready
		2020, 2061, 2103, // the job is between two states
	}, number)
}

// away reports whether the number is that of a fault on the way to the controller or the database.
func away(number int) bool {
	switch number {
	case 4, 32, 104, 110, 111, 113, // the errno of a broken connection
		2027, 2131: // a controller that stands by
		return true
	}
	return number/100 == 10 || number/100 == 18 || number/1000 == 5 || number/1000 == 7
}

// final reports whether Slurm would give the same answer to the same request later.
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
	// These are those of the request.
	token string
	api   *api
}

func (e *envelope) head() *envelope { return e }

type problem struct {
	Error, Description, Source string
	Number                     int `json:"error_number"`
	// These stand for Number in some of the replies of v0.0.38.
	Code  int `json:"error_code"`
	Errno int
}

func (p problem) number() int { return cmp.Or(p.Number, p.Code, p.Errno) }

func (e *envelope) has(numbers ...int) bool {
	return slices.ContainsFunc(e.Errors, func(p problem) bool { return slices.Contains(numbers, p.number()) })
}

func (e *envelope) hasKind(kind func(number int) bool) bool {
	return slices.ContainsFunc(e.Errors, func(p problem) bool { return kind(p.number()) })
}

func (e *envelope) refusesToken() bool {
	return e.has(authentication) ||
		(!e.has(unknownUser) && (e.status == http.StatusUnauthorized || e.status == statusNoAuthentication))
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
	kinds := []error{ErrUnavailable, ErrUnexplained}
	switch {
	case e.refusesToken():
		kinds = []error{ErrToken}
	case e.has(invalidJobID):
		kinds = []error{ErrUnknownJob}
	case e.hasKind(final):
		kinds = []error{ErrRejected}
	case e.has(accountingPolicy):
		kinds = []error{ErrNotNow, ErrPolicy}
	case e.hasKind(passes):
		kinds = []error{ErrNotNow}
	case e.has(zeroBytes, unexpectedMessage):
		return failf(ErrHungUp, "%s; the controller is down, or has refused the token", words)
	case e.has(unspecified):
		kinds = append(kinds, ErrHungUp)
	case e.hasKind(away) || len(e.Errors) == 0:
		kinds = []error{ErrUnavailable}
	}
	return answer{kinds, words}
}

// words joins what Slurm says, without repeats or its stock phrase. It only shapes the text: the numbers decide.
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
