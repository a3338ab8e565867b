package native

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/backends/native/internal/link"
	"github.com/pbsgate/pbsgate/internal/base/codec"
	"github.com/pbsgate/pbsgate/internal/model/api"
)

const diagnosisTimeout = 10 * time.Second

// Answers reports whether the node's daemon is connected and answers a ping.
func (b *Backend) Answers(name string) bool {
	b.mu.Lock()
	if !b.isUp(name) {
		b.mu.Unlock()
		return false
	}
	session := b.byName[name].session
	b.mu.Unlock()
	_, err := session.Ping()
	return err == nil
}

// Diagnose asks a node's daemon about itself.
func (b *Backend) Diagnose(name string) (*api.Diagnosis, error) {
	b.mu.Lock()
	if !b.isUp(name) {
		b.mu.Unlock()
		return nil, errors.New("its daemon is not connected to the server")
	}
	n := b.byName[name]
	session, version, quiet := n.session, n.version, time.Since(*n.heard.last.Load())
	b.mu.Unlock()
	if version < link.Current {
		return nil, errors.New("its daemon is of an older release; upgrade it")
	}
	stream, err := b.openStream(session, version, link.Opening{Diagnose: true})
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	_ = stream.SetDeadline(time.Now().Add(diagnosisTimeout)) // A broken stream shows in the read.
	var answer link.Diagnosis
	if err := codec.ReadSized(stream, &answer); errors.Is(err, io.EOF) {
		return nil, errors.New("its daemon hung up")
	} else if err != nil {
		return nil, err
	}
	slices.SortFunc(answer.Held, func(a, b link.Report) int {
		return cmp.Or(cmp.Compare(a.Key.Job, b.Key.Job), cmp.Compare(a.Key.Index, b.Key.Index))
	})

	b.mu.Lock()
	defer b.mu.Unlock()
	cores, _ := n.inUse()
	d := &api.Diagnosis{
		Node: name, QuietSeconds: int64(quiet.Seconds()), Message: api.Text(cmp.Or(n.facts.Health.Message, n.complaint())),
		Daemon: answer.Daemon, Jobs: []api.NodeJob{}, AssignedCores: len(cores),
	}
	for _, r := range answer.Held {
		d.Jobs = append(d.Jobs, b.describeHeld(r))
	}
	return d, nil
}

func (b *Backend) describeHeld(r link.Report) api.NodeJob {
	job := api.NodeJob{
		// Of an attempt that the server has closed, only the number is left.
		ID: strconv.FormatInt(r.Key.Job, 10), State: "RUNNING", CPUSeconds: int64(r.CPUTime.Seconds()),
		Memory: r.Memory, VirtualMemory: r.VirtualMemory,
	}
	if a := b.attempts[backends.Key(r.Key)]; a != nil {
		job.ID = a.Spec.ID
	}
	switch {
	case !r.Phase.Open():
		job.State = "EXITED"
	case !r.Ended.IsZero():
		job.State = "EXITING"
	case r.Phase == backends.Placed:
		job.State = "PRERUN"
	case r.Phase == backends.Suspended:
		job.State, job.Session = "SUSPEND", r.Session
	default:
		job.Session = r.Session
	}
	return job
}
