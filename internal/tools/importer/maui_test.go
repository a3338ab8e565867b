package importer

import (
	"slices"
	"strings"
	"testing"
)

func mauiSite(text string) files {
	return files{"maui.cfg": text, "nodes": "n1.lab np=4", "dump": `set server scheduling = True, max_group_run = 5
		create queue default queue_type = execution
		create queue long queue_type = execution`}
}

func TestMauisDefaults(t *testing.T) {
	directives, _ := outcome(t, files{"maui.cfg": "# nothing"}.options(t))
	equal(t, "directives", lines(`set server node_packing = True
		set server backfill = True
		set server reservation_depth = 1
		set server node_allocation = first
		set server wait_weight = 1
		set server queue_priority_weight = 0
		set server job_priority_weight = 0
		set server size_weight = 0
		set server fairshare = False`), directives)
}

func TestMauisSettings(t *testing.T) {
	silent, _ := outcome(t, mauiSite("# nothing").options(t))
	// Each case wants the directives that a silent file does not give, less "set " and "server ".
	for _, tt := range []struct{ name, in, want, found string }{
		{"weights multiply",
			"SERVICEWEIGHT 2\nqueuetimeweight\t3\nUSERPRIOWEIGHT 4\nCREDWEIGHT 5\nCLASSWEIGHT 6\nRESWEIGHT 7\nPROCWEIGHT -1",
			"wait_weight = 6\nqueue_priority_weight = 30\njob_priority_weight = 8\nsize_weight = -7", ""},
		{"large weights shrink alike", "CREDWEIGHT 50000\nCLASSWEIGHT 1000",
			"wait_weight = 0.01\nqueue_priority_weight = 500000", "2 exact CLASSWEIGHT 1000"},
		{"waiting always counts", "QUEUETIMEWEIGHT 0", "wait_weight = 0.001", "1 approximated QUEUETIMEWEIGHT 0"},
		{"fair share has Maui's defaults", "FSPOLICY DEDICATEDPS", `fairshare = True
			fairshare_user_weight = 0
			fairshare_group_weight = 0
			fairshare_account_weight = 0
			fairshare_interval = 12:00:00
			fairshare_depth = 8
			fairshare_decay = 1`, ""},
		{"an interval may have days", "FSINTERVAL 7:00:00:00\nFSWEIGHT 2\nFSGROUPWEIGHT 3",
			"fairshare_group_weight = 6\nfairshare_interval = 168:00:00", ""},
		{"an interval is rounded", "FSINTERVAL 600", "fairshare_interval = 01:00:00", "1 approximated FSINTERVAL 600"},
		{"targets keep their distance from the default",
			"USERCFG[ann] FSTARGET=25.5+\nUSERCFG[DEFAULT] FSTARGET=10\nGROUPCFG[lab] \\\n FSTARGET = 40",
			"fairshare_targets = user:ann:15.5\nfairshare_targets += group:lab:40",
			"1 approximated USERCFG[ann] FSTARGET=25.5+\n2 exact USERCFG[DEFAULT] FSTARGET=10"},
		{"the queue named default is not every queue",
			"CLASSCFG[default] PRIORITY=5 MAXJOB=2,3\nCLASSCFG[DEFAULT] MAXJOB=9\nCLASSCFG[gone] MAXJOB=1",
			"queue default Priority = 5\nqueue default max_running = 3\nqueue long max_running = 9",
			"1 approximated CLASSCFG[default] MAXJOB=2,3\n3 ignored CLASSCFG[gone] MAXJOB=1"},
		{"the lower limit holds", "USERCFG[DEFAULT] MAXJOB=7\nGROUPCFG[DEFAULT] MAXJOB=7\nUSERCFG[ann] MAXJOB=1",
			"max_user_run = 7", "2 ignored GROUPCFG[DEFAULT] MAXJOB=7\n3 ignored USERCFG[ann] MAXJOB=1"},
		{"placement",
			"BACKFILLPOLICY none\nJOBNODEMATCHPOLICY EXACTNODE\nNODEACCESSPOLICY SINGLEJOB\nNODEALLOCATIONPOLICY CPULOAD",
			"resources_default.naccesspolicy = singlejob\nnode_packing = False\nbackfill = False\nnode_allocation = spread",
			"4 approximated NODEALLOCATIONPOLICY CPULOAD"},
		{"generic resources", "NODECFG[GLOBAL] GRES=matlab:4,idl:1\nNODECFG[n1] GRES=tape:2",
			"node n1.lab gres = tape:2\nfloating_gres = matlab:4\nfloating_gres += idl:1", ""},
		{"Moab's administrators", "SCHEDCFG[m] SERVER=head:42559\nADMINCFG[1] USERS=root,ann\nADMIN2 ALL",
			"managers = ann@head\nmanagers += root@head", "2 approximated ADMINCFG[1] USERS=root,ann\n3 refused ADMIN2 ALL"},
		{"the last line counts", "RESERVATIONDEPTH[0] 2\nRESERVATIONDEPTH 3\nRESERVATIONDEPTH[1] 9", "reservation_depth = 3",
			"1 ignored RESERVATIONDEPTH[0] 2\n3 ignored RESERVATIONDEPTH[1]"},
		{"nothing is dropped in silence",
			"#INCLUDE more.cfg\nCLIENTCFG[x] KEY=secret\nCLASSWEIGHT lots\nBACKFILLPOLICY SOON\n???", "",
			"1 refused #INCLUDE more.cfg\n2 ignored CLIENTCFG[x] KEY\n3 refused CLASSWEIGHT lots\n" +
				"4 refused BACKFILLPOLICY SOON\n5 refused ???"},
		{"a name stays text", `USERCFG[a";delete queue long] FSTARGET=5`, `fairshare_targets = 'user:a";delete queue long:5'`,
			""},
	} {
		t.Run(tt.name, func(t *testing.T) {
			directives, found := outcome(t, mauiSite(tt.in).options(t))
			var got []string
			for _, d := range directives {
				if !slices.Contains(silent, d) {
					got = append(got, strings.TrimPrefix(strings.TrimPrefix(d, "set "), "server "))
				}
			}
			equal(t, "directives", lines(tt.want), got)
			equal(t, "findings", lines(tt.found), found)
		})
	}
}
