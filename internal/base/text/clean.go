// Package text reads text as people save it, and makes it fit to show.
package text

import (
	"bytes"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Clean returns text without a byte order mark and with Unix line ends. UTF-16 with a mark becomes UTF-8.
// Line ends change only if the first line or most lines have the foreign kind: a stray carriage return in a Unix
// file is data. All other bytes are kept, valid UTF-8 or not.
func Clean(text []byte) []byte {
	if rest, marked := bytes.CutPrefix(text, []byte("\xef\xbb\xbf")); marked {
		text = rest
	} else if bytes.HasPrefix(text, []byte("\xff\xfe")) || bytes.HasPrefix(text, []byte("\xfe\xff")) {
		if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text); err == nil {
			text = decoded
		}
	}
	lf, cr, crlf := []byte("\n"), []byte("\r"), []byte("\r\n")
	first, _, hasLF := bytes.Cut(text, lf)
	switch {
	case !hasLF:
		return bytes.ReplaceAll(text, cr, lf)
	case bytes.HasSuffix(first, cr) || 2*bytes.Count(text, crlf) > bytes.Count(text, lf):
		return bytes.ReplaceAll(text, crlf, lf)
	}
	return text
}
