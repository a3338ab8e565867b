package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/pbsgate/pbsgate/translate"
)

// Amendment is a change to a pending job.
type Amendment struct {
	From, To translate.SlurmJob
	// Comment and Output are set unless they are empty. Slurm takes a new Output only while the job is pending.
	Comment, Output string
}

// NeedsHold reports whether the amendment takes two requests, between which the job must not start.
func (m *Amendment) NeedsHold() bool {
	return m.From.Parts[0].TasksPerNode != m.To.Parts[0].TasksPerNode
}

// fields is the body of a request, by its keys.
type fields map[string]json.RawMessage

// amendable lists the fields that Slurm changes faithfully.
var amendable = []string{
	"name", "partition", "account", "qos", "nice", "time_limit", "memory_per_node", "memory_per_cpu", "constraints",
	"nodes", "tasks", "tasks_per_node", "cpus_per_task",
}

// blanks holds the values that take a field back. The others cannot be.
var blanks = fields{"nice": json.RawMessage(`0`), "constraints": json.RawMessage(`""`)}

// Amend changes a pending job of the user's in place. It fails with [errors.ErrUnsupported], and changes nothing, if
// only a new job can be what is asked for. Slurm 22.05 keeps the old name.
func (c *Client) Amend(ctx context.Context, user string, id int64, m Amendment) error {
	a, err := c.served(ctx)
	if err != nil {
		return err
	}
	changed, err := m.difference(a.shape)
	if err != nil {
		return err
	}
	// Only an operator may change this. Nothing else goes with it, since an operator's word would lift the user's limits.
	if perNode := changed["tasks_per_node"]; perNode != nil {
		delete(changed, "tasks_per_node")
		if err := c.update(ctx, c.config.Self, id, func(shape) any { return fields{"tasks_per_node": perNode} }); err != nil {
			return err
		}
	}
	for key, text := range map[string]string{"comment": m.Comment, "standard_output": m.Output} {
		if text != "" {
			changed[key], _ = json.Marshal(text) // Any string can be written.
		}
	}
	// Slurm 24.11 now and then turns away a new partition with a stale errno. The request is safe to repeat.
	const tries = 10
	for try := 1; ; try++ {
		if err := c.update(ctx, user, id, func(shape) any { return changed }); try == tries || !errors.Is(err, ErrNotNow) {
			return err
		}
	}
}

func (m *Amendment) difference(in shape) (fields, error) {
	if len(m.From.Parts) != len(m.To.Parts) {
		return nil, fmt.Errorf("%w: the number of parts", errors.ErrUnsupported)
	}
	changed := fields{}
	for i, part := range m.To.Parts {
		from, to := fieldsOf(in, m.From, m.From.Parts[i]), fieldsOf(in, m.To, part)
		if to["memory_per_node"] != nil || to["memory_per_cpu"] != nil {
			// Either takes the other's place.
			maps.DeleteFunc(from, func(key string, _ json.RawMessage) bool {
				return to[key] == nil && (key == "memory_per_node" || key == "memory_per_cpu")
			})
		}
		for key := range from {
			if to[key] == nil {
				to[key] = blanks[key]
			}
		}
		maps.DeleteFunc(to, func(key string, value json.RawMessage) bool { return bytes.Equal(value, from[key]) })
		for key, value := range to {
			// The parts of a heterogeneous job cannot be changed at one moment.
			if value == nil || !slices.Contains(amendable, key) || (len(m.To.Parts) > 1 && key != "name") {
				return nil, fmt.Errorf("%w: %s", errors.ErrUnsupported, key)
			}
		}
		maps.Copy(changed, to)
	}
	if part := m.To.Parts[0]; changed["tasks_per_node"] != nil || changed["cpus_per_task"] != nil {
		// Slurm works this out for a new job, but not for a changed one.
		changed["minimum_cpus_per_node"] = json.RawMessage(strconv.Itoa(max(part.TasksPerNode, 1) * part.CPUsPerTask))
	}
	return changed, nil
}

func fieldsOf(in shape, job translate.SlurmJob, part translate.SlurmPart) (all fields) {
	// A part is plain data, which JSON can always hold.
	text, _ := json.Marshal(in.part(Submission{Job: job}, part))
	_ = json.Unmarshal(text, &all)
	return all
}
