package backends

// Watched is a backend that tells how it and its nodes fare. It answers from memory.
type Watched interface {
	// Works reports whether the backend can reach what runs its jobs.
	Works() bool
	// WatchNodes has tell called, in order, for each change from now on. It must not block or call the backend.
	WatchNodes(tell func(NodeChange))
}

// NodeTurn is a way in which a node's state changes.
type NodeTurn string

// The turns. Whether a node is down and whether it is offline change independently.
const (
	WentDown    NodeTurn = "down"
	CameUp      NodeTurn = "up"
	WentOffline NodeTurn = "offline"
	CameOnline  NodeTurn = "online"
)

// NodeState is whether a node is in service.
type NodeState struct{ Down, Offline bool }

// NodeChange is one turn of a node, and its state afterwards.
type NodeChange struct {
	Name string
	Turn NodeTurn
	NodeState
	Reason string
}

// TellChanges calls tell, unless that is nil, for each turn that has led to a node's state.
func TellChanges(tell func(NodeChange), before NodeState, n *Node) {
	if tell == nil {
		return
	}
	now := NodeState{n.Down, n.Offline}
	switch {
	case n.Down && !before.Down:
		tell(NodeChange{n.Name, WentDown, now, n.Message})
	case before.Down && !n.Down:
		tell(NodeChange{n.Name, CameUp, now, ""})
	}
	switch {
	case n.Offline && !before.Offline:
		tell(NodeChange{n.Name, WentOffline, now, n.Note})
	case before.Offline && !n.Offline:
		tell(NodeChange{n.Name, CameOnline, now, ""})
	}
}
