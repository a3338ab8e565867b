package pbs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/translate"
)

// The values of slot_rule, besides a number of slots for each host.
const (
	OneHost    = "pe_slots"
	FillUp     = "fill_up"
	RoundRobin = "round_robin"
)

// MaxSlots bounds a count of slots, and stands for the open end of a range.
const MaxSlots = 1_000_000

// Slots ask for cores by their number and a rule. They become the resources nodes, procs, tpn and mem.
type Slots struct {
	Range, Rule        string
	Memory, HostMemory string
}

// SlotAttributes are the names of the fields of [Slots].
var SlotAttributes = []string{AttrSlots, AttrSlotRule, AttrSlotMemory, AttrHostMemory}

func slotRows() []Attribute {
	row := func(name string, field func(*Extras) *string, check func(string) error) Attribute {
		return extra(name, BeforeStart, field, orEmpty(check))
	}
	checkRange := func(value string) error {
		_, _, err := ParseSlotRange(value)
		return err
	}
	return []Attribute{
		row(AttrSlots, func(e *Extras) *string { return &e.Slots.Range }, checkRange),
		row(AttrSlotRule, func(e *Extras) *string { return &e.Slots.Rule }, CheckSlotRule),
		row(AttrSlotMemory, func(e *Extras) *string { return &e.Slots.Memory }, checkBytes),
		row(AttrHostMemory, func(e *Extras) *string { return &e.Slots.HostMemory }, checkBytes),
		row(AttrWaitForNodes, func(e *Extras) *string { return &e.WaitForNodes }, checkBool),
	}
}

// ParseSlotRange reads "N", "LEAST-MOST" or "LEAST-".
func ParseSlotRange(text string) (least, most int, err error) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	} else if last == "" {
		last = strconv.Itoa(MaxSlots)
	}
	least, leastErr := strconv.Atoi(first)
	most, mostErr := strconv.Atoi(last)
	if leastErr != nil || mostErr != nil || least < 1 || most < least || most > MaxSlots {
		return 1, 1, fmt.Errorf("write N, LEAST-MOST or LEAST-, with numbers from 1 to %d", MaxSlots)
	}
	return least, most, nil
}

// CheckSlotRule refuses what is no value of slot_rule.
func CheckSlotRule(rule string) error {
	n, err := strconv.Atoi(rule)
	if slices.Contains([]string{OneHost, FillUp, RoundRobin}, rule) || (err == nil && n > 0 && n <= MaxSlots) {
		return nil
	}
	return errors.New("the rule is pe_slots, fill_up, round_robin, or a number of slots for each host")
}

// NeedRoom reports whether the layout depends on what is free.
func (s Slots) NeedRoom() bool { return strings.Contains(s.Range, "-") || s.Rule == RoundRobin }

// BytesEach returns the memory of one slot, or zero.
func (s Slots) BytesEach() int64 { return bytesIn(s.Memory) }

// Room is what a job with a range of slots could have now. The zero value gives it the least that it takes.
type Room struct {
	// Free has the free slots of each host that has any.
	Free []int
	// Most is the most that the job's queue allows.
	Most int
}

// grant returns the number of slots, and how many each host has. That is zero if they may lie anywhere.
func (s Slots) grant(room Room) (count, perHost int) {
	least, most, _ := ParseSlotRange(s.Range) // One slot, if it is not set.
	perHost, _ = strconv.Atoi(s.Rule)         // Zero for a rule with a name.
	widest, free := 0, 0
	for _, n := range room.Free {
		widest = max(widest, n)
		if perHost == 0 {
			free += n
		} else if n >= perHost {
			free += perHost
		}
	}
	if s.Rule == OneHost {
		free = widest
	}
	count = min(free, most, room.Most)
	count = max(count-count%max(perHost, 1), least)
	switch s.Rule {
	case OneHost:
		perHost = count
	case RoundRobin:
		perHost = evenShare(count, room.Free)
	}
	return count, perHost
}

// evenShare returns the fewest slots on each host with which the count fits, or zero if there is no such number.
func evenShare(count int, free []int) int {
	widestFirst := slices.Sorted(slices.Values(free))
	slices.Reverse(widestFirst)
	for hosts := min(count, len(free)); hosts > 0; hosts-- {
		if share := (count + hosts - 1) / hosts; widestFirst[(count+share-1)/share-1] >= share {
			return share
		}
	}
	return 0
}

// LayOutSlots sets the resources that the job's [Slots] stand for. Findings about them get the position at.
func (s *Settings) LayOutSlots(room Room, at translate.Position) error {
	slots := s.Extra().Slots
	if slots == (Slots{}) {
		return nil
	}
	count, perHost := slots.grant(room)
	var resources []translate.Resource
	add := func(name, value string) {
		resources = append(resources, translate.Resource{Name: name, Value: value, Position: at})
	}
	switch {
	case count <= max(perHost, 1):
		add("nodes", fmt.Sprintf("1:ppn=%d", count))
	case perHost == 0:
		add("procs", strconv.Itoa(count))
	case count%perHost == 0:
		add("nodes", fmt.Sprintf("%d:ppn=%d", count/perHost, perHost))
	default:
		add("nodes", fmt.Sprintf("%d:ppn=%d+1:ppn=%d", count/perHost, perHost, count%perHost))
	}
	if bytes := bytesIn(slots.HostMemory); bytes > 0 {
		add("mem", FormatBytes(bytes))
	} else if slots.BytesEach() > 0 {
		add("mem", FormatBytes(int64(min(float64(slots.BytesEach())*float64(count), 1<<62))))
	}
	s.Resources = s.Resources.Without("nodes").Without("procs")
	for _, r := range resources {
		if err := s.SetResource(r); err != nil {
			return err
		}
	}
	return nil
}

// FormatBytes rounds up to KiB, and uses the largest unit that leaves a whole number.
func FormatBytes(bytes int64) string {
	n, units := (bytes+1023)/1024, "kmg"
	for n%1024 == 0 && len(units) > 1 {
		n, units = n/1024, units[1:]
	}
	return fmt.Sprintf("%d%cb", n, units[0])
}
