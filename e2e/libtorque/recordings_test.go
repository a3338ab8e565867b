package libtorque

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/dis"
	"github.com/pbsgate/pbsgate/internal/base/unixsock"
	"github.com/pbsgate/pbsgate/internal/testbed"
	"github.com/pbsgate/pbsgate/internal/testbed/recording"
)

// Of the attributes that Torque sent, these must be there with any value.
var varying = strings.Fields(`ctime mtime qtime etime start_time comp_time session_id total_runtime Walltime.Remaining
	resources_used.cput resources_used.mem resources_used.vmem resources_used.walltime exec_host`)

// These need not be there. They describe Torque's own daemons, or are in its own words.
var torquesOwn = strings.Fields(`exec_port job_radix request_version hashname hop_count queue_rank substate comment
	resources_used.energy_used mom_service_port mom_manager_port status acl_hosts log_events mail_from node_check_rate
	tcp_timeout job_stat_rate poll_jobs down_on_error mom_job_sync net_counter moab_array_compatible nppcu
	timeout_for_job_delete timeout_for_job_requeue note_append_on_error resources_assigned.nodect Resource_List.neednodes`)

// replayer plays the client's side of recordings, and holds the replies to Torque's.
type replayer struct {
	*site
	played map[string]bool
	// local turns the recorded site's names into this one's.
	local *strings.Replacer
}

func encoded(text string) string {
	var m dis.Message
	m.Text(text)
	return string(m)
}

// play replays a recording, and does not compare the attributes or the "names" that are given as different.
func (r *replayer) play(as testbed.Account, name string, different ...string) {
	r.T.Helper()
	r.played[name] = true
	events, err := recording.Read(filepath.Join("testdata", name+".txt"))
	r.Check(err)
	// A user's name in a request's header stays as it was recorded, since it must mean nothing.
	asUser := strings.NewReplacer("User_List+0+5alice", "User_List+0"+encoded(r.User.Name),
		"User_List+1+0+5alice", "User_List+1+0"+encoded(r.User.Name))
	conns := map[int]*client{}
	for _, e := range events {
		c := conns[e.Conn]
		switch {
		case e.Verb == recording.Open && e.Data == "auth":
			conns[e.Conn] = r.wrap(unixsock.Dial(r.socket))
		case e.Verb == recording.Open && e.Data == "batch":
			conns[e.Conn] = r.dial(as)
		case e.Verb == recording.Sent:
			c.send(asUser.Replace(e.Data))
		case e.Verb == recording.Received && c.LocalAddr().Network() == "unix":
			answer, err := io.ReadAll(c.Conn)
			r.Check(err)
			r.Equal(name+": trqauthd's answer", r.local.Replace(e.Data), string(answer))
		case e.Verb == recording.Received:
			want, err := readReply(dis.NewReader(strings.NewReader(e.Data)))
			r.Check(err)
			r.compare(name, want, c.receive(), different)
		case e.Verb == recording.EOF:
			c.awaitHangUp()
		case e.Verb == recording.Close:
			r.Check(c.Close())
		}
	}
}

func (r *replayer) compare(name string, want, got reply, different []string) {
	r.T.Helper()
	const locateReply = 8
	if want.Kind == locateReply {
		want.Text = net.JoinHostPort(r.doorHost(), fmt.Sprint(r.port))
	} else if want.Code != 0 {
		// The detail is in our own words.
		want.Text, _, _ = strings.Cut(want.Text, " MSG=")
		got.Text, _, _ = strings.Cut(got.Text, " MSG=")
	}
	if slices.Contains(different, "names") {
		want.Names, want.Attributes = got.Names, got.Attributes
	}
	for i := range min(len(want.Attributes), len(got.Attributes)) {
		shared := map[string]string{}
		for attribute, value := range want.Attributes[i] {
			ours, present := got.Attributes[i][attribute]
			switch {
			case slices.Contains(torquesOwn, attribute), slices.Contains(different, attribute):
				value = ours
			case slices.Contains(varying, attribute) && present:
				value = ours
			case attribute == "Variable_List":
				value, ours = sorted(r.local.Replace(value)), sorted(ours)
			default:
				value = r.local.Replace(value)
			}
			want.Attributes[i][attribute], shared[attribute] = value, ours
		}
		got.Attributes[i] = shared
	}
	r.Equal(name, want, got)
}

func sorted(variables string) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(variables, ",")), ",")
}

// doorHost is the server's name only where that leads to the door.
func (s *site) doorHost() string {
	if addresses, _ := net.LookupHost(testbed.Host); slices.Contains(addresses, "127.0.0.1") {
		return testbed.Host
	}
	return "localhost"
}

func newReplayer(s *site) *replayer {
	host, err := os.Hostname()
	s.Check(err)
	return &replayer{s, map[string]bool{}, strings.NewReplacer(
		"4|head|15001|", fmt.Sprintf("%d|%s|%d|", len(s.doorHost()), s.doorHost(), s.port),
		"alice@head", s.User.Name+"@"+host, "head:/", host+":/", "PBS_O_HOST=head", "PBS_O_HOST="+host,
	)}
}

// TestRecordings goes through the run from which the recordings were made, with the same job numbers.
func TestRecordingsNativelyAndOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, func(c *testbed.Cluster) {
		r := newReplayer(openSite(c))
		r.firstJob()
		r.administration()
		r.submissions()
		all, err := filepath.Glob("testdata/*.txt")
		c.Check(err)
		for _, path := range all {
			name := strings.TrimSuffix(filepath.Base(path), ".txt")
			if !r.played[name] && !c.Personal() && c.Slurm == nil && !slices.Contains(playedElsewhere, name) {
				c.T.Errorf("%s was not played", name)
			}
		}
	})
}

var playedElsewhere = []string{"qsub-interactive", "error-at-commit", "pbs-drmaa"}

// ofThisSite name the user, the group and the host by themselves.
var ofThisSite = []string{"euser", "egroup", "submit_host"}

func (r *replayer) firstJob() {
	user := r.User
	for _, name := range []string{"auth-daemon", "qstat-empty", "qstat-queues", "qsub", "qstat-jobs", "qstat-user",
		"qstat-full-held", "qselect", "qalter"} {
		r.play(user, name, ofThisSite...)
	}
	if !r.Personal() {
		r.play(r.Other, "error-permission")
		r.play(user, "error-qmgr")
	}
	r.play(user, "qrls")
	r.Await("R", "0")
	if r.Slurm == nil {
		r.Until("qstat -f 0 | grep session_id")
		r.play(user, "qstat-full-running", ofThisSite...)
		r.play(r.Manager, "qstat-full-manager", ofThisSite...)
		r.play(user, "pbsnodes")
	}
	if r.Slurm == nil && !r.Personal() {
		// Arguments can hold secrets, so here others do not see them.
		r.play(r.Other, "qstat-full-other-user", append(ofThisSite, "submit_args")...)
	}
	r.play(user, "qstat-server")
	r.play(user, "qsig")
	r.Until("tracejob 0 | grep USR1")
	// The signal may have come before the script had set its trap.
	r.Run("qdel -W 0 0")
	r.Await("C", "0")
	r.play(r.Manager, "qrerun")
	r.Await("R", "0")
	r.play(user, "qdel")
	r.Await("C", "0")
	r.play(user, "qstat-full-completed", append(ofThisSite, "exit_status", "session_id")...)
	for _, name := range []string{"error-state", "error-unknown-job", "error-unknown-job-qdel", "error-unknown-queue",
		"error-bad-value"} {
		r.play(user, name)
	}
}

func (r *replayer) administration() {
	listed := func(what string) string { return r.Must("qmgr -c 'list " + what + "'") }
	r.Qmgr("set server next_job_number = 3")
	r.play(r.Manager, "qmgr-set")
	r.Contains(listed("queue batch"), "resources_max.walltime = 10:00:00")
	for _, name := range []string{"qmgr-unset", "qmgr-add", "qmgr-create", "qmgr-print"} {
		r.play(r.Manager, name)
	}
	if r.Slurm == nil {
		r.play(r.Manager, "pbsnodes-offline")
		r.Contains(listed("node n2"), "state = offline", "note = broken")
		r.play(r.Manager, "pbsnodes-clear")
		r.Equal("the nodes that are offline or have a note", "", r.Must("pbsnodes | grep -E 'offline|note' || true"))
	}
	r.Submit("true", "-q", "other")
	r.Submit("true", "-q", "other")
	for _, name := range []string{"qhold", "qorder", "qmove"} {
		r.play(r.User, name)
	}
	r.Equal("job 3", "H batch", r.Attr("3", "job_state")+" "+r.Attr("3", "queue"))
	if r.Slurm == nil {
		r.Qmgr("set server scheduling = false\nset queue other started = true")
		r.play(r.Manager, "qrun")
		r.Qmgr("set server scheduling = true")
		r.AwaitExit("4", "0")
		r.Equal("where job 4 ran", "n2/0", r.Attr("4", "exec_host"))
	}
}

func (r *replayer) submissions() {
	r.Qmgr("set server next_job_number = 6")
	for _, name := range []string{"qsub-array", "qstat-array-elements", "qdel-array-range", "qsub-two-chunks",
		"qsub-empty-script", "qsub-awkward-variables", "qstat-awkward-variables"} {
		r.play(r.User, name, ofThisSite...)
	}
	// Asked for one array, Torque lists every job.
	r.play(r.User, "qstat-array", "names")
	r.Equal("the states", "H C H", r.Must(`echo $(qstat -t '6[]' 7 | awk 'NR > 2 { print $5 }')`))
	r.neverExisted("8.head")
	r.Qmgr("set server next_job_number = 11")
	// Torque leaves the output's path relative to the home folder, and gives the job no PBS_O_SERVER.
	r.play(r.User, "library-classic-submit", append(ofThisSite, "Output_Path", "Error_Path", "Variable_List")...)
	r.Contains(r.Attr("11", "Output_Path"), ":"+r.User.Home+"/classic.o11")
	r.neverExisted("12.head")

	// pbs-drmaa looks at its job before it has started, and after it has ended.
	c := r.dial(r.User)
	r.Qmgr("set queue batch started = false")
	sent, received := r.exchanges("pbs-drmaa")
	for i := range received {
		if i == len(received)-1 {
			r.Qmgr("set queue batch started = true")
			r.Await("C", "13")
		}
		c.send(sent[i])
		r.compare("pbs-drmaa", received[i], c.receive(), nil)
	}

	// Torque refuses a bad dependency only with the script. The same refusal at once costs no job number.
	sent, received = r.exchanges("error-at-commit")
	c.send(sent[0])
	r.compare("error-at-commit", received[1], c.receive(), nil)
	r.Equal("the next job", "14.head", r.Submit("true", "-h"))
}

// exchanges returns the requests and replies on a recording's one connection of the batch protocol.
func (s *site) exchanges(name string) (sent []string, received []reply) {
	events, err := recording.Read(filepath.Join("testdata", name+".txt"))
	s.Check(err)
	opened := slices.IndexFunc(events, func(e recording.Event) bool { return e.Data == "batch" })
	for _, e := range events {
		switch {
		case e.Conn != events[opened].Conn:
		case e.Verb == recording.Sent:
			sent = append(sent, e.Data)
		case e.Verb == recording.Received:
			want, err := readReply(dis.NewReader(strings.NewReader(e.Data)))
			s.Check(err)
			received = append(received, want)
		}
	}
	return sent, received
}
