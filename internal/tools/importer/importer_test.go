package importer

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/pbsgate/pbsgate/internal/model/api"
	"github.com/pbsgate/pbsgate/internal/model/config"
	"github.com/pbsgate/pbsgate/internal/model/qmgr"
	"github.com/pbsgate/pbsgate/internal/tools/siteconfig"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

type files map[string]string

// enter makes a folder of the files the working one, so that findings have short paths.
func (f files) enter(t *testing.T) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range f {
		testbed.Check(t, os.MkdirAll(filepath.Dir(name), 0o755))
		testbed.Check(t, os.WriteFile(name, []byte(text), 0o644))
	}
}

func equal[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (f files) options(t *testing.T) Options {
	t.Helper()
	f.enter(t)
	sources, err := Find(".", nil)
	testbed.Check(t, err)
	return Options{Sources: sources, KeepsFiles: true}
}

// outcome returns the script's directives, and the findings on lines of files without their reasons.
func outcome(t *testing.T, o Options) (directives, found []string) {
	t.Helper()
	im, err := read(t.Context(), o)
	testbed.Check(t, err)
	script, err := im.script()
	testbed.Check(t, err)
	im.text()
	for _, r := range im.remarks {
		if line := im.lines[r][0]; line > 0 {
			found = append(found, fmt.Sprintf("%d %s %s", line, r.level, r.subject))
		}
	}
	return directivesOf(t, script), found
}

func directivesOf(t *testing.T, script string) (directives []string) {
	t.Helper()
	for s, err := range qmgr.Parse(script) {
		testbed.Check(t, err)
		directives = append(directives, s.Text)
	}
	return directives
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\t' })
}

func TestTorquesFiles(t *testing.T) {
	const on = "set server scheduling = True\n"
	const serverDB = "<server_db><nextjobid>7</nextjobid><attributes><scheduling>1</scheduling></attributes></server_db>"
	offline := func(node string) string {
		return fmt.Sprintf("set node %s state = offline\nset node %[1]s np = 1\n", node)
	}
	for _, tt := range []struct {
		name        string
		in          files
		want, found string
	}{
		{"inert and wrong settings are left out",
			files{"dump": on + "set server tcp_timeout = 6\nset server kill_delay = soon\nset server nosuch = 1"}, on,
			"2 ignored server tcp_timeout\n3 refused kill_delay = soon\n4 refused nosuch = 1"},
		{"bare text stays text",
			files{"dump": on + "set server comment = a\nset server comment +=  b; set server managers = x@* # c"},
			on + `set server comment = "a, b; set server managers = x@* # c"`, ""},
		{"a quote does not end text", files{"dump": on + `set server comment = "a"; delete queue 'b'; "`},
			on + `set server comment = $"\"a\"; delete queue 'b'; \""`, ""},
		{"only what a dump holds is taken",
			files{"dump": on + "set server mail_from = a;set server managers = x@*\ndelete queue b\ncreate backend b"},
			on + "set server mail_from = a",
			"2 refused set server managers = x@*\n3 refused delete queue b\n4 refused create backend b"},
		{"a queue keeps its own nodes",
			files{"nodes": "n1 ib", "dump": on + "create queue q\nset queue q resources_default.neednodes = ib, hostlist = n1"},
			"create queue q\nset queue q resources_default.neednodes = ib\nset queue q hostlist = n1\ncreate node n1\n" +
				"set node n1 np = 1\nset node n1 properties = ib\n" + on, ""},
		{"a bad word or line costs no other node", files{"nodes": "# rack\nn[1-2] \\\n np=2 gpus=many\nn1 np=9\nb@d"},
			"create node n1\nset node n1 np = 2\ncreate node n2\nset node n2 np = 2",
			"2 refused gpus=many\n4 refused node n1\n5 refused node b@d"},
		{"an empty file is not taken for an empty cluster", files{"nodes": "\n"}, "", "1 refused the file"},
		{"offline nodes stay so", files{"nodes": "n1 np=2", "node_status": "n1 1\n", "node_note": "n1 fan #2\n"},
			"create node n1\nset node n1 state = offline\nset node n1 np = 2\nset node n1 note = \"fan #2\"", ""},
		{"whatever a dump says", files{"node_status": "n1 3\n", "dump": "create node n1\nset node n1 state = free\n" +
			"create node n2\nset node n2 state = \"down,offline,reserve\"\nset node n2 state += busy"},
			"create node n1\n" + offline("n1") + "create node n2\n" + offline("n2"), ""},
		{"pbsnodes -a", files{"a": "n1\n     state = down,offline\n     np = 1\n     status = np=3\n     note = a = b\n\n" +
			"n2\n     state = job-exclusive\n     np = 2\n     properties = ib\n"},
			"create node n1\n" + offline("n1") + "set node n1 note = \"a = b\"\n" +
				"create node n2\nset node n2 np = 2\nset node n2 properties = ib", ""},
		{"pbsnodes -x",
			files{"nodes": "n1", "x": "<Data><Node><name>n1</name><state>offline</state><np>9</np></Node></Data>"},
			"create node n1\n" + offline("n1"), ""},
		{"pbsnodes -ln", files{"nodes": "n1", "l": "n1      offline      fan\nn7     offline\n"},
			"create node n1\n" + offline("n1") + "set node n1 note = fan", "2 refused state = offline"},
		{"$usecp", files{"mom_priv/config": "$usecp *:/home/ /home\n$UseCp\t*.lab:/data /data\n$usecp *:/a /b\n$usecp /c"},
			"set server shared_paths = /home\nset server shared_paths += /data",
			"2 approximated $usecp *.lab:/data /data\n3 approximated $usecp *:/a /b\n4 refused $usecp /c"},
		{"the dump has the highest number",
			files{"dump": on + "set server next_job_number = 90", "20240101": "01/01/2024 00:00:00;Q;41.head;queue=q"},
			on + "set server next_job_number = 90", ""},
		{"the logs have it",
			files{"dump": on + "set server next_job_number = 9", "20240101": "01/01/2024 00:00:00;Q;41[].head;queue=q"},
			on + "set server next_job_number = 42", ""},
		{"serverdb has it", files{"server_priv/serverdb": serverDB, "server_priv/jobs/5.head.JB": ""},
			on + "set server next_job_number = 7", ""},
		{"a job's file has it",
			files{"server_priv/serverdb": serverDB, "server_priv/jobs/2/12-3.head.JB": ""},
			on + "set server next_job_number = 13", ""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			directives, found := outcome(t, tt.in.options(t))
			equal(t, "directives", lines(tt.want), directives)
			equal(t, "findings", lines(tt.found), found)
		})
	}
}

func TestSettingsThatBelongInFiles(t *testing.T) {
	o := files{
		"torque.cfg":        "\ufeffqsubsleep = 1\r\nSERVERHOST old\r\nCLIENTRETRY often\r\n",
		"mom_priv/config":   "$PrologAlarm 60 # slow\n$pbsserver old\n$down_on_error maybe\narch x86",
		"mom_priv/prologue": "#!/bin/sh\n",
	}.options(t)
	_, found := outcome(t, o)
	equal(t, "findings", lines(`2 ignored SERVERHOST
		3 refused CLIENTRETRY often
		2 ignored $pbsserver
		3 refused $down_on_error maybe
		4 ignored arch`), found)
	r, err := Import(t.Context(), o)
	testbed.Check(t, err)
	equal(t, "files", []File{
		{"torque.cfg", []byte("QSUBSLEEP 1\n"), false},
		{"mom_priv/config", []byte("$prologalarm 60\n"), false},
		{"mom_priv/prologue", []byte("#!/bin/sh\n"), true},
	}, r.Files)

	o.KeepsFiles = false
	_, all := outcome(t, o)
	equal(t, "further findings when no files are written", []string{"1 exact QSUBSLEEP 1", "1 exact $prologalarm 60"},
		slices.DeleteFunc(all, func(f string) bool { return slices.Contains(found, f) }))
}

func TestReportCannotEndItsComment(t *testing.T) {
	r, err := Import(t.Context(), files{"a\ndelete queue q\n/torque.cfg": "X\x1b[2J;delete\vqueue\u2028q \\\n"}.options(t))
	testbed.Check(t, err)
	equal(t, "directives", nil, directivesOf(t, r.Script))
	equal(t, "control characters", false, strings.ContainsAny(strings.Join(r.Report, ""), "\n\x1b\v\u2028"))
}

func TestScriptFitsARunningServer(t *testing.T) {
	o := files{"dump": `create queue batch queue_type = route, route_destinations = work
		create queue work queue_type = execution
		set server scheduling = True, managers = old@head, next_job_number = 5`}.options(t)
	running, err := config.Restore([]config.Saved{
		{
			Kind: api.Queue, Name: "batch",
			Values: [][2]string{{"queue_type", "Execution"}, {"kill_delay", "1"}, {"enabled", "True"}},
		},
		{
			Kind: api.Queue, Name: "work",
			Values: [][2]string{{"queue_type", "Execution"}, {"max_running", "1"}, {"backend", "native"}},
		},
		{Kind: api.Server, Values: [][2]string{{"managers", "new@head"}, {"next_job_number", "70"}}},
	})
	testbed.Check(t, err)
	o.Target = TargetOf(&siteconfig.Site{Server: "head", Config: running})
	directives, _ := outcome(t, o)
	equal(t, "directives", lines(`unset queue batch queue_type,kill_delay,enabled
		set queue batch queue_type = Route
		set queue batch route_destinations = work
		unset queue work max_running
		set queue work queue_type = Execution
		set server scheduling = True
		set server managers = new@head
		set server managers += old@head
		set server next_job_number = 70`), directives)
}

func TestFind(t *testing.T) {
	const dump = "set server scheduling = True"
	for _, tt := range []struct {
		name        string
		in          files
		named, want map[Kind][]string
		refusal     string
	}{
		{name: "by content", in: files{
			"a": dump, "b": "n1 np=4", "c": "RMCFG[x] TYPE=PBS", "d": "$usecp *:/home /home", "e": "create node n1",
			"f": "notes",
		},
			want: map[Kind][]string{Dump: {"a"}, Nodes: {"b"}, Scheduler: {"c"}, MomConfig: {"d"}, nodeDump: {"e"}}},
		{
			name: "a name counts before content", in: files{"server_priv/nodes": "n1", "spare": "n2 np=4"},
			want: map[Kind][]string{Nodes: {"server_priv/nodes"}},
		},
		{name: "users' files and earlier output are passed over", want: map[Kind][]string{Dump: {"a"}},
			in: files{
				"a": dump, "a.bak": dump, "undelivered/1.OU": dump, "b": scriptMark + "\n" + dump, "new/site.qmgr": scriptMark,
				"new/torque.cfg": "",
			}},
		{
			name: "two of a kind", in: files{"a": dump, "b": dump},
			refusal: `"a" and "b" are files of the same kind; name the one to read with --dump`,
		},
		{
			name: "a flag decides", in: files{"a": dump, "b": dump}, named: map[Kind][]string{Dump: {"b"}},
			want: map[Kind][]string{Dump: {"b"}, nodeDump: nil},
		},
		{
			name: "nothing", in: files{"f": "notes"},
			refusal: ". holds none of Torque's files; give a copy of its home, such as /var/spool/torque",
		},
	} {
		t.Run(tt.name, func(t *testing.T) {
			tt.in.enter(t)
			if sources, err := Find(".", tt.named); err != nil {
				equal(t, "refusal", tt.refusal, err.Error())
			} else {
				equal(t, "paths", tt.want, sources.paths)
			}
		})
	}
}
