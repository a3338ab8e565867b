package rest

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Server describes a slurmrestd: the version that the client speaks with it, and Slurm's release, such as "24.11.5".
type Server struct{ APIVersion, Release string }

// ping has one of its fields or more, depending on the version.
type ping struct {
	Ping, Pinged string
	Responding   bool
}

func (p ping) up() bool { return p.Ping == "UP" || p.Pinged == "UP" || p.Responding }

// Ping succeeds if slurmrestd answers in a version that the client speaks, even with errors.
func (c *Client) Ping(ctx context.Context) (Server, error) {
	var reply envelope
	if err := c.call(ctx, request{path: "ping", user: c.config.Self}, &reply); err != nil {
		return Server{}, err
	}
	return Server{reply.api.version, reply.Meta.Slurm.Release}, nil
}

// Accepts succeeds if the controller is up, and takes the token with which the client acts as the user.
func (c *Client) Accepts(ctx context.Context, user string) error {
	var reply struct {
		envelope
		Pings []ping
	}
	err := c.ask(ctx, request{path: "ping", user: user}, &reply)
	if err == nil && !slices.ContainsFunc(reply.Pings, ping.up) {
		return failf(ErrHungUp, "the controller is down, or has refused the token")
	}
	return err
}

// confirmEmpty checks a reply that lists nothing and has no error, which some releases also give for a failed query.
func (c *Client) confirmEmpty(ctx context.Context, hasList bool) error {
	if !hasList {
		return errorf(ErrUnavailable, "the reply has neither a list nor an error")
	}
	return c.Accepts(ctx, c.config.Self)
}

type nodeRecord struct {
	Name, Reason, Gres   string
	Address              string
	BusyGres             string `json:"gres_used"`
	CPUs, Sockets, Cores number
	BusyMemory           number `json:"alloc_memory"`
	BusyCPUs             number `json:"alloc_cpus"`
	Memory               number `json:"real_memory"`
	Free                 number `json:"free_mem"`
	Free38               number `json:"free_memory"`
	Load                 number `json:"cpu_load"` // in hundredths
	Features, Partitions list
	State                list
	Flags38              list `json:"state_flags"`
}

// Nodes lists the compute nodes.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	var reply struct {
		envelope
		Nodes []nodeRecord
	}
	err := c.ask(ctx, request{path: "nodes", user: c.config.Self, timeout: listTimeout}, &reply)
	if err == nil && len(reply.Nodes) == 0 {
		err = c.confirmEmpty(ctx, reply.Nodes != nil)
	}
	if err != nil {
		return nil, err
	}
	const mebibyte = 1 << 20
	var nodes []Node
	for _, r := range reply.Nodes {
		state := slices.Concat(r.State, r.Flags38)
		generic := countGres(r.Gres)
		nodes = append(nodes, Node{
			Name: r.Name, CPUs: int(r.CPUs), BusyCPUs: int(r.BusyCPUs),
			CPUsPerCore: int(max(r.CPUs/max(r.Sockets*r.Cores, 1), 1)), GPUs: int(generic["gpu"]),
			BusyGPUs: int(countGres(r.BusyGres)["gpu"]), Generic: generic, BusyMemory: int64(r.BusyMemory) * mebibyte,
			Memory: int64(r.Memory) * mebibyte, FreeMemory: int64(max(r.Free, r.Free38)) * mebibyte,
			Load: float64(r.Load) / 100, Features: r.Features, Partitions: r.Partitions, Reason: r.Reason,
			Address: r.Address, Down: state.has("DOWN", "ERROR", "FUTURE", "UNKNOWN", "NOT_RESPONDING", "INVALID_REG"),
			Drained: state.has("DRAIN", "FAIL", "MAINTENANCE"), Promised: state.has("RESERVED", "PLANNED"),
		})
	}
	return nodes, nil
}

var gresEntry = regexp.MustCompile(`^([^:]+)(?::.*?)??(?::(\d+)([KMGTP]?))?$`)

// gresSeparator also takes out the sockets, as in "gpu:a100:2(S:0,1),gpu:v100:1".
var gresSeparator = regexp.MustCompile(`\([^)]*\)|,`)

// countGres adds up a node's generic resources, whatever their types.
func countGres(gres string) (counts map[string]int64) {
	for _, entry := range gresSeparator.Split(gres, -1) {
		match := gresEntry.FindStringSubmatch(entry)
		if match == nil {
			continue
		}
		count, err := strconv.ParseInt(match[2], 10, 64)
		if err != nil {
			count = 1
		}
		if match[3] != "" {
			count <<= 10 * (1 + strings.Index("KMGTP", match[3]))
		}
		if counts == nil {
			counts = map[string]int64{}
		}
		counts[match[1]] += count
	}
	return counts
}

type partitionsReply struct {
	envelope
	Partitions []struct {
		Name      string
		Flags     list
		Partition struct{ State list }
		Maximums  struct{ Time number }
		State38   list   `json:"state"`
		Minutes38 number `json:"max_time_limit"`
	}
}

// Partitions lists the partitions.
func (c *Client) Partitions(ctx context.Context) ([]Partition, error) {
	var reply partitionsReply
	err := c.ask(ctx, request{path: "partitions", user: c.config.Self}, &reply)
	if err == nil && len(reply.Partitions) == 0 {
		err = c.confirmEmpty(ctx, reply.Partitions != nil)
	}
	if err != nil {
		return nil, err
	}
	var partitions []Partition
	for _, r := range reply.Partitions {
		partitions = append(partitions, Partition{
			Name: r.Name, Default: r.Flags.has("DEFAULT"), Up: r.Partition.State.has("UP") || r.State38.has("UP"),
			MaxTime: time.Duration(max(r.Maximums.Time, r.Minutes38)) * time.Minute,
		})
	}
	return partitions, nil
}
