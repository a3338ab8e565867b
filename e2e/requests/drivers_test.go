package requests

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestPBSProsTables(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: "set server dialect = pbspro"})
	const name = "a-name-that-is-too-long-for-a-column"
	plain := c.Submit("true", "-N", name, "-a", "209901011200")
	array := c.Submit("true", "-h", "-J", "1-4", "-W", "max_run_subjobs=2")
	c.Equal("the limit", "2", c.Attr(array, "max_run_subjobs"))

	c.Equal("-w", []string{name, "STDIN"}, column(c.Must("qstat -x -w"), 2, 1))
	c.Equal("-aw", []string{name, "STDIN"}, column(c.Must("qstat -aw"), 4, 3))
	c.Equal("-fw", c.Must("qstat -f1 "+plain), c.Must("qstat -xfw "+plain))
	c.Equal("-J", []string{array}, column(c.Must("qstat -J"), 2, 0))
	c.Equal("-T", []string{"2099", "--"}, column(c.Must("qstat -T"), 4, 10))

	elements := func(indexes string) string { return strings.Replace(array, "[]", "["+indexes+"]", 1) }
	c.Must("qdel '" + elements("1-2") + "'")
	c.Equal("-Jt", []string{elements("3"), elements("4")}, column(c.Must("qstat -Jt"), 2, 0))
	c.Equal("a range", []string{elements("4")}, column(c.Must("qstat '"+elements("4-9")+"'"), 2, 0))
	c.Equal("-p", []string{"--", "50"}, column(c.Must("qstat -p"), 2, 3))
	c.Refused(c.Run("qdel '"+elements("4-3")+"'"), "illegally formed job identifier")

	c.Must("qdel " + plain + " && qstat -x " + plain + " && qdel -x " + plain)
	c.Expect(c.Run("qstat -x "+plain), 153, "Unknown Job Id")
}

func TestNodesUnderOtherNames(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Equal("qnodes", []string{"n1", "n2"}, column(c.Must("qnodes -l all"), 0, 0))
	c.Contains(c.Must("pbsnodes -v n2"), "resources_available.ncpus = 4", "resources_available.vnode = n2")
	c.Contains(c.Must("pbsnodes -av -F json"), `"resources_available"`, `"n1"`)
	c.Equal("-avSj", []string{"4/4", "4/4"}, column(c.Must("pbsnodes -avSj"), 3, 6))
}

func TestWhatNextflowSendsToMoab(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	c.Write("job", "#MSUB -N nf-task\n#MSUB -h\ntrue\n")
	c.Equal("msub", `<Data><job JobID="0"/></Data>`, c.Must("msub --xml job 2>&1"))
	c.Must("msub --xml job")
	c.Contains(c.Must("showq --xml -w user="+c.User.Name), `JobID="0"`, `State="UserHold"`)
	c.Equal("mjobctl", "job '0' cancelled\njob '1' cancelled", c.Must("mjobctl -c 0,1"))
	c.Equal("the jobs left", "", c.Must("qselect -s H"))
	c.Expect(c.Run("mjobctl -c 9"), 1, "invalid job specified (9)")
}

func TestMjobctl(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{})
	running := c.Submit(testbed.WaitsForGo, "-l", "host=n2")
	child := c.Submit("true", "-W", "depend=afterok:"+running)
	array := c.Submit("true", "-h", "-t", "1-3", "-N", "sweep")
	c.Await("R", running)
	c.Equal("the hosts", "n2", c.Must("mjobctl -q hostlist "+running))

	c.Must("mjobctl -h user " + child + " && mjobctl -m wclimit=90 " + child + " && mjobctl -m depend=none " + child)
	got := []string{c.Attr(child, "Hold_Types"), c.Attr(child, "Resource_List.walltime"), c.Attr(child, "depend")}
	c.Equal("the changed job", []string{"u", "00:01:30", ""}, got)
	c.Refused(c.Run("mjobctl -m wclimit+=60 "+child), "not supported")
	c.Refused(c.Run("mjobctl -c"), "name the jobs")
	c.Must("mjobctl -u " + child)
	c.AwaitExit(child, "0")

	c.Equal("-w without a match", "", c.Must("mjobctl -c -w jobname=sweep,state=Running"))
	c.Must("mjobctl -c -w state=userhold")
	c.Await("C", array)
	c.Must("mjobctl -N signal=KILL " + running)
	c.AwaitExit(running, "265")
}

func TestIDsAsTheTablesShortenThem(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{ServerName: "front.cluster.faculty.university.example"})
	for _, table := range []struct {
		command     string
		headerLines int
	}{{"qstat -c", 2}, {"qstat -c -a", 4}} {
		id := c.Submit("true", "-h")
		short := column(c.Must(table.command), table.headerLines, 0)[0]
		c.Equal("whether "+short+" is shortened", true, short != id)
		c.Contains(c.Must("qstat -f "+short), "Job Id: "+id)
		child := c.Submit("true", "-W", "depend=afterany:"+short)
		c.Must("qdel " + short)
		c.AwaitExit(child, "0")
	}
	id := c.Submit("true", "-h")
	number, _, _ := strings.Cut(id, ".")
	c.Expect(c.Run("qdel "+number+".front.cluster.faculty.elsewhere"), 153)
	c.Expect(c.Run("qdel "+number+".fro"), 153)
}
