package slurm

import (
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/translate"
)

// noIndex is what Slurm puts for %a outside an array.
const noIndex = "4294967294"

func stream(attribute string) func(*job, submit.Option) header.Outcome {
	return func(j *job, o submit.Option) header.Outcome {
		j.streams[attribute] = o
		return j.Stream(o, attribute, pbs.Literal(o.Value()))
	}
}

// nameFiles comes after the last directive, because %j depends on whether the job is an array.
func (j *job) nameFiles() {
	j.Default(pbs.AttrOutputPath, "slurm-"+j.ownID()+".out")
	if _, given := j.streams[pbs.AttrErrorPath]; !given {
		j.Default(pbs.AttrJoinPath, "oe")
	}
	// Slurm has made missing folders since version 23.02.
	j.Default(pbs.AttrMakeFolders, "oe")
	for _, attribute := range []string{pbs.AttrInputPath, pbs.AttrOutputPath, pbs.AttrErrorPath} {
		o, given := j.streams[attribute]
		if !given {
			continue
		}
		template, padded := j.template(o.Value())
		j.Set(attribute, template, o.Position)
		if padded {
			j.Note(o, translate.Approximated, translate.Reinterpreted.Because("numbers in the name get no leading zeros"))
		}
	}
}

// template turns a file pattern of sbatch's into marks, and reports whether it asks for leading zeros.
func (j *job) template(pattern string) (template string, padded bool) {
	if strings.EqualFold(pattern, "none") {
		return "/dev/null", false
	}
	if strings.Contains(pattern, `\`) {
		return pbs.Literal(strings.ReplaceAll(pattern, `\`, "")), false
	}
	marks := map[byte]string{
		'%': "%%", 'A': pbs.MarkNumber, 'a': pbs.IndexOr(noIndex), 'j': j.ownID(), 'J': j.ownID(), 'N': pbs.MarkHost,
		'n': "0", 't': "0", 's': "batch", 'u': pbs.MarkUser, 'x': pbs.MarkName,
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(pattern, "%")
		out.WriteString(before)
		if !found {
			return out.String(), padded
		}
		letter := strings.TrimLeft(after, "0123456789")
		if letter == "" || marks[letter[0]] == "" {
			out.WriteString("%%")
			pattern = after
			continue
		}
		out.WriteString(marks[letter[0]])
		pattern, padded = letter[1:], padded || len(letter) < len(after)
	}
}
