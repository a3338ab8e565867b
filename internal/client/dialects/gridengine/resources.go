package gridengine

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	// softGrace is the seconds that a job with s_rt alone has left after its signal.
	softGrace = 60
	// maxResources bounds the names of one list.
	maxResources = 200
)

// parseResources reads the value of -l. A name alone means true.
func parseResources(o submit.Option) (list []Resource) {
	for _, entry := range SplitList(o.Value()) {
		name, value, assigned := strings.Cut(entry, "=")
		if !assigned {
			value = "TRUE"
		}
		own := submit.Option{Name: o.Name, Values: []string{entry}, Position: o.Position}
		list = append(list, Resource{Name: FullName(name), Value: value, option: own})
	}
	return list
}

func (d *draft) addResources(o submit.Option) error {
	list := &d.requests().Resources
	for _, r := range parseResources(o) {
		i := slices.IndexFunc(*list, func(old Resource) bool { return old.Name == r.Name })
		switch {
		case i >= 0:
			(*list)[i] = r
		case len(*list) == maxResources:
			return rejectf(r.option, "a job may ask for at most %d resources", maxResources)
		default:
			*list = append(*list, r)
		}
	}
	return nil
}

// demands are the hard resources of a job.
type demands []demand

func (all demands) with(meanings ...meaning) (found demands) {
	for _, d := range all {
		if slices.Contains(meanings, d.kind.meaning) {
			found = append(found, d)
		}
	}
	return found
}

// tightest returns the lowest limit with a meaning.
func (all demands) tightest(m meaning) (least demand, found bool) {
	for _, d := range all.with(m) {
		if d.amount > 0 && (!found || d.amount < least.amount) {
			least, found = d, true
		}
	}
	return least, found
}

// checkResources leaves each value in the form in which it is shown.
func (d *draft) checkResources(list []Resource) (all demands, err error) {
	for i, r := range list {
		if r.option.Name == "" {
			r.option = commandOption("-l", r.String())
		}
		checked, err := d.site.check(r)
		if err != nil {
			return nil, err
		}
		if checked.kind.meaning == slotCount {
			return nil, rejectf(r.option, `"job" denied: use parallel environments instead of requesting slots explicitly`).
				advise("write -pe NAME SLOTS; in Nextflow, set penv")
		}
		list[i].Value = checked.Value
		all = append(all, checked)
	}
	return all, nil
}

// settleRequests turns -l, -q and -pe into settings. They bear on each other.
func (d *draft) settleRequests() error {
	hard, err := d.checkResources(d.words.Hard.Resources)
	if err != nil {
		return err
	}
	soft, err := d.checkResources(d.words.Soft.Resources)
	if err != nil {
		return err
	}
	wish := translate.NoEffect.Because("a soft request is only a wish, and plays no part in the choice of hosts")
	for _, r := range soft {
		d.note(r.option, translate.Ignored, wish)
	}
	if len(d.words.Soft.Queues) > 0 {
		d.note(d.words.Soft.queueOption, translate.Ignored, wish)
	}
	slots, err := d.settleSlots()
	if err != nil {
		return err
	}
	for _, r := range hard {
		if r.kind.meaning == noEffect {
			d.note(r.option, translate.Ignored, translate.NoEffect.Because("the node's own limit applies"))
		} else if r.kind.guessed {
			const form = "the site has not defined this name, so it is taken for %s"
			d.note(r.option, translate.Approximated, translate.Reinterpreted.Because(form, r.kind.sense()))
		}
	}
	d.settleLimits(hard, slots)
	d.settleMemory(hard, slots)
	d.settleEquipment(hard, slots)
	return d.settlePlaces(hard)
}

// sense says what a resource for memory or equipment stands for.
func (c Complex) sense() string {
	scope := map[string]string{api.PerSlot: "for each slot", api.PerHost: "on each host", api.PerJob: "for the job"}
	switch c.meaning {
	case property:
		return "a property of hosts"
	case counted:
		return "a counted resource"
	case exclusive:
		return "hosts that no other job shares"
	case gpus:
		return "GPUs " + scope[c.Scope]
	default:
		return "memory " + scope[c.Scope]
	}
}

// total returns the amount for a job of so many slots on one host.
func (d demand) total(slots int) int64 {
	if d.kind.Scope == api.PerSlot {
		return int64(min(float64(d.amount)*float64(slots), 1<<62))
	}
	return d.amount
}

func (d *draft) setResource(from demand, name, value string) {
	d.set(from.option, pbs.ResourcePrefix+name, value)
}

func (d *draft) settleLimits(hard demands, slots int) {
	end, limited := hard.tightest(hardTime)
	if limited {
		d.honour(end.option, "the walltime")
	}
	warning, warned := hard.tightest(softTime)
	if warned && !limited {
		end, limited = warning, true
		end.amount += softGrace
	}
	if limited {
		d.setResource(end, "walltime", strconv.FormatInt(end.amount, 10))
	}
	if warned && warning.amount < end.amount {
		d.setResource(warning, "signal", fmt.Sprintf("USR1@%d", end.amount-warning.amount))
		d.honour(warning.option, fmt.Sprintf("SIGUSR1 %d s before the walltime", end.amount-warning.amount))
	} else if warned {
		d.note(warning.option, translate.Ignored, translate.Overridden.Because("h_rt ends the job first"))
	}
	if cpu, found := hard.tightest(cpuTime); found {
		d.setResource(cpu, "cput", strconv.FormatInt(min(cpu.total(slots), maxSeconds), 10))
		d.honour(cpu.option, "CPU time for each slot")
	}
	if size, found := hard.tightest(fileSize); found {
		d.setResource(size, "file", fmt.Sprintf("%db", size.amount))
		d.honour(size.option, "the largest file")
	}
}

// settleMemory reserves the largest figure. Scripts often give one figure under several names, which do not add up.
func (d *draft) settleMemory(hard demands, slots int) {
	figures := hard.with(addressSpace, memoryLimit, memoryRoom)
	if len(d.site.hostsIfNeeded(hard.with(hostMemory))) == 0 {
		figures = append(figures, hard.with(hostMemory)...)
	}
	figures = slices.DeleteFunc(figures, func(r demand) bool { return r.amount <= 0 })
	if len(figures) == 0 {
		return
	}
	largest := slices.MaxFunc(figures, func(a, b demand) int { return cmp.Compare(a.total(slots), b.total(slots)) })
	bytes := strconv.FormatInt(largest.amount, 10)
	switch largest.kind.Scope {
	case api.PerSlot:
		d.set(largest.option, pbs.AttrSlotMemory, bytes)
	case api.PerHost:
		d.set(largest.option, pbs.AttrHostMemory, bytes)
	default:
		d.setResource(largest, "mem", bytes+"b")
	}
	for _, r := range figures {
		if r.Name == largest.Name {
			d.honour(r.option, r.kind.sense())
		} else {
			d.honour(r.option, "covered by "+largest.String())
		}
	}
	if len(figures.with(addressSpace, memoryLimit)) == 0 {
		d.set(largest.option, pbs.AttrUnlimitedMemory, pbs.FormatBool(true))
	}
	if space, found := figures.tightest(addressSpace); found {
		d.set(space.option, pbs.AttrSlotAddressSpace, strconv.FormatInt(space.total(slots)/int64(slots), 10))
	}
}

// hostsIfNeeded spares the request for a job that asks nothing of them.
func (s *Site) hostsIfNeeded(by demands) []siteinfo.Host {
	if len(by) == 0 {
		return nil
	}
	return s.Hosts()
}

func (d *draft) settleEquipment(hard demands, slots int) {
	var features, generics []string
	var mostGPUs int64
	for _, r := range hard {
		switch m := r.kind.meaning; {
		case m == property:
			feature := r.Name
			if r.amount == 0 {
				feature = "!" + feature
			}
			features = append(features, feature)
			d.setResource(r, "feature", strings.Join(features, ":"))
		case r.amount == 0:
		case m == counted:
			generics = append(generics, fmt.Sprintf("%s:%d", r.Name, r.amount))
			d.setResource(r, "gres", strings.Join(generics, "%"))
		case m == gpus && r.total(slots) > mostGPUs:
			mostGPUs = r.total(slots)
			d.setResource(r, "ngpus", strconv.FormatInt(mostGPUs, 10))
		case m == exclusive:
			d.set(r.option, pbs.AttrNodeExclusive, pbs.FormatBool(true))
		}
	}
	for _, r := range hard.with(property, counted, gpus, exclusive) {
		d.honour(r.option, r.kind.sense())
	}
}
