package libtorque

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/server/torque/batch"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestStatusSelectionAndActions(t *testing.T) {
	const router = "create queue in queue_type = route, route_destinations = batch, enabled = true"
	s := openSite(testbed.StartParallel(t, testbed.Options{Qmgr: router}))
	s.Submit("true", "-h", "-p", "9", "-l", "walltime=2:00:00,mem=2gb,nodes=2:ppn=2", "-r", "n")
	s.Submit("true", "-a", "203012312359", "-p", "10", "-l", "walltime=600", "-N", "later")
	s.Submit("true", "-h", "-t", "1-2", "-q", "in")
	c := s.dial(s.User)
	numbers := func(got reply) string { return strings.ReplaceAll(strings.Join(got.Names, " "), ".head", "") }

	for _, tt := range []struct {
		comparing
		want string
	}{
		{comparing{"Priority=9", batch.Greater}, "1"},
		{comparing{"Resource_List.walltime=1:00:00", batch.AtLeast}, "0"},
		{comparing{"Resource_List.walltime=00:10:00", batch.Equal}, "1"},
		{comparing{"Resource_List.mem=2048mb", batch.Less}, "1 2[1] 2[2]"},
		{comparing{"Resource_List.nodes=2:ppn=2", batch.Equal}, "0"},
		{comparing{"Resource_List.nodes=2:ppn=1", batch.Equal}, ""},
		{comparing{"Rerunable=n", batch.Equal}, "0"},
		{comparing{"Hold_Types=n", batch.Equal}, "1"},
		{comparing{"job_state=QW", batch.NotEqual}, "0 2[1] 2[2]"},
		{comparing{"Job_Name=later", batch.Equal}, "1"},
		{comparing{"Execution_Time=999999999", batch.Greater}, "1"},
		{comparing{"destination=in@head", batch.Equal}, "2[1] 2[2]"},
		{comparing{"User_List=nobody-else", batch.Equal}, ""},
	} {
		s.Equal(fmt.Sprint(tt.comparing), tt.want, numbers(c.must(batch.SelectJobs, tt.comparing, 0)))
	}
	s.Equal("a bad amount", pbs.BadValue, c.ask(batch.SelectJobs, comparing{"Priority=high", batch.Less}, 0).Code)
	s.Equal("a bad queue", "Unknown queue destination", c.ask(batch.SelStat, list{"destination=nosuch"}, 0).Text)
	s.Equal("a bad name", pbs.UnknownAttribute, c.ask(batch.SelectJobs, comparing{"colour=red", batch.Equal}, 0).Code)

	for _, tt := range []struct{ name, extension, want string }{
		{"", "NULL", "0 1 2[1] 2[2]"}, {"@head", "summarize_arrays", "0 1 2[]"}, {"", "exec_queue_only", "0 1"},
		{"in", "", "2[1] 2[2]"}, {"2[].localhost", "summarize_arrays", "2[]"}, {"1.127.0.0.1", "", "1"},
	} {
		s.Equal(fmt.Sprint(tt), tt.want, numbers(c.must(batch.StatusJob, tt.name, list{}, 1, tt.extension)))
	}
	s.Equal("the wanted attributes", []map[string]string{{"Resource_List.mem": "2gb", "queue": "batch"}},
		c.must(batch.StatusJob, "0", list{"Resource_List.mem", "queue", "exec_port"}, 0).Attributes)
	s.Equal("the nodes with a property", "n2", numbers(c.must(batch.StatusNode, ":bigmem", list{}, 0)))

	c.must(batch.ModifyJob, 2, 2, "2[]", list{}, 1, "array_range=%1")
	s.Equal("the slot limit", "1", s.Attr("2[]", "slot_limit"))
	c.must(batch.ReleaseJob, 2, 2, "2[]", list{"Hold_Types=u"}, 1, "array_range=2")
	s.Equal("the holds", "u n", s.Attr("2[1]", "Hold_Types")+" "+s.Attr("2[2]", "Hold_Types"))
	s.Equal("a move to another server", pbs.Unsupported, c.ask(batch.MoveJob, "0", "batch@other", 0).Code)
	s.Equal("a move to no queue", "Unknown queue", c.ask(batch.MoveJob, "0", "nosuch", 0).Text)
	s.Equal("a checkpoint", pbs.Unsupported, c.ask(batch.CheckpointJob, 2, 2, "0", list{}, 0).Code)

	running := s.Submit(testbed.WaitsForGo, "-o", "out")
	s.Await("R", running)
	c.must(batch.MessageJob, running, 1, "a word", 0)
	manager := s.dial(s.Manager)
	manager.must(batch.SignalJob, running, "suspend", 0)
	s.Await("S", running)
	manager.must(batch.SignalJob, running, "resume", 0)
	manager.must(batch.Manager, 2, 3, "ALL", list{"note=all"}, 0)
	s.Equal("the nodes with the note", "2", s.Must("pbsnodes | grep -c 'note = all'"))
	manager.must(batch.Manager, 2, 1, "", list{"max_queuable=9000"}, 0)
	s.Equal("the queues with the limit", "2", s.Must("qstat -Qf | grep -c 'max_queuable = 9000'"))
	s.Equal("deleting a node without a name", pbs.UnknownNode, manager.ask(batch.Manager, 1, 3, "", list{}, 0).Code)
	c.must(batch.DeleteJob, 1, 2, "all", list{}, 1, "no longer needed")
	s.Await("C", "0", "1", "2[]", running)
	s.AwaitText(s.Path("out"), "a word")

	// A list that is too long to keep is sent as it is described.
	const elements = 6000
	array := s.Submit("true", "-h", "-t", fmt.Sprint("1-", elements))
	long := c.must(batch.SelStat, comparing{"job_state=H", batch.Equal}, 0)
	s.Equal("the length of a long list", elements, len(long.Names))
	for i, name := range long.Names {
		s.Equal("an element", strings.Replace(array, "[]", fmt.Sprintf("[%d]", i+1), 1), name)
	}

	pid := s.PID(s.State.PIDFile())
	manager.must(batch.Shutdown, 0, 0)
	s.AwaitGone(pid)
}
