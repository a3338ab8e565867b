package output

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/home"
	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/client"
	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

const (
	awaitGo = "until [ -e go ]; do sleep 0.05; done; "
	// talks ends with more than one answer holds, and without a newline.
	talks = "printf 'one\\ntwo\\n'; echo oops >&2; " + awaitGo + "seq 100000; printf end"
	// talksRest is sh that prints what talks does after the gate.
	talksRest = "seq 100000; printf end"
)

// peeks each run talks in a folder of their own, with "-o out -e err" unless there are options.
var peeks = []struct {
	name, options, element string
	// afar submits and looks from a joined host.
	afar bool
	// out and err are what the two streams have before the gate, by default "one\ntwo" and "oops".
	out, err string
	// gone is why the output cannot be had after the job's end.
	gone string
}{
	{name: "a hidden file"},
	{name: "a folder that is missing", options: "-o a/b/out -e err"},
	{name: "joined streams", options: "-j oe -o out", out: "one\ntwo\noops", err: "one\ntwo\noops"},
	{name: "kept in the home folder", options: "-k oe"},
	{name: "an element", options: "-t 3 -o 'out.$PBS_JOBID' -e err", element: "[3]"},
	{name: "from a joined host", afar: true},
	{name: "removed at the end", options: "-R o -o out -e err", gone: "was removed as it asked"},
}

func checkPeek(t *testing.T, o testbed.Options) {
	s := start(t, o)
	login, _ := s.JoinSubmitHost()
	// A folder that a job makes lasts for its output.
	script := "trap 'mkdir -p a/b' EXIT; " + talks
	var ends []func()
	for i, tt := range peeks {
		there := fmt.Sprintf("mkdir -p case%d; cd case%[1]d; ", i)
		if tt.afar {
			there += "export " + home.Variable + "=" + string(login) + "; "
		}
		job := s.Must(there + "echo " + shellword.Quote(script) + ` | qsub -h -d "$PWD" ` +
			cmp.Or(tt.options, "-o out -e err"))
		id := strings.Replace(job, "[]", tt.element, 1)
		peek := there + "qpeek " + shellword.Quote(id)
		s.Expect(s.Run(peek), 170, "has not started")
		awaitFollower := s.inBackground(peek + " -f >followed")
		s.Must("qrls " + shellword.Quote(job))
		out := cmp.Or(tt.out, "one\ntwo")
		ends = append(ends, func() {
			s.awaitPrinted(peek+" -e", cmp.Or(tt.err, "oops"))
			s.awaitPrinted(peek, out)
			s.Equal(tt.name+": the last line", out[strings.LastIndex(out, "\n")+1:], s.Must(peek+" -n 1"))
			s.awaitPrinted(there+"cat followed", out)
			s.expectPrivate(id, login)

			s.Must(there + "touch go")
			awaitFollower()
			whole := fmt.Sprintf("<(echo %s; %s)", shellword.Quote(out), talksRest)
			s.Must(there + "cmp followed " + whole)
			s.Equal(tt.name+": the state when -f ends", "C", s.Attr(id, "job_state"))
			s.expectPrivate(id, login)
			if tt.gone != "" {
				s.Expect(s.Run(peek), 170, tt.gone)
				return
			}
			s.Must(peek + " | cmp - " + whole)
			s.Equal(tt.name+": the delivered last lines", "100000\nend", s.Must(peek+" -f -n 2"))
		})
	}
	for _, end := range ends {
		end()
	}
	s.checkPeekRefusals()
	s.checkPeekOfSpooledOutput()
	s.checkPeekAcrossRuns()
	s.checkFreshUsage()
}

// inBackground starts a snippet of the user's, and returns the function that waits for its success.
func (s site) inBackground(snippet string) (await func()) {
	cmd := s.Command(s.T.Context(), s.User, snippet)
	var said strings.Builder
	cmd.Stderr = &said
	s.Check(cmd.Start())
	return func() {
		s.T.Helper()
		if err := cmd.Wait(); err != nil {
			s.T.Fatalf("%s: %v: %s", snippet, err, &said)
		}
	}
}

func (s site) awaitPrinted(snippet, want string) {
	s.T.Helper()
	s.Until(fmt.Sprintf(`[ "$(%s)" = %s ]`, snippet, shellword.Quote(want)))
}

func (s site) expectPrivate(id string, login home.Dir) {
	s.T.Helper()
	if s.Personal() {
		return
	}
	peek := "qpeek " + shellword.Quote(id)
	for _, r := range []testbed.Result{
		s.RunOther(peek), s.RunOther(home.Variable + "=" + string(login) + " " + peek + " -f -e"), s.RunManager(peek),
	} {
		s.Expect(r, 159, "not permitted")
		s.Equal("what another user is shown", "", r.Stdout)
	}
}

func (s site) checkPeekRefusals() {
	array := shellword.Quote(s.Submit("true", "-h", "-t", "1-2"))
	s.Refused(s.Run("qpeek "+array), "name one of its elements")
	s.Expect(s.Run("qpeek 999"), 153, "Unknown Job Id")
	s.Expect(s.Run("qpeek -n -1 1"), 2, "illegal -n value")
	deleted := s.Submit("true", "-h")
	s.Expect(s.Run("qdel "+deleted+"; qpeek -f "+deleted), 170, "has ended without output")

	id := s.submitIn("tricks", "echo text; "+awaitGo, "-o out -e /dev/null")
	s.awaitPrinted("qpeek "+id, "text")
	s.Expect(s.Run("qpeek -e "+id), 170, "sends that output to /dev/null")
	hidden := s.Must("echo tricks/.*.OU")
	s.Must("echo secret >tricks/own; mv " + hidden + " tricks/real")
	for _, trick := range []string{"ln -s own", "ln -s /proc/self/status", "mkfifo", "mkdir"} {
		r := s.Run(fmt.Sprintf("rm -rf %s; %s %[1]s; qpeek %[3]s", hidden, trick, id))
		s.Expect(r, 170, "is not a plain file of")
		s.Equal("what "+trick+" shows", "", r.Stdout)
	}
	s.Must(fmt.Sprintf("rmdir %s; mv tricks/real %[1]s; chmod 0 %[1]s", hidden))
	s.Expect(s.Run("qpeek "+id), 170, "permission denied")
	s.Must("chmod 600 " + hidden + "; touch tricks/go")
	s.AwaitExit(id, "0")
	// A delivery follows a link at the destination, so qpeek does too, but only to a file of the owner's.
	s.Expect(s.Run("ln -sf /etc/passwd tricks/out; qpeek "+id), 170, "is not a plain file of")
}

// checkPeekOfSpooledOutput reads a stream whose folder cannot be written, and which is therefore kept.
func (s site) checkPeekOfSpooledOutput() {
	s.Must("mkdir -p spooled/shut")
	id := s.submitIn("spooled", "echo text; "+awaitGo+"echo more", "-h -o shut/out -e /dev/null")
	s.Must("chmod 500 spooled/shut; qrls " + id)
	defer s.Must("chmod 700 spooled/shut")
	s.awaitPrinted("qpeek "+id, "text")
	s.Must("touch spooled/go")
	s.AwaitExit(id, "0")
	s.Contains(s.Attr(id, "sched_hint"), "is kept as")
	s.Equal("the kept output", "text\nmore", s.Must("qpeek "+id))
}

// checkPeekAcrossRuns follows one job through a restart of the server and a rerun.
func (s site) checkPeekAcrossRuns() {
	id := s.submitIn("runs", "echo >>count; echo run $(wc -l <count); "+awaitGo+"echo end", "-r y -o out -e err")
	awaitFollower := s.inBackground("qpeek -f " + id + " >runs/followed")
	s.awaitPrinted("cat runs/followed", "run 1")
	s.Restart()
	s.Until("qmsg -O note " + id)
	s.awaitPrinted("cat runs/followed", "run 1\nnote")
	s.Must("qrerun " + id)
	s.awaitPrinted("qpeek "+id, "run 2")
	s.awaitPrinted("tail -n 1 runs/followed", "run 2")
	s.Must("touch runs/go")
	awaitFollower()
	s.Equal("what was followed", "run 1\nnote\nrun 2\nend\n", s.Read("runs/followed"))
}

func (s site) checkFreshUsage() {
	const mebibytes = 30
	hog := fmt.Sprintf("head -c %dM /dev/zero | tail -c %[1]dM | { head -c 1 >/dev/null; %s}", mebibytes, awaitGo)
	id := s.submitIn("usage", hog, "")
	samples := func() (samples []api.Sample) {
		server := client.New(s.State)
		defer server.Close()
		s.Check(s.Manager.Connect(func() error {
			reply, err := server.Samples(s.T.Context(), id)
			if err == nil {
				samples = reply.Samples
			}
			return err
		}))
		return samples
	}
	isLarge := func(sample api.Sample) bool { return sample.Memory >= mebibytes<<20 }
	testbed.Eventually(s.T, "a sample has the memory", func() bool { return slices.ContainsFunc(samples(), isLarge) })
	s.Until("qstat -f " + id + " | grep -q 'resources_used.cput = '")
	testbed.Eventually(s.T, "qstat has the job's memory", func() bool { return s.UsedKiB(id) >= mebibytes<<10 })
	s.Must("touch usage/go")
	s.AwaitExit(id, "0")
	s.Equal("whether the finished job has that sample", true, slices.ContainsFunc(samples(), isLarge))
}

func TestPeekWhenANodeOrFolderDoesNotAnswer(t *testing.T) {
	s := start(t, testbed.Options{Nodes: "n1 np=4\n"})
	s.NeedOther()
	id := s.submitIn("hung", "echo text; cd ..; "+awaitGo+"echo more", "-o out -e /dev/null")
	others := s.MustAs(s.Other, "echo 'echo text; sleep 300' | qsub")
	awaitFollower := s.inBackground("qpeek -f " + id + " >followed")
	s.awaitPrinted("cat followed", "text")

	s.Kill(s.PID(s.State.NodePIDFile("n1")), syscall.SIGKILL)
	s.Refused(s.Run("qpeek "+id), "n1 does not answer")
	s.Up()
	s.Must("touch go")
	awaitFollower()
	s.Equal("what was followed", "text\nmore\n", s.Read("followed"))

	testbed.Hang(t, s.Path("hung"))
	awaitHung := s.inBackground("for i in $(seq 8); do qpeek " + id + " 2>>said & done; wait")
	testbed.Eventually(t, "the other user sees their output", func() bool {
		return s.RunOther("qpeek "+others).Stdout == "text\n"
	})
	awaitHung()
	s.Equal("what is said", strings.Repeat("qpeek: the output's folder does not answer\n", 8), s.Read("said"))
}
