package backends

// Planner is a backend that places work itself, on the nodes and by the policy that qmgr gives it.
type Planner interface {
	SetNodes([]Node)
	SetPolicy(Policy)
	// SetRerunnable passes on a change to an attempt that has started.
	SetRerunnable(k Key, rerunnable bool)
	// Pardon forgets the failed starts on a node.
	Pardon(name string)
	// Line returns the waiting attempts, highest priority first.
	Line() []Standing
	// Openings returns what a job could have now on nodes with the features, shortest duration first.
	Openings(who Credentials, features []string) []Opening
}

// Set holds a server's backends by name. One whose creation has not been committed yet is missing.
type Set map[string]Backend

// Shared returns the named backend if it has jobs of its own, or nil.
func (s Set) Shared(name string) Shared {
	shared, _ := s[name].(Shared)
	return shared
}

// Plans reports whether the named backend is a [Planner].
func (s Set) Plans(name string) bool {
	_, plans := s[name].(Planner)
	return plans
}

// Planners returns the backends that place work themselves.
func (s Set) Planners() map[string]Planner {
	planners := map[string]Planner{}
	for name, b := range s {
		if planner, plans := b.(Planner); plans {
			planners[name] = planner
		}
	}
	return planners
}
