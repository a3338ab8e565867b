// Package api is the server's /v1 interface: the types that cross the wire as JSON. It opens no connection.
package api

import (
	"bytes"
	"unicode/utf8"

	"github.com/segmentio/encoding/json"
)

// Text is any sequence of bytes. In JSON it is a string if it is valid UTF-8, and {"base64": "..."} if not,
// because encoding/json would replace the other bytes.
type Text string

type encodedText struct {
	Base64 []byte `json:"base64"`
}

// MarshalJSON implements [json.Marshaler].
func (t Text) MarshalJSON() ([]byte, error) {
	if utf8.ValidString(string(t)) {
		return json.Escape(string(t)), nil
	}
	return json.Marshal(encodedText{Base64: []byte(t)})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	switch {
	case data[0] == '{':
		var encoded encodedText
		err := json.Unmarshal(data, &encoded)
		*t = Text(encoded.Base64)
		return err
	case data[0] == '"' && bytes.IndexByte(data, '\\') < 0:
		*t = Text(data[1 : len(data)-1])
		return nil
	}
	return json.Unmarshal(data, (*string)(t))
}

// Convert turns strings into texts, or texts into strings.
func Convert[To, From ~string](from []From) []To {
	if from == nil {
		return nil
	}
	to := make([]To, len(from))
	for i, text := range from {
		to[i] = To(text)
	}
	return to
}
