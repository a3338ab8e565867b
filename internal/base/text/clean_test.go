package text

import (
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestClean(t *testing.T) {
	for _, tt := range []struct{ name, in, want string }{
		{"nothing", "", ""},
		{"a Unix file is unchanged", "a\nb", "a\nb"},
		{"CRLF", "a\r\nb\r\n", "a\nb\n"},
		{"CRLF on most lines", "a\nb\r\nc\r\n", "a\nb\nc\n"},
		{"CR alone", "a\rb\r", "a\nb\n"},
		{"a stray carriage return is data", "a\nprintf 'x\r'\nb\r\nc\n", "a\nprintf 'x\r'\nb\r\nc\n"},
		{"UTF-8's mark", "\xef\xbb\xbfa\r\n", "a\n"},
		{"little-endian UTF-16", "\xff\xfe\xe9\x00\r\x00\n\x00", "é\n"},
		{"big-endian UTF-16", "\xfe\xff\x00a\x00\n", "a\n"},
		{"other bytes are kept", "caf\xe9\n\x00\xff", "caf\xe9\n\x00\xff"},
		{"other bytes are kept after a mark", "\xef\xbb\xbfcaf\xe9\n", "caf\xe9\n"},
	} {
		testbed.Equal(t, tt.name, tt.want, string(Clean([]byte(tt.in))))
	}
}
