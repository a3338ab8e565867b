package lsf

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/internal/client/dialects/internal/header"
	"github.com/pbsgate/pbsgate/internal/client/submit"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
)

// describesJob reports whether a variable belongs to the job inside which bsub runs.
func describesJob(name string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return slices.ContainsFunc([]string{"LSB_JOB", "LSB_DJOB_"}, starts) || slices.Contains([]string{
		"LSB_BATCH_JID", "LSB_QUEUE", "LSB_PROJECT_NAME", "LSB_SUB_HOST", "LSB_SUB_USER", "LSB_HOSTS", "LSB_MCPU_HOSTS",
		"LSB_MAX_NUM_PROCESSORS", "LSB_INPUTFILE", "LSB_OUTPUTFILE", "LSB_ERRORFILE", "LSB_INTERACTIVE", "LS_SUBCWD",
		"LS_EXECCWD", "TMPDIR", "HOSTNAME",
	}, name)
}

// chooseVariables reads -env: "none", "all, ~NAME, NAME=VALUE", or "NAME, NAME=VALUE".
func (j *job) chooseVariables(o submit.Option) header.Outcome {
	entries := splitOutsideQuotes(o.Value())
	var dropped []string
	for _, entry := range entries {
		if name, found := strings.CutPrefix(entry, "~"); found {
			dropped = append(dropped, name)
		}
	}
	if slices.ContainsFunc(entries, func(entry string) bool { return strings.EqualFold(entry, "all") }) {
		j.ExportAll(func(name string) bool { return describesJob(name) || slices.Contains(dropped, name) })
	}
	for _, entry := range entries {
		name, value, assigned := strings.Cut(entry, "=")
		name = strings.TrimSpace(name)
		switch {
		case name == "" || strings.ContainsAny(name, " \t"):
			return header.Refuse("write all or none, and NAME, NAME=VALUE or ~NAME, with commas between them")
		case assigned:
			j.Export(name, unquote(strings.TrimSpace(value)))
		case !describesJob(name):
			j.Inherit(name)
		}
	}
	return header.Exact("the job's variables")
}

func splitOutsideQuotes(list string) (entries []string) {
	var quote rune
	for entry := range strings.FieldsFuncSeq(list, func(r rune) bool {
		if r == quote {
			quote = 0
		} else if quote == 0 && (r == '\'' || r == '"') {
			quote = r
		}
		return r == ',' && quote == 0
	}) {
		entries = append(entries, strings.TrimSpace(entry))
	}
	return entries
}

func unquote(word string) string {
	if len(word) >= 2 && word[0] == word[len(word)-1] && (word[0] == '\'' || word[0] == '"') {
		return word[1 : len(word)-1]
	}
	return word
}

func (j *job) settleVariables() {
	if !j.has("-env") && !j.has("-L") {
		j.ExportAll(describesJob)
	}
	j.Export("LS_SUBCWD", j.In.Dir)
	j.Export("LSB_PROJECT_NAME", cmp.Or(string(j.Get(pbs.AttrProject).Value), "default"))
	if j.words.Group != "" {
		j.Export("LSB_JOBGROUP", string(j.words.Group))
	}
	if j.has("-I") {
		j.Export("LSB_INTERACTIVE", "Y")
	}
	fullID := pbs.MarkNumber
	if j.indexes == nil {
		j.Export("LSB_JOBNAME", string(j.words.Name))
	} else {
		const index = "[" + pbs.MarkIndex + "]"
		fullID += index
		j.Define("LSB_JOBNAME", pbs.Literal(strings.ReplaceAll(submit.FitName(string(j.words.Name)), ";", "_"))+index)
		last := j.indexes[len(j.indexes)-1]
		j.Export("LSB_JOBINDEX_END", strconv.FormatInt(last.Last, 10))
		j.Export("LSB_JOBINDEX_STEP", strconv.FormatInt(last.Step, 10))
	}
	for _, v := range [][2]string{
		{"LSB_JOBID", pbs.MarkNumber}, {"LSB_BATCH_JID", fullID}, {"LSB_JOBINDEX", pbs.IndexOr("0")},
		{"LSB_QUEUE", pbs.MarkQueue}, {"LSB_SUB_HOST", pbs.MarkSubmitHost}, {"LSB_SUB_USER", pbs.MarkUser},
		{"LSB_DJOB_NUMPROC", pbs.MarkSlots}, {"LSB_MAX_NUM_PROCESSORS", pbs.MarkSlots}, {"LSB_HOSTS", pbs.MarkSlotHosts},
		{"LSB_MCPU_HOSTS", pbs.MarkHostSlots}, {"LSB_DJOB_HOSTFILE", pbs.MarkSlotFile},
		{"LSB_DJOB_RANKFILE", pbs.MarkSlotFile}, {"LS_EXECCWD", pbs.MarkStartDir}, {"HOSTNAME", pbs.MarkHost},
	} {
		j.Define(v[0], v[1])
	}
}
