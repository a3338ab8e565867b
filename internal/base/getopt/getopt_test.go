package getopt

import (
	"errors"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

const spec = "hVN:p:"

func TestParse(t *testing.T) {
	for _, tt := range []struct {
		name     string
		words    []string
		options  []Option
		operands []Operand
	}{
		{"a value is attached or the next word", []string{"-Na", "-N", "b"},
			[]Option{{'N', "a", 0, 0}, {'N', "b", 1, 2}}, nil},
		{"a cluster ends in an option with a value", []string{"-hN", "a", "j.sh"},
			[]Option{{'h', "", 0, 0}, {'N', "a", 0, 1}}, []Operand{{"j.sh", 2, false}}},
		{"a value may start with a dash", []string{"-p", "-5", "-N", "--"},
			[]Option{{'p', "-5", 0, 1}, {'N', "--", 2, 3}}, nil},
		{"a value may be empty", []string{"-N", ""}, []Option{{'N', "", 0, 1}}, nil},
		{"options may follow operands", []string{"j.sh", "-V"}, []Option{{'V', "", 1, 1}}, []Operand{{"j.sh", 0, false}}},
		{"a lone dash and an empty word are operands", []string{"-", ""}, nil, []Operand{{"-", 0, false}, {"", 1, false}}},
		{"two dashes end the options", []string{"--", "-h", "--"}, nil, []Operand{{"-h", 1, true}, {"--", 2, true}}},
	} {
		options, operands, err := Parse(spec, tt.words)
		testbed.Equal(t, tt.name, []any{tt.options, tt.operands, nil}, []any{options, operands, err})
	}
}

func TestParseRefuses(t *testing.T) {
	for line, want := range map[string]*Error{
		"-h -y":     {1, "invalid option -- 'y'"},
		"-h:":       {0, "invalid option -- ':'"},
		"-é":        {0, "invalid option -- 'é'"},
		"a -N":      {1, "option requires an argument -- 'N'"},
		"--time=5":  {0, "unrecognized option '--time=5'"},
		"\u2013N a": {0, "\u2013N starts with a typographic dash (U+2013, such as an en dash); type a plain hyphen: -N"},
	} {
		_, _, err := Parse(spec, strings.Fields(line))
		testbed.Equal(t, line, error(want), err)
	}
}

// FuzzParse checks that every index points at the word that it claims.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"-hN a j.sh", "-p -5 -- -V", "-N", "\u2013h", "-\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		options, operands, err := Parse(spec, words)
		if bad, ok := errors.AsType[*Error](err); err != nil && (!ok || bad.Word >= len(words)) {
			t.Errorf("the error %#v names no word", err)
		}
		for _, o := range options {
			if strings.IndexByte(words[o.Word], o.Letter) < 1 || !strings.HasSuffix(words[o.ValueWord], o.Value) {
				t.Errorf("%+v is not in its words", o)
			}
		}
		for _, o := range operands {
			if words[o.Word] != o.Text {
				t.Errorf("%+v is not its word", o)
			}
		}
	})
}
