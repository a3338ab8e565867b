package admit

import (
	"slices"

	"github.com/pbsgate/pbsgate/internal/base/account"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/translate"
)

// Readmit checks an altered job against its queue, as far as the alteration bears on that.
func (s *Site) Readmit(old, job *pbs.Job, c access.Caller, owner account.User) ([]translate.Finding, error) {
	queue := s.Config.Queue(job.Queue)
	if job.Group != old.Group || job.NoRerun != old.NoRerun {
		from := Applicant{User: owner, Via: []*config.Queue{queue}}
		if err := checkAccess(s.Config, job, queue, from); err != nil {
			return nil, err
		}
	}
	if job.Project != old.Project {
		if err := s.checkProject(job); err != nil {
			return nil, err
		}
	}
	if job.SlotLimit != old.SlotLimit {
		if err := checkSlotLimit(job, &s.Config.Server); err != nil {
			return nil, err
		}
	}
	if slices.Equal(job.Resources, old.Resources) && job.Credentials() == old.Credentials() &&
		job.Tasks+job.Extensions == old.Tasks+old.Extensions {
		return nil, nil
	}
	chosen := *job
	chosen.Resources = job.Resources.Chosen()
	if _, _, err := s.Requests.Request(&chosen.Settings); err != nil {
		return nil, resourceRefusal(err)
	}
	// An operator may give a running job more time than its queue allows.
	if !job.IsRunning() || c.Role(s.Config) < config.Operator {
		if err := s.checkLimits(&chosen, queue, nil); err != nil {
			return nil, err
		}
	}
	if job.IsRunning() || queue.Type != config.Execution {
		return nil, nil
	}
	// The job keeps the defaults that it was given, unless its new words clash with them.
	defaults := []pbs.Resources{job.Resources}
	if slices.ContainsFunc(old.Resources, func(r pbs.Resource) bool { return job.Resources.Get(r.Name) == "" }) {
		// Taking a resource back must not leave the job with no limit.
		defaults = append(defaults, queue.Defaults, s.Config.Server.Defaults)
	}
	job.Resources = withDefaults(&chosen, defaults...)
	s.boundDefaultWalltime(job)
	return s.checkBackend(job, queue)
}

// MergeFindings returns the old findings with those of more that are new.
func MergeFindings(old, more []translate.Finding) []translate.Finding {
	merged := slices.Clip(old)
	for _, f := range more {
		if !slices.ContainsFunc(merged, f.Same) {
			merged = append(merged, f)
		}
	}
	return merged
}
