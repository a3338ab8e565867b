package gateway

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/admit"
	"github.com/pbsgate/pbsgate/translate"
)

const maxClientFindings = 100

// submission is a request for a job, with the look-ups done.
type submission struct {
	*api.Submission
	caller Caller
	// owner differs from the caller for a proxy submission.
	owner    account.User
	settings admit.Asked
	queue    string
	payload  backends.Payload

	// request is what the settings ask for. It is read before the gateway's goroutine gets the submission.
	request admit.Request
}

func (s *submission) size() inputSize {
	if len(s.request.Depends.After)+len(s.request.Depends.Before) > 8*fewJobs || len(s.request.Indexes) > 128*fewJobs {
		return large
	}
	return ordinary
}

// Submit stores a job, and returns once it is on disk.
func (g *Gateway) Submit(c Caller, request *api.Submission) (*api.Submitted, error) {
	s, err := g.newSubmission(c, request)
	if err != nil {
		return nil, err
	}
	s.request = admit.Read(s.settings, g.dependReader(Caller{user: s.owner}, c))
	var job *pbs.Job
	// A repeat of a job that is on disk must not be refused with the commit that it happens to share: the job will run.
	stored := false
	err = g.offer(s.size(), func(t *tx) (err error) {
		job, err = t.submit(s)
		stored = err == nil && job.ID.Seq < g.published.Load().nextJob
		return err
	})
	if err != nil && !stored {
		return nil, err
	}
	return &api.Submitted{ID: job.FullID(), Findings: job.Findings}, nil
}

func (g *Gateway) newSubmission(c Caller, request *api.Submission) (*submission, error) {
	s := &submission{Submission: request, caller: c, owner: c.user, payload: backends.Payload{
		Script:      string(request.Script),
		Command:     api.Convert[string](request.Command),
		Environment: api.Convert[string](request.Environment),
	}}
	if err := cmp.Or(g.published.Load().checkSubmitHost(c), admit.CheckSizes(request)); err != nil {
		return nil, err
	}
	return s, g.sortSettings(s)
}

// sortSettings takes out the settings that say where the job goes and whose it is.
func (g *Gateway) sortSettings(s *submission) error {
	current := g.published.Load()
	all := admit.Asked(s.Settings)
	dialect, _ := all.Find("dialect")
	if dialect.Value == "" && current.config.Server.Dialect == pbs.ProDialect {
		dialect = api.Setting{Name: "dialect", Value: pbs.ProDialect}
		s.settings = append(s.settings, dialect)
	}
	var proxy api.Setting
	for _, setting := range all {
		switch setting.Name {
		case "queue":
			s.queue = string(setting.Value)
		case "server":
			if !g.IsLocal(string(setting.Value)) {
				s.Findings = append(s.Findings, translate.Finding{
					Level: translate.Approximated, Position: setting.Position, Subject: "@" + string(setting.Value),
					Reason: "the job goes to this server, " + g.opts.Identity.Name,
					Cause:  translate.OtherServer, Attribute: setting.Name,
				})
			}
		case "proxy_user":
			proxy = setting
		default:
			s.settings = append(s.settings, setting)
		}
	}
	if proxy.Name == "" {
		return nil
	}
	// -P names a user under Torque and a project under PBS Pro.
	name, group, _ := strings.Cut(string(proxy.Value), ":")
	user, err := g.opts.Accounts.ByName(name)
	switch {
	case dialect.Value == pbs.ProDialect || errors.Is(err, account.ErrUnknown) || (err == nil && user.Name != name):
		proxy.Name = "project"
	case err != nil:
		return err
	case user.UID != s.owner.UID && (current.role(s.caller) < config.Manager || g.opts.OwnerUID != 0):
		return all.Refuse(pbs.BadUser, "proxy_user", "%s may not submit jobs for the user %s", s.owner.Name, name)
	default:
		s.owner = user
		if group != "" {
			s.settings = append(s.settings, api.Setting{Name: "group_list", Value: api.Text(group)})
		}
	}
	s.settings = append(s.settings, proxy)
	return nil
}

func (t *tx) submit(s *submission) (*pbs.Job, error) {
	key := submitKey{s.owner.Name, s.Key}
	if id, repeated := t.g.index.submitted[key]; repeated {
		return t.row(id), nil
	}
	if job := t.g.recent.byKey[key]; job != nil {
		return job, nil
	}
	job, entered, err := t.admit(s, func(job *pbs.Job) error {
		w, err := t.resolve(s.request.Depends)
		if err != nil {
			return err
		}
		return t.addDependencies(s.caller, job, w)
	})
	if err != nil {
		return nil, err
	}
	t.change.Payloads[job.ID.Seq] = &s.payload
	t.setNextJob(job.ID.Seq + 1)
	t.holdSuccessors(job)
	t.recordQueued(job, entered)
	return t.store(job), nil
}

// admit makes the job and finds its queue, but stores nothing. It returns the names of the queues entered.
func (t *tx) admit(s *submission, addDependencies func(*pbs.Job) error) (*pbs.Job, []string, error) {
	job, err := t.newJob(s)
	if err != nil {
		return nil, nil, err
	}
	queue, err := t.destination(s.queue)
	if err != nil {
		return nil, nil, err
	}
	if err := addDependencies(job); err != nil {
		return nil, nil, err
	}
	entered, findings, err := t.enter(job, queue, admit.Applicant{User: s.owner})
	if err != nil {
		return nil, nil, err
	}
	ofClient := s.Findings[:min(len(s.Findings), maxClientFindings)]
	job.Findings = slices.Concat(ofClient, s.request.Settings.InertSettings(job), findings)

	s.payload.Environment = slices.Concat([]string{"PBS_O_QUEUE=" + queue.Name}, s.payload.Environment,
		[]string{"PBS_O_HOST=" + job.SubmitHost, "PBS_O_SERVER=" + t.g.opts.Identity.Name})
	return job, entered, nil
}

func (t *tx) setNextJob(n int64) { t.nextJob, t.change.NextJob = n, &n }

// newJob makes the job that a submission describes, in no queue yet.
func (t *tx) newJob(s *submission) (*pbs.Job, error) {
	seq := t.nextJob
	for t.row(pbs.ID{Seq: seq, Index: pbs.Plain}) != nil || t.row(pbs.ID{Seq: seq, Index: pbs.WholeArray}) != nil {
		seq++
	}
	job := &pbs.Job{
		ID: pbs.ID{
			Seq:   seq,
			Index: pbs.Plain,
		},
		Order:      pbs.Place{Rank: seq},
		Created:    t.now,
		Settings:   pbs.Settings{Name: "STDIN", WorkDir: s.owner.Home},
		Owner:      s.owner.Name,
		UID:        new(s.owner.UID),
		SubmitHost: s.caller.host,
		SubmitKey:  s.Key,
		Cookie:     rand.Text(),
	}
	server := &t.config.Server
	job.Conventions = server.Conventions()
	if server.ShowSuffix.Or(true) {
		job.Suffix = t.g.opts.Identity.Name
	}
	err := s.request.Apply(job)
	switch {
	case s.owner.UID == 0 && !config.Admits(server.Roots, s.owner.Name, job.SubmitHost):
		return nil, &pbs.Error{
			Code:    pbs.BadUser,
			Subject: "root",
			Hint:    "submit as an ordinary user, or for one with -P; acl_roots lets root in",
		}
	case server.UserACLEnabled.Value && !config.Admits(server.UserACL, job.Owner, job.SubmitHost):
		return nil, pbs.Refusef(pbs.Unauthorized, "the server's acl_users does not admit %s", job.Owner)
	case err != nil:
		return nil, err
	case job.Holds.Without(t.settableHolds(s.caller)) != "":
		return nil, pbs.Refuse(pbs.Unauthorized)
	}
	if err := s.request.CheckWork(job, s.Submission, &t.g.requests); err != nil {
		return nil, err
	}
	return job, cmp.Or(s.request.Settings.ChooseIdentity(job, s.owner), s.request.MakeArray(job, server))
}
