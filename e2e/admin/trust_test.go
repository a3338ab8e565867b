package admin

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/base/shellword"
	"github.com/pbsgate/pbsgate/internal/model/pbs"
	"github.com/pbsgate/pbsgate/internal/testbed"
)

// call sends a request to the cluster's own socket with none of a command's checks, and returns the reply and its
// status.
func call(c *testbed.Cluster, run func(string) testbed.Result, path, body string) (reply string, status int) {
	c.T.Helper()
	if _, err := exec.LookPath("curl"); err != nil {
		c.T.Skip("curl is not installed")
	}
	command := `cd "$PBSGATE_HOME" && curl -sSg -m 30 --noproxy '*' --unix-socket server.sock -w '%{http_code}' ` +
		shellword.Join("http://pbsgate/v1/"+path)
	if body != "" {
		c.Must("touch body; chmod 644 body")
		c.Check(os.WriteFile(c.Path("body"), []byte(body), 0o644))
		command += " --data-binary @" + shellword.Join(c.Path("body"))
	}
	r := run(command)
	if r.Status != 0 || json.Unmarshal([]byte(r.Stdout[len(r.Stdout)-3:]), &status) != nil {
		c.T.Fatalf("%s: %v", path, r)
	}
	return r.Stdout[:len(r.Stdout)-3], status
}

func jobWith(name, value string) string {
	return `{"script": "true", "settings": [{"name": "` + name + `", "value": "` + value + `"}]}`
}

func TestNobodyReachesAnothersJob(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: "set server query_other_jobs = False"})
	c.NeedOther()
	running, held := c.Submit(testbed.WaitsForGo), c.Submit("true", "-h")
	array := c.Submit("true", "-h", "-t", "1-2")
	own := strings.TrimSpace(c.RunOther("echo true | qsub -h").Stdout)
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
		if reply, status := call(c, c.RunOther, "jobs/"+running+"/"+route, body); status != http.StatusForbidden {
			t.Errorf("%s: %d %s", route, status, reply)
		}
	}
	// Not even a manager gets into a user's processes.
	for _, route := range []string{"terminal", "tasks"} {
		if reply, status := call(c, c.RunManager, "jobs/"+running+"/"+route, "{}"); status != http.StatusForbidden {
			t.Errorf("%s for a manager: %d %s", route, status, reply)
		}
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
		if reply, status := call(c, c.Run, "jobs", jobWith(name, value)); status/100 != 4 {
			t.Errorf("a job with %s=%s: %d %s", name, value, status, reply)
		}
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
	if reply, status := call(c, c.Run, "jobs", jobWith("proxy_user", "root")); status != http.StatusForbidden {
		t.Errorf("a manager's job for root: %d %s", status, reply)
	}
}

func TestLineBreaksReachNoLogRecordOrHeader(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: `set server mail_subject_fmt = "%j in %w"`})
	mail := catchMail(c)
	for _, name := range []string{"Job_Name", "Account_Name", "Mail_Users", "group_list", "project", "queue"} {
		if reply, status := call(c, c.Run, "jobs", jobWith(name, `a\r\nBcc:forged`)); status/100 != 4 {
			t.Errorf("a line break in %s: %d %s", name, status, reply)
		}
	}
	call(c, c.RunManager, "config", `{"command": "set", "kind": "server",
		"changes": [{"name": "mail_body_fmt", "operator": "=", "value": "%m\nforged"}]}`)
	reply, _ := call(c, c.Run, "jobs", `{"script": "true", "settings": [{"name": "Mail_Points", "value": "e"},
		{"name": "init_work_dir", "value": "/a\nBcc: forged"}, {"name": "Resource_List.other", "value": "x forged=1"}]}`)
	var job struct{ ID string }
	if err := json.Unmarshal([]byte(reply), &job); err != nil || job.ID == "" {
		t.Fatal(reply)
	}
	if _, forged := endRecord(c, job.ID)["forged"]; forged {
		t.Error("a resource's value made a key")
	}
	header, _, _ := strings.Cut(await(c, mail, "Execution terminated"), "\n\n")
	var fields []string
	for line := range strings.Lines(header) {
		name, _, _ := strings.Cut(line, ":")
		fields = append(fields, name)
	}
	c.Equal("the mail's header", []string{"To", "Subject", "Precedence"}, fields)
	for line := range strings.Lines(await(c, c.State.ServerLog(), "forged")) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has the line %q", line)
		}
	}
}

func TestSizesAreCapped(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	over := func(limit int) string { return strings.Repeat("a", limit+1) }
	for what, body := range map[string]string{
		"script":    `{"script": "` + over(pbs.MaxScriptBytes) + `"}`,
		"variables": `{"script": "true", "environment": ["A=` + over(pbs.MaxEnvironmentBytes) + `"]}`,
		"name":      jobWith("Job_Name", over(pbs.MaxNameBytes)),
		"value":     jobWith("Account_Name", over(pbs.MaxValueBytes)),
		"resource":  jobWith("Resource_List.other", over(pbs.MaxValueBytes)),
		"array":     jobWith("job_array_request", "0-1000000"),
		"cores":     jobWith("Resource_List.nodes", "2000000000:ppn=2000000000"),
	} {
		if reply, status := call(c, c.Run, "jobs", body); status/100 != 4 || strings.Contains(reply, "cannot be read") ||
			len(reply) > 2000 {
			t.Errorf("too large a %s: %d %.300s", what, status, reply)
		}
	}
	c.Equal("the jobs", "", c.Must("qselect"))
}
