package admit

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
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/translate"
)

// MaxClientFindings bounds the findings that a job keeps of those that came with its submission.
const MaxClientFindings = 100

// Submission is a request for a job, with the look-ups done.
type Submission struct {
	given  *api.Submission
	caller access.Caller
	// Owner differs from the caller for a proxy submission.
	Owner account.User
	// Settings are the job's own. The caller of [Site.Receive] reads them into Request.
	Settings Asked
	Request  Request
	Payload  backends.Payload
	queue    string
	vacancy  Vacancy
	findings []translate.Finding
}

// Users is how admission learns of the user for whom a job is submitted.
type Users struct {
	ByName func(string) (account.User, error)
	// Personal is set for a server that runs only its own user's jobs.
	Personal bool
}

// Receive takes out the settings that say where the job goes and whose it is. It may look a user up, so the gateway's
// goroutine must not call it.
func (s *Site) Receive(c access.Caller, request *api.Submission, users Users) (*Submission, error) {
	server := &s.Config.Server
	if c.OnNode && !server.AllowNodeSubmit.Or(true) && !config.AdmitsHost(server.SubmitHosts, c.Host) {
		const form = "%s is a node, allow_node_submit is False, and submit_hosts does not name it"
		return nil, pbs.Refusef(pbs.BadHost, form, c.Host)
	}
	if err := checkSizes(request); err != nil {
		return nil, err
	}
	sub := &Submission{given: request, caller: c, Owner: c.User, findings: slices.Clip(request.Findings)}
	sub.Payload = backends.Payload{
		Script:      string(request.Script),
		Command:     api.Convert[string](request.Command),
		Environment: api.Convert[string](request.Environment),
	}
	dialect, _ := Asked(request.Settings).Find(pbs.AttrDialect)
	if dialect.Value == "" && server.Dialect == pbs.ProDialect {
		dialect = api.Setting{Name: pbs.AttrDialect, Value: pbs.ProDialect}
		sub.Settings = append(sub.Settings, dialect)
	}
	var proxy api.Setting
	for _, setting := range request.Settings {
		switch setting.Name {
		case pbs.AttrQueue:
			sub.queue = string(setting.Value)
		case pbs.AttrServer:
			if !s.IsLocal(string(setting.Value)) {
				sub.findings = append(sub.findings, translate.Finding{
					Level: translate.Approximated, Position: setting.Position, Subject: "@" + string(setting.Value),
					Reason: "the job goes to this server, " + s.Name, Cause: translate.OtherServer, Attribute: setting.Name,
				})
			}
		case pbs.AttrProxyUser:
			proxy = setting
		default:
			sub.Settings = append(sub.Settings, setting)
		}
	}
	sub.vacancy = s.VacancyFor(sub.Settings, pbs.Slots{}, sub.queue)
	if proxy.Name == "" {
		return sub, nil
	}
	return sub, s.takeProxy(sub, proxy, dialect.Value == pbs.ProDialect, users)
}

// takeProxy reads -P, which names a user under Torque and a project under PBS Pro.
func (s *Site) takeProxy(sub *Submission, proxy api.Setting, isPro bool, users Users) error {
	name, group, _ := strings.Cut(string(proxy.Value), ":")
	user, err := users.ByName(name)
	switch {
	case isPro || errors.Is(err, account.ErrUnknown) || (err == nil && user.Name != name):
		proxy.Name = pbs.AttrProject
	case err != nil:
		return err
	case user.UID != sub.Owner.UID && (sub.caller.Role(s.Config) < config.Manager || users.Personal):
		return Asked{proxy}.Refuse(pbs.BadUser, proxy.Name, "%s may not submit jobs for the user %s", sub.Owner.Name, name)
	default:
		sub.Owner = user
		if group != "" {
			sub.Settings = append(sub.Settings, api.Setting{Name: pbs.AttrGroupList, Value: api.Text(group)})
		}
	}
	sub.Settings = append(sub.Settings, proxy)
	return nil
}

// Admit makes the job with the number seq, and finds its queue. It returns the names of the queues entered.
func (s *Site) Admit(sub *Submission, seq int64, addDependencies func(*pbs.Job) error) (*pbs.Job, []string, error) {
	job, err := s.newJob(sub, seq)
	if err != nil {
		return nil, nil, err
	}
	queue, err := s.Destination(sub.queue)
	if err != nil {
		return nil, nil, err
	}
	if err := addDependencies(job); err != nil {
		return nil, nil, err
	}
	entered, findings, err := s.Enter(job, queue, Applicant{User: sub.Owner})
	if err != nil {
		return nil, nil, err
	}
	ofClient := sub.findings[:min(len(sub.findings), MaxClientFindings)]
	job.Findings = slices.Concat(ofClient, sub.Request.Settings.InertSettings(job), findings)
	sub.Payload.Environment = slices.Concat([]string{"PBS_O_QUEUE=" + queue.Name}, sub.Payload.Environment,
		[]string{"PBS_O_HOST=" + job.SubmitHost, "PBS_O_SERVER=" + s.Name})
	return job, entered, nil
}

// newJob makes the job that a submission describes, in no queue yet.
func (s *Site) newJob(sub *Submission, seq int64) (*pbs.Job, error) {
	server := &s.Config.Server
	job := &pbs.Job{
		ID: pbs.ID{Seq: seq, Index: pbs.Plain}, Order: pbs.Place{Rank: seq}, Created: s.Now.Unix(),
		Settings: pbs.Settings{Name: "STDIN", WorkDir: sub.Owner.Home, Conventions: server.Conventions()},
		Owner:    sub.Owner.Name, UID: new(sub.Owner.UID), SubmitHost: sub.caller.Host, SubmitKey: sub.given.Key,
		Cookie: rand.Text(),
	}
	if server.ShowSuffix.Or(true) {
		job.Suffix = s.Name
	}
	err := sub.Request.apply(job, sub.vacancy)
	switch {
	case sub.Owner.UID == 0 && !config.Admits(server.Roots, job.Owner, job.SubmitHost):
		const hint = "submit as an ordinary user, or for one with -P; acl_roots lets root in"
		return nil, &pbs.Error{Code: pbs.BadUser, Subject: "root", Hint: hint}
	case server.UserACLEnabled.Value && !config.Admits(server.UserACL, job.Owner, job.SubmitHost):
		return nil, pbs.Refusef(pbs.Unauthorized, "the server's acl_users does not admit %s", job.Owner)
	case err != nil:
		return nil, err
	case job.Holds.Without(sub.caller.SettableHolds(s.Config)) != "":
		return nil, pbs.Refuse(pbs.Unauthorized)
	}
	if err := sub.Request.checkWork(job, sub.given, s.Requests); err != nil {
		return nil, err
	}
	settings := sub.Request.Settings
	return job, cmp.Or(settings.CheckRole(s.Config, sub.caller), settings.ChooseIdentity(job, sub.Owner),
		s.checkProject(job), sub.Request.makeArray(job, server))
}
