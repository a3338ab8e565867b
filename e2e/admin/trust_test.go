package admin

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// call sends a request to the cluster's own socket with none of a command's checks. It returns the reply, whose status
// must begin with the given digits.
func call(c *testbed.Cluster, as testbed.Account, path, body, status string) string {
	c.T.Helper()
	if _, err := exec.LookPath("curl"); err != nil {
		c.T.Skip("curl is not installed")
	}
	command := `cd "$PBSGATE_HOME" && curl -sSg -m 30 --noproxy '*' --unix-socket server.sock -w 'status=%{http_code}' ` +
		shellword.Join("http://pbsgate/v1/"+path)
	if body != "" {
		command += " --data-binary " + shellword.Quote(body)
	}
	reply, got, _ := strings.Cut(c.MustAs(as, command), "status=")
	if !strings.HasPrefix(got, status) {
		c.T.Errorf("%s %s as %s: got %s %s, want status %s", path, body, as.Name, got, reply, status)
	}
	return reply
}

func jobWith(name, value string) string {
	return `{"script": "true", "settings": [{"name": "` + name + `", "value": "` + value + `"}]}`
}

func TestNobodyReachesAnothersJob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: "set server query_other_jobs = False"})
	c.NeedOther()
	running, held := c.Submit(testbed.WaitsForGo), c.Submit("true", "-h")
	array := c.Submit("true", "-h", "-t", "1-2")
	own := c.MustAs(c.Other, "echo true | qsub -h")
	c.Await("R", running)
	const snapshot = "qstat -f -t -1 | grep -vE 'resources_used|Remaining|mtime|session_id'"
	before := c.Must(snapshot)
	for _, id := range []string{running, held, array, strings.Replace(array, "[]", "[1]", 1)} {
		for _, command := range []string{
			"qstat -f", "qdel", "qdel -p", "qhold", "qrls", "qalter -N taken", "qmove batch", "qsig", "qsig -s suspend",
			"qmsg text", "qrerun", "qrun", "qorder " + own, "tracejob",
		} {
			c.Refused(c.RunOther(command+" "+shellword.Join(id)), "Unauthorized")
		}
	}
	c.Refused(c.RunOther("echo true | qsub -W depend=beforeok:"+held), "Invalid Job Dependency")
	c.RunOther("qdel all")
	for route, body := range map[string]string{
		"outcome": "", "trace?days=1": "", "terminal": `{"side": "user"}`, "tasks": "{}", "files": "{}",
	} {
		call(c, c.Other, "jobs/"+running+"/"+route, body, "403")
	}
	// Not even a manager gets into a user's processes.
	for _, route := range []string{"terminal", "tasks"} {
		call(c, c.Manager, "jobs/"+running+"/"+route, "{}", "403")
	}
	seen := c.RunOther("qstat -t; qstat -x; qselect; qstat -u " + c.User.Name)
	if strings.Contains(seen.Stdout, c.User.Name) || !strings.Contains(seen.Stdout, own) {
		t.Errorf("another user, who should see only their own job, sees %v", seen)
	}
	c.Equal("the jobs", before, c.Must(snapshot))
}

func TestTheServerChecksGroupsAndRoles(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.NeedOther()
	id := c.Submit("true", "-h", "-W", "group_list="+c.User.ExtraGroup)
	c.Equal("the job's group", c.User.ExtraGroup, c.Attr(id, "egroup"))
	c.Refused(c.Run("qalter -W group_list=root "+id), "Bad GID")
	for name, value := range map[string]string{
		"group_list": "root", "proxy_user": c.Other.Name, "User_List": c.Other.Name, "Hold_Types": "s", "euser": "root",
		"Job_Owner": "root@head",
	} {
		call(c, c.User, "jobs", jobWith(name, value), "4")
	}
	me := c.User.Name + "@*"
	for _, tt := range []struct{ role, may, mayNot string }{
		{"", "qhold " + id, "qhold -h o " + id},
		{"", "qmgr -c 'print server'", "qmgr -c 'set server operators += " + me + "'"},
		{"operators", "qhold -h o " + id, "qhold -h s " + id},
		{"operators", "qstop batch", "qmgr -c 'set server managers += " + me + "'"},
		{"operators", "pbsnodes -o n1", "qmgr -c 'set server node_packing = True'"},
		{"managers", "qhold -h s " + id, "qmgr -c 'set server acl_roots += root'"},
		{"managers", "qmgr -c 'create queue new'", "qmgr -c 'set server sendmail_path = /bin/true'"},
	} {
		if tt.role != "" {
			c.Qmgr("set server " + tt.role + " += " + me)
		}
		c.Must(tt.may)
		c.Refused(c.Run(tt.mayNot), "Unauthorized")
	}
	call(c, c.User, "jobs", jobWith("proxy_user", "root"), "403")
}

func TestLineBreaksReachNoLogRecordOrHeader(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: `set server mail_subject_fmt = "%j in %w"`})
	mail := c.CatchMail()
	for _, name := range []string{"Job_Name", "Account_Name", "Mail_Users", "group_list", "project", "queue"} {
		call(c, c.User, "jobs", jobWith(name, `a\r\nBcc:forged`), "4")
	}
	call(c, c.Manager, "config", `{"command": "set", "kind": "server",
		"changes": [{"name": "mail_body_fmt", "operator": "=", "value": "%m\nforged"}]}`, "")
	reply := call(c, c.User, "jobs", `{"script": "true", "settings": [{"name": "Mail_Points", "value": "e"},
		{"name": "init_work_dir", "value": "/a\nBcc: forged"},
		{"name": "Resource_List.other", "value": "x forged=1"}]}`, "200")
	var job struct{ ID string }
	c.Check(json.Unmarshal([]byte(reply), &job))
	if _, forged := endRecord(c, job.ID)["forged"]; forged {
		t.Error("a resource's value made a key")
	}
	header, _, _ := strings.Cut(c.AwaitText(mail, "Execution terminated"), "\n\n")
	var fields []string
	for line := range strings.Lines(header) {
		name, _, _ := strings.Cut(line, ":")
		fields = append(fields, name)
	}
	c.Equal("the mail's header", []string{"To", "Subject", "Precedence"}, fields)
	for line := range strings.Lines(c.AwaitText(c.State.ServerLog(), "forged")) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has the line %q", line)
		}
	}
}
