package shims

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/mauicfg"
	"github.com/pbsgate/pbsgate/shims/internal/view"
)

// diagnoseSubjects are the options that say what to show.
const diagnoseSubjects = "acfgjnpqQru"

func diagnose(c *call, given givenOptions) int {
	if !given.has(diagnoseSubjects) {
		return c.Usagef("say what to show, as with -n for nodes or -q for blocked jobs")
	}
	err := cmp.Or(given.atMostOne(diagnoseSubjects), given.atMostOneOperand(!given.has("fpq")), given.needs("t", "n"),
		given.needValues("t"))
	if err != nil {
		return c.Usagef("%v", err)
	}
	switch {
	case given.has("f"):
		err = c.diagnoseShares()
	case given.has("p"):
		err = c.showLine(func(line *api.Line) { view.Priorities(c.Stdout, line) }, api.Idle)
	case given.has("q"):
		err = c.showLine(func(line *api.Line) { view.BlockedJobs(c.Stdout, line) }, api.Blocked)
	case given.has("j"):
		err = c.diagnoseJobs(given.operands)
	case given.has("n"):
		err = c.diagnoseNodes(given)
	case given.has("r"):
		err = c.diagnoseReservations(given.operands)
	default:
		err = c.diagnoseParties(partyKindOf(given, "ugacQ"), given)
	}
	switch {
	case isOutage(err):
		return c.Fail(err)
	case err != nil:
		return c.FailWith(statusFailed, err)
	}
	return 0
}

func (c *call) diagnoseShares() error {
	shares, err := c.Client.Shares(c.Ctx)
	if err == nil {
		view.FairShare(c.Stdout, shares)
	}
	return err
}

func (c *call) showLine(show func(*api.Line), sections ...api.Section) error {
	line, err := c.Client.Line(c.Ctx, api.LineQuery{Sections: sections})
	if err == nil {
		show(line)
	}
	return err
}

func (c *call) diagnoseJobs(ids []string) error {
	if len(ids) == 0 {
		return c.showLine(func(line *api.Line) { view.JobDiagnosis(c.Stdout, line) })
	}
	outlook, err := c.Client.Outlook(c.Ctx, ids[0])
	if err == nil {
		view.JobDiagnosis(c.Stdout, &api.Line{Time: outlook.Time, Jobs: []api.Standing{outlook.Job}})
	}
	return err
}

func (c *call) diagnoseNodes(given givenOptions) error {
	nodes, err := c.mauiNodes()
	if err != nil {
		return err
	}
	for _, name := range given.operands {
		nodes = nodesNamed(nodes, name)
		if len(nodes) == 0 {
			return fmt.Errorf("cannot locate node '%s'", view.Line(name))
		}
	}
	if partition := given.value('t'); partition != "" && partition != allHosts {
		nodes = slices.DeleteFunc(nodes, func(n view.MauiNode) bool { return n.Partition != partition })
		if len(nodes) == 0 {
			return fmt.Errorf("cannot locate a node in partition '%s'", view.Line(partition))
		}
	}
	view.NodeDiagnosis(c.Stdout, nodes)
	return nil
}

func (c *call) diagnoseReservations(ids []string) error {
	now, all, err := c.allReservations(false)
	if err == nil {
		all, err = reservationsNamed(all, ids)
	}
	if err == nil {
		view.ReservationTable{Now: now}.Diagnosis(c.Stdout, all)
	}
	return err
}

// diagnoseParties lists those that have settings, and those of the jobs that the caller may see.
func (c *call) diagnoseParties(kind backends.PartyKind, given givenOptions) error {
	site, _, err := c.Client.Configuration(c.Ctx)
	if err != nil {
		return err
	}
	line, err := c.Client.Line(c.Ctx, api.LineQuery{})
	if err != nil {
		return err
	}
	parties := mauicfg.PartiesOf(site)
	names := parties.Names(kind)
	for _, job := range line.Jobs {
		names = append(names, job.Credentials().Parties()[slices.Index(backends.PartyKinds[:], kind)].Name)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == "" || !given.admits(name) })
	if len(names) == 0 && len(given.operands) > 0 {
		return fmt.Errorf("cannot locate %s '%s': it has no settings and no jobs", kind, view.Line(given.operands[0]))
	}
	slices.Sort(names)
	view.PartyDiagnosis(c.Stdout, parties, kind, slices.Compact(names))
	return nil
}
