package admin

import (
	"strings"
	"testing"

	"github.com/pbsgate/pbsgate/internal/testbed"
)

func TestADumpLoadsWholeAndWhatIsPrintedLoadsAgain(t *testing.T) {
	for name, tt := range map[string]struct{ printed, findings []string }{
		"torque-2.5": {
			[]string{
				"express resources_max.neednodes = 1:ppn=4\n", "checkpoint_defaults += interval=60\n",
				`comment = "Chemistry cluster, racks 1 and 2"`, "extra_resc = scratch\nset server extra_resc += matlab\n",
				"next_job_number = 481516\n", "node_pack = False\n", "log_level = 0\n", "default_node = 1\n",
			},
			[]string{
				"tcp_timeout", "route_retry_time", "resources_available.ncpus", "resources_max.neednodes",
				"resources_default.neednodes", "resources_default.nodect", "resources_max.arch", "resources_max.nodes",
			},
		},
		"torque-6.1": {
			[]string{
				"numa_board_str = 16\nset node g01 numa_board_str += 16\n", `note = "fan 2 failed, ticket open"`,
				"legacy_vmem = True\n", "nppcu = 1\n", "req_information_max.lprocs = 32\n", "g01 state = offline\n",
				"g01 gpus = 2\n",
			},
			[]string{"moab_array_compatible", "resources_cost.mem", "status", "gpu_status", "total_cores"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			const printAll = `qmgr -c 'print server; print node @default'`
			first := testbed.StartParallel(t, testbed.Options{Bare: true})
			first.CopyIn("testdata/"+name+".qmgr", "dump")
			first.Equal("the output of qmgr", testbed.Result{}, first.RunManager("qmgr <dump"))
			printed := first.Manage(printAll)
			first.Contains(printed+"\n", tt.printed...)
			for _, subject := range tt.findings {
				first.AwaitText(first.State.ServerLog(), `"finding":"`+subject+": ")
			}
			first.Restart()
			first.Equal("the configuration after a restart", printed, first.Manage(printAll))

			second := testbed.Start(t, testbed.Options{Bare: true})
			second.Write("dump", printed+"\n")
			second.Equal("the output of qmgr", testbed.Result{}, second.RunManager("qmgr -c 'delete node n1,n2' && qmgr <dump"))
			second.Equal("the configuration that was loaded from print", printed, second.Manage(printAll))
		})
	}
}

func TestAnOldSitesQueuesRouteJobs(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Bare: true})
	c.CopyIn("testdata/torque-2.5.qmgr", "dump")
	c.Manage("qmgr <dump")
	var queues []string
	for _, list := range []string{"walltime=5:00", "walltime=5:00:00", "nodes=2"} {
		queues = append(queues, c.Attr(c.Submit("true", "-h", "-l", list), "queue"))
	}
	c.Equal("the queues", "express serial parallel", strings.Join(queues, " "))
}

func TestInertNumbersTakeArithmeticAndUnsetClearsEveryResource(t *testing.T) {
	c := testbed.StartParallel(t, testbed.Options{Qmgr: `set server log_level = 3, resources_cost.mem = 2
set server log_level += 2
unset server resources_cost`})
	c.Equal("the settings", "set server log_level = 5",
		c.Must("qmgr -c 'print server' | grep -E 'log_level|resources_cost'"))
}
