package admit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/access"
	"github.com/pbsgate/pbsgate/translate"
)

// checkQOS refuses a QOS of the site's that none of the job's parties may use.
func (s *Site) checkQOS(job *pbs.Job) error {
	asked := job.AskedQOS()
	if !s.Config.HasQOS(asked) || s.Config.QOSOf(job) == asked {
		return nil
	}
	_, allowed := s.Config.QOSAccess(job.Credentials())
	slices.Sort(allowed)
	why := translate.Finding{
		Cause: translate.NotHonoured, Attribute: pbs.ResourcePrefix + "qos", Position: place(job, "qos"), Word: asked,
		Reason: fmt.Sprintf("QOS %s is not open to %s in queue %s; the choices are: %s",
			asked, job.Owner, job.Queue, cmp.Or(strings.Join(slices.Compact(allowed), ", "), "none")),
	}
	return pbs.Refusef(pbs.Unauthorized, "%s%s", prefix(why.Position), why.Reason).Because(why)
}

func (s *Site) partiesOf(job *pbs.Job) [5]backends.Party {
	who := job.Credentials()
	who.QOS = s.Config.QOSOf(job)
	return who.Parties()
}

// boundDefaultWalltime gives a job that asks for no walltime no more than its parties' maxima.
func (s *Site) boundDefaultWalltime(job *pbs.Job) {
	for _, party := range s.partiesOf(job) {
		most := translate.Resource{Name: "walltime", Value: s.Config.MaximaOf(party).Get("walltime")}
		if most.Value == "" || job.Resources.Chosen().Get(most.Name) != "" {
			continue
		}
		seconds, _ := translate.Amount(most.Name, most.Value)
		if job.Walltime() == 0 || job.Walltime() > time.Duration(seconds)*time.Second {
			job.Resources = job.Resources.With(pbs.Resource{Resource: most, Default: true})
		}
	}
}

// checkPartyMaxima compares a job, with its defaults, with the maxima of its user, group, account and QOS.
func (s *Site) checkPartyMaxima(job *pbs.Job, queue *config.Queue) error {
	for _, party := range s.partiesOf(job) {
		maxima := s.Config.MaximaOf(party)
		if maxima == nil {
			continue
		}
		amounts, err := s.amountsOf(job, queue)
		if err != nil {
			return resourceRefusal(err)
		}
		for _, limit := range maxima {
			isEndless := limit.Name == "walltime" && job.Walltime() == 0
			bound, bounded := translate.Amount(limit.Name, limit.Value)
			if bounded && (amounts[limit.Name] > bound || isEndless) {
				why := translate.Finding{
					Cause: translate.AboveMaximum, Attribute: limit.Attribute(), Position: place(job, limit.Name), Word: queue.Name,
					Reason: fmt.Sprintf("the max for %s of %s is %s", limit.Name, party, limit.Value),
				}
				return pbs.Refusef(pbs.OverLimit, "%s%s", prefix(why.Position), why.Reason).Because(why)
			}
		}
	}
	return nil
}

// CheckRole refuses the settings that only an operator may give.
func (list Asked) CheckRole(site *config.Config, c access.Caller) error {
	if list.Has(pbs.AttrSystemPriority) && c.Role(site) < config.Operator {
		return list.Refuse(pbs.Unauthorized, pbs.AttrSystemPriority, "only an operator may set %s", pbs.AttrSystemPriority)
	}
	return nil
}
