package conformance

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// feature is something that a cluster has or lacks.
type feature string

const (
	manager    feature = "manager"
	secondUser feature = "second-user"
	throwaway  feature = "throwaway"
	native     feature = "native"
	onSlurm    feature = "slurm"
	extraGroup feature = "group"
	property   feature = "property"
	bashLogin  feature = "bash"

	history         feature = "history"
	defaultQueue    feature = "default-queue"
	defaultWalltime feature = "default-walltime"
	realScripts     feature = "run-scripts"
)

// description returns "" for an unknown feature.
func (f feature) description() string {
	switch f {
	case manager:
		return "a manager (--manager)"
	case secondUser:
		return "a second user, with neither user a manager (--second-user)"
	case throwaway:
		return "a throwaway cluster (--throwaway)"
	case native:
		return "nodes that the server schedules itself"
	case onSlurm:
		return "jobs that Slurm runs"
	case extraGroup:
		return "a user with a second group"
	case property:
		return "a property that one node has and another lacks"
	case bashLogin:
		return "bash as the user's login shell"
	case history:
		return "finished jobs to stay visible (keep_completed)"
	case defaultQueue:
		return "the default queue"
	case defaultWalltime:
		return "jobs without a walltime"
	case realScripts:
		return "consent to run the site's scripts (--run-scripts)"
	}
	return ""
}

// programFor returns the program that a need of this name calls for, or "".
func programFor(need string) string {
	switch need {
	case "terminal":
		return "script"
	case "tcsh", "python3", "flock", "pbsdsh":
		return need
	}
	return ""
}

// needs is what a case asks of a cluster, beyond running one-core jobs.
type needs struct {
	nodes, cores int // so many nodes, each with so many cores
	features     []feature
	programs     []string
}

func (n *needs) has(f feature) bool { return slices.Contains(n.features, f) }

func (n *needs) parse(list string) error {
	for word := range strings.FieldsSeq(list) {
		name, value, _ := strings.Cut(word, "=")
		count, _ := strconv.Atoi(value) // zero is refused below
		switch {
		case name == "nodes" && count > 0:
			n.nodes = count
		case name == "cores" && count > 0:
			n.cores = count
		case feature(word).description() != "":
			n.features = append(n.features, feature(word))
		case programFor(word) != "":
			n.programs = append(n.programs, programFor(word))
		default:
			return fmt.Errorf("unknown need %q", word)
		}
	}
	return nil
}

// words returns the needs for a listing.
func (n *needs) words() []string {
	words := []string{}
	if n.nodes > 0 {
		words = append(words, fmt.Sprint("nodes=", n.nodes))
	}
	if n.cores > 0 {
		words = append(words, fmt.Sprint("cores=", n.cores))
	}
	for _, f := range n.features {
		words = append(words, string(f))
	}
	return append(words, n.programs...)
}
