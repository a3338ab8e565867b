package view

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	foldColumn = 77
	listColumn = 80
	tabWidth   = 8
)

// FullJob writes a job as qstat -f does.
func FullJob(w io.Writer, job api.Job, folded bool) {
	fmt.Fprintf(w, "Job Id: %s\n", job.ID)
	for _, a := range job.Attributes {
		if a.Name == pbs.AttrRemaining && strings.HasPrefix(string(a.Value), "-") {
			a.Name = "Walltime.Exceeded"
		}
		fullAttribute(w, a.Name, dated(a), folded)
	}
	fmt.Fprintln(w)
}

// FullObject writes a queue or the server as qstat -f does, which leaves their times as numbers.
func FullObject(w io.Writer, kind api.Kind, object api.Object, folded bool) {
	fmt.Fprintf(w, "%s: %s\n", title(kind), object.Name)
	for _, a := range object.Attributes {
		fullAttribute(w, a.Name, string(a.Value), folded)
	}
	fmt.Fprintln(w)
}

func title(kind api.Kind) string { return strings.ToUpper(string(kind[:1])) + string(kind[1:]) }

func fullAttribute(w io.Writer, name, value string, folded bool) {
	const indent, sign = "    ", " = "
	name, value = Line(name), Line(value)
	if folded {
		value = fold(len(indent)+len(name)+len(sign), value)
	}
	for _, part := range [...]string{indent, name, sign, value, "\n"} {
		_, _ = io.WriteString(w, part)
	}
}

// fold breaks a value that starts at column where Torque does, though never inside a character.
// Torque does not count the commas, so a line can be longer than foldColumn.
func fold(column int, value string) string {
	if column+len(value) < foldColumn {
		return value
	}
	var out strings.Builder
	for i, piece := range strings.Split(value, ",") {
		if i > 0 {
			out.WriteByte(',')
		}
		if piece == "" || column+len(piece) < foldColumn {
			out.WriteString(piece)
			column += len(piece)
			continue
		}
		if i > 0 {
			out.WriteString("\n\t")
			column = tabWidth + 1
		}
		for len(piece) > 0 {
			_, size := utf8.DecodeRuneInString(piece)
			out.WriteString(piece[:size])
			piece = piece[size:]
			column += size
			if column > foldColumn {
				out.WriteString("\n\t")
				column = tabWidth
			}
		}
	}
	return out.String()
}

// List writes an object as qmgr's list does.
func List(w io.Writer, kind api.Kind, object api.Object) {
	fmt.Fprintf(w, "%s %s\n", title(kind), object.Name)
	for _, a := range object.Attributes {
		label := a.Name + " = "
		fmt.Fprintf(w, "\t%s%s\n", label, hang(tabWidth+len(label), Line(dated(a))))
	}
	fmt.Fprintln(w)
}

// hang breaks a long list after commas, and lines the rest up under its start.
func hang(indent int, value string) string {
	pieces := strings.Split(value, ",")
	column := indent
	for i, piece := range pieces {
		column += len(piece) + 1
		if i > 0 && column >= listColumn {
			pieces[i] = "\n" + strings.Repeat(" ", indent) + strings.TrimLeft(piece, " ")
			column = indent + len(piece)
		}
	}
	return strings.Join(pieces, ",")
}
