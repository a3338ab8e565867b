package header

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// Plain returns the text of a template without its marks, and whether it had none.
func Plain(template string) (text string, isPlain bool) {
	var kept strings.Builder
	isPlain = true
	for piece, isMark := range pbs.Pieces(template) {
		if isMark {
			isPlain = false
		} else {
			kept.WriteString(piece)
		}
	}
	return kept.String(), isPlain
}

// ShellWords quotes templates for sh. Each mark becomes a variable that the job is given.
func (j *Job) ShellWords(templates ...string) string {
	words := make([]string, len(templates))
	for i, template := range templates {
		var word strings.Builder
		for piece, isMark := range pbs.Pieces(template) {
			if !isMark {
				word.WriteString(shellword.Quote(piece))
				continue
			}
			name := "PBSGATE_JOB_" + strings.ToUpper(strings.Trim(piece, "%{}"))
			if !slices.Contains(j.variables, name+"="+piece) {
				j.Define(name, piece)
			}
			word.WriteString(`"$` + name + `"`)
		}
		words[i] = cmp.Or(word.String(), "''")
	}
	return strings.Join(words, " ")
}

// Launcher returns the script of a job that runs a program with arguments, all of them templates.
func (j *Job) Launcher(file string, command []string) submit.Script {
	return submit.Script{Name: file, Text: []byte("#!/bin/sh\nexec " + j.ShellWords(command...) + "\n")}
}
