package lsf

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/pbsgate/pbsgate/internal/base/text"
	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

const (
	wordsVersion = 1
	// maxNameBytes is LSF's bound on a job's name, and maxKeptBytes bounds each of the other words.
	maxNameBytes = 4094
	maxKeptBytes = 1000
)

// Words are those parts of a job that its neutral attributes do not give back as they were written. They are kept with
// the job, for bjobs to show.
type Words struct {
	Version int `json:"version"`
	// Name is without an array's indexes, and may hold blanks.
	Name api.Text `json:"name"`
	// These are the values of -g, -Jd, -R and -w.
	Group        api.Text `json:"group,omitempty"`
	Description  api.Text `json:"description,omitempty"`
	Requirements api.Text `json:"requirements,omitempty"`
	Dependency   api.Text `json:"dependency,omitempty"`
}

// WordsAttributes are those that [WordsOf] reads.
var WordsAttributes = []string{pbs.AttrDialect, pbs.AttrDialectWords}

// WordsOf returns a job's words. Of another dialect's job, or one with words of a newer form, they have only its name.
func WordsOf(job api.Job) Words {
	var w Words
	name := string(job.Name)
	if job.Attributes.Get(pbs.AttrDialect) != pbs.LSFDialect ||
		json.Unmarshal([]byte(job.Attributes.Get(pbs.AttrDialectWords)), &w) != nil || w.Version != wordsVersion {
		return Words{Name: job.Name}
	}
	// Another dialect's qalter may have renamed it.
	if submit.FitName(string(w.Name)) != name {
		w.Name = job.Name
	}
	return w
}

func (w Words) encode() string {
	w.Version = wordsVersion
	for _, word := range []*api.Text{&w.Group, &w.Description, &w.Requirements, &w.Dependency} {
		*word = api.Text(text.Shorten(string(*word), maxKeptBytes))
	}
	encoded, _ := json.Marshal(w) // No field can fail.
	return string(encoded)
}

// CutIndexes splits "name[1-10]%2" into "name" and "1-10%2". A text that ends in no such list is all name.
func CutIndexes(word string) (name, request string) {
	open, end := strings.LastIndexByte(word, '['), strings.LastIndexByte(word, ']')
	if open < 0 || end < open || end+1 < len(word) && word[end+1] != '%' {
		return word, ""
	}
	return word[:open], cmp.Or(word[open+1:end], " ") + word[end+1:]
}

// MatchesName reports whether a job's name fits a pattern, in which * stands for any text.
func MatchesName(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == name
	}
	rest, found := strings.CutPrefix(name, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if found {
			_, rest, found = strings.Cut(rest, part)
		}
	}
	return found && strings.HasSuffix(rest, parts[len(parts)-1])
}

func (j *job) setName(o submit.Option) header.Outcome {
	name, request := CutIndexes(o.Value())
	if len(name) > maxNameBytes {
		return header.Refuse("a name has at most %d bytes", maxNameBytes)
	}
	j.words.Name = api.Text(name)
	j.Set(pbs.AttrJobName, submit.FitName(name), o.Position)
	if request == "" {
		return header.Exact("the job's name")
	}
	indexes, _, err := pbs.ParseArrayRequest(request)
	if err != nil || indexes.Contains(0) {
		j.phrase.Words = "Bad job name"
		return header.Refuse("an array's indexes start at 1").Unless(err)
	}
	j.indexes = indexes
	j.Set(pbs.AttrArrayRequest, strings.ReplaceAll(request, " ", ""), o.Position)
	return header.Exact("the job's name, and an array of " + text.Count(indexes.Len(), "element"))
}

func (j *job) settleName(w work) {
	if j.words.Name != "" {
		return
	}
	name := cmp.Or(w.title, summary(w.script.Text), "NONAME")
	j.words.Name = api.Text(strings.ToValidUTF8(name[:min(len(name), pbs.MaxNameBytes)], "?"))
	j.Default(pbs.AttrJobName, submit.FitName(string(j.words.Name)))
}
