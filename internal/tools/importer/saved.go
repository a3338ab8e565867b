package importer

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/xml"
	"errors"
	"io"
	"strings"
)

// savedObject is a queue or the server as pbs_server keeps it on disk, or the nodes as pbsnodes -x prints them.
type savedObject struct {
	name, text string
	line       int
	parts      []*savedObject
}

// part returns the first of that name, or an empty one.
func (o *savedObject) part(name string) *savedObject {
	for _, p := range o.parts {
		if strings.EqualFold(p.name, name) {
			return p
		}
	}
	return &savedObject{}
}

// maxSavedDepth is more than Torque's files have.
const maxSavedDepth = 8

// parseXML stops at the end of the first element, since Torque may leave the tail of a longer file behind it.
func parseXML(text string) (*savedObject, *xml.SyntaxError) {
	decoder := xml.NewDecoder(strings.NewReader(strings.ToValidUTF8(text, "?")))
	var open []*savedObject
	for {
		token, err := decoder.Token()
		line, _ := decoder.InputPos()
		if bad, ok := errors.AsType[*xml.SyntaxError](err); ok {
			return nil, bad
		} else if errors.Is(err, io.EOF) {
			return nil, &xml.SyntaxError{Line: 1, Msg: "there is no element"}
		} else if err != nil {
			return nil, &xml.SyntaxError{Line: line, Msg: err.Error()}
		}
		last := len(open) - 1
		switch token := token.(type) {
		case xml.StartElement:
			if len(open) == maxSavedDepth {
				return nil, &xml.SyntaxError{Line: line, Msg: "the elements are nested too deeply"}
			}
			open = append(open, &savedObject{name: token.Name.Local, line: line})
		case xml.CharData:
			if last >= 0 && open[last].parts == nil {
				open[last].text += string(token)
			}
		case xml.EndElement:
			closed := open[last]
			closed.text = strings.TrimSpace(closed.text)
			if last == 0 {
				return closed, nil
			}
			open[last-1].parts, open = append(open[last-1].parts, closed), open[:last]
		}
	}
}

// Before version 4, a queue's file is C structures as they lay in memory. These sizes are those of x86-64.
const (
	queueHeadBytes = 40
	// A record's head has four numbers at recordSizesAt: its whole size, and those of the three strings that follow.
	recordHeadBytes, recordSizesAt = 88, 64
	lastRecordMark                 = -711
)

// parseBinaryQueue gives such a file the form of the later ones. It returns nil unless every size adds up.
func parseBinaryQueue(data []byte) *savedObject {
	attributes := &savedObject{name: "attributes"}
	for data = data[min(queueHeadBytes, len(data)):]; len(data) >= recordHeadBytes; {
		var sizes [4]int32
		_, _ = binary.Decode(data[recordSizesAt:], binary.LittleEndian, &sizes) // The head is all there.
		if sizes[0] == lastRecordMark {
			return &savedObject{name: "queue", parts: []*savedObject{attributes}}
		}
		rest := data[recordHeadBytes:]
		var texts [3]string
		for i, size := range sizes[1:] {
			if size < 0 || int(size) > len(rest) {
				return nil
			}
			text, _, _ := bytes.Cut(rest[:size], []byte{0})
			texts[i], rest = strings.ToValidUTF8(string(text), "?"), rest[size:]
		}
		if int(sizes[0]) != len(data)-len(rest) {
			return nil
		}
		attribute := &savedObject{name: cmp.Or(texts[1], texts[0]), text: joinLines(texts[2])}
		if texts[1] != "" {
			attribute = &savedObject{name: texts[0], parts: []*savedObject{attribute}}
		}
		attributes.parts, data = append(attributes.parts, attribute), rest
	}
	return nil
}

// joinLines turns a list that was saved with a member on each line into one with commas.
func joinLines(text string) string {
	return strings.ReplaceAll(strings.TrimSpace(text), "\n", ",")
}
