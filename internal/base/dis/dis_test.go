package dis_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/pbsgate/pbsgate/internal/base/dis"
)

func begin(t *testing.T, stream string, maxBytes int) *dis.Reader {
	t.Helper()
	reader := dis.NewReader(iotest.OneByteReader(strings.NewReader(stream)))
	if err := reader.Begin(maxBytes); err != nil {
		t.Fatal(err)
	}
	return reader
}

func TestIntegersHaveTorquesForm(t *testing.T) {
	for value, encoded := range map[int]string{
		0: "+0", 7: "+7", -1: "-1", 10: "2+10", -271: "3-271", 15001: "5+15001", 999999999: "9+999999999",
		1798540375: "210+1798540375", 4294967295: "210+4294967295",
	} {
		var message dis.Message
		message.Int(value)
		if string(message) != encoded {
			t.Errorf("%d is written as %q, want %q", value, message, encoded)
		}
		reader := begin(t, encoded, len(encoded))
		if got := reader.Int(); got != value || reader.Err() != nil {
			t.Errorf("%q is read as %d, %v", encoded, got, reader.Err())
		}
	}
}

func TestStringsKeepEveryByte(t *testing.T) {
	for _, text := range []string{"", "alice", "+3\x00\xff\n", strings.Repeat("#", 65536)} {
		var message dis.Message
		message.Text(text)
		reader := begin(t, string(message), len(message))
		if got := reader.Text(len(text)); got != text || reader.Err() != nil {
			t.Errorf("%.20q is read as %.20q, %v", text, got, reader.Err())
		}
		if err := reader.Begin(1); !errors.Is(err, io.EOF) {
			t.Errorf("after the last message: %v, want EOF", err)
		}
	}
}

func TestBadStringsAreRefused(t *testing.T) {
	for _, tt := range []struct {
		name, stream string
		want         error
	}{
		{"another protocol", "GET / HTTP/1.1", dis.ErrMalformed},
		{"a count of digits that starts with 0", "02+10", dis.ErrMalformed},
		{"counts of digits without end", "111111111111", dis.ErrMalformed},
		{"too many digits", "211+12345678901", dis.ErrMalformed},
		{"a letter among the digits", "2+1x", dis.ErrMalformed},
		{"a negative length", "-1", dis.ErrMalformed},
		{"longer than its own bound", "2+31", dis.ErrTooLarge},
		{"longer than the message may be", "2+17", dis.ErrTooLarge},
		{"four gigabytes", "210+4294967295", dis.ErrTooLarge},
		{"cut in its length", "2+1", io.ErrUnexpectedEOF},
		{"cut in its bytes", "+5ali", io.ErrUnexpectedEOF},
	} {
		t.Run(tt.name, func(t *testing.T) {
			reader := begin(t, tt.stream, 20)
			if got := reader.Text(30); got != "" || !errors.Is(reader.Err(), tt.want) {
				t.Errorf("got %q, %v; want %v", got, reader.Err(), tt.want)
			}
			if got := reader.Int(); got != 0 || !errors.Is(reader.Begin(20), tt.want) {
				t.Errorf("the reader went on after its error: %d, %v", got, reader.Err())
			}
		})
	}
}

func TestEachMessageHasItsOwnBound(t *testing.T) {
	reader := begin(t, "+1+2+3+4+5", 4)
	sum := reader.Int() + reader.Int()
	if err := reader.Begin(4); err != nil {
		t.Fatal(err)
	}
	sum += reader.Int() + reader.Int() + reader.Int()
	if sum != 10 || !errors.Is(reader.Err(), dis.ErrTooLarge) {
		t.Errorf("read a sum of %d, %v; want the first four numbers, and then too large", sum, reader.Err())
	}
}

// Whatever is read stays within its bounds, and reads the same after it is written again.
func FuzzReader(f *testing.F) {
	for _, seed := range []string{"+2+5alice", "210+17985403752+10alice@head", "-1+0", "+1210+4294967295", "1111"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		const maxBytes, maxText = 64, 32
		reader := dis.NewReader(bytes.NewReader(stream))
		for reader.Begin(maxBytes) == nil {
			number, text := reader.Int(), reader.Text(maxText)
			if len(text) > maxText || reader.Err() != nil && text != "" {
				t.Fatalf("read %q with the error %v", text, reader.Err())
			}
			var message dis.Message
			message.Int(number)
			message.Text(text)
			again := begin(t, string(message), maxBytes)
			if again.Int() != number || again.Text(maxText) != text || again.Err() != nil {
				t.Fatalf("%d and %q changed on their way through %q", number, text, message)
			}
		}
	})
}
