package htcondor

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
)

func (j *job) universe(o option) outcome {
	if strings.EqualFold(o.Value(), "vanilla") {
		return header.Exact("one process on one host")
	}
	return header.Refuse("only the vanilla universe is read")
}

func (j *job) shouldTransfer(o option) outcome {
	switch strings.ToUpper(o.Value()) {
	case "NO", "IF_NEEDED":
		return header.Exact("the job reads and writes its files in place")
	case "YES":
		return header.Refuse(noTransfer)
	}
	return header.Refuse("write NO or IF_NEEDED")
}

func (j *job) readArguments(option) outcome {
	var err error
	if strings.HasPrefix(j.template, `"`) {
		j.arguments, err = quotedWords(j.template)
	} else {
		j.arguments = strings.Fields(strings.ReplaceAll(j.template, `\"`, `"`))
		if strings.Count(j.template, `"`) > strings.Count(j.template, `\"`) {
			err = errors.New(`put the whole value in double quotes, and a word that holds blanks in single ones`)
		}
	}
	return header.Exact("the program's arguments").Unless(err)
}

// quotedWords splits a value in double quotes. Single quotes group, and a doubled quote of either kind is a plain one.
func quotedWords(value string) (words []string, err error) {
	inner, closed := strings.CutSuffix(value[1:], `"`)
	if !closed || strings.Contains(strings.ReplaceAll(inner, `""`, ""), `"`) {
		return nil, errors.New("the value must end with its double quote; write two for one inside it")
	}
	inner = strings.ReplaceAll(inner, `""`, `"`) + " "
	var word strings.Builder
	quoted, started := false, false
	for i := 0; i < len(inner); i++ {
		switch c := inner[i]; {
		case quoted && strings.HasPrefix(inner[i:], "''"):
			word.WriteByte(c)
			i++
		case c == '\'':
			quoted, started = !quoted, true
		case quoted || c != ' ' && c != '\t':
			word.WriteByte(c)
			started = true
		case started:
			words, started = append(words, word.String()), false
			word.Reset()
		}
	}
	if quoted {
		return nil, errors.New("a single quote is never closed")
	}
	return words, nil
}

func (j *job) environment(option) outcome {
	entries := strings.Split(j.template, ";")
	if strings.HasPrefix(j.template, `"`) {
		var err error
		if entries, err = quotedWords(j.template); err != nil {
			return header.Refuse("%v", err)
		}
	}
	for _, entry := range entries {
		name, value, assigns := strings.Cut(entry, "=")
		if !assigns && strings.TrimSpace(entry) != "" {
			return header.Refuse(`write A=1;B=2, or "A=1 B='x y'"`)
		}
		if err := j.Assign(strings.TrimSpace(name), value); assigns && err != nil {
			return header.Refuse("%v", err)
		}
	}
	return header.Exact("the variables that the job gets")
}

// getenv takes true, false, or patterns of names, of which those behind ! are left out.
func (j *job) getenv(o option) outcome {
	patterns := strings.FieldsFunc(o.Value(), isSeparator)
	if all, err := header.Bool(o.Value()); err == nil && !all {
		return header.Exact("this is the default")
	} else if err == nil || !slices.ContainsFunc(patterns, func(p string) bool { return p[0] != '!' }) {
		patterns = append(patterns, "*")
	}
	j.ExportAll(func(name string) bool {
		wanted := false
		for _, pattern := range patterns {
			pattern, unwanted := strings.CutPrefix(pattern, "!")
			matches, _ := path.Match(pattern, name) // A bad pattern matches nothing.
			if matches && unwanted {
				return true
			}
			wanted = wanted || matches
		}
		return !wanted
	})
	return header.Exact("the job gets the submitter's variables")
}

// seconds reads a number, or a product such as 2*60*60.
func seconds(text string) (time.Duration, bool) {
	const most = 1 << 31
	product := uint64(1)
	for factor := range strings.SplitSeq(text, "*") {
		n, err := strconv.ParseUint(strings.Trim(factor, `() "`), 10, 31)
		if product *= n; err != nil || product > most {
			return 0, false
		}
	}
	return time.Duration(product) * time.Second, true
}

func (j *job) runtime(o option) outcome {
	limit, ok := seconds(o.Value())
	if !ok {
		return header.Refuse("write a number of seconds")
	}
	return j.TimeLimit(o, "walltime", limit)
}

// flavour reads CERN's names for time limits.
func (j *job) flavour(o option) outcome {
	const day = 24 * time.Hour
	limit, known := map[string]time.Duration{
		"espresso": 20 * time.Minute, "microcentury": time.Hour, "longlunch": 2 * time.Hour, "workday": 8 * time.Hour,
		"tomorrow": day, "testmatch": 3 * day, "nextweek": 7 * day,
	}[strings.ToLower(unquoted(o).Value())]
	if !known {
		return header.Refuse("there is no such flavour; write +MaxRuntime = SECONDS")
	}
	return j.TimeLimit(o, "walltime", limit)
}

// runsTooLong matches the usual way to limit a job's time, once it has lost its blanks and brackets.
var runsTooLong = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		`(?i)^JobStatus==2&&(?:time|CurrentTime)-(?:EnteredCurrentStatus|JobCurrentStartDate)>=?(.*)$`)
})

func (j *job) periodicRemove(o option) outcome {
	bare := strings.NewReplacer(" ", "", "\t", "", "(", "", ")", "").Replace(o.Value())
	if match := runsTooLong().FindStringSubmatch(bare); match != nil {
		if limit, ok := seconds(match[1]); ok {
			return j.TimeLimit(o, "walltime", limit)
		}
	}
	return onlyIf("false", "HTCondor's policies are not evaluated; for a time limit, write +MaxRuntime = SECONDS")(j, o)
}
