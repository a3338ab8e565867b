package sched

import "testing"

func TestAddedNodeJoinsBusyOnes(t *testing.T) {
	s := newStory(t, nil)
	s.submit("nodes=1:ppn=4")
	s.submit("nodes=1:ppn=3")
	s.submit("nodes=1:ppn=4")
	s.starts("1@n1 2@n2")
	s.SetNodes(nodesOf(3, 4))
	s.submit("nodes=1")
	s.submit("nodes=1")
	s.starts("3@n3 4@n2")
	s.end(1)
	s.starts("5@n1")
}
