package bench

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

var (
	elements = flag.Int("elements", 200_000, "the elements on which LargeArray acts")
	parents  = flag.Int("parents", 5000, "the dependencies of the larger fan-in of FanIn")
)

// qsubsDuring runs a snippet as the user, while the other user runs one qsub after another. It returns the seconds
// that the snippet took, and the milliseconds of each qsub in rising order.
func (s *site) qsubsDuring(snippet string) (took float64, millis []float64) {
	other := s.Other
	if s.Personal() {
		other = s.User
	}
	loop := s.Command(s.T.Context(), other, fmt.Sprintf(`set -e
		while :; do
			t=%s; qsub -h <<<true >/dev/null; echo $((%[1]s - t))
			if read -t 0; then exit; fi
		done`, microseconds))
	var times strings.Builder
	loop.Stdout = &times
	stop, err := loop.StdinPipe()
	s.Check(err)
	s.Check(loop.Start())
	took = seconds(func() { s.sh("%s", snippet) })
	s.Check(stop.Close())
	s.Check(loop.Wait())
	for _, micros := range s.numbers(times.String()) {
		millis = append(millis, micros/1000)
	}
	slices.Sort(millis)
	return took, millis
}

func BenchmarkLargeArray(b *testing.B) {
	s := newSite(b, testbed.Options{})
	s.Manage("pbsnodes -o n1 n2")
	s.prelude = "set -f\n"
	all := fmt.Sprintf("-t 1-%d ", *elements)
	submit := "qsub " + all + "-i 60000 -F " + strings.Repeat("x", 60_000) + " true.sh >id"
	heading("Another user's qsub, during each command on an array of %d with 60 KB of arguments", *elements)
	for _, step := range []struct{ name, snippet string }{
		{"qsub -i 60000", submit},
		{"qhold -t", "qhold " + all + "$(<id)"},
		{"qalter -t", "qalter -p 5 " + all + "$(<id)"},
		{"qrls -t", "qrls " + all + "$(<id)"},
		{"qdel", "qdel $(<id)"},
	} {
		took, millis := s.qsubsDuring(step.snippet)
		show(step.name+": seconds", took)
		show(step.name+": median qsub_ms", millis[len(millis)/2])
		show(step.name+": slowest qsub_ms", slices.Max(millis), atMost(200, ""))
		show(step.name+": server_rss_mb", s.residentMB(s.State.PIDFile()))
	}
}

// millisPerParent is what the server spends on a job with that many parents, each of which ends in a commit of its own.
func millisPerParent(b *testing.B, count int) float64 {
	q := newBacklog(b, testbed.Options{})
	q.sh("flood -clients %d -jobs %d -held; qselect >parents", apiClients, count)
	before := q.cpuSeconds(q.State.PIDFile())
	child := q.sh("qsub -W depend=afterany:$(paste -sd: parents) true.sh")
	q.sh("head -n -1 parents | xargs -n 1 qdel")
	q.Equal("the state before the last parent ends", "H", q.Attr(child, "job_state"))
	q.sh("qdel $(tail -n 1 parents)")
	q.Await("Q", child)
	return 1000 * (q.cpuSeconds(q.State.PIDFile()) - before) / float64(count)
}

func BenchmarkFanIn(b *testing.B) {
	few, many := *parents/10, *parents
	perFew, perMany := millisPerParent(b, few), millisPerParent(b, many)
	heading("The server's CPU time for a job whose parents end one at a time")
	show(fmt.Sprintf("ms for each of %d parents", few), perFew)
	show(fmt.Sprintf("ms for each of %d parents", many), perMany, atMost(1.5*perFew, fmt.Sprintf("1.5 x that of %d", few)))
}
