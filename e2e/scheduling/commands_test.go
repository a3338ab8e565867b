package scheduling

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

// squeezed returns a command's output with one blank between fields, as awk sees it.
func squeezed(c *testbed.Cluster, command string) string {
	return c.Must("set -o pipefail; " + command + " | tr -s ' '")
}

func TestNodesAndStatisticsNativelyAndOnSlurm(t *testing.T) {
	testbed.OnBothBackends(t, func(c *testbed.Cluster) {
		c.Qmgr("create qos normal; set server default_qos = normal, fairshare_targets = qos:normal:25+")
		c.Await("C", c.Submit("true", "-l", "nodes=1:ppn=2,walltime=3:00:00"), c.Submit("exit 3", "-A", "physics"))
		running := c.Submit(testbed.WaitsForGo, "-l", "nodes=1:ppn=2,walltime=100:00:00")
		c.Await("R", running)
		c.Submit("true", "-h")

		// Slurm counts the cores of a job for a moment after its end.
		c.Until("showstats | grep -q 'Total Procs: *2/'")
		host := c.Must("mjobctl -q hostlist " + running)
		c.Contains(squeezed(c, "checknode "+host), "checking node "+host, "Dedicated Resources: PROCS: 2", "Classes: [batch ",
			"Job '2'(x2) ", "JobList: 2")
		c.Contains(squeezed(c, "diagnose -n "+host), "Total Nodes: 1 (Active: 1 Idle: 0 Down: 0)")
		c.Contains(squeezed(c, "diagnose -j"), "\n2 Running ", " 2 normal 4:04:00:00 1 2 "+c.User.Name, "\n3 UserHold ",
			"Total Jobs: 2 Active Jobs: 1")

		c.Until("showstats | grep -q 'Completed Jobs: *1/2 '")
		c.Contains(squeezed(c, "showstats"), "Eligible/Idle Jobs: 0/1 ", "Active Jobs: 1\n")
		const columns = ` | awk 'NR > 4 && NF {printf "%s %d %d %.0f %s %s %s %s", $1, $2, $3, $4, $5, $6, $7, $11}'`
		c.Equal("the QOS", "normal 1 2 200 2 100.00 7.0 25.00+", c.Must("showstats -q"+columns))
		c.Equal("the account", "physics 0 0 0 1 50.00 1.0 -----", c.Must("showstats -a physics"+columns))

		c.Manage("sethold ALL && setspri 5 3")
		c.Contains(c.Must("diagnose -q"), "in place:  Batch User")
		c.Equal("the answer", "job holds adjusted", c.Manage("releasehold ALL"))
		c.Await("C", "3")
	})
}

func TestThePolicyInMauisWords(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: `
		create qos high Priority = 1000, preemptor = True, override_limit.cores = 8, preempt_grace = 30
		create user DEFAULT limit.cores = 3, soft_limit.cores = 2, idle_limit.jobs = 5, allowed_qos = high
		create user alice Priority = 7, limit.cores = unlimited, limit.memory = 2gb
		set queue batch hostlist = n2, max_user_run = 9, limit.nodes.group.staff = 1
		set server expansion_weight = 2, max_group_run = 50, fairshare_targets = user:alice:10-
		set node n1 state = offline, note = "new fan"`})
	c.Contains(squeezed(c, "showconfig"), "\nXFACTORWEIGHT[0] 2\n", "\nCLASSWEIGHT[0] 100\n", "\nFSDEPTH 7\n",
		"\nUSERCFG[DEFAULT] QLIST=high MAXPROC=2,3 MAXIJOB=5\n", "\nGROUPCFG[DEFAULT] MAXJOB=50\n",
		"\nUSERCFG[alice] PRIORITY=7 FSTARGET=10- MAXPROC=-1 MAXMEM=2048\n",
		"\nCLASSCFG[batch] HOSTLIST=n2 DEFAULT.WCLIMIT=01:00:00 MAXNODE[GROUP:staff]=1 MAXJOB[USER]=9\n",
		"\nQOSCFG[high] PRIORITY=1000 QFLAGS=PREEMPTOR OMAXPROC=8\n# set qos high preempt_grace = 30\n")
	c.Contains(squeezed(c, "diagnose -u alice"),
		"\nalice 7 [NONE] [NONE] high [NONE] 10.00- MAXPROC=-1 MAXMEM=2048 MAXIJOB=5")
	c.Contains(squeezed(c, "diagnose -Q"), "\nhigh 1000 0 0 0 0.00 PREEMPTOR [NONE] OMAXPROC=8\n Users: DEFAULT alice")
	c.Contains(squeezed(c, "checknode n1"), "State: Drained", "Classes: [NONE]", "NOTE: new fan")
	c.Contains(squeezed(c, "diagnose -n"), "\nn2 Idle 4:4 ", "[batch_4:4]", "(Active: 0 Idle: 1 Down: 1)")

	tooWide := c.Submit("true", "-l", "procs=4")
	const reason = "3 cores allowed by limit.cores (MAXPROC), set on user DEFAULT"
	c.Contains(c.Must("checkjob "+tooWide+" | grep '^job cannot run'"), reason)
	c.Contains(c.Must("diagnose -q | grep '^job 0 '"), reason)
	c.Equal("the line", []string{"blocked 0 Idle"}, listed(c, c.Must("showq --xml")))
	c.Equal("the answer", "job QOS adjusted", c.Must("setqos high "+tooWide))
	c.Await("C", tooWide)
	c.Contains(c.Must("checkjob "+tooWide), "class:batch  qos:high\n")

	for command, cause := range map[string]string{
		"checknode n9": "cannot locate node 'n9'", "diagnose -n -t far": "partition 'far'", "diagnose -n -j": "conflicting",
		"diagnose -g nobody": "cannot locate group", "diagnose -q 7": "unexpected argument", "showstats -u -g": "conflicting",
		"showbf -q low": "there is no QOS low", "sethold -u '9.*'": "matches no waiting job", "sethold '('": "invalid job",
		"sethold": "at least one job", "setspri -5 0": "with -r", "setspri x 0": "whole number",
	} {
		c.Refused(c.Run(command), cause)
	}
}

func TestHoldsPrioritiesAndQOSOfWaitingJobs(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: `
		create qos low; create qos high Priority = 40; create qos closed
		set server allowed_qos = "low,high", expansion_weight = 1`})
	c.NeedOther()
	c.Qmgr("set server operators += " + c.Other.Name + "@" + testbed.Host)
	c.Await("R", c.Submit(testbed.WaitsForGo, "-l", "procs=8"))
	c.Submit("true", "-W", "x=QOS:low")
	c.Submit("true", "-h")
	c.Submit("true", "-W", "depend=afterok:0")
	c.Submit("true", "-t", "1-3")
	operate := func(command string) { c.Expect(c.RunOther(command), 0) }

	c.Refused(c.Run("sethold 1"), "Unauthorized")
	operate("sethold ALL")
	c.Contains(squeezed(c, "diagnose -q"), "job 2 has the following hold(s) in place: Batch User\n",
		"job 3 is blocked: the job depends on afterok:0")
	c.Contains(c.Must("checkjob 1"), "State: BatchHold")
	c.Refused(c.Run("releasehold 1"), "Unauthorized")
	operate("releasehold -b '[12]'")
	c.Equal("the holds", "u", c.Attr("2", "Hold_Types"))
	c.Manage("sethold -s 2 && releasehold -a ALL")
	c.Equal("what is still blocked", []string{"blocked 3 Hold"}, listed(c, c.Must("showq -b --xml")))

	c.Refused(c.Run("setspri 5 2"), "only an operator")
	operate("setspri 5 2 && setspri -r -300 1 && mjobctl -p +=900 '4[]'")
	c.Refused(c.RunOther("setqos closed 1"), "not open")
	c.Refused(c.Run("setqos none 1"), "invalid QOS")
	c.Must("setqos high 1")
	c.Equal("one QOS", []string{"eligible 1 Idle"}, listed(c, c.Must("showq --xml -w qos=high")))
	priorities := squeezed(c, "diagnose -p")
	c.Contains(priorities, "Serv( XFctr) Cred(Parties) Sys( SPrio)", "\n2 1000000005* ", "( 40.0) ", "( -300.0)\n")
	c.Equal("the order", "2 4 1", c.Must(`echo $(diagnose -p | grep -o '^[0-9]\+' | uniq)`))
	operate("setspri 0 2")
	c.Equal("the order", "4 2 1", c.Must(`echo $(diagnose -p | grep -o '^[0-9]\+' | uniq)`))
}

func TestMauisCommandsKeepOthersJobsPrivate(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: "set server query_other_jobs = False"})
	c.NeedOther()
	c.Await("C", c.Submit("true"))
	c.Await("R", c.Submit(testbed.WaitsForGo))
	c.Submit("true", "-h")
	c.Until("showstats | grep -q 'Completed Jobs: *1/1 '")
	seen := c.RunOther("set -e; showstats; showstats -u -v; diagnose -j; diagnose -q; diagnose -u; diagnose -r")
	c.Expect(seen, 0)
	c.Contains(seen.Stdout, " 0/0 ", "only your own jobs", "Total Jobs: 0 ", "Active Reserved Processors: 0")
	c.Equal("whether the user is named", false, strings.Contains(seen.Stdout, c.User.Name))
	c.Equal("what ALL releases", testbed.Result{}, c.RunOther("releasehold ALL"))
	c.Refused(c.RunOther("releasehold 2"), "Unauthorized")
}

func TestStandingReservationsShowWhatTheyTake(t *testing.T) {
	opening := time.Now().UTC().AddDate(0, 0, 3).Truncate(24 * time.Hour).Add(8 * time.Hour)
	day := opening.Format("Mon")
	c := testbed.StartParallel(t, testbed.Options{Qmgr: `
		create qos debug; set server allowed_qos = debug
		create reservation weekly node_count = 1, cores_per_node = 3, opens = 08:00, closes = 17:00, time_zone = UTC
		set reservation weekly start = 1000, users = alice, days = ` + day})
	c.Equal("the reservations", "weekly User - 1/3", reservationsOf(c, ""))
	c.Contains(squeezed(c, "TZ=UTC showres -n"), " n2 User weekly ", fmt.Sprintf(" 9:00:00 %s %s %d 08:00:00", day,
		opening.Month().String()[:3], opening.Day()))
	c.Contains(squeezed(c, "diagnose -r weekly"), "ACL: USERLIST=alice",
		"StartTime: 08:00:00 EndTime: 17:00:00 Days: "+day)
	c.Contains(squeezed(c, "showconfig"), "\nSRCFG[weekly] PERIOD=DAY DAYS="+strings.ToUpper(day)+
		" STARTTIME=08:00:00 ENDTIME=17:00:00 HOSTLIST=n2 RESOURCES=PROCS:3 TASKCOUNT=1 TPN=1 USERLIST=alice\n")
	c.Equal("the last line", "set reservation weekly start = 1000, days = "+day,
		c.Manage("qmgr -c 'print reservation' | tail -1"))

	c.Refused(c.RunManager("setres -s +20:00:00:00 TASKS==2"), "only 1 are in service and not reserved")
	c.Contains(c.Manage("setres -Q debug -d 1:00:00 TASKS==2"), "'debug.0' created on 2 nodes")
	c.Contains(c.Must("showbf"), "no procs available")
	c.Contains(c.Must("showbf -q debug"), "8 procs available")
}
