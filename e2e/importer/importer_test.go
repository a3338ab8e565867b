// Package importer tests pbsgate import, through the real binary and into real clusters.
package importer

import (
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// oldSite starts a cluster whose user has a copy of Torque's home in the folder "old".
func oldSite(t *testing.T, o testbed.Options) *testbed.Cluster {
	c := testbed.StartParallel(t, o)
	c.Must("mkdir -p old/server_priv/accounting old/mom_priv")
	c.Write("old/saved.txt", `create queue batch
set queue batch queue_type = Route
set queue batch route_destinations = work
set queue batch enabled = True
set queue batch started = True
create queue work
set queue work queue_type = Execution
set queue work resources_max.walltime = 04:00:00
set queue work enabled = True
set queue work started = True
set server scheduling = True
set server default_queue = batch
set server query_other_jobs = True
set server tcp_timeout = 300
set server comment = moved; delete queue work
set server next_job_number = 500
`)
	c.Write("old/server_priv/nodes", "n1 np=2 ib\nc[1-2] np=16 gpus=2\n")
	c.Write("old/maui.cfg", "FSPOLICY DEDICATEDPS\nFSWEIGHT 2\nFSUSERWEIGHT 10\nCLASSCFG[work] PRIORITY=7\n"+
		"USERCFG[ann] FSTARGET=20\nBYPASSWEIGHT 1\n")
	c.Write("old/mom_priv/config", "$pbsserver old\n$prologalarm 60\n")
	c.Write("old/mom_priv/prologue", "#!/bin/sh\n")
	c.Write("old/server_priv/accounting/20240101", ended(700, "ann", "c1/0-2")+ended(701, "ben", "c2/0"))
	return c
}

// ended is the record of a job that ran for an hour, until an hour ago.
func ended(id int, user, hosts string) string {
	end := time.Now().Add(-time.Hour)
	return fmt.Sprintf("%s;E;%d.old;user=%s group=lab queue=work start=%d end=%d exec_host=%s\n",
		end.Format("01/02/2006 15:04:05"), id, user, end.Unix()-3600, end.Unix(), hosts)
}

func TestScriptLoadsIntoARunningCluster(t *testing.T) {
	c := oldSite(t, testbed.Options{})
	const show = "qmgr -c 'print server'; qmgr -c 'print node @head'"
	before := c.Must(show)
	r := c.Run("pbsgate import torque old --output new")
	c.Equal("the status", 0, r.Status)
	c.Equal("the configuration after the command", before, c.Must(show))
	c.Contains(r.Stderr, "Used for the server's dump: old/saved.txt", "Missing: qsub's settings",
		"old/maui.cfg:6: BYPASSWEIGHT 1: ignored")
	c.Contains(r.Stdout, "# old/saved.txt:14: server tcp_timeout: ignored")
	c.Equal("the files", []string{r.Stdout, "$prologalarm 60\n", "#!/bin/sh\n"},
		[]string{c.Read("new/site.qmgr"), c.Read("new/mom_priv/config"), c.Read("new/mom_priv/prologue")})
	c.Refused(c.Run("pbsgate import torque old --output new"), "new is not empty")

	c.Equal("loading", testbed.Result{}, c.RunManager("qmgr <new/site.qmgr"))
	c.Contains(c.Must(show), "queue batch queue_type = Route", "queue work Priority = 7",
		"queue work resources_max.walltime = 04:00:00", "node n1 np = 2", "node n1 properties = ib", "node c2 gpus = 2",
		"node n2 properties = bigmem", `comment = "moved; delete queue work"`, "fairshare_user_weight = 20",
		"fairshare_targets = user:ann:20", "node_packing = True")
	id := c.Submit("true")
	c.Equal("the first job", "702.head", id)
	c.Await("C", id)
	c.Equal("its queue and status", []string{"work", "0"}, []string{c.Attr(id, "queue"), c.Attr(id, "exit_status")})

	c.Write("old/server_priv/node_status", "c1 1\nn2 1\n")
	c.Write("old/server_priv/node_note", "n1 old news\n")
	c.Manage("pbsnodes -o -N 'bad disk' n1 && pbsgate import torque old >again.qmgr")
	c.Manage("pbsnodes -o -N later c2 && qmgr <again.qmgr")
	c.Contains(c.Must(show), "n1 state = offline", `n1 note = "bad disk"`, "n2 state = offline", "n2 properties = bigmem",
		"c2 note = later")
	c.Equal("the offline nodes", "4", c.Must("pbsnodes -l offline | wc -l"))
	c.Equal("the job after a second import", "703.head", c.Submit("true"))
}

func TestScriptNeedsNoServer(t *testing.T) {
	c := oldSite(t, testbed.Options{Bare: true, Nodes: "spare np=1"})
	script := c.Must(`PBSGATE_HOME="$PWD/none" pbsgate import torque old | tee site.qmgr`)
	c.Equal("the script with --empty", script, c.Must("pbsgate import torque --empty old"))
	c.Equal("loading", testbed.Result{}, c.RunManager("qmgr <site.qmgr"))
	c.Equal("the first job", "702.head", c.Submit("true"))
}

func TestPastUse(t *testing.T) {
	c := oldSite(t, testbed.Options{})
	rows := regexp.MustCompile(`(?m)^(ann|ben)\*?\s+([\d.]+)`)
	shares := func() map[string]string {
		percents := map[string]string{}
		for _, row := range rows.FindAllStringSubmatch(c.Manage("diagnose -f"), -1) {
			percents[row[1]] = row[2]
		}
		return percents
	}
	c.Contains(c.Manage("pbsgate import usage old"), `"torque": 2.`)
	c.Equal("the shares", map[string]string{"ann": "75.00", "ben": "25.00"}, shares())

	c.Write("old/server_priv/accounting/20240102", ended(702, "ben", "c2/0-1"))
	c.Manage("pbsgate import usage old")
	c.KillServer()
	c.Up()
	c.Equal("the shares after a second load and a restart", map[string]string{"ann": "50.00", "ben": "50.00"}, shares())

	c.Refused(c.RunManager("pbsgate import usage old/mom_priv"), "no finished job")
	if !c.Personal() {
		c.Refused(c.Run("pbsgate import usage --remove"), "Unauthorized")
	}
	c.Equal("the shares after refusals", map[string]string{"ann": "50.00", "ben": "50.00"}, shares())
	c.Manage("pbsgate import usage --remove")
	c.Equal("the shares after removal", map[string]string{}, shares())
}
