package importer

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// savedQueue is as Torque 4 to 6 write it, with the tail of an older file.
const savedQueue = `<queue>
<modified>0</modified>
<type>1</type>
<name>work</name>
<attributes>
<queue_type>Execution</queue_type>
<total_jobs>3</total_jobs>
<acl_user_enable>1</acl_user_enable>
<acl_users>ann,ben</acl_users>
<resources_max>		<mem>4194304kb</mem>
		<walltime>90000</walltime>
</resources_max>
<mtime>1400000000</mtime>
<resources_assigned>		<nodect>2</nodect>
</resources_assigned>
<kill_delay>soon</kill_delay>
<enabled>1</enabled>
<started>0</started>
</attributes>
</queue>tes>
</queue>`

const savedServer = `<server_db>
<numjobs>0</numjobs>
<nextjobid>41</nextjobid>
<attributes>
<server_state>1</server_state>
<scheduling>true</scheduling>
<default_queue>work</default_queue>
<comment>R&amp;D; delete queue work</comment>
<pbs_version>6.1.2</pbs_version>
</attributes>
</server_db>`

// binaryQueue writes a queue's file of Torque 2.5 from each attribute's name, resource and value.
func binaryQueue(t testing.TB, attributes ...[3]string) string {
	record := func(sizes [4]int32) string {
		head := make([]byte, recordHeadBytes)
		_, err := binary.Encode(head[recordSizesAt:], binary.LittleEndian, sizes)
		testbed.Check(t, err)
		return string(head)
	}
	file := string(make([]byte, queueHeadBytes))
	for _, texts := range attributes {
		sizes, body := [4]int32{}, ""
		for i, text := range texts {
			if text != "" {
				sizes[i+1], body = int32(len(text)+1), body+text+"\x00"
			}
		}
		sizes[0] = int32(recordHeadBytes + len(body))
		file += record(sizes) + body
	}
	return file + record([4]int32{lastRecordMark})
}

func TestWhatADeadServerLeaves(t *testing.T) {
	const work = `create queue work
		set queue work queue_type = Execution
		set queue work acl_user_enable = True
		set queue work acl_users = ann
		set queue work acl_users += ben
		set queue work resources_max.mem = 4194304kb
		set queue work resources_max.walltime = 25:00:00
		set queue work enabled = True
		set queue work started = False
`
	const server = `set server scheduling = True
		set server default_queue = work
		set server comment = "R&D; delete queue work"
		set server next_job_number = 41`
	old := binaryQueue(t, [3]string{"queue_type", "", "Route"}, [3]string{"resources_max", "walltime", "01:00:00"},
		[3]string{"enabled", "", "True"}, [3]string{"route_destinations", "", "in\nout\n"})
	for _, tt := range []struct {
		name        string
		in          files
		want, found string
	}{
		{"XML", files{
			"torque/server_priv/queues/work": savedQueue, "torque/server_priv/queues/work.new": "<queue>",
			"torque/server_priv/acl_users/work": "stale\n", "torque/server_priv/serverdb": savedServer,
		}, work + server, "16 refused kill_delay = soon"},
		{"in a flat folder, with a mark and CRLF",
			files{"a": "\ufeff" + strings.ReplaceAll(savedQueue, "\n", "\r\n"), "b": savedServer},
			work + server, "16 refused kill_delay = soon"},
		{"a dump counts first", files{
			"queues/work": savedQueue, "serverdb": savedServer, "dump": "create queue work\nset server scheduling = True",
		}, "create queue work\nset server scheduling = True\nset server next_job_number = 41", ""},
		{"a binary queue has its lists apart", files{"queues/in": old, "acl_groups/in": "lab\n-guests\n"},
			`create queue in
			set queue in queue_type = Route
			set queue in resources_max.walltime = 01:00:00
			set queue in acl_groups = -guests
			set queue in acl_groups += lab
			set queue in route_destinations = in
			set queue in route_destinations += out
			set queue in enabled = True`, ""},
		{"so may the server", files{
			"serverdb": "<server_db><nextjobid>1</nextjobid></server_db>", "acl_svr/operators": "ann@head\n",
		}, "set server operators = ann@head\nset server next_job_number = 1", ""},
		{"a part of a queue is not taken", files{"queues/work": strings.Split(savedQueue, "<acl_users>")[0]}, "",
			"9 refused the file"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			directives, found := outcome(t, tt.in.options(t))
			equal(t, "directives", lines(tt.want), directives)
			equal(t, "findings", lines(tt.found), found)
		})
	}
}

func TestBinaryFilesThatCannotBeRead(t *testing.T) {
	whole := binaryQueue(t, [3]string{"queue_type", "", "Execution"})
	r, err := Import(t.Context(), files{"serverdb": "\x02\x00\x00\x00", "queues/a": whole[:len(whole)-1]}.options(t))
	testbed.Check(t, err)
	equal(t, "directives", nil, directivesOf(t, r.Script))
	for _, want := range []string{"serverdb: ignored: it is binary", "queues/a: the file: refused: it is binary"} {
		equal(t, want, true, strings.Contains(r.Script, want))
	}
}

func FuzzSavedQueue(f *testing.F) {
	f.Add(savedQueue)
	f.Add(binaryQueue(f, [3]string{"resources_max", "mem", "1gb"}))
	f.Fuzz(func(t *testing.T, content string) {
		im := &importer{}
		if saved := im.parseQueueFile("q", []byte(content)); (saved == nil) != (len(im.remarks) == 1) {
			t.Errorf("the queue is %v, with the findings %v", saved, im.remarks)
		}
	})
}
