package pbs

import (
	"slices"
	"strings"
	"sync"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/shared"
	"github.com/pbsgate/pbsgate/translate"
)

// Pattern is one job of a kind, by which the others are packed. Jobs are of one kind if they have the same owner, queue
// and state, and the same attributes and resources are set. The values of those may differ.
type Pattern struct {
	job      *Job
	script   string
	settings []setting
}

// setting is an attribute that is set.
type setting struct {
	*Attribute
	value string
}

var patterns shared.Table[Pattern]

// NewPattern takes what [Packed.Kind] gave for a job that has a difference. Nobody may change it afterwards.
func NewPattern(kind *Job) *Pattern {
	p, key := describe(kind, nil, nil)
	patterns.Put(key, &p)
	return &p
}

// Packed returns the job that has the given [Packed.Difference] from the pattern.
func (p *Pattern) Packed(id ID, difference string) Packed {
	return Packed{ID: id, pattern: p, difference: difference}
}

// settingRows is in the order of the names, which no new attribute changes.
var settingRows = sync.OnceValue(func() []Attribute {
	rows := slices.DeleteFunc(slices.Clone(Attributes()), func(a Attribute) bool { return a.Get == nil })
	slices.SortFunc(rows, func(a, b Attribute) int { return strings.Compare(a.Name, b.Name) })
	return rows
})

// describe returns the job as a pattern, and the key of its kind. It uses the memory of the two empty lists.
func describe(j *Job, settings []setting, key shared.Key) (Pattern, shared.Key) {
	rows := settingRows()
	for i := range rows {
		if value := rows[i].Get(&j.Settings); value != "" {
			settings, key = append(settings, setting{&rows[i], value}), key.Numbers(int64(i))
		}
	}
	script := j.script()
	return Pattern{j, script, settings}, j.appendKind(key.Numbers(-1), script)
}

// isPackable leaves out arrays, whose elements share their memory anyway, and jobs that a node or Slurm has had.
func (j *Job) isPackable() bool {
	if j.ID.Index != Plain || j.Array != nil || len(j.Depends.Before)+len(j.Depends.Cleared) > 0 ||
		len(j.Depends.After) > maxPackedList || len(j.Story) > maxPackedList {
		return false
	}
	a := j.Attempt
	if a == nil {
		return true
	}
	return a.Key.Job == j.ID.Seq && a.Key.Index == Plain && (a.Phase == backends.Waiting || !a.Phase.Open()) &&
		a.Slots == nil && a.Remote == nil && a.Handle == "" && a.Started.IsZero() && a.Ended.IsZero() &&
		a.Usage == backends.Usage{} && a.Preemption == backends.Preemption{} && a.Held == Holding{}
}

// appendKind adds all that a packed job takes from its pattern, except which attributes are set.
func (j *Job) appendKind(key shared.Key, script string) shared.Key {
	key = key.Texts(j.Suffix, j.Owner, j.Group, j.SubmitHost, j.Queue, j.Preempted, j.Cut, j.Depends.Met)
	key = key.Flags(j.Deferred, j.Parked, j.Unwanted, j.Dropped, j.CommentOnHold, j.FromHistory,
		j.Conventions.ExpandedHosts, j.Eligible != 0, j.Order.Since != 0, j.Completed != 0)
	key = key.Flags(j.UID != nil, j.ExitStatus != nil, j.Attempt != nil)
	key = appendConventions(key, j.Conventions.Conventions)
	key = key.Numbers(int64(j.Starts), int64(j.Failures), int64(j.Depends.On),
		int64(len(j.Resources)), int64(len(j.Findings)), int64(len(j.Depends.After)), int64(len(j.Story)))
	if j.UID != nil {
		key = key.Numbers(int64(*j.UID))
	}
	if j.ExitStatus != nil {
		key = key.Numbers(int64(*j.ExitStatus))
	}
	if a := j.Attempt; a != nil {
		key = key.Texts(a.Backend, a.Terms.Partition, a.Terms.QOS, string(a.Phase), string(a.Intent))
		key = key.Texts(a.Reason, a.Notes, a.Cut)
		key = key.Flags(a.Terms.Now, a.Inherited, a.Interrupted)
		key = key.Numbers(int64(a.Terms.Priority), int64(a.Grace), a.Revision, int64(a.Session), int64(a.ExitStatus),
			a.InUse, int64(a.Paused))
	}
	for i := range j.Resources {
		r := &j.Resources[i]
		key = appendPosition(key.Texts(r.Name).Flags(r.Default), r.Position, script)
	}
	for i := range j.Findings {
		f := &j.Findings[i]
		key = key.Texts(string(f.Level), f.Subject, f.Reason, string(f.Cause), f.Attribute, f.Word, f.Why, f.Fix)
		key = appendPosition(key, f.Position, script)
	}
	for _, d := range j.Depends.After {
		key = key.Texts(string(d.Event), d.Backend).Numbers(int64(d.Count), d.Submitted)
	}
	return key
}

func appendConventions(key shared.Key, c translate.Conventions) shared.Key {
	return key.Flags(c.PackNodes, c.PPNAsThreads, c.MemoryPerNode, c.VirtualMemoryPerNode).Numbers(int64(c.BareNodes))
}

// appendPosition leaves out the script's name, so that generated scripts which differ only in that are of one kind.
func appendPosition(key shared.Key, at translate.Position, script string) shared.Key {
	inScript := script != "" && at.File == script
	key = key.Numbers(int64(at.Line), int64(at.Column)).Flags(inScript)
	if inScript {
		return key
	}
	return key.Texts(at.File)
}

// script returns the first file that the job's resources or findings are from, or nothing.
func (j *Job) script() string {
	for i := range j.Resources {
		if file := j.Resources[i].Position.File; file != "" {
			return file
		}
	}
	for i := range j.Findings {
		if file := j.Findings[i].Position.File; file != "" {
			return file
		}
	}
	return ""
}
