package pbs

import (
	"math/rand/v2"
	"testing"
)

func TestParseID(t *testing.T) {
	type parsed struct {
		id     ID
		server string
	}
	for text, want := range map[string]parsed{
		"7":              {ID{7, Plain}, ""},
		"\t7.head\r\n":   {ID{7, Plain}, "head"},
		"7[].head.a.org": {ID{7, WholeArray}, "head.a.org"},
		"7[0]@far":       {ID{7, 0}, "far"},
		"7[3].head@far":  {ID{7, 3}, "head"},
	} {
		if id, server, ok := ParseID(text); !ok || (parsed{id, server}) != want {
			t.Errorf("ParseID(%q) = %v, %q, %v; want %v", text, id, server, ok, want)
		}
	}
	for _, text := range []string{
		"", "head", "-1", "+1", "7[", "7[3", "7[-1]", "7[a]", "7[]x", "7[2147483648]", "99999999999999999999",
	} {
		if id, _, ok := ParseID(text); ok {
			t.Errorf("ParseID(%q) = %v, want a refusal", text, id)
		}
	}
}

func TestPrintedIDIsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		want := ID{random.Int64N(1 << 40), WholeArray + random.Int64N(1<<random.IntN(31))}
		if got, server, ok := ParseID(want.On("a.b")); got != want || server != "a.b" || !ok {
			t.Fatalf("%v came back as %v on %q", want, got, server)
		}
	}
}
