package qmgr

import (
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// sentence is a directive before its words are given a meaning: a command, a kind of object, then up to two lists.
// Whether a lone list holds names or attributes depends on the command.
type sentence struct {
	Command word   `parser:"@@"`
	Kind    *word  `parser:"@@?"`
	Lists   []list `parser:"@@*"`
}

type word struct {
	Pos  lexer.Position
	Text string `parser:"@Word"`
}

type list struct {
	Items []item `parser:"@@ (Comma @@)* Comma?"`
}

type item struct {
	Name     word   `parser:"@@"`
	Operator string `parser:"(@Operator"`
	Value    *value `parser:" @@?)?"`
}

type value struct {
	Pos     lexer.Position
	Quoted  string `parser:"  @Quoted"`
	Escaped string `parser:"| @Escaped"`
	Bare    string `parser:"| @Bare"`
}

const (
	space        = `\s\p{Zs}`
	continuation = `\\[ \t\r]*(?:\n|$)`
	blank        = `(?:[ \t\r\f\p{Zs}]|` + continuation + `)+`
	wordLetter   = `[^` + space + `,;#=+\-"'\\]`
	hostRange    = `\[[\d \t,-]*\]`
	// bareLetter takes a backslash only together with what follows it, so that it leaves a continuation alone.
	bareLetter = `(?:[^` + space + `,;#\\]|\\[^` + space + `,;#])`
	bareStart  = `(?:[^` + space + `,;#\\"']|\\[^` + space + `,;#])`
)

// lexicon matches any input, so that a stray character spoils only its own directive.
// A bare value may hold blanks because Torque prints such values without quotes.
var lexicon = sync.OnceValue(func() *lexer.StatefulDefinition {
	return lexer.MustStateful(lexer.Rules{
		"Root": {
			{Name: "blank", Pattern: blank},
			{Name: "comment", Pattern: `#[^\n]*`},
			{Name: "End", Pattern: `[;\n]`},
			{Name: "Comma", Pattern: `,`},
			{Name: "Operator", Pattern: `[+-]?=`, Action: lexer.Push("Value")},
			{Name: "Word", Pattern: `(?:` + hostRange + `|[+-]*` + wordLetter + `)+`},
			{Name: "Stray", Pattern: `"[^"\n]*"|'[^'\n]*'|.`},
		},
		"Value": {
			{Name: "blank", Pattern: blank},
			{Name: "Escaped", Pattern: `\$"(?:[^"\\\n]|\\.)*"`, Action: lexer.Pop()},
			{Name: "Quoted", Pattern: `"(?:\\\n|[^"\n])*"|'(?:\\\n|[^'\n])*'`, Action: lexer.Pop()},
			{Name: "Unclosed", Pattern: `["'][^\n]*`, Action: lexer.Pop()},
			{Name: "Bare", Pattern: bareStart + `(?:[ \t]*` + bareLetter + `)*`, Action: lexer.Pop()},
			lexer.Return(),
		},
	})
})

var grammar = sync.OnceValue(func() *participle.Parser[sentence] {
	return participle.MustBuild[sentence](participle.Lexer(lexicon()), participle.UseLookahead(2))
})

// tokenRun replays the tokens of one directive.
type tokenRun struct {
	tokens []lexer.Token
	end    lexer.Position
}

func (r *tokenRun) Next() (lexer.Token, error) {
	if len(r.tokens) == 0 {
		return lexer.EOFToken(r.end), nil
	}
	next := r.tokens[0]
	r.tokens = r.tokens[1:]
	return next, nil
}
