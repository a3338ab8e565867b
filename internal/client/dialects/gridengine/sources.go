package gridengine

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/pbsscript"
	"github.com/pbsgate/pbsgate/translate"
)

const (
	directivePrefix = "#$"
	// maxIncludes bounds the files that -@ names for one source, which may name each other.
	maxIncludes  = 16
	maxFileBytes = 1 << 20
)

func syntax(prefix string) pbsscript.Syntax {
	return pbsscript.Syntax{Prefixes: []string{prefix}, WholeFile: true, HashAnywhere: true}
}

// qsubValues is the shape of qsub's options.
func qsubValues(name string) (int, bool) {
	row, known := table()[name]
	return row.values, known
}

// optionReader reads the options of one source, with those of the files that it names in their places.
type optionReader struct {
	submit.Invocation
	values   func(name string) (count int, known bool)
	included int
	// skipped has the lines that do not start with an option, if such lines are allowed.
	allowsProse bool
	skipped     []submit.Option
}

// words reads up to the first word that is no option.
func (r *optionReader) words(words []submit.Word) (all []submit.Option, rest []submit.Word, err error) {
	options, rest, err := submit.OptionTable{Values: r.values}.Parse(joinBinding(words))
	if bad, ok := errors.AsType[*submit.OptionError](err); ok {
		return nil, nil, optionRefusal(bad)
	}
	for _, o := range options {
		if o.Name == "-binding" {
			o.Values = strings.Fields(o.Value())
		}
		if o.Name != "-@" {
			all = append(all, o)
			continue
		}
		r.included++
		if r.included > maxIncludes {
			return nil, nil, refusef(StatusUsage, o, "-@ names more than %d files, or they name each other", maxIncludes)
		}
		more, err := r.file(o.Value())
		if err != nil {
			return nil, nil, err
		}
		all = append(all, more...)
	}
	return all, rest, nil
}

// joinBinding makes one word of the two that -binding may have.
func joinBinding(words []submit.Word) []submit.Word {
	i := slices.IndexFunc(words, func(w submit.Word) bool { return w.Text == "-binding" })
	if i < 0 || i+2 >= len(words) || !slices.Contains([]string{"env", "pe", "set"}, words[i+1].Text) {
		return words
	}
	joined := submit.Word{Text: words[i+1].Text + " " + words[i+2].Text}
	return slices.Concat(words[:i+1], []submit.Word{joined}, words[i+3:])
}

func optionRefusal(bad *submit.OptionError) *Error {
	e := refuseAt(StatusUsage, bad.Word.Position, `invalid option argument "%s"`, bad.Word.Text)
	switch bad.Kind {
	case submit.MissingValue:
		return refuseAt(StatusUsage, bad.Word.Position, "%s option must have argument", bad.Word.Text)
	case submit.TypographicDash:
		return e.advise("it starts with a typographic dash, such as an en dash; type a plain hyphen")
	default:
		return e.advise("there is no such option")
	}
}

// lines reads the directives of a text. It also returns the text to run.
func (r *optionReader) lines(script submit.Script, prefix string) (all []submit.Option, run []byte, err error) {
	lines, run, err := syntax(prefix).Lines(script.Text)
	if err != nil {
		return nil, nil, submit.ScriptError(script.Name, err)
	}
	for _, line := range lines {
		if r.allowsProse && isProse(line.Text) {
			at := submit.Place(script.Name, line.Position)
			r.skipped = append(r.skipped, submit.Option{Name: prefix + line.Text, Position: at})
			continue
		}
		words, err := submit.ScriptWords(script.Name, line)
		if err != nil {
			return nil, nil, err
		}
		options, rest, err := r.words(words)
		if err != nil {
			return nil, nil, err
		}
		if len(rest) > 0 {
			return nil, nil, refuseAt(StatusDirective, rest[0].Position, `"%s" belongs to no option`, rest[0].Text).
				advise("join it to its value without blanks, give it its option, or put # before a comment")
		}
		all = append(all, options...)
	}
	return all, run, nil
}

// isProse reports whether a line is something like #$Id$ or a command that is commented out.
func isProse(line string) bool {
	first := strings.TrimLeft(line, " \t")
	return first != "" && first[0] != '-' && first[0] != '#' && first[0] < 0x80
}

// file reads a file of options.
func (r *optionReader) file(name string) ([]submit.Option, error) {
	content, err := readBounded(r.Path(name))
	switch {
	case err != nil:
		return nil, refusef(StatusUsage, submit.Option{}, "error opening %s: %s", name, submit.FileCause(err))
	case len(content) > maxFileBytes:
		return nil, refusef(StatusUsage, submit.Option{}, "%s is longer than %d bytes", name, maxFileBytes)
	}
	options, _, err := r.lines(submit.Script{Name: name, Text: content}, "")
	return options, err
}

func readBounded(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxFileBytes+1))
}

// defaultFiles returns the files of default options, from the weakest to the strongest.
func (d *draft) defaultFiles() (files []string) {
	if d.ConfigFile != "" {
		files = append(files, filepath.Join(filepath.Dir(d.ConfigFile), "sge_request"))
	}
	if root := d.getenv("SGE_ROOT"); root != "" {
		files = append(files, filepath.Join(root, d.cell(), "common", "sge_request"))
	}
	if home := d.getenv("HOME"); home != "" {
		files = append(files, filepath.Join(home, ".sge_request"))
	}
	files = append(files, filepath.Join(d.Dir, ".sge_request"))
	// A folder that the user may not look into holds no defaults of theirs.
	return slices.DeleteFunc(slices.Compact(files), func(file string) bool {
		_, err := os.Stat(file)
		return err != nil
	})
}

// loadScript reads the named script, or standard input for no name.
func (d *draft) loadScript(name string) (submit.Script, error) {
	script, err := d.LoadScript(name)
	if err == nil || name == "" || name == "-" {
		return script, err
	}
	switch info, failure := os.Stat(d.Path(name)); {
	case failure == nil && info.Mode().IsRegular() && info.Size() == 0:
		return script, rejectf(submit.Option{}, "job rejected: no script in your request")
	case failure != nil:
		const form = "Unable to read script file because of error: error opening %s: %s"
		return script, refuseAt(StatusNoScript, translate.Position{}, form, name, submit.FileCause(failure))
	}
	return script, err
}
