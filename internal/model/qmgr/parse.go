// Package qmgr reads and writes the language of the qmgr command. [Parse] turns a script into statements, each with
// its position, and [Print] writes objects as a script that loads again. The package does no I/O of its own, and
// knows no attribute's meaning: that is the server's.
package qmgr

import (
	"errors"
	"fmt"
	"iter"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"

	"github.com/pbsgate/pbsgate/internal/model/api"
)

// Limits on input.
const (
	MaxScriptBytes    = 16 << 20
	maxDirectiveBytes = 128 << 10
)

// Verb is the command of a statement.
type Verb string

// The verbs. Those that change something are spelled as their [api.Command].
const (
	Create = Verb(api.Create)
	Delete = Verb(api.Remove)
	Set    = Verb(api.Set)
	Unset  = Verb(api.Unset)

	Active Verb = "active"
	List   Verb = "list"
	Show   Verb = "print"
	Help   Verb = "help"
	Quit   Verb = "quit"
)

// Name is "object", "object@server", or "@server" for all objects of a kind.
type Name struct{ Object, Server string }

// Statement is one directive.
type Statement struct {
	Line int
	// Text is the directive as it was written, without its comment.
	Text string
	Verb Verb
	// Kind is empty for Help and Quit.
	Kind api.Kind
	// Names is empty if the directive is for the active objects. A lone list after List or Show is put here,
	// although it may turn out to name attributes. A range of nodes is here as its nodes.
	Names []Name
	// Changes has only names for Unset, List and Show.
	Changes []api.Change
}

func errorAt(pos lexer.Position, format string, args ...any) error {
	return fmt.Errorf("line %d, column %d: %s", pos.Line, pos.Column, fmt.Sprintf(format, args...))
}

// Parse yields the directives of a script in order. One that cannot be read has only its Line and Text, comes with an
// error that gives the place, and does not stop the rest unless it is over 128 KiB.
func Parse(script string) iter.Seq2[Statement, error] {
	return func(yield func(Statement, error) bool) {
		source, err := lexicon().LexString("", script)
		if err != nil {
			yield(Statement{}, err)
			return
		}
		end := lexicon().Symbols()["End"]
		var tokens []lexer.Token
		for {
			token, err := source.Next()
			if token.Type == end && setsDeviceStatus(tokens) {
				for err == nil && !token.EOF() && token.Value != "\n" {
					token, err = source.Next()
				}
			}
			if err != nil {
				yield(Statement{}, err)
				return
			}
			if !token.EOF() && token.Type != end {
				tokens = append(tokens, token)
				if start := tokens[0].Pos; token.Pos.Offset+len(token.Value)-start.Offset > maxDirectiveBytes {
					yield(Statement{Line: start.Line},
						errorAt(start, "the directive is longer than %d KiB; the rest is not read", maxDirectiveBytes>>10))
					return
				}
				continue
			}
			if len(tokens) > 0 && !yield(parseTokens(script, tokens, token.Pos)) || token.EOF() {
				return
			}
			tokens = tokens[:0]
		}
	}
}

// setsDeviceStatus is true of the lines of Torque's dumps that hold semicolons without quotes. The server drops the
// value.
func setsDeviceStatus(tokens []lexer.Token) bool {
	const attribute = 3 // As in: set node NAME gpu_status = VALUE
	return len(tokens) == attribute+3 &&
		(tokens[attribute].Value == "gpu_status" || tokens[attribute].Value == "mic_status")
}

func parseTokens(script string, tokens []lexer.Token, end lexer.Position) (Statement, error) {
	first, last := tokens[0], tokens[len(tokens)-1]
	place := Statement{Line: first.Pos.Line, Text: script[first.Pos.Offset : last.Pos.Offset+len(last.Value)]}
	if !utf8.ValidString(place.Text) {
		return place, errorAt(first.Pos, "the directive is not valid UTF-8; convert the file with iconv")
	}
	if last.Type == lexicon().Symbols()["Unclosed"] {
		return place, errorAt(last.Pos, "the quote %c is not closed on its line", last.Value[0])
	}
	run, err := lexer.Upgrade(&tokenRun{tokens, end})
	if err != nil {
		return place, err
	}
	parsed, err := grammar().ParseFromLexer(run)
	if unexpected, ok := errors.AsType[*participle.UnexpectedTokenError](err); ok {
		return place, errorAt(unexpected.Unexpected.Pos,
			"unexpected %q; the form is: command kind [names] [attribute = value, ...]", unexpected.Unexpected.Value)
	} else if err != nil {
		return place, errorAt(first.Pos, "%v", err)
	}
	statement := place
	if err := parsed.interpret(&statement, end); err != nil {
		return place, err
	}
	return statement, nil
}
