package gridengine

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// Environments returns the site's parallel environments.
func (s *Site) Environments() []api.ParallelEnvironment {
	if s.guesses() {
		return []api.ParallelEnvironment{{Name: "smp", Rule: pbs.OneHost}, {Name: "mpi", Rule: pbs.FillUp}}
	}
	return s.Vocabulary().ParallelEnvironments
}

// usualRule returns the rule that most sites give a parallel environment of this name.
func usualRule(name string) (rule string, known bool) {
	oneHost := []string{
		"omp", "local", "shared", "sharedmem", "shmem", "shm", "threaded", "thread", "threads", "mthread", "openmp",
		"def_slot", "pe_slots", "serial",
	}
	name = strings.ToLower(name)
	perHost, isFixed := strings.CutSuffix(name, "way")
	if n, err := strconv.ParseUint(perHost, 10, 16); isFixed && err == nil && n > 0 {
		return strconv.Itoa(int(n)), true
	}
	if slices.Contains(oneHost, name) || strings.HasPrefix(name, "smp") {
		return pbs.OneHost, true
	}
	return pbs.FillUp, strings.Contains(name, "mpi") || name == "orte"
}

func describeRule(rule string) string {
	switch rule {
	case pbs.OneHost:
		return "slots on one host"
	case pbs.FillUp:
		return "slots that fill one host after another"
	case pbs.RoundRobin:
		return "slots dealt out among the hosts"
	}
	return "slots, " + rule + " on each host"
}

func (d *draft) setParallel(o submit.Option) error {
	if _, _, ok := ParseSlots(o.Values[1]); !ok {
		return badValue(o).advise("write -pe NAME SLOTS, where SLOTS is N, MIN-MAX or MIN-")
	}
	d.words.PE, d.words.Slots = o.Values[0], o.Values[1]
	return nil
}

// settleSlots returns the fewest slots that the job can get.
func (d *draft) settleSlots() (int, error) {
	o := d.given["-pe"]
	if d.words.PE == "" {
		d.set(o, pbs.AttrSlots, "1")
		d.set(o, pbs.AttrSlotRule, pbs.OneHost)
		return 1, nil
	}
	least, most, _ := ParseSlots(d.words.Slots)
	if least == 0 {
		return 0, rejectf(o, `"job" rejected: pe range must be greater than zero`)
	}
	environment, err := d.environmentFor(o)
	if err != nil {
		return 0, err
	}
	slots := fmt.Sprintf("%d-%d", least, most)
	if least == most {
		slots = strconv.Itoa(least)
	}
	d.words.GrantedPE = environment.Name
	d.set(o, pbs.AttrSlots, slots)
	d.set(o, pbs.AttrSlotRule, environment.Rule)
	return least, nil
}

func (d *draft) environmentFor(o submit.Option) (api.ParallelEnvironment, error) {
	for _, environment := range d.site.Environments() {
		if Matches(d.words.PE, environment.Name) {
			d.honour(o, describeRule(environment.Rule))
			return environment, nil
		}
	}
	name := strings.Trim(d.words.PE, "*")
	rule, known := usualRule(name)
	if !known || !d.site.guesses() {
		const form = `job rejected: the requested parallel environment "%s" does not exist`
		return api.ParallelEnvironment{}, rejectf(o, form, d.words.PE).
			advise("qconf -spl lists them; a site adds its own as parallel_environments")
	}
	const form = "the site has not defined this name, so it is taken for %s"
	d.note(o, translate.Approximated, translate.Reinterpreted.Because(form, describeRule(rule)))
	return api.ParallelEnvironment{Name: name, Rule: rule}, nil
}
