package accounting

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// timeBits reaches the year 2242, and keeps any difference of times within a Duration.
	timeBits = 33
	// slotBits bounds the numbers of a host's cores.
	slotBits = 16

	tasksKey = "Resource_Request_2.0"
)

// Keys that an end record has only if the job's output was cut, or not all of its files were delivered.
const (
	OutputLost        = "output_lost"
	OutputUndelivered = "output_undelivered"
)

// Job is a job that ran and ended; of one that was rerun, the last run. Its strings are parts of the record's line,
// so clone those that are kept for long.
type Job struct {
	File string
	Line int
	// Record is that line.
	Record string

	ID                                pbs.ID
	User, Group, Account, Queue, Name string
	// QOS is the one that the job ran with. Only pbsgate logs it.
	QOS string
	// Eligible is when no hold, dependency or start time kept the job any longer. The four are in order.
	Created, Eligible, Start, End time.Time
	ExitStatus                    int

	// Hosts lists each host once. It is empty if the record has no exec_host.
	Hosts []Host
	// Cores is the number of cores that the job held, or zero if the record does not say.
	Cores int
	// CPUTime is what it used of them, or zero if the record does not say.
	CPUTime time.Duration
	// Resources is the Resource_List as it was logged, with entries for -L and -W x as package translate names them.
	Resources []translate.Resource
}

// Asked returns a copy of the job's resources without those that the server worked out or filled in, which no job
// could ask for as they stand.
func (j *Job) Asked() []translate.Resource {
	hasNodes := slices.ContainsFunc(j.Resources, func(r translate.Resource) bool { return r.Name == "nodes" })
	return slices.DeleteFunc(slices.Clone(j.Resources), func(r translate.Resource) bool {
		return r.Name == "nodect" || r.Name == "neednodes" || r.Name == "procct" || r.Name == "ncpus" && hasNodes
	})
}

// Host is a job's part of a host.
type Host struct {
	Name  string
	Cores int
	// Width is the least number of cores that the host has, going by their numbers.
	Width int
}

// ending is an end record being read.
type ending struct {
	Job
	queued time.Time
	used   string
}

func parseJob(id pbs.ID, text string) (*Job, error) {
	e := &ending{Job: Job{ID: id, Resources: make([]translate.Resource, 0, 8)}}
	hasStart := false
	for key, value := range fieldsOf(text) {
		if err := e.set(key, value); err != nil {
			return nil, fmt.Errorf("%s=%.40q: %w", key, value, err)
		}
		hasStart = hasStart || key == "start"
	}
	switch {
	case e.User == "":
		return nil, errors.New("the end record has no user")
	case e.Start.IsZero() && (hasStart || !e.End.IsZero()):
		return &e.Job, nil
	case e.End.IsZero() && e.used == "":
		return nil, errors.New("the end record has no end time; it may be cut short")
	}
	return &e.Job, e.settle()
}

// settle fills in what the record leaves out, and puts the times in order.
func (e *ending) settle() error {
	if seconds, ok := translate.Amount("walltime", e.used); ok && e.End.Before(e.Start) {
		e.End = e.Start.Add(time.Duration(seconds) * time.Second)
	}
	if e.End.Before(e.Start) {
		return errors.New("the job ends before it starts")
	}
	e.Eligible = cmp.Or(e.Eligible, e.queued, e.Created, e.Start)
	if e.Eligible.After(e.Start) {
		e.Eligible = e.Start
	}
	if e.Created.IsZero() || e.Created.After(e.Eligible) {
		e.Created = e.Eligible
	}
	if len(e.Hosts) > 0 {
		e.Cores = 0
		for _, h := range e.Hosts {
			e.Cores += h.Cores
		}
	}
	return nil
}

func (e *ending) set(key, value string) (err error) {
	switch key {
	case "user":
		e.User = cmp.Or(e.User, value)
	case "group":
		e.Group = cmp.Or(e.Group, value)
	case "account":
		e.Account = strings.Trim(value, `"`)
	case "jobname":
		e.Name = value
	case "queue":
		e.Queue = value
	case pbs.AttrQOS:
		e.QOS = value
	case pbs.UsedPrefix + "cput":
		seconds, _ := translate.Amount("cput", value) // A job without this figure still counts.
		e.CPUTime = time.Duration(seconds) * time.Second
	case "ctime":
		e.Created, err = parseTime(value)
	case "qtime":
		e.queued, err = parseTime(value)
	case "etime":
		e.Eligible, err = parseTime(value)
	case "start":
		e.Start, err = parseTime(value)
	case "end":
		e.End, err = parseTime(value)
	case "exec_host":
		e.Hosts, err = parseHosts(value)
	case "total_execution_slots":
		e.Cores, err = parseInteger(value)
	case "Exit_status":
		e.ExitStatus, err = parseInteger(value)
	case pbs.UsedPrefix + "walltime":
		e.used = value
	case "x":
		e.ask(translate.Extensions, value)
	case tasksKey:
		for word := range strings.FieldsSeq(value) {
			if word != translate.Tasks {
				e.ask(translate.Tasks, word)
			}
		}
	default:
		if name, asked := strings.CutPrefix(key, pbs.ResourcePrefix); asked {
			e.ask(name, value)
		}
	}
	return err
}

func (e *ending) ask(name, value string) {
	e.Resources = append(e.Resources, translate.Resource{Name: name, Value: value})
}

// fieldsOf yields a record's keys and values. Torque does not quote, so a value that may hold blanks runs on to the
// next key that Torque is known to write.
func fieldsOf(text string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		key, from, at := "", 0, 0
		for word := range strings.SplitSeq(text, " ") {
			next, _, isPair := strings.Cut(word, "=")
			if isPair && ((key != "jobname" && key != "account" && key != tasksKey) || isKey(next)) {
				if key != "" && !yield(key, strings.TrimSpace(text[from:at])) {
					return
				}
				key, from = next, at+len(next)+1
			}
			at += len(word) + 1
		}
		if key != "" {
			yield(key, strings.TrimSpace(text[from:]))
		}
	}
}

var torqueKeys = []string{
	"user", "group", "account", "project", "jobname", "queue", "ctime", "qtime", "etime", "start_count", "start", "owner",
	"exec_host", "x", "session", "total_execution_slots", "unique_node_count", "end", "Exit_status", tasksKey,
}

func isKey(word string) bool {
	return slices.Contains(torqueKeys, word) ||
		strings.HasPrefix(word, pbs.ResourcePrefix) || strings.HasPrefix(word, pbs.UsedPrefix)
}

func parseTime(text string) (time.Time, error) {
	seconds, err := strconv.ParseUint(text, 10, timeBits)
	if err != nil {
		return time.Time{}, errors.New("not a time in seconds since 1970")
	}
	if seconds == 0 {
		return time.Time{}, nil
	}
	return time.Unix(int64(seconds), 0), nil
}

func parseInteger(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, errors.New("not a whole number")
	}
	return int(n), nil
}

// parseHosts reads "a/0+a/1+b/0" as well as "a/0-1+b/0,2".
func parseHosts(text string) ([]Host, error) {
	var hosts []Host
	places := map[string]int{}
	for part := range strings.SplitSeq(text, "+") {
		name, slots, _ := strings.Cut(part, "/")
		i, seen := places[name]
		if !seen {
			i, hosts = len(hosts), append(hosts, Host{Name: name})
			places[name] = i
		}
		for span := range strings.SplitSeq(cmp.Or(slots, "0"), ",") {
			from, to, _ := strings.Cut(span, "-")
			first, badFirst := strconv.ParseUint(from, 10, slotBits)
			last, badLast := strconv.ParseUint(cmp.Or(to, from), 10, slotBits)
			if name == "" || badFirst != nil || badLast != nil || last < first {
				return nil, errors.New("not a list of HOST/CORES")
			}
			hosts[i].Cores += int(last-first) + 1
			hosts[i].Width = max(hosts[i].Width, hosts[i].Cores, int(last)+1)
		}
	}
	return hosts, nil
}

// AskedQOS returns the QOS that the job asked for, or nothing. As for a job of the server's, -W x= goes before -l.
func (j *Job) AskedQOS() (qos string) {
	for _, r := range j.Resources {
		if r.Name == "qos" && qos == "" {
			qos = r.Value
		} else if r.Name == translate.Extensions {
			for _, value := range translate.ExtensionValues(r.Value, "qos") {
				qos = value
			}
		}
	}
	return qos
}
