package qmgr

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func mustParse(t *testing.T, script string) []Statement {
	t.Helper()
	var statements []Statement
	for statement, err := range Parse(script) {
		if err != nil {
			t.Fatalf("Parse(%q): %v", script, err)
		}
		statements = append(statements, statement)
	}
	return statements
}

func set(name, operator, value string) api.Change {
	return api.Change{Name: name, Operator: operator, Value: value}
}

func TestParse(t *testing.T) {
	q := []Name{{Object: "q"}}
	setQ := func(changes ...api.Change) Statement {
		return Statement{Verb: Set, Kind: api.Queue, Names: q, Changes: changes}
	}
	for _, tt := range []struct {
		name, in string
		want     Statement
	}{
		{"commands and kinds are prefixes in any case", "C Qu q", Statement{Verb: Create, Kind: api.Queue, Names: q}},
		{"a kind may be plural", "list nodes", Statement{Verb: List, Kind: api.Node}},
		{"names are a list, each with a server", "d q a, b-1@h,@h",
			Statement{Verb: Delete, Kind: api.Queue, Names: []Name{{"a", ""}, {"b-1", "h"}, {"", "h"}}}},
		{"set needs no name", "set queue enabled = y",
			Statement{Verb: Set, Kind: api.Queue, Changes: []api.Change{set("enabled", "=", "y")}}},
		{"a lone list after unset is attributes", "unset server a,b.c",
			Statement{Verb: Unset, Kind: api.Server, Changes: []api.Change{{Name: "a"}, {Name: "b.c"}}}},
		{"list takes names, then attributes", "l q q a",
			Statement{Verb: List, Kind: api.Queue, Names: q, Changes: []api.Change{{Name: "a"}}}},
		{"operators need no blanks", "s q q a+=1,b-=-2,c=-3",
			setQ(set("a", "+=", "1"), set("b", "-=", "-2"), set("c", "=", "-3"))},
		{"a bare value may hold = and +", "s q q n = 1:ppn=2+1", setQ(set("n", "=", "1:ppn=2+1"))},
		{"a bare value keeps inner blanks, as Torque prints it", "s q q n = don't  stop # why",
			setQ(set("n", "=", "don't  stop"))},
		{"quotes protect separators", `s q q a = "x,y;#z", b = 'say "hi"', c = ""`,
			setQ(set("a", "=", "x,y;#z"), set("b", "=", `say "hi"`), set("c", "=", ""))},
		{"escapes need the dollar form", `s q q a = $"1\n2", b = "1\n2"`, setQ(set("a", "=", "1\n2"), set("b", "=", `1\n2`))},
		{"a backslash continues a line", "s q q a = 1\\\n, \\ \r\n b = \\\n \"2,\\\n3\"",
			setQ(set("a", "=", "1"), set("b", "=", "2,3"))},
		{"a no-break space is a blank", "s\u00a0q q a\u00a0=\u00a01\u00a0\r", setQ(set("a", "=", "1"))},
		{"exit is quit", "exit", Statement{Verb: Quit}},
		{"help may have a topic", "? set", Statement{Verb: Help}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if diff := cmp.Diff([]Statement{tt.want}, mustParse(t, tt.in),
				cmpopts.IgnoreFields(Statement{}, "Line", "Text")); diff != "" {
				t.Errorf("Parse(%q) (-want +got):\n%s", tt.in, diff)
			}
		})
	}
}

func TestAnErrorSpoilsOnlyItsDirective(t *testing.T) {
	type seen struct {
		Line   int
		Text   string
		Failed bool
	}
	var got []seen
	for statement, err := range Parse("# one \\\n\nl s; oops ! ; p s # why\ns s a = \"open; l q\ns s a =\n  l n") {
		got = append(got, seen{statement.Line, statement.Text, err != nil})
	}
	want := []seen{
		{3, "l s", false},
		{3, "oops !", true},
		{3, "p s", false},
		{4, `s s a = "open; l q`, true},
		{5, "s s a =", true},
		{6, "l n", false},
	}
	testbed.Equal(t, "the directives", want, got)
}

func TestSyntaxErrorsGiveThePlaceAndTheCause(t *testing.T) {
	for in, want := range map[string]string{
		"\nfrob queue q":           `line 2, column 1: unknown command "frob"`,
		"list thing q":             `line 1, column 6: unknown kind of object "thing"`,
		"list":                     "line 1, column 5: list needs a kind",
		"set queue q max":          `line 1, column 13: "max" has no value`,
		"set queue q acl = a,b":    `line 1, column 21: "b" has no value; if it is part of the value`,
		"set node n note=x np=2":   `line 1, column 17: put a comma before "np"`,
		"set queue q, a = 1":       `line 1, column 14: "a" is in the list of names`,
		"set queue q a b":          `line 1, column 15: unexpected "b"`,
		"set queue q a == 1":       "line 1, column 16: unexpected second =",
		"set server a = 'x":        "line 1, column 16: the quote ' is not closed",
		"set server a = \u201cx":   "line 1, column 16: \"\u201cx\" starts with a typographic quote",
		`set server a = $"\q"`:     `line 1, column 16: "$\"\\q\"" has a bad escape`,
		"set server a = caf\xe9":   "line 1, column 1: the directive is not valid UTF-8",
		"set server":               "line 1, column 11: set needs an attribute",
		"unset server a = 1":       `line 1, column 14: unset takes the name "a" without a value`,
		"create queue":             "line 1, column 8: create needs the name",
		"delete server":            "line 1, column 8: qmgr cannot delete a server",
		"delete queue a b":         `line 1, column 16: unexpected "b"`,
		"delete queue @":           "line 1, column 14: @ needs the server's name",
		`set server a = "x" "y"`:   `line 1, column 20: unexpected "\"y\""`,
		"queue batch enabled = no": `line 1, column 1: unknown command "queue"`,
	} {
		var got error
		for _, err := range Parse(in) {
			got = errors.Join(got, err)
		}
		if got == nil || !strings.HasPrefix(got.Error(), want) {
			t.Errorf("Parse(%q) gave %v, want %s...", in, got, want)
		}
	}
}

func TestPrint(t *testing.T) {
	var got strings.Builder
	Print(&got, api.Backend, []api.Object{
		{Name: "native", Attributes: api.Attributes{{Name: "type", Value: "native", ReadOnly: true}}},
		{Name: "hpc", Attributes: api.Attributes{{Name: "type", Value: "slurm"}, {Name: "partition", Value: "a,b"}}},
	})
	Print(&got, api.Queue, nil)
	Print(&got, api.Node, []api.Object{{Name: "n1", Attributes: api.Attributes{
		{Name: "state", Value: "offline,job-exclusive"},
		{Name: "properties", Value: "a,b", Members: []string{"a", "b"}},
		{Name: "jobs", Value: "0/7.head", ReadOnly: true},
		{Name: "note", Value: "new disks"},
	}}})
	want := `#
# Create backends and set their attributes.
#
#
# Create and define backend hpc
#
create backend hpc type = slurm, partition = "a,b"
#
# Create nodes and set their properties.
#
#
# Create and define node n1
#
create node n1
set node n1 state = offline
set node n1 properties = a
set node n1 properties += b
set node n1 note = "new disks"
`
	testbed.Equal(t, "the script", want, got.String())
}

func checkRoundTrip(t *testing.T, value string) {
	t.Helper()
	var script strings.Builder
	attributes := api.Attributes{{Name: "x", Value: api.Text(value)}, {Name: "y", Value: api.Text(value)}}
	Print(&script, api.Backend, []api.Object{{Name: "b", Attributes: attributes}})
	changes := []api.Change{set("x", "=", value), set("y", "=", value)}
	want := []Statement{{Verb: Create, Kind: api.Backend, Names: []Name{{Object: "b"}}, Changes: changes}}
	if diff := cmp.Diff(want, mustParse(t, script.String()),
		cmpopts.IgnoreFields(Statement{}, "Line", "Text")); diff != "" {
		t.Fatalf("%s(-want +got):\n%s", &script, diff)
	}
}

func TestWhatIsPrintedLoadsAgain(t *testing.T) {
	letters := []rune("ab1 \t\r\n,;#\"'\\$=+-@:é\u00a0\u201c\x1b\x00")
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		value := make([]rune, random.IntN(7))
		for i := range value {
			value[i] = letters[random.IntN(len(letters))]
		}
		checkRoundTrip(t, string(value))
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"c q a,b@h x=1, y += 'a,b' # c\n", "s s a = $\"\\n\"; u q q a.b", "l n :p \\\n np", "s s a = \"\\", "=\\",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, script string) {
		for statement, err := range Parse(script) {
			if err != nil && !strings.HasPrefix(err.Error(), "line ") {
				t.Fatalf("an error without a position: %v", err)
			}
			for _, change := range statement.Changes {
				checkRoundTrip(t, change.Value)
			}
		}
	})
}

func TestAnOverlongDirectiveEndsTheScript(t *testing.T) {
	var got []string
	for _, err := range Parse("l s\ns s a = " + strings.Repeat("x", maxDirectiveBytes) + "\nl s") {
		got = append(got, fmt.Sprint(err))
	}
	want := []string{"<nil>", "line 2, column 1: the directive is longer than 128 KiB; the rest is not read"}
	testbed.Equal(t, "the errors", want, got)
}
