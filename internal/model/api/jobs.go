package api

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Error is a refusal on the wire.
type Error struct {
	Code pbs.Code `json:"code"`
	// Message is the whole text, for clients that do not build it from the other fields.
	Message string `json:"message"`
	Subject string `json:"subject,omitempty"`
	Detail  string `json:"detail,omitempty"`
	Hint    string `json:"hint,omitempty"`
}

// NewError returns the wire form of err, or nil for none.
func NewError(err error) *Error {
	if err == nil {
		return nil
	}
	e := pbs.AsError(err)
	return &Error{Code: e.Code, Message: e.Error(), Subject: e.Subject, Detail: e.Detail, Hint: e.Hint}
}

// Refusal returns the error that e carries.
func (e *Error) Refusal() *pbs.Error {
	return &pbs.Error{Code: e.Code, Subject: e.Subject, Detail: e.Detail, Hint: e.Hint}
}

// Setting gives a job attribute a value. Names are those of qstat -f; a resource is "Resource_List.NAME".
type Setting struct {
	Name     string             `json:"name"`
	Value    Text               `json:"value"`
	Position translate.Position `json:"position,omitzero"`
}

// Submission is the body of POST /v1/jobs.
type Submission struct {
	// Key makes a repeated submission return the first one's job.
	Key string `json:"key,omitempty"`
	// Script is run as it is: directives in it are not read. Command, a program and its arguments, replaces it.
	Script  Text   `json:"script,omitempty"`
	Command []Text `json:"command,omitempty"`
	// Settings may also name "queue".
	Settings []Setting `json:"settings,omitempty"`
	// Environment holds NAME=value entries, the PBS_O_* ones among them.
	Environment []Text `json:"environment,omitempty"`
	// Findings are the client's own, to be kept on the job.
	Findings []translate.Finding `json:"findings,omitempty"`
	// SkipZero keeps the job from getting the number 0, which some commands take for every job.
	SkipZero bool `json:"skip_zero,omitempty"`
}

// Submitted answers a [Submission] once the job is on disk.
type Submitted struct {
	ID string `json:"id"`
	// Findings include the client's own.
	Findings []translate.Finding `json:"findings,omitempty"`
}

// Attribute is one line of qstat -f, qmgr's list or pbsnodes.
type Attribute struct {
	Name  string `json:"name"`
	Value Text   `json:"value"`
	// Time marks a value that is seconds since the epoch.
	Time bool `json:"time,omitempty"`
	// Members holds the entries of a list in the configuration; Value has them joined by commas.
	Members []string `json:"members,omitempty"`
	// ReadOnly marks status in the configuration, which qmgr lists but does not print.
	ReadOnly bool `json:"read_only,omitempty"`
}

// Attributes are in the order in which Torque prints them.
type Attributes []Attribute

// Get returns the value of the named attribute, or nothing.
func (list Attributes) Get(name string) string {
	for _, a := range list {
		if a.Name == name {
			return string(a.Value)
		}
	}
	return ""
}

// Members returns the entries of the named attribute, which is a list with commas.
func (list Attributes) Members(name string) []string {
	return strings.FieldsFunc(list.Get(name), func(r rune) bool { return r == ',' })
}

// Number returns zero for an attribute that is not set.
func (list Attributes) Number(name string) int64 {
	n, _ := strconv.ParseInt(list.Get(name), 10, 64)
	return n
}

// Amount returns a resource, whose name has the prefix, in seconds or bytes.
func (list Attributes) Amount(prefix, resource string) (amount int64, set bool) {
	if value := list.Get(prefix + resource); value != "" {
		return translate.Amount(resource, value)
	}
	return 0, false
}

// Job is a job, an array or an array element.
type Job struct {
	ID    string `json:"id"`
	Name  Text   `json:"name"`
	User  string `json:"user"`
	Queue string `json:"queue"`
	// State is Torque's letter.
	State string `json:"state"`
	// CPUTime is HH:MM:SS, or empty until the job has started.
	CPUTime string `json:"cpu_time,omitempty"`
	// Alike is set only for a compact list. It has the indexes of the waiting elements that this one stands for.
	Alike string `json:"alike,omitempty"`
	// Attributes holds those that the query named, and that are set.
	Attributes Attributes `json:"attributes,omitempty"`
}

// AllAttributes stands for every attribute in a [JobQuery].
const AllAttributes = "all"

// JobQuery is the query of GET /v1/jobs. The zero value lists every job that the caller may see, in id order.
type JobQuery struct {
	// ID is a job id in any form. An unknown one is an error, whose subject is the id in full.
	ID string
	// Queue limits the list to one queue. An unknown one is an error.
	Queue string
	// Backend lists that backend's own jobs in place of the server's. Queue is then one of its partitions.
	Backend string
	// Users limits the list to these owners, each "name" or "name@host".
	Users []string
	// Elements lists the elements of arrays in place of one entry for each array.
	Elements bool
	// Arrays keeps each array's own entry, ahead of its elements.
	Arrays bool
	// Compact leaves out what has finished. With Elements, it lists only the first of those that are [Job.Alike].
	Compact bool
	// Running lists only the jobs and elements that have processes.
	Running bool
	// History adds jobs that have left qstat: the one named, or else those of the last 14 days, up to [MaxHistoryPage].
	History bool
	// Attributes names those to send. "Resource_List" and "resources_used" stand for all of their kind.
	Attributes []string
}

// JobList answers a [JobQuery].
type JobList struct {
	Server string `json:"server"`
	// Dialect is the server's attribute of that name: "torque" or "pbspro".
	Dialect string `json:"dialect"`
	Jobs    []Job  `json:"jobs"`
}

// JobPath returns the route of something that belongs to one job.
func JobPath(id, part string) string { return "/v1/jobs/" + url.PathEscape(id) + "/" + part }

// Outcome answers GET /v1/jobs/{id}/outcome, when the job or the whole array has ended.
type Outcome struct {
	// ExitStatus is absent if the job never ran. For an array it is 0 if every element succeeded, and 1 if not.
	ExitStatus *int   `json:"exit_status,omitempty"`
	Comment    string `json:"comment,omitempty"`
}

// Verb is the last part of POST /v1/actions/{verb}.
type Verb string

// The verbs, each named after the command that uses it.
const (
	Delete  Verb = "delete"
	Hold    Verb = "hold"
	Release Verb = "release"
	Alter   Verb = "alter"
	Move    Verb = "move"
	Order   Verb = "order"
	Signal  Verb = "signal"
	Rerun   Verb = "rerun"
	Message Verb = "message"
	Run     Verb = "run"
)

// AllJobs in an [Action] for [Delete] stands for the caller's unfinished jobs, or everyone's for an operator.
const AllJobs = "all"

// Action is something to do to jobs. A verb refuses the fields that it does not use.
type Action struct {
	// Key keeps a repeated request from doing again what the first has done. Signal and Message take none.
	Key string `json:"key,omitempty"`
	// Jobs are ids in any form. Order takes exactly two.
	Jobs []string `json:"jobs"`
	// Range limits Delete, Hold, Release and Alter to these elements of the named arrays.
	Range string `json:"range,omitempty"`
	// Holds are the letters for Hold and Release; "u" if empty.
	Holds string `json:"holds,omitempty"`
	// Settings are for Alter. The setting "slot_limit" changes an array's limit.
	Settings []Setting `json:"settings,omitempty"`
	// Queue is for Move; the default queue if empty.
	Queue string `json:"queue,omitempty"`
	// Signal is a name, a number, "suspend" or "resume".
	Signal string `json:"signal,omitempty"`
	// KillDelay is for Delete: the seconds between SIGTERM and SIGKILL.
	KillDelay *int `json:"kill_delay,omitempty"`
	// Purge is for Delete: an operator ends the job without waiting for its backend.
	Purge bool `json:"purge,omitempty"`
	// Forget is for Delete: the job leaves qstat as soon as it has ended. It may have ended already.
	Forget bool `json:"forget,omitempty"`
	// Text is the line for Message, or the reason for Delete.
	Text Text `json:"text,omitempty"`
	// Streams is for Message: "o", "e" or "oe"; "e" if empty.
	Streams string `json:"streams,omitempty"`
	// Hosts is for Run: a host list in the form of exec_host, or of names joined by "+".
	Hosts string `json:"hosts,omitempty"`
}

// Result is what became of one entry of [Action.Jobs].
type Result struct {
	// ID is the id in full if it could be read, and as it was given if not.
	ID       string              `json:"id"`
	Error    *Error              `json:"error,omitempty"`
	Findings []translate.Finding `json:"findings,omitempty"`
}

// Results answers an [Action] with one result for each of its jobs, or a [Batch] with one for each directive, in order.
type Results struct {
	Results []Result `json:"results"`
}

// Record is one line of a job's story.
type Record struct {
	// Time is seconds since the epoch.
	Time int64 `json:"time"`
	// Source is tracejob's letter: "A" for accounting, "S" for the server.
	Source string `json:"source"`
	Text   Text   `json:"text"`
}

// Trace answers GET /v1/jobs/{id}/trace, oldest record first.
type Trace struct {
	ID      string   `json:"id"`
	Records []Record `json:"records"`
}
