package replica

import (
	"github.com/hashicorp/raft"

	"github.com/pbsgate/pbsgate/internal/base/daemon"
)

// narrator writes a line to the server's log for each change in who leads, who answers, and who can write.
type narrator struct {
	g       *Group
	leader  string
	trouble string
	// away has those that do not answer.
	away map[raft.ServerID]bool
}

func (g *Group) narrate() {
	n := &narrator{g: g}
	for daemon.Pause(g.life, g.opts.pace.look) {
		n.tellOfPeers()
		n.tellOfLeader()
		n.tellOfDisk()
	}
}

func (n *narrator) tellOfLeader() {
	view, _ := n.g.View()
	switch log := n.g.opts.Log; view.Leader.Name {
	case n.leader:
	case "":
		log.Warn().Str("last", n.leader).Msg("No server is heard to lead. A majority of them can elect one.")
	default:
		log.Info().Str("leader", view.Leader.Name).Uint64("term", view.Term).Msg("The servers have a leader.")
	}
	n.leader = view.Leader.Name
}

func (n *narrator) tellOfPeers() {
	away := map[raft.ServerID]bool{}
	for _, s := range n.g.servers() {
		if s.ID == n.g.id {
			continue
		}
		cause := n.g.peers.failureOf(s.ID)
		isAway := cause != nil
		away[s.ID] = isAway
		switch log := n.g.opts.Log; {
		case isAway && !n.away[s.ID]:
			log.Warn().Err(cause).Str("server", nameOf(s.ID)).Str("address", string(s.Address)).
				Msg("Another server does not answer.")
		case !isAway && n.away[s.ID]:
			log.Info().Str("server", nameOf(s.ID)).Msg("Another server answers again.")
		}
	}
	n.away = away
}

func (n *narrator) tellOfDisk() {
	trouble := n.g.disk.trouble()
	switch log := n.g.opts.Log; {
	case trouble != "" && n.trouble == "":
		log.Error().Str("error", trouble).
			Msg("This server cannot write its state, and leads only if no other can. Check its disk, and free some space.")
	case trouble == "" && n.trouble != "":
		log.Info().Msg("This server can write its state again.")
	}
	n.trouble = trouble
}
