package lsf

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/siteinfo"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// needs are what -n, -R, -M and -gpu ask for. They bear on each other.
type needs struct {
	// least and most count tasks, of coresEach slots each.
	least, most, coresEach int
	// rule is a value of slot_rule, or nothing.
	rule       string
	usages     []usage
	selections []selection
	groupings  []section
	// gpus has no amount if the job has none.
	gpus figure
}

type usage struct {
	name string
	figure
}

// figure is an amount with what it counts for.
type figure struct {
	option submit.Option
	amount float64
	// unit is zero for a bare number, and scope empty where the site decides.
	unit  int64
	scope string
}

// parseFigure reads a number, perhaps with a unit of size, and perhaps with /task, /host or /job.
func parseFigure(o submit.Option, value string) (figure, error) {
	const most = 1 << 48
	value, scope, hasScope := strings.Cut(strings.ToLower(strings.TrimSpace(value)), "/")
	f := figure{option: o, scope: map[string]string{"task": api.PerSlot, "host": api.PerHost, "job": api.PerJob}[scope]}
	digits := strings.TrimRight(value, "kmgtpb ")
	unit := strings.TrimSpace(value[len(digits):])
	for i, letter := range "kmgtp" {
		if unit == string(letter) || unit == string(letter)+"b" {
			f.unit = 1 << (10 * (i + 1))
		}
	}
	var err error
	f.amount, err = strconv.ParseFloat(digits, 64)
	// R writes large numbers as 1e+05.
	if err != nil || strings.Trim(digits, "0123456789.e+") != "" || f.amount*float64(max(f.unit, 1)) >= most ||
		hasScope && f.scope == "" || unit != "" && f.unit == 0 {
		return f, errors.New("write a number, or a size such as 500MB or 4GB")
	}
	return f, nil
}

func (j *job) setSlots(o submit.Option) header.Outcome {
	first, last, isRange := strings.Cut(o.Value(), ",")
	if !isRange {
		last = first
	}
	least, leastErr := header.Count(first)
	most, mostErr := header.Count(last)
	if err := cmp.Or(leastErr, mostErr); err != nil || most < least {
		return header.Refuse("write N or MIN,MAX").Unless(err)
	}
	j.least, j.most = least, most
	if most > least {
		return header.Approximate("the job gets the most slots in this range that are free at submission")
	}
	return header.Exact(text.Count(least, "slot"))
}

func (j *job) settleNeeds() error {
	if err := j.readGPUs(); err != nil {
		return err
	}
	memory, err := j.readMemory()
	if err != nil {
		return err
	}
	forEachHost := func(f figure) bool { return f.amount > 0 && f.scope == api.PerHost }
	if err := j.settleSlots(forEachHost(j.gpus) || slices.ContainsFunc(memory, forEachHost)); err != nil {
		return err
	}
	j.settleMemory(memory)
	j.settleCounted()
	return j.settleGroupings()
}

// widths returns the slots of the hosts that could take the job, rising. There are none if the hosts are not known.
func (j *job) widths() (widths []int) {
	for _, h := range j.site.HostsFor(string(j.Get(pbs.AttrQueue).Value)) {
		if h.Slots > 0 && (h.GPUs > 0 || j.gpus.amount == 0) {
			widths = append(widths, h.Slots)
		}
	}
	slices.Sort(widths)
	return widths
}

// settleSlots fixes the number of hosts of a job that asks for something on each, since that could not be counted
// otherwise. It takes as few as it can, as LSF tries to.
func (j *job) settleSlots(asksOfEachHost bool) error {
	o := j.given["-n"]
	if each, err := strconv.Atoi(j.rule); err == nil {
		j.rule = strconv.Itoa(each * j.coresEach)
	} else if j.rule == "" && j.coresEach > 1 {
		asksOfEachHost = true
	}
	j.least, j.most = j.least*j.coresEach, j.most*j.coresEach
	switch {
	case j.has("-nnodes"):
		o = j.given["-nnodes"]
		if err := j.record(o, j.takeWholeHosts(o)); err != nil {
			return err
		}
	case j.most == 1:
		j.rule = pbs.OneHost
	case j.rule == "" && asksOfEachHost:
		j.rule = pbs.OneHost
		where := "on one host"
		if widths := j.widths(); len(widths) > 0 && j.least > widths[len(widths)/2] {
			usual := widths[len(widths)/2]
			j.rule = strconv.Itoa(max(usual-usual%j.coresEach, j.coresEach))
			where = j.rule + " to a host"
		}
		j.Note(o, translate.Approximated, translate.Reinterpreted.
			Because("the job asks for something on each host, so its slots are kept %s", where).
			Advise("choose the layout with span[]"))
	}
	slots := strconv.Itoa(j.least)
	if j.most > j.least {
		slots += "-" + strconv.Itoa(j.most)
	}
	j.Set(pbs.AttrSlots, slots, o.Position)
	j.Set(pbs.AttrSlotRule, cmp.Or(j.rule, pbs.FillUp), o.Position)
	return nil
}

func (j *job) takeWholeHosts(o submit.Option) header.Outcome {
	count, err := header.Count(o.Value())
	if err != nil || j.has("-n") {
		return header.Refuse("give either -n or -nnodes").Unless(err)
	}
	each := 1
	if widths := j.widths(); len(widths) > 0 {
		each = widths[0]
	}
	j.least, j.most, j.rule = count*each, count*each, strconv.Itoa(each)
	return j.Switch(o, pbs.AttrNodeExclusive, true, text.Count(count, "whole host"))
}

// hostCount returns the fewest hosts that the job can have.
func (j *job) hostCount() int {
	if each, err := strconv.Atoi(j.rule); err == nil {
		return (j.least + each - 1) / each
	}
	return 1
}

func (j *job) isOnOneHost() bool {
	each, err := strconv.Atoi(j.rule)
	return j.rule == pbs.OneHost || err == nil && j.most <= each
}

// total returns a figure's amount for the whole job.
func (j *job) total(f figure) float64 {
	times := map[string]int{api.PerSlot: j.least / j.coresEach, api.PerHost: j.hostCount()}[f.scope]
	return f.amount * float64(max(f.unit, 1)) * float64(max(times, 1))
}

// settleCounted sets the GPUs, and the resources of rusage that the site has defined. No backend sees the others.
func (j *job) settleCounted() {
	var ofHosts, floating []string
	switch count := int(j.total(j.gpus)); {
	case count == 0:
	case j.gpus.scope == api.PerHost && !j.isOnOneHost():
		ofHosts = append(ofHosts, fmt.Sprintf("gpu:%d", int(j.gpus.amount)))
		j.SetResource("gres", ofHosts[0], j.gpus.option.Position)
	default:
		j.SetResource("ngpus", strconv.Itoa(count), j.gpus.option.Position)
	}
	for _, u := range j.usages {
		entry := func(amount float64) string { return fmt.Sprintf("%s:%d", u.name, int64(math.Ceil(amount))) }
		onHost := func(h siteinfo.Host) bool { return slices.Contains(h.Counted, u.name) }
		switch {
		case u.name == "mem" || isGPUs(u.name):
		case u.name == "duration" || u.name == "decay":
			j.Note(u.option, translate.Ignored, translate.NoEffect.Because("what a job reserves, it has until it ends"))
		case slices.Contains(j.site.Floating(), u.name):
			floating = append(floating, entry(j.total(u.figure)))
			j.SetResource("software", strings.Join(floating, "%"), u.option.Position)
			j.Honour(u.option, "reserved for the job")
		case slices.ContainsFunc(j.site.Hosts(), onHost):
			amount := u.amount * float64(max(u.unit, 1))
			if u.scope == api.PerSlot {
				amount = j.total(u.figure) / float64(j.hostCount())
			}
			ofHosts = append(ofHosts, entry(amount))
			j.SetResource("gres", strings.Join(ofHosts, "%"), u.option.Position)
			j.Honour(u.option, "reserved on each host")
		default:
			j.Note(u.option, translate.Ignored, translate.UnknownGeneric.Because("the site has not defined %.80s", u.name))
		}
	}
}

// settleGroupings judges same[] and cu[], which mean nothing on one host.
func (j *job) settleGroupings() error {
	for _, s := range j.groupings {
		outcome := header.Refuse("hosts are not grouped by this; drop it, and select a property that they share")
		if j.isOnOneHost() || s.name == "same" && s.body == "type" {
			outcome = header.Exact("the job's hosts are alike in this")
		}
		if err := j.record(s.option, outcome); err != nil {
			return err
		}
	}
	return nil
}
