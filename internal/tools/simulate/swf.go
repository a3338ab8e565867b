package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/pbsgate/pbsgate/backends"
	"github.com/pbsgate/pbsgate/internal/base/logfile"
	"github.com/pbsgate/pbsgate/translate"
)

// The fields of a line in the Standard Workload Format, version 2.2.
const (
	swfNumber = iota
	swfSubmit
	swfWait
	swfRun
	swfProcessors
	_ // CPU time
	_ // memory used
	swfAskedProcessors
	swfAskedTime
	swfAskedMemory // in KiB for each processor
	swfStatus
	swfUser
	swfGroup
	_ // program
	swfQueue
	_ // partition
	_ // preceding job
	_ // think time
	swfFields
)

const (
	// Lines with a status in this range are the parts of a job that also has a line as a whole.
	swfFirstPartial, swfLastPartial = 2, 4
	// swfLargest keeps sums of times within a Duration.
	swfLargest = 1 << 32
)

type swfLine [swfFields]int64

type swfReader struct {
	trace    *Trace
	progress *Progress
	// These come from the header. began is that of the file being read.
	began, maxProcs, maxNodes int64
}

func recognizeSWF(head string) bool {
	for _, line := range strings.FieldsFunc(head, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if _, err := parseSWF(line); err == nil || strings.HasPrefix(strings.ReplaceAll(line, " ", ""), ";MaxProcs:") {
			return true
		}
	}
	return false
}

func parseSWF(text string) (line swfLine, err error) {
	words := strings.Fields(text)
	if len(words) != swfFields {
		return line, fmt.Errorf("the line has %d fields, not %d", len(words), swfFields)
	}
	for i, word := range words {
		value, err := strconv.ParseFloat(word, 64)
		if inRange := value >= unknown && value < swfLargest; err != nil || !inRange {
			return line, fmt.Errorf("field %d is %.40q, not a number from -1 to %d", i+1, word, int64(swfLargest-1))
		}
		line[i] = int64(math.Round(value))
	}
	return line, nil
}

func (r *swfReader) read(f *logfile.File) {
	r.began = 0
	for number, text := range f.Lines() {
		var err error
		if comment, isComment := strings.CutPrefix(text, ";"); isComment {
			err = r.header(comment)
		} else {
			err = r.job(f.Path, number, text)
		}
		if err != nil {
			f.Reject(number, err)
		}
	}
}

func (r *swfReader) header(comment string) error {
	key, value, _ := strings.Cut(comment, ":")
	key = strings.TrimSpace(key)
	places := map[string]*int64{"unixstarttime": &r.began, "maxprocs": &r.maxProcs, "maxnodes": &r.maxNodes}
	place := places[strings.ToLower(key)]
	// The sizes of partitions may follow the number, in brackets.
	words := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(" \t(", r) })
	if place == nil || len(words) == 0 || words[0] == "-1" {
		return nil
	}
	n, err := strconv.ParseUint(words[0], 10, 32)
	if err != nil {
		return fmt.Errorf("%s is %.40q, not a whole number below %d", key, words[0], int64(swfLargest))
	}
	*place = max(*place, int64(n))
	return nil
}

func (r *swfReader) job(file string, number int, text string) error {
	line, err := parseSWF(text)
	if err != nil {
		return err
	}
	t, cores := r.trace, cmp.Or(max(line[swfAskedProcessors], 0), line[swfProcessors])
	switch status := line[swfStatus]; {
	case line[swfSubmit] == unknown:
		return errors.New("the job has no submit time")
	case status >= swfFirstPartial && status <= swfLastPartial:
		t.leftOut.add(1, "lines for a part of a job, left out")
	case line[swfRun] == unknown || cores <= 0:
		t.leftOut.add(1, "jobs without a run time or processors, left out")
	default:
		asked := []translate.Resource{{Name: "procs", Value: strconv.FormatInt(cores, 10)}}
		if memory := line[swfAskedMemory]; memory > 0 {
			asked = append(asked, translate.Resource{Name: "pmem", Value: strconv.FormatInt(memory, 10) + "kb"})
		}
		t.jobs = append(t.jobs, job{
			id:     strconv.FormatInt(line[swfNumber], 10),
			file:   file,
			line:   number,
			demand: t.ask(int(cores), asked...),
			who: t.person(backends.Credentials{
				User: line.name("u", swfUser), Group: line.name("g", swfGroup), Queue: line.name("q", swfQueue),
			}),
			submit:   r.began + line[swfSubmit],
			walltime: max(line[swfAskedTime], 0),
			ran:      line[swfRun],
			waited:   line[swfWait],
		})
		r.progress.read.Add(1)
	}
	return nil
}

// name makes a name that qmgr takes from a number.
func (l *swfLine) name(prefix string, field int) string {
	if l[field] == unknown {
		return "unknown"
	}
	return prefix + strconv.FormatInt(l[field], 10)
}

func (r *swfReader) finish() {
	t := r.trace
	cores := cmp.Or(r.maxProcs, r.maxNodes)
	t.nodesFrom = "inferred from the trace's header"
	if cores == 0 {
		cores, t.nodesFrom = peakCores(t.jobs), "inferred from the most cores that the trace's jobs held at once"
	}
	// The format's jobs take any cores anywhere, so how these are split into nodes matters little.
	nodes := min(max(r.maxNodes, (cores+maxNodeCores-1)/maxNodeCores), cores, maxNodes)
	t.nodes = uniformNodes(int(nodes), int(cores/nodes))
	for i := range cores % nodes {
		t.nodes[i].Cores++
	}
}

// peakCores is at least the width of the widest job, even where the trace has no waits.
func peakCores(jobs []job) (peak int64) {
	type change struct{ at, cores int64 }
	var changes []change
	for _, j := range jobs {
		cores := int64(j.demand.held)
		peak = max(peak, cores)
		if j.waited != unknown {
			changes = append(changes, change{j.submit + j.waited, cores}, change{j.submit + j.waited + j.ran, -cores})
		}
	}
	slices.SortFunc(changes,
		func(a, b change) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.cores, b.cores)) })
	var held int64
	for _, c := range changes {
		held += c.cores
		peak = max(peak, held)
	}
	return peak
}
