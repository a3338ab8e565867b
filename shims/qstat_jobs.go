package shims

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/shims/internal/cli"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// statusFinished is PBS Pro's exit status for a job that is only in the history.
const statusFinished = 35

// jobListing is one run of qstat on jobs. It asks about every operand before it prints, so that an outage part way
// through cannot leave a document that looks whole.
type jobListing struct {
	*call
	given givenOptions
	wide  view.Wide
	// routing holds the queues whose jobs -e leaves out.
	routing []string

	server string
	pro    bool
	// groups holds the jobs of each operand that the server knew.
	groups [][]api.Job
	// hidFinished is set if -c left out a job, which in Torque still brings the header.
	hidFinished bool
	// complaints are printed after the jobs, as Torque does.
	complaints []complaint
}

// complaint is what was wrong with one operand.
type complaint struct {
	text, hint string
	status     int
}

func (c *call) statJobs(given givenOptions) int {
	l := &jobListing{call: c, given: given, pro: speaksPro(""), wide: view.Wide{
		Hosts: given.has("n"), Comments: given.has("s"), OneLine: given.has("1"), Disks: given.has("R"),
		WholeID: given.has("lw"), Roomy: given.has("w"), Unit: sizeUnitOf(given),
	}}
	if _, always := os.LookupEnv("PBS_QSTAT_EXECONLY"); always || given.has("e") {
		var err error
		l.routing, err = c.routingQueues()
		if err != nil {
			return c.Fail(err)
		}
	}
	for _, operand := range given.operands {
		if err := l.gather(strings.TrimSpace(operand)); err != nil {
			return c.Fail(err)
		}
	}
	if err := l.show(); err != nil {
		return c.Fail(err)
	}
	status := 0
	for _, wrong := range l.complaints {
		c.Errorf("%s", view.Line(wrong.text))
		if wrong.hint != "" {
			c.Notef("%s", wrong.hint)
		}
		status = cmp.Or(status, wrong.status)
	}
	return status
}

// gather notes what is wrong with one operand and goes on. Its error ends the command.
func (l *jobListing) gather(operand string) (err error) {
	var query api.JobQuery
	var indexes pbs.IndexSet
	if operand != "" && operand[0] >= '0' && operand[0] <= '9' {
		if array, elements, ranged := cutRange(operand); ranged {
			operand, query.Elements = array, true
			indexes, _ = pbs.ParseIndexSet(elements) // cutRange has read it.
		}
		if _, _, ok := pbs.ParseID(operand); !ok {
			l.complaints = append(l.complaints,
				complaint{text: "illegally formed job identifier: " + operand, status: statusFailed})
			return nil
		}
		query.ID = operand
	} else {
		query.Queue, query.Backend, err = l.placeOf(operand)
		if err != nil {
			return err
		}
		query.Users = l.given.list('u')
	}
	list, err := l.fetch(query)
	if err == nil {
		l.keep(withinRange(list.Jobs, indexes), query.ID != "")
		return nil
	}
	refusal := pbs.AsError(err)
	text := refusal.Error()
	switch refusal.Code {
	case pbs.NoServer:
		return err
	case pbs.UnknownQueue:
		text = "Unknown queue destination " + query.Queue
	case pbs.UnknownJob:
	default:
		text = strings.TrimSpace(text + " " + operand)
	}
	l.complaints = append(l.complaints, complaint{text, refusal.Hint, cli.StatusOf(refusal)})
	return nil
}

// placeOf reads "queue@server", where a backend may stand for the server, and one of its partitions for the queue.
func (l *jobListing) placeOf(destination string) (queue, backend string, err error) {
	queue, err = l.queueOfDestination(destination)
	if !errors.Is(err, errOtherServer) {
		return queue, "", err
	}
	_, name, _ := strings.Cut(destination, "@")
	known, listErr := l.Client.Objects(l.Ctx, api.Backend)
	if listErr == nil && slices.ContainsFunc(known.Objects, func(b api.Object) bool { return b.Name == name }) {
		return queue, name, nil
	}
	return queue, "", err
}

func (l *jobListing) attributes() []string {
	whole := l.given.has("f") || l.given.has("x") && !l.pro
	switch {
	case whole && l.given.has("C"):
		return []string{pbs.AttrJobName, pbs.AttrJobOwner, pbs.AttrResourcesUsed, pbs.AttrJobState, pbs.AttrQueue}
	case whole:
		return []string{api.AllAttributes}
	case l.given.has(wideOptions):
		return l.wide.Attributes()
	case l.given.has("p"):
		return view.ProgressAttributes()
	}
	return nil
}

// wantsHistory is never so for Torque's -x, which asks for XML. PBS Pro also says of a named job that it has finished.
func (l *jobListing) wantsHistory(query api.JobQuery) bool {
	if l.given.has("H") || l.given.has("x") && l.given.has("F") {
		return true
	}
	return (l.given.has("x") || query.ID != "") && l.Dialect() == pbs.ProDialect
}

// fetch asks again if the server's dialect, which comes with the answer, changes what is needed.
func (l *jobListing) fetch(query api.JobQuery) (*api.JobList, error) {
	ranged := query.Elements
	for {
		// Nextflow polls with -f -1 (-f alone for PBS Pro) and takes an element that it cannot find for dead.
		query.Elements = ranged || l.given.has("t") || query.ID == "" && l.given.has("f") && (l.pro || l.given.has("1"))
		query.Arrays = query.Elements && !ranged && !l.given.has("t")
		query.Attributes, query.History = l.attributes(), l.wantsHistory(query)
		list, err := l.Client.Jobs(l.Ctx, query)
		if err != nil {
			return nil, err
		}
		l.server = list.Server
		if l.pro || !speaksPro(list.Dialect) {
			return list, nil
		}
		l.pro = true
		hasArray := slices.ContainsFunc(list.Jobs, func(job api.Job) bool { return strings.Contains(job.ID, "[]") })
		if !hasArray && slices.Equal(query.Attributes, l.attributes()) {
			return list, nil
		}
	}
}

// keep adds the jobs that pass the options. As in Torque, -r and -i do not filter a job that is named by its id, and
// -u does so only in the full views.
func (l *jobListing) keep(jobs []api.Job, named bool) {
	_, noFinished := os.LookupEnv("PBS_QSTAT_NO_COMPLETE")
	noFinished = noFinished || l.given.has("c")
	history, onlyFinished := l.given.has("xH"), l.given.has("H")
	states := l.wantedStates(named)
	var users []string
	if named && l.given.has("f") {
		users = l.given.list('u')
	}
	l.groups = append(l.groups, slices.DeleteFunc(jobs, func(job api.Job) bool {
		finished := job.State == "C"
		switch {
		case finished && l.pro && !history:
			if named && len(jobs) == 1 {
				text := job.ID + " Job has finished, use -x or -H to obtain historical job information"
				l.complaints = append(l.complaints, complaint{text: text, status: statusFinished})
			}
			return true
		case l.given.has("J") && !strings.Contains(job.ID, "["):
			return true
		case finished && noFinished:
			l.hidFinished = true
			return true
		}
		return onlyFinished && !finished || states != "" && !strings.Contains(states, job.State) ||
			slices.Contains(l.routing, job.Queue) || len(users) > 0 && !ownedByAny(job, users)
	}))
}

func (l *jobListing) wantedStates(named bool) string {
	switch {
	case named:
	case l.given.has("r"):
		return "RS"
	case l.given.has("i"):
		return "EHQTW"
	}
	return ""
}

func ownedByAny(job api.Job, users []string) bool {
	return slices.ContainsFunc(users, func(user string) bool {
		name, _, _ := strings.Cut(user, "@")
		return name == job.User
	})
}
