package pbsscript

import (
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// blanks include the no-break space that text copied from a web page holds.
const blanks = " \t\r\f\v\u00a0"

// sentence is what follows the prefix: words that are quoted as in a shell but not expanded, then a comment.
type sentence struct {
	Words   []word `parser:"Space? ( @@ Space? )*"`
	Comment string `parser:"@Comment?"`
}

type word struct {
	Pos    lexer.Position
	Pieces []piece `parser:"@@+"`
}

type piece struct {
	Plain   string `parser:"  @Plain"`
	Escaped string `parser:"| @Escaped"`
	Quoted  string `parser:"| @Quoted"`
}

var sentenceGrammar = sync.OnceValue(func() *participle.Parser[sentence] {
	return buildGrammar(`[^"'\\`+blanks+`]+`, `'[^']*'|"(?:\\.|[^"\\])*"`)
})

// literalGrammar takes a backslash for an ordinary character.
var literalGrammar = sync.OnceValue(func() *participle.Parser[sentence] {
	return buildGrammar(`[^"'`+blanks+`]+`, `'[^']*'|"[^"]*"`)
})

func buildGrammar(plain, quoted string) *participle.Parser[sentence] {
	return participle.MustBuild[sentence](participle.Lexer(lexer.MustSimple([]lexer.SimpleRule{
		{Name: "Comment", Pattern: `[` + blanks + `]+#.*`},
		{Name: "Space", Pattern: `[` + blanks + `]+`},
		{Name: "Plain", Pattern: plain},
		{Name: "Quoted", Pattern: quoted},
		{Name: "Escaped", Pattern: `\\.?`},
	})))
}

// plainWords is a short cut past the grammar, which is far slower, for a sentence of ASCII without quotes or escapes.
func plainWords(text string) (words []word, ok bool) {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\'' || r == '\\' }) {
		return nil, false
	}
	text, _, _ = strings.Cut(text, " #")
	offset, words := 0, make([]word, 0, min(strings.Count(text, " ")+1, 16))
	for plain := range strings.SplitSeq(text, " ") {
		if plain != "" {
			words = append(words,
				word{Pos: lexer.Position{Offset: offset, Line: 1, Column: offset + 1}, Pieces: []piece{{Plain: plain}}})
		}
		offset += len(plain) + 1
	}
	return words, true
}

func (p piece) text() string {
	if p.Quoted == "" {
		return p.Plain + strings.TrimPrefix(p.Escaped, `\`)
	}
	inner := p.Quoted[1 : len(p.Quoted)-1]
	if p.Quoted[0] == '"' && strings.Contains(inner, `\`) {
		return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(inner)
	}
	return inner
}

func (w word) text() string {
	if len(w.Pieces) == 1 {
		return w.Pieces[0].text()
	}
	var text strings.Builder
	for _, p := range w.Pieces {
		text.WriteString(p.text())
	}
	return text.String()
}

// listText is text for a list of name=value entries: it keeps what protects a comma inside a value.
func (w word) listText() string {
	var text strings.Builder
	for _, p := range w.Pieces {
		switch inner := p.text(); {
		case p.Escaped == `\,`:
			text.WriteString(p.Escaped)
		case p.Quoted != "" && strings.HasSuffix(text.String(), "=") && strings.Contains(inner, ","):
			text.WriteString(p.Quoted[:1] + inner + p.Quoted[:1])
		default:
			text.WriteString(inner)
		}
	}
	return text.String()
}
