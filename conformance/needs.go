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

var descriptions = map[feature]string{
	manager:         "a manager (--manager)",
	secondUser:      "a second user, with neither user a manager (--second-user)",
	throwaway:       "a throwaway cluster (--throwaway)",
	native:          "nodes that the server schedules itself",
	onSlurm:         "jobs that Slurm runs",
	extraGroup:      "a user with a second group",
	property:        "a property that one node has and another lacks",
	bashLogin:       "bash as the user's login shell",
	history:         "finished jobs to stay visible (keep_completed)",
	defaultQueue:    "the default queue",
	defaultWalltime: "jobs without a walltime",
	realScripts:     "consent to run the site's scripts (--run-scripts)",
}

// programs has the program that a need of each name calls for.
var programs = map[string]string{
	"terminal": "script", "tcsh": "tcsh", "python3": "python3", "flock": "flock", "pbsdsh": "pbsdsh",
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
		case descriptions[feature(word)] != "":
			n.features = append(n.features, feature(word))
		case programs[word] != "":
			n.programs = append(n.programs, programs[word])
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
