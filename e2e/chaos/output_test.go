package chaos

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// saysCut matches a comment that owns up to lost output.
var saysCut = regexp.MustCompile(`(?i)\b(output|stdout|stderr)\b.*\b(cut|lost)\b`)

// keptAs finds the paths in a job's sched_hint.
var keptAs = regexp.MustCompile(`kept as [^:\s]+:(/[^;\s]+)`)

// stream is one of the two that each job writes.
type stream struct{ word, folder, label string }

var streams = []stream{{"output", "o", "stdout"}, {"errors", "e", "stderr"}}

// want is all that the job writes to the stream.
func (s stream) want(j job) string {
	text := []byte(s.word + " of " + j.name + "\n")
	for line := range j.of.lines[s.folder] {
		text = append(strconv.AppendInt(text, int64(line+1), 10), '\n')
	}
	return string(text)
}

func (j shownJob) keptPaths() (paths []string) {
	for _, match := range keptAs.FindAllStringSubmatch(j.Hint, -1) {
		paths = append(paths, match[1])
	}
	return paths
}

// fate is what became of a stream.
type fate int

const (
	lostInSilence fate = iota
	delivered
	// kept is a stream that is whole where qstat says.
	kept
	// saidCut is one whose loss both the comment and the accounting log tell of.
	saidCut
)

func (e *evidence) fateOf(j job, s stream) fate {
	want, shown := s.want(j), e.shown[j.name]
	isWhole := func(path string) bool {
		// A run that was preempted leaves what it had written in front.
		return e.files[path] == want || (len(e.runs[j.name]) > 1 && strings.HasSuffix(e.files[path], want))
	}
	named := func(s stream) bool { return strings.Contains(shown.Comment, s.label) }
	accounted := slices.ContainsFunc(e.records[j.name],
		func(record string) bool { return field(record, "output_lost") != "" })
	switch {
	case isWhole(s.folder + "/" + j.name):
		return delivered
	case slices.ContainsFunc(shown.keptPaths(), isWhole):
		return kept
	case accounted && saysCut.MatchString(shown.Comment) && (named(s) || !slices.ContainsFunc(streams, named)):
		return saidCut
	}
	return lostInSilence
}

func (e *evidence) flawsInOutput(j job) (flaws []string) {
	if e.endingOf(j) != completed || len(e.runs[j.name]) == 0 {
		return nil
	}
	for _, s := range streams {
		got, exists := e.files[s.folder+"/"+j.name]
		switch fate := e.fateOf(j, s); {
		case fate == saidCut && !e.met(e.exposureOf(j), outputFull, spoolFull):
			flaws = append(flaws, fmt.Sprintf("had its %s cut, though no disk was full: %s", s.word, e.shown[j.name].Comment))
		case fate != lostInSilence:
		case !exists:
			flaws = append(flaws, fmt.Sprintf("has no file for its %s, without a word", s.word))
		default:
			const format = "has %d bytes that are not the %d of its %s, without a word: %.40q"
			flaws = append(flaws, fmt.Sprintf(format, len(got), len(s.want(j)), s.word, got))
		}
	}
	return flaws
}

func (e *evidence) outputSummary() string {
	fates := map[fate]int{}
	for _, j := range e.jobs() {
		if e.shown[j.name].State != "C" || e.endingOf(j) != completed {
			continue
		}
		for _, s := range streams {
			fates[e.fateOf(j, s)]++
		}
	}
	return fmt.Sprintf("streams: %d delivered whole, %d kept whole, %d said to be cut, %d lost in silence",
		fates[delivered], fates[kept], fates[saidCut], fates[lostInSilence])
}

func TestFailedStartMakesNoFileThatAHungFolderCouldKeep(t *testing.T) {
	s := newSite(t, plan{servers: 1, faults: []family{sickNodes}})
	node := s.sickly()
	s.installScript(string(node.home)+"/mom_priv/prologue", "exit 2")
	s.Until("qstat -B")
	s.Must("mkdir quiet && touch -d @1 quiet")
	s.Submit("true", "-l", "nodes="+node.name, "-j", "oe", "-o", "quiet/out")
	s.Until("pbsnodes " + node.name + " | grep 'prologue exited'")
	s.Equal("when the folder last changed", "1", s.Must("stat -c %Y quiet"))
}
