package lsf

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"github.com/pbsgate/pbsgate/backends"
	front "github.com/pbsgate/pbsgate/internal/client/dialects/lsf"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// state is one of LSF's.
type state string

const (
	pending   state = "PEND"
	held      state = "PSUSP"
	running   state = "RUN"
	suspended state = "USUSP"
	done      state = "DONE"
	exited    state = "EXIT"
)

func (s state) waits() bool       { return s == pending || s == held }
func (s state) isSuspended() bool { return s == suspended }
func (s state) hasEnded() bool    { return s == done || s == exited }

// job is a job or an array's element, or where the elements are not known the array.
type job struct {
	api.Job
	id pbs.ID
}

func jobOf(listed api.Job) job { return job{listed, siteinfo.IDOf(listed)} }

// basicAttributes are those that selecting jobs and the plain table need, and moreAttributes those for all the rest.
var (
	basicAttributes = []string{
		pbs.AttrDialect, pbs.AttrDialectWords, pbs.AttrHoldTypes, pbs.AttrDepend, pbs.AttrExitStatus,
		pbs.AttrExecHost, pbs.AttrSubmitHost, pbs.AttrCTime, pbs.AttrStartTime, pbs.AttrCompTime, pbs.AttrArrayRequest,
		pbs.AttrProIndexes, pbs.AttrProject, pbs.AttrProcessors,
	}
	moreAttributes = []string{
		pbs.AttrComment, pbs.AttrResourceList, pbs.AttrResourcesUsed, pbs.AttrWorkDir, pbs.AttrOutputPath, pbs.AttrErrorPath,
		pbs.AttrJoinPath, pbs.AttrPriority, pbs.AttrSessionID, pbs.AttrSubmitArgs, pbs.AttrInteractive, pbs.AttrStartDir,
	}
)

func (j job) get(attribute string) string { return j.Attributes.Get(attribute) }

func (j job) isArray() bool { return j.id.Index == pbs.WholeArray }

func (j job) words() front.Words { return front.WordsOf(j.Job) }

// label returns the id as answers have it, "7" or "7[3]".
func (j job) label() string {
	if j.id.IsElement() {
		return j.id.String()
	}
	return strconv.FormatInt(j.id.Seq, 10)
}

func (j job) indexes() pbs.IndexSet {
	request := cmp.Or(j.get(pbs.AttrArrayRequest), j.get(pbs.AttrProIndexes))
	set, _, _ := pbs.ParseArrayRequest(request) // A plain job has none.
	return set
}

func (j job) name() string {
	name := string(j.words().Name)
	switch {
	case j.id.IsElement():
		return fmt.Sprintf("%s[%d]", name, j.id.Index)
	case j.isArray():
		return fmt.Sprintf("%s[%v]", name, j.indexes())
	}
	return name
}

func (j job) project() string { return cmp.Or(j.get(pbs.AttrProject), "default") }

func (j job) submitted() int64 { return j.Attributes.Number(pbs.AttrCTime) }
func (j job) ended() int64     { return j.Attributes.Number(pbs.AttrCompTime) }

// started returns zero for a job that has not, or that waits to run again.
func (j job) started() int64 {
	if j.state().waits() {
		return 0
	}
	return j.Attributes.Number(pbs.AttrStartTime)
}

func (j job) state() state {
	holds := j.get(pbs.AttrHoldTypes)
	switch j.State {
	case string(pbs.Completed):
		if j.get(pbs.AttrExitStatus) == "0" {
			return done
		}
		return exited
	case string(pbs.Suspended):
		return suspended
	case string(pbs.Running):
		return running
	}
	// A dependency shows as the system's hold.
	if strings.ContainsAny(holds, "uo") || strings.Contains(holds, "s") && j.get(pbs.AttrDepend) == "" {
		return held
	}
	return pending
}

// shares returns the hosts of a job that runs or has run.
func (j job) shares() []siteinfo.Share {
	if j.state().waits() {
		return nil
	}
	return siteinfo.SharesOf(j.Job)
}

// hosts returns "4*n1" for each host, or its name alone for one slot.
func (j job) hosts() (hosts []string) {
	for _, s := range j.shares() {
		if s.Slots > 1 {
			s.Host = strconv.Itoa(s.Slots) + "*" + s.Host
		}
		hosts = append(hosts, s.Host)
	}
	return hosts
}

func (j job) slots() int { return siteinfo.SlotsOf(j.Job, j.shares()) }

// used returns a resource in seconds or bytes.
func (j job) used(resource string) (int64, bool) {
	return j.Attributes.Amount(pbs.UsedPrefix, resource)
}

// ending is how a job has ended, in LSF's terms.
type ending struct {
	// code is zero for a success, and for a job that never ran.
	code int
	// reason is empty for a job that ended by itself.
	reason string
}

func endOf(exitStatus int) ending {
	const signalled = 128
	limit := func(signal syscall.Signal, name, what string) ending {
		return ending{signalled + int(signal), "TERM_" + name + "LIMIT: job killed after reaching LSF " + what + " limit"}
	}
	switch {
	case exitStatus == backends.ExitWalltime:
		return limit(syscall.SIGUSR2, "RUN", "run time")
	case exitStatus == backends.ExitMemory:
		return limit(syscall.SIGINT, "MEM", "memory usage")
	case exitStatus == backends.ExitCPUTime:
		return limit(syscall.SIGXCPU, "CPU", "CPU usage")
	case exitStatus == backends.ExitNoStartDir:
		return ending{statusFailed, "TERM_CWD_NOTEXIST: current working directory is not accessible or does not exist"}
	case exitStatus < 0:
		return ending{statusFailed, "TERM_UNKNOWN: the job could not be started, or was lost"}
	case exitStatus > backends.ExitSignalled:
		return ending{signalled + exitStatus - backends.ExitSignalled, "TERM_OWNER: job killed by owner"}
	}
	return ending{code: exitStatus}
}

func (j job) ending() ending {
	status, err := strconv.Atoi(j.get(pbs.AttrExitStatus))
	switch {
	case !j.state().hasEnded():
		return ending{}
	case err != nil:
		return ending{reason: "TERM_OWNER: job killed by owner"}
	case j.started() == 0 && status > backends.ExitSignalled:
		return ending{reason: "TERM_ORPHAN_SYSTEM: the job was ended before it could start"}
	}
	return endOf(status)
}

// whyWaiting returns nothing for a job that does not wait.
func (j job) whyWaiting() string {
	switch s := j.state(); {
	case s == held:
		return "Job was suspended by the user while pending;"
	case s != pending:
		return ""
	case strings.Contains(j.get(pbs.AttrHoldTypes), "s"):
		return "Job dependency condition not satisfied;"
	case strings.Contains(j.get(pbs.AttrHoldTypes), string(pbs.SlotHold)):
		return "The job array has reached its running element limit;"
	case j.State == string(pbs.Waiting):
		return "The job has a specified start time;"
	}
	return cmp.Or(j.get(pbs.AttrComment), "New job is waiting for scheduling") + ";"
}

// file returns the path of a stream, or nothing for one that has none of its own.
func (j job) file(attribute string) string {
	_, path, _ := strings.Cut(j.get(attribute), ":")
	if attribute == pbs.AttrErrorPath && j.get(pbs.AttrJoinPath) == "oe" || j.get(pbs.AttrInteractive) != "" {
		return ""
	}
	return path
}
