package sched

import (
	"cmp"
	"encoding/binary"
	"strconv"
	"time"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/translate"
)

// New fair shares mean sorting the line again, so they are fetched less often the longer it is.
const (
	sharePausePerJob instant = 10
	maxSharePause    instant = 60_000
)

// line is the waiting jobs in their turn. All gain priority from waiting at one rate, so time does not reorder them.
type line struct {
	waiting roster
	shapes  map[shapeKey]*shape
	classes map[classKey]*class
	// points gives the fair shares, which are fetched anew from sharesDue on.
	points    func(backends.Credentials) float64
	sharesDue instant
}

func newLine() line {
	return line{shapes: map[shapeKey]*shape{}, classes: map[classKey]*class{}}
}

// entry holds all that a walk needs to pass a job over.
type entry struct {
	// base is the priority without the fair share, as it would have been at the start of 1970.
	base   float64
	order  int64
	length instant
	shape  *shape
	class  *class
	job    *job
}

func (e *entry) rank() float64 { return e.base + e.class.points }

func inTurn(a, b entry) int {
	switch x, y := a.rank(), b.rank(); {
	case x > y:
		return -1
	case x < y:
		return 1
	case a.order != b.order:
		return cmp.Compare(a.order, b.order)
	}
	x, y := &a.job.key, &b.job.key
	return cmp.Or(cmp.Compare(x.Job, y.Job), cmp.Compare(x.Index, y.Index), cmp.Compare(x.Try, y.Try))
}

// shape is shared by the jobs that fit in the same places for the same time. What one learns spares the others.
type shape struct {
	// No job of the shape fits now if it is as long as tooLong, and none ever if it is as long as hopeless.
	tooLong, hopeless memo
	placement.Gauge
	cores   int
	request *translate.Request
	access  access
	// perNode and floating are the generic resources that the site has.
	perNode, floating []translate.Generic
	// possibleIn is the last generation in which the nodes in service were seen to suffice.
	possibleIn uint64
	key        shapeKey
	users      int
}

type shapeKey struct {
	request string
	access  access
}

// memo is a length of time that holds for as long as a counter keeps its value.
type memo struct {
	counter uint64
	length  instant
}

func (m memo) covers(counter uint64, length instant) bool {
	return m.counter == counter && length >= m.length
}

// class is shared by the jobs with the same fair share and the same limits.
type class struct {
	// fullIn is the last walk in which the started jobs reached a limit, and tightIn that in which the reserved did.
	fullIn, tightIn uint64
	points          float64
	key             classKey
	users           int
}

type classKey struct {
	backends.Credentials
	limits backends.Limits
}

func (s *Scheduler) newShape(r *translate.Request, generic []translate.Generic, a access) *shape {
	sh := &shape{Gauge: placement.NewGauge(r), cores: r.Processors(), request: r, access: a}
	for _, g := range generic {
		if _, floats := s.policy.Floating[g.Name]; floats {
			sh.floating = append(sh.floating, g)
		} else if s.generics[g.Name] {
			sh.perNode = append(sh.perNode, g)
		}
	}
	return sh
}

// appendNeeds writes down all that bears on where a request fits.
func appendNeeds(text []byte, r *translate.Request, generic []translate.Generic) []byte {
	numbers := func(list ...int64) {
		for _, n := range list {
			text = binary.AppendVarint(text, n)
		}
	}
	words := func(list ...string) {
		numbers(int64(len(list)))
		for _, word := range list {
			numbers(int64(len(word)))
			text = append(text, word...)
		}
	}
	flags := func(a, b bool) { text = strconv.AppendBool(strconv.AppendBool(text, a), b) }
	numbers(r.Memory, r.ProcessMemory, int64(len(r.Groups)))
	flags(r.Pack, r.Exclusive)
	words(r.Hosts...)
	words(r.ExcludedHosts...)
	for i := range r.Groups {
		g := &r.Groups[i]
		numbers(int64(g.Count), int64(g.Cores), int64(g.Ranks), int64(g.GPUs), g.Memory)
		flags(g.WholeHost, g.Spread)
		words(g.Host)
		words(g.Features...)
	}
	for _, g := range generic {
		words(g.Name)
		numbers(g.Count)
	}
	return text
}

func (s *Scheduler) enqueue(j *job) {
	r := &j.spec.Request
	var buffer [128]byte
	text := appendNeeds(buffer[:0], r, j.generic)
	shapeKey, classKey := shapeKey{string(text), s.accessOf(j.spec)}, classKey{j.spec.Credentials(), j.spec.Limits}
	sh, c := s.shapes[shapeKey], s.classes[classKey]
	if sh == nil {
		sh = s.newShape(r, j.generic, shapeKey.access)
		sh.key, s.shapes[shapeKey] = shapeKey, sh
	}
	if c == nil {
		c = &class{key: classKey, points: s.pointsOf(classKey.Credentials)}
		s.classes[classKey] = c
	}
	sh.users++
	c.users++
	j.entry = entry{order: j.spec.Order, length: lengthOf(r.Walltime), shape: sh, class: c, job: j}
	own := s.priority(j, 0)
	own.FairShare = 0
	j.base = own.Total()
	s.waiting.add(j)
}

func (s *Scheduler) dequeue(j *job) {
	if j.shape == nil {
		return
	}
	j.shape.users--
	if j.shape.users == 0 {
		delete(s.shapes, j.shape.key)
	}
	j.class.users--
	if j.class.users == 0 {
		delete(s.classes, j.class.key)
	}
	s.waiting.remove(j)
}

func (s *Scheduler) requeue() {
	clear(s.shapes)
	clear(s.classes)
	for _, j := range s.waiting.drain() {
		s.enqueue(j)
	}
}

func (s *Scheduler) priority(j *job, now instant) backends.Priority {
	p := &s.policy
	return backends.Priority{
		Wait:  p.WaitWeight * float64(now-instantOf(j.spec.Since)) / float64(time.Minute.Milliseconds()),
		Queue: p.QueueWeight * float64(j.spec.QueuePriority), Job: p.JobWeight * float64(j.spec.Priority),
		Size: p.SizeWeight * float64(j.shape.cores), FairShare: j.class.points,
	}
}

func (s *Scheduler) pointsOf(who backends.Credentials) float64 {
	if s.points == nil {
		return 0
	}
	return s.points(who)
}

// refreshShares fetches the fair shares if they are due, and sorts the line by them.
func (s *Scheduler) refreshShares(now instant) {
	clockWentBack := now < s.sharesDue-maxSharePause
	if s.waiting.count == 0 || (now < s.sharesDue && !clockWentBack) {
		return
	}
	s.points, s.sharesDue = nil, now+min(sharePausePerJob*instant(s.waiting.count), maxSharePause)
	if s.policy.FairShare != nil {
		s.points = s.policy.FairShare(now.time())
	}
	changed := false
	for _, c := range s.classes {
		points := s.pointsOf(c.key.Credentials)
		c.points, changed = points, changed || points != c.points
	}
	if changed {
		s.waiting.sort()
		s.opened = true
	}
}
