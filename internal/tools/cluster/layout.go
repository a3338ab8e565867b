// Package cluster starts, stops and inspects the servers and nodes of one machine as background processes.
package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
)

const (
	// layoutVersion is for a layout with several servers. One without is of version 1, as it always was.
	layoutVersion = 2
	// MaxLocalNodes bounds the daemons that one machine is asked to run.
	MaxLocalNodes = 256
	// memoryPerCore sizes a made-up node that states no memory.
	memoryPerCore = 2 << 30
)

// Layout is what a new cluster starts as.
type Layout struct {
	Version int `json:"version"`
	// Servers is the number of local servers, if there are several.
	Servers int         `json:"servers,omitempty"`
	Nodes   []LocalNode `json:"nodes"`
	// Setup is applied once, when the cluster is made. From then on the configuration is the site's.
	Setup []api.Directive `json:"setup"`
}

// LocalNode is a node whose daemon runs on this machine.
type LocalNode struct {
	Name string `json:"name"`
	// Memory is what the node reports, in bytes. Zero is the machine's.
	Memory int64 `json:"memory,omitempty"`
}

// Set returns the changes that assign each value to the name before it.
func Set(namesAndValues ...string) []api.Change {
	var changes []api.Change
	for i := 0; i < len(namesAndValues); i += 2 {
		changes = append(changes, api.Change{Name: namesAndValues[i], Operator: "=", Value: namesAndValues[i+1]})
	}
	return changes
}

// AddNode adds a local node, which reports the given memory.
func (l *Layout) AddNode(n *config.Node, memory int64) {
	create := api.Directive{Command: api.Create, Kind: api.Node, Name: n.Name}
	for _, a := range n.Describe(nil) {
		create.Changes = append(create.Changes, Set(a.Name, string(a.Value))...)
	}
	l.Nodes, l.Setup = append(l.Nodes, LocalNode{n.Name, memory}), append(l.Setup, create)
}

// AddQueue adds an execution queue that takes and runs jobs, and makes it the default.
func (l *Layout) AddQueue(name string) {
	changes := Set(config.AttrQueueType, config.Execution, config.AttrEnabled, "True", config.AttrStarted, "True",
		config.AttrResourcesDefault+".nodes", "1")
	create := api.Directive{Command: api.Create, Kind: api.Queue, Name: name, Changes: changes}
	l.Setup = append(l.Setup, create, SetServer(config.AttrDefaultQueue, name))
}

// SetServer returns the directive that makes the changes of [Set] to the server.
func SetServer(namesAndValues ...string) api.Directive {
	return api.Directive{Command: api.Set, Kind: api.Server, Changes: Set(namesAndValues...)}
}

// NodeName returns the name of the made-up node with the given index.
func NodeName(index int) string { return "n" + strconv.Itoa(index+1) }

// MachineMemory returns this machine's memory in bytes.
func MachineMemory() int64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return 0
	}
	return int64(info.Totalram) * int64(info.Unit)
}

// MadeUpMemory returns the memory of a made-up node with the given cores.
func MadeUpMemory(cores int) int64 { return min(int64(cores)*memoryPerCore, MachineMemory()) }

// loadLayout returns nil for a cluster that has not been made yet.
func loadLayout(dir home.Dir) (*Layout, error) {
	data, err := os.ReadFile(dir.Layout())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var l Layout
	if err := json.Unmarshal(data, &l); err != nil {
		return nil, fmt.Errorf("%s: %w", dir.Layout(), err)
	}
	if l.Version > layoutVersion {
		return nil, fmt.Errorf("%s has format %d, and this pbsgate reads up to %d; run the newer pbsgate that wrote it",
			dir.Layout(), l.Version, layoutVersion)
	}
	return &l, nil
}

func (l *Layout) encode() []byte {
	stamped := *l
	stamped.Version = 1
	if l.Servers > 0 {
		stamped.Version = layoutVersion
	}
	// Nothing in a layout can fail to encode.
	data, _ := json.MarshalIndent(stamped, "", "  ")
	return append(data, '\n')
}
