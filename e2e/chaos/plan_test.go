package chaos

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const variablePrefix = "PBSGATE_CHAOS_"

// family names a kind of fault, as FAULTS does.
type family string

const (
	// always is that of the kills, which every round has.
	always       family = ""
	cutLinks     family = "links"
	frozen       family = "frozen"
	sickNodes    family = "sick"
	hungOutput   family = "hung"
	serverPower  family = "power"
	slurmLimits  family = "limits"
	partition    family = "partition"
	lostDisk     family = "lost-disk"
	fullDisks    family = "full"
	nodePower    family = "node-power"
	preemption   family = "preemption"
	slurmAmnesia family = "lost-state"
)

var (
	// harmlessFaults excuse nothing: every job must run once, with its true status and all its output.
	harmlessFaults = []family{cutLinks, frozen, sickNodes, hungOutput, serverPower, slurmLimits, partition, lostDisk}
	allFaults      = slices.Concat(harmlessFaults, []family{fullDisks, nodePower, preemption, slurmAmnesia})
	// briefFaults leave no back-off behind that could outlast a round's patience on a slow machine.
	briefFaults = []family{cutLinks, frozen, serverPower, fullDisks}
)

// plan says what a round is to do.
type plan struct {
	seed, servers int
	// A round with one server ends after its kills, and one with several after its changes of leader.
	kills, changes int
	faults         []family
	slurm          bool
	// long rounds submit more slowly, and now and then let a fault outlast the product's own timeouts.
	long bool
}

func (p plan) has(f family) bool { return f == always || slices.Contains(p.faults, f) }

func (p plan) String() string {
	names := make([]string, len(p.faults))
	for i, f := range p.faults {
		names[i] = string(f)
	}
	length := fmt.Sprint("KILLS=", p.kills)
	if p.servers > 1 {
		length = fmt.Sprintf("SERVERS=%d CHANGES=%d", p.servers, p.changes)
	}
	return fmt.Sprintf("SEED=%d %s FAULTS=%s", p.seed, length, strings.Join(names, ","))
}

func planFromEnvironment(t *testing.T) plan {
	if os.Getenv(variablePrefix+"SEED") == "" {
		t.Skip("takes minutes: run make chaos")
	}
	number := func(name string, least int) int {
		text := os.Getenv(variablePrefix + name)
		n, err := strconv.Atoi(text)
		if err != nil || n < least {
			t.Fatalf("%s is %q, and must be a whole number from %d up", name, text, least)
		}
		return n
	}
	p := plan{
		seed: number("SEED", 0), servers: number("SERVERS", 1), kills: number("KILLS", 1), changes: number("CHANGES", 1),
		slurm: true, long: true,
	}
	if p.servers == 2 {
		t.Fatal("two servers cannot outlive either one; give SERVERS=1, or 3 or more")
	}
	for name := range strings.SplitSeq(os.Getenv(variablePrefix+"FAULTS"), ",") {
		switch {
		case name == "all":
			p.faults = append(p.faults, allFaults...)
		case name == "harmless":
			p.faults = append(p.faults, harmlessFaults...)
		case slices.Contains(allFaults, family(name)):
			p.faults = append(p.faults, family(name))
		case name != "":
			t.Fatalf("FAULTS has %q; write all, harmless or some of %v, with commas", name, allFaults)
		}
	}
	return p
}
