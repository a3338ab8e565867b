package sched

import (
	"cmp"
	"encoding/binary"
	"strconv"

	"github.com/google/btree"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/policy/placement"
	"github.com/pbsgate/pbsgate/internal/policy/quota"
	"github.com/pbsgate/pbsgate/translate"
)

// line is the waiting jobs in their turn, as of the time rankedAt.
type line struct {
	waiting roster
	shapes  map[shapeKey]*shape
	classes map[backends.Credentials]*class
	// kinds spares the jobs that share a spec the search for their shape and class.
	kinds map[*backends.Spec]usedKind
	// points gives the fair shares, which are fetched anew from sharesDue on.
	points              func(backends.Credentials) float64
	sharesDue, rankedAt instant
}

// usedKind counts the jobs in line that have one spec.
type usedKind struct {
	kind
	users int
}

func newLine() line {
	return line{
		shapes: map[shapeKey]*shape{}, classes: map[backends.Credentials]*class{}, kinds: map[*backends.Spec]usedKind{},
	}
}

// entry holds all that a walk needs to pass a job over.
type entry struct {
	// tier goes before all points. It is an operator's precedence, or surplusTier.
	tier int
	// base is the priority without the fair share. See [Scheduler.baseOf].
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
	case a.tier != b.tier:
		return b.tier - a.tier
	case x > y:
		return -1
	case x < y:
		return 1
	case a.order != b.order:
		return cmp.Compare(a.order, b.order)
	}
	return inKeyOrder(&a.job.key, &b.job.key)
}

// shape is shared by the jobs that fit in the same places for the same time. What one learns spares the others.
type shape struct {
	// No job of the shape fits now if it is as long as tooLong, and none ever if it is as long as hopeless.
	tooLong, hopeless memo
	placement.Gauge
	cores int
	// demand leaves out the measures of time.
	demand quota.Amounts
	// preferred is the shape within a narrower fence, or nil.
	preferred *shape
	fence     *placement.Fence
	request   *translate.Request
	access    access
	// perNode and floating are the generic resources that the site has.
	perNode, floating []translate.Generic
	// possibleIn is the last generation in which the nodes in service were seen to suffice.
	possibleIn uint64
	key        shapeKey
	users      int
}

type shapeKey struct {
	request, fence string
	access         access
}

// memo is a length of time that holds for as long as a counter keeps its value.
type memo struct {
	counter uint64
	length  instant
}

func (m memo) covers(counter uint64, length instant) bool {
	return m.counter == counter && length >= m.length
}

// class is shared by the jobs with the same credentials.
type class struct {
	// points are those of the fair share.
	points float64
	// room is what the limits left when [limits.changes] was roomIn. In one walk it only shrinks, so softCores and
	// hardCores rule out the jobs with more for the rest of the walk roomWalk.
	roomIn, roomWalk     uint64
	softCores, hardCores int64
	backends.Treatment
	room quota.Room
	who  backends.Credentials
	// surplus has the jobs beyond an idle limit, oldest first. It is nil if there is no such limit.
	surplus *btree.BTreeG[*job]
	users   int
}

func (s *Scheduler) newShape(r *translate.Request, generic []translate.Generic, a access, f *placement.Fence) *shape {
	sh := &shape{
		Gauge: placement.NewGauge(r, f), cores: r.Processors(), demand: quota.DemandOf(r), fence: f, request: r, access: a,
	}
	for _, g := range generic {
		if _, floats := s.policy.Floating[g.Name]; floats {
			sh.floating = append(sh.floating, g)
		} else if s.generics[g.Name] {
			sh.perNode = append(sh.perNode, g)
		}
	}
	if f != nil && f.Preferred != nil {
		sh.preferred = s.newShape(r, generic, a, f.Preferred)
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

func (s *Scheduler) classOf(who backends.Credentials) *class {
	c := s.classes[who]
	if c == nil {
		c = &class{who: who, points: s.pointsOf(who), Treatment: s.policy.TreatmentOf(who)}
		if s.book.Binds(who, quota.Idle) {
			c.surplus = btree.NewG(treeDegree, arrivedFirst)
		}
		s.classes[who] = c
	}
	return c
}

// useKind counts one more job with the spec, and leaveKind one fewer.
func (s *Scheduler) useKind(spec *backends.Spec) kind {
	used := s.kinds[spec]
	if used.users == 0 {
		used.class = s.classOf(spec.Credentials())
		used.shape = s.shapeOf(spec, used.class)
		used.class.users++
		used.shape.users++
	}
	used.users++
	s.kinds[spec] = used
	return used.kind
}

func (s *Scheduler) leaveKind(spec *backends.Spec) {
	used := s.kinds[spec]
	used.users--
	if used.users > 0 {
		s.kinds[spec] = used
		return
	}
	delete(s.kinds, spec)
	used.shape.users--
	if used.shape.users == 0 {
		delete(s.shapes, used.shape.key)
	}
	used.class.users--
	if used.class.users == 0 {
		delete(s.classes, used.class.who)
	}
}

func (s *Scheduler) shapeOf(spec *backends.Spec, c *class) *shape {
	r, generic := &spec.Request, spec.Request.Generics()
	fence := placement.FenceOf(&s.policy, &c.Treatment, spec)
	var buffer [128]byte
	key := shapeKey{string(appendNeeds(buffer[:0], r, generic)), fence.Key(), s.accessOf(spec)}
	sh := s.shapes[key]
	if sh == nil {
		sh = s.newShape(r, generic, key.access, fence)
		sh.key, s.shapes[key] = key, sh
	}
	return sh
}

func (s *Scheduler) enqueue(j *job) {
	k := s.useKind(j.spec)
	j.entry = entry{order: j.order, length: lengthOf(j.spec.Request.Walltime), shape: k.shape, class: k.class, job: j}
	j.outgrown = nil
	s.seekIdlePlace(j)
	s.insert(j)
	if k.class.Preempts {
		s.preemptors++
	}
}

// insert ranks a job that has an entry, and puts it in line.
func (s *Scheduler) insert(j *job) {
	j.tier, j.base = j.spec.Precedence, s.baseOf(j)
	if j.isSurplus {
		j.tier = surplusTier
	}
	s.waiting.add(j)
}

func (s *Scheduler) dequeue(j *job) {
	if j.shape == nil {
		return
	}
	s.leaveIdlePlace(j)
	if j.class.Preempts {
		s.preemptors--
	}
	s.leaveKind(j.spec)
	s.waiting.remove(j)
}

func (s *Scheduler) requeue() {
	jobs := s.waiting.drain()
	for _, j := range jobs {
		s.leaveIdlePlace(j)
	}
	clear(s.shapes)
	clear(s.classes)
	clear(s.kinds)
	s.preemptors = 0
	for _, j := range jobs {
		if j.isSurplus {
			// Its waiting counts from now, should it find a place.
			j.since = max(j.since, s.clock)
		}
		s.enqueue(j)
	}
}
