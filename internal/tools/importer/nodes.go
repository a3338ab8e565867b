package importer

import (
	"errors"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/job/hostlist"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/translate"
)

// offlineBit is of the states in node_status.
const offlineBit = 1

// readNodes takes a line at a time, so that a bad one costs no other node.
func (im *importer) readNodes(path, text string) {
	for i, line := range strings.Split(joinContinued(text), "\n") {
		at := place{path, i + 1}
		pattern, rest := firstWord(line)
		if pattern == "" || pattern[0] == '#' {
			continue
		}
		names, err := hostlist.Expand(strings.TrimSuffix(pattern, ":ts"))
		if err != nil {
			im.note(at, translate.Refused, pattern, err.Error())
			continue
		}
		attributes := im.nodeAttributes(at, rest)
		for _, name := range names {
			if im.config.Node(name) != nil {
				im.note(at, translate.Refused, "node "+name, "an earlier line has this node, and counts")
			} else if im.create(at, api.Node, name) {
				for _, a := range attributes {
					im.set(at, api.Node, name, a.Name, string(a.Value))
				}
			}
		}
	}
}

// nodeAttributes reads what follows a node's name, less the words that are wrong.
func (im *importer) nodeAttributes(at place, words string) api.Attributes {
	parse := func(words string) (api.Attributes, error) {
		nodes, found, err := config.ParseNodesFile("", []byte("node "+words))
		if err != nil {
			return nil, errors.Unwrap(err) // The place is that of the made-up line.
		}
		for _, f := range found {
			im.relay(at, api.Node, f)
		}
		return nodes[0].Describe(nil), nil
	}
	if attributes, err := parse(words); err == nil {
		return attributes
	}
	good := ""
	words, _, _ = strings.Cut(words, "#")
	for word := range strings.FieldsSeq(words) {
		if _, err := parse(good + word); err != nil {
			im.note(at, translate.Refused, word, err.Error()+"; the node is made without it")
		} else {
			good += word + " "
		}
	}
	attributes, _ := parse(good)
	return attributes
}

// mark sets a node's state or note. A node that only the running server has is taken over as it is.
func (im *importer) mark(at place, node, name, value string) {
	if had := im.Target.config.Node(node); had != nil && im.config.Node(node) == nil {
		im.config.Nodes = append(im.config.Nodes, had)
	}
	im.set(at, api.Node, node, name, strings.ToValidUTF8(value, "?"))
}

// takeState takes only offline from a list of states, so that no file undoes another's. The rest were the old server's
// own findings.
func (im *importer) takeState(at place, node, states string) {
	for state := range strings.SplitSeq(states, ",") {
		if strings.EqualFold(strings.TrimSpace(state), "offline") {
			im.mark(at, node, config.AttrState, "offline")
		}
	}
}

func (im *importer) readNodeStates(path, text string) {
	for at, line := range settingsIn(path, text) {
		name, digits := firstWord(line)
		if state, err := strconv.ParseUint(digits, 10, 32); err != nil {
			im.note(at, translate.Refused, line, "it is not a node's name and the number of its state")
		} else if state&offlineBit != 0 {
			im.mark(at, name, config.AttrState, "offline")
		}
	}
}

func (im *importer) readNodeNotes(path, text string) {
	for i, line := range strings.Split(text, "\n") {
		if name, note := firstWord(line); name != "" {
			im.mark(place{path, i + 1}, name, config.AttrNote, note)
		}
	}
}
