package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
)

// listedState is a line of pbsnodes -l: a name, its state and perhaps a note.
var listedState = regexp.MustCompile(
	`(?i)^[\w.-]+[\t\pZ]+((?:[a-z-]+,)*(?:offline|down)(?:,[a-z-]+)*)(?:[\t\pZ]+(.*))?$`)

// readNodeListing takes what pbsnodes prints with -a, -l or -x. It adds to what the other files say of a node.
func (im *importer) readNodeListing(path, text string) {
	listing := &savedObject{parts: parseListing(text)}
	if strings.HasPrefix(strings.TrimSpace(text), "<") {
		listing = im.readXML(path, text, "Data")
	}
	if listing == nil {
		return
	}
	for _, node := range listing.parts {
		name := node.part("name").text
		isNew := im.config.Node(name) == nil && node.part(config.AttrNP).text != ""
		if isNew && !im.create(place{path, node.line}, api.Node, name) {
			continue
		}
		for _, a := range node.parts {
			at, attribute := place{path, a.line}, strings.ToLower(a.name)
			switch {
			case a.text == "":
			case attribute == config.AttrState:
				im.takeState(at, name, a.text)
			case attribute == config.AttrNote:
				im.mark(at, name, attribute, a.text)
			case isNew && slices.Contains([]string{config.AttrNP, config.AttrProperties, config.AttrGPUs}, attribute):
				im.set(at, api.Node, name, attribute, a.text)
			}
		}
	}
}

// parseListing gives the text of pbsnodes the form of its XML.
func parseListing(text string) (nodes []*savedObject) {
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		add := func(name, value string) {
			node := nodes[len(nodes)-1]
			node.parts = append(node.parts, &savedObject{name: name, text: value, line: i + 1})
		}
		first, rest := firstWord(line)
		name, value, assigns := strings.Cut(line, "=")
		switch short := listedState.FindStringSubmatch(line); {
		case line == "" || line[0] == '#':
		case short != nil || (rest == "" && !assigns):
			nodes = append(nodes, &savedObject{line: i + 1})
			add("name", first)
			if short != nil {
				add(config.AttrState, short[1])
				add(config.AttrNote, short[2])
			}
		case assigns && nodes != nil:
			add(strings.TrimSpace(name), strings.TrimSpace(value))
		}
	}
	return nodes
}
