package importer

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

func mauiSite() files {
	return files{
		"nodes": "n1.lab np=4\nn2.lab np=4 fat\nn10.lab np=8 fat", "more.cfg": "RESERVATIONDEPTH 7",
		"dump": `set server scheduling = True, max_group_run = 5
		create queue default queue_type = execution
		create queue long queue_type = execution, resources_max.walltime = 10:00:00`,
	}
}

func TestMauisDefaults(t *testing.T) {
	directives, _ := outcome(t, files{"maui.cfg": "# nothing"}.options(t))
	for _, want := range lines(`node_packing = True
		backfill = True
		reservation_depth = 1
		wait_weight = 1
		queue_priority_weight = 0
		job_priority_weight = 0
		user_priority_weight = 0
		qos_priority_weight = 0
		fairshare = False`) {
		equal(t, want, true, slices.Contains(directives, "set server "+want))
	}
}

// mauiCase wants the directives that a silent file does not give, less "set " and "server ".
type mauiCase struct{ name, in, want, found string }

func checkMaui(t *testing.T, site files, cases []mauiCase) {
	site["maui.cfg"] = "# nothing"
	silent, _ := outcome(t, site.options(t))
	for _, tt := range cases {
		t.Run(tt.name, func(t *testing.T) {
			site := maps.Clone(site)
			site["maui.cfg"] = tt.in
			directives, found := outcome(t, site.options(t))
			var got []string
			for _, d := range directives {
				isBare := strings.HasPrefix(d, "create ") && strings.Count(d, " ") == 2 && !strings.Contains(d, " qos ")
				if !slices.Contains(silent, d) && !isBare {
					got = append(got, strings.TrimPrefix(strings.TrimPrefix(d, "set "), "server "))
				}
			}
			equal(t, "directives", lines(tt.want), got)
			equal(t, "findings", lines(tt.found), found)
		})
	}
}

func TestMauisLimits(t *testing.T) {
	checkMaui(t, mauiSite(), []mauiCase{
		{"exceptions come before the default",
			"usercfg[default] MAXJOB=2,4 MAXMEM = 512\nUSERCFG[ann] MAXJOB=9\nUSERCFG[ben] MAXJOB=-1 MAXMEM=0",
			`user ann limit.jobs = 9
			user ben limit.jobs = unlimited
			user DEFAULT limit.jobs = 4
			user DEFAULT limit.memory = 512mb
			user DEFAULT soft_limit.jobs = 2`, "3 not needed USERCFG[ben] MAXMEM=0"},
		{"each measure", "GROUPCFG[lab] MAXNODES=2 MAXPS=600 MAXWC=1:00:00 MAXGRES[gpus]=3 MAXIJOB=5 MAXPE=8 MAXPROC=9",
			`group lab limit.nodes = 2
			group lab limit.core_seconds = 600
			group lab limit.seconds = 3600
			group lab limit.gpus = 3
			group lab limit.cores = 8
			group lab idle_limit.jobs = 5`, "1 approximated GROUPCFG[lab] MAXPE=8"},
		{"within a queue", "CLASSCFG[long] MAXPROC[USER]=4 MAXPROC[USER:Ann]=8 MAXJOBPERUSER=3\nCLASSCFG[gone] MAXJOB=1",
			"queue long limit.cores.user = 4\nqueue long limit.cores.user.Ann = 8\nqueue long limit.jobs.user = 3",
			"2 not needed CLASSCFG[gone] MAXJOB=1"},
		{"the queue named default is not every queue",
			"CLASSCFG[default] MAXJOB=3\nCLASSCFG[DEFAULT] MAXJOB=9 MAXJOB[USER]=2",
			"user DEFAULT limit.jobs.queue = 2\nqueue default limit.jobs = 3\nlimit.jobs.queue = 9", ""},
		{"the old parameters", `MAXJOBPERUSERPOLICY ON
			SMAXJOBPERUSERCOUNT 2
			MAXJOBPERUSERCOUNT 4
			MAXPROCSECONDPERGROUPCOUNT 60
			MAXNODEPERUSERPOLICY OFF
			MAXNODEPERUSERCOUNT 1`,
			"group DEFAULT limit.core_seconds = 60\nuser DEFAULT limit.jobs = 4\nuser DEFAULT soft_limit.jobs = 2", ""},
		{"a QOS overrides", "QOSCFG[big] OMAXPROC=64 OMAXIJOB=1 QFLAGS=IGNUSER:IGNMAXJOB", `create qos big
			qos big override_limit.jobs = unlimited
			qos big override_limit.cores = 64
			qos big exempt_from = user`, "1 ignored QOSCFG[big] OMAXIJOB"},
		{"no job escapes the tighter maximum", "CLASSCFG[DEFAULT] MAX.WCLIMIT=1:00:00:00\nUSERCFG[ann] MAX.PROC=4",
			`user ann resources_max.procct = 4
			queue default resources_max.walltime = 24:00:00
			queue default resources_default.walltime = 24:00:00
			queue long resources_default.walltime = 10:00:00`, "1 not needed CLASSCFG[DEFAULT] MAX.WCLIMIT=1:00:00:00"},
		{"the system's maximum holds in every queue", "SYSTEMMAXJOBWALLTIME 3600",
			`queue long resources_max.walltime = 01:00:00
			resources_default.walltime = 01:00:00
			resources_max.walltime = 01:00:00`, ""},
		{"bad values and names", "USERCFG[ann] MAXJOB=few\nUSERCFG[a;b] MAXJOB=1\nCLASSCFG[long] MAXJOB[USER:a;b]=1", "",
			"1 refused USERCFG[ann] MAXJOB=few\n2 refused USERCFG[a;b] MAXJOB=1\n3 refused CLASSCFG[long] MAXJOB[USER:a;b]=1"},
	})
}

func TestMauisPriorities(t *testing.T) {
	checkMaui(t, mauiSite(), []mauiCase{
		{"weights multiply",
			"SERVICEWEIGHT 2\nqueuetimeweight\t3\nUSERPRIOWEIGHT 4\nCREDWEIGHT 5\nCLASSWEIGHT 6\nRESWEIGHT 7\nPROCWEIGHT -1",
			"wait_weight = 6\nqueue_priority_weight = 30\njob_priority_weight = 8\nsize_weight = -7", ""},
		{"large weights shrink alike", "CREDWEIGHT 50000\nCLASSWEIGHT 1000\nRESCAP 500\nQOSCFG[q] QTWEIGHT=2", `create qos q
			qos q wait_weight = 0.02
			wait_weight = 0.01
			queue_priority_weight = 500000
			size_cap = 5`, "2 exact CLASSWEIGHT 1000"},
		{"waiting always counts", "QUEUETIMEWEIGHT 0\nXFACTORWEIGHT 3\nXFACTORCAP 50",
			"wait_weight = 0.001\nexpansion_weight = 3\nexpansion_cap = 50\nexpansion_min_walltime = 00:02:00",
			"1 approximated QUEUETIMEWEIGHT 0"},
		{"only what had weight is lost", "RESWEIGHT 0\nDISKWEIGHT 5\nBYPASSWEIGHT 1\nUSERCAP 5", "",
			"3 ignored BYPASSWEIGHT 1"},
		{"a QOS inherits no priority", "QOSWEIGHT 2\nQOSCFG[DEFAULT] PRIORITY=5\nSYSCFG QLIST=low", `create qos low
			qos low Priority = 0
			create qos DEFAULT
			qos DEFAULT Priority = 5
			qos_priority_weight = 2
			allowed_qos = low`, ""},
		{"fair share has Maui's defaults", "FSPOLICY DEDICATEDPES%", `fairshare = True
			fairshare_user_weight = 0
			fairshare_group_weight = 0
			fairshare_account_weight = 0
			fairshare_queue_weight = 0
			fairshare_qos_weight = 0
			fairshare_interval = 12:00:00
			fairshare_depth = 8
			fairshare_decay = 1
			fairshare_targets_only = True
			fairshare_relative = True
			fairshare_charge = equivalents`, ""},
		{"an unknown policy", "FSPOLICY DEDICATEDXS%", "", "1 refused FSPOLICY DEDICATEDXS"},
		{"an interval may have days", "FSPOLICY [NONE]\nFSINTERVAL 7:00:00:00\nFSWEIGHT 2\nFSGROUPWEIGHT 3\nFSCAP 10",
			"fairshare_group_weight = 6\nfairshare_interval = 168:00:00\nfairshare_cap = 20", ""},
		{"an interval is rounded", "FSINTERVAL 600", "fairshare_interval = 01:00:00", "1 approximated FSINTERVAL 600"},
		{"targets", "USERCFG[ann] FSTARGET=25.5+\nUSERCFG[DEFAULT] FSTARGET=10\nCLASSCFG[long] \\\n FSTARGET = 40-",
			"fairshare_targets = user:DEFAULT:10\nfairshare_targets += user:ann:25.5+\nfairshare_targets += queue:long:40-", ""},
	})
}

func TestMauisReservations(t *testing.T) {
	const r = "create reservation r "
	checkMaui(t, mauiSite(), []mauiCase{
		{"daily", "SRCFG[r] DAYS=MON,TUE STARTTIME=8:00:00 ENDTIME=17:00:00 TASKCOUNT=2 NODEFEATURES=fat MAXTIME=30:00-",
			r + `properties = fat, node_count = 2, max_walltime = 00:30:00, ` +
				`opens = 08:00:00, closes = 17:00:00, days = "Mon,Tue"`,
			""},
		{"over a weekend", "SRCFG[r] PERIOD=WEEK WSTARTTIME=FRI:18:00:00 WENDTIME=1:06:00:00 HOSTLIST=n2 USERLIST=a-:b+",
			r + `hosts = n2.lab, users = "a,b", opens = 18:00:00, closes = 78:00:00, days = Fri`, ""},
		{"the old parameters", "SRNAME[1] r\nSRHOSTLIST[1] ^n1\nSRPERIOD[1] INFINITY\nSRFLAGS[1] BYNAME\nSRQOSLIST[1] a b",
			r + `hosts = "n1.lab,n10.lab", qos = "a,b", by_name = True, days = all`, ""},
		{"a name is one node", "SRCFG[r] HOSTLIST=n1", r + "hosts = n1.lab, days = all",
			"1 approximated SRCFG[r] HOSTLIST=n1"},
		{"tasks take no more cores than they did", "SRCFG[r] TASKCOUNT=5 RESOURCES=PROCS:2",
			r + "hosts = n10.lab, days = all\ncreate reservation r.1 hosts = n2.lab, cores_per_node = 2, days = all", ""},
		{"tasks leave others' nodes alone", "SRCFG[r] TASKCOUNT=1 RESOURCES=PROCS:4\nSRCFG[s] HOSTLIST=n10",
			"create reservation s hosts = n10.lab, days = all\n" + r + "hosts = n2.lab, days = all", ""},
		{"in a partition", "NODECFG[n2] PARTITION=p\nSRCFG[r] PARTITION=p TASKCOUNT=2",
			"node n2.lab partition = p\n" + r + "hosts = n2.lab, node_count = 2, days = all", ""},
		{"what cannot be read reserves nothing", `SRCFG[a] HOSTLIST=gone
			SRCFG[b] TASKCOUNT=two HOSTLIST=ALL
			SRCFG[c] TASKCOUNT=1 ENDTIME=5pm
			SRCFG[d] USERLIST=ann
			SRCFG[e] TASKCOUNT=1 DAYS=Montag
			SRCFG[f] HOSTLIST=n(1`, "", `1 not needed SRCFG[a] HOSTLIST=gone
			2 refused SRCFG[b] TASKCOUNT=two
			3 refused SRCFG[c] ENDTIME=5pm
			4 refused SRCFG[d] USERLIST=ann
			5 refused SRCFG[e]
			6 refused SRCFG[f] HOSTLIST=n(1`},
	})
}

func TestMauisOtherSettings(t *testing.T) {
	checkMaui(t, mauiSite(), []mauiCase{
		{"placement",
			"BACKFILLPOLICY none\nJOBNODEMATCHPOLICY EXACTNODE\nNODEACCESSPOLICY SINGLEJOB\nNODEALLOCATIONPOLICY CPULOAD",
			"resources_default.naccesspolicy = singlejob\nnode_packing = False\nbackfill = False\nnode_allocation = spread",
			"4 approximated NODEALLOCATIONPOLICY CPULOAD"},
		{"a queue's nodes and users", "CLASSCFG[long] HOSTLIST=n2,^n1.* DEFAULT.FEATURES=[fat] REQUIREDUSERLIST=ann",
			"queue long acl_user_enable = True\nqueue long acl_users = ann\nqueue long hostlist = n2.lab\n" +
				"queue long hostlist += n1.lab\nqueue long hostlist += n10.lab\nqueue long features_required = fat", ""},
		{"QOS and preemption", `USERCFG[DEFAULT] QLIST=low QLIST+=mid QDEF=low
			QOSCFG[top] MEMBERULIST=ann FLAGS=PREEMPTOR
			PREEMPTPOLICY SUSPEND`, `create qos top
			qos top preemptor = True
			create qos low
			create qos mid
			user ann allowed_qos = low
			user ann allowed_qos += mid
			user ann allowed_qos += top
			user DEFAULT default_qos = low
			user DEFAULT allowed_qos = low
			user DEFAULT allowed_qos += mid
			preempt_policy = suspend`, ""},
		{"lists that narrow the system's", "SYSCFG PLIST=a,b&\nUSERCFG[ann] PLIST=b&", `user ann allowed_partitions = b
			user DEFAULT allowed_partitions = a
			user DEFAULT allowed_partitions += b`, ""},
		{"partitions", "SYSCFG[base] PLIST= MAXJOB=5\nGROUPCFG[lab] PLIST=a PDEF=a",
			"group lab default_partition = a\ngroup lab allowed_partitions = a\nlimit.jobs = 5\nallowed_partitions = NONE", ""},
		{"node sets", "NODESETPOLICY ONEOF\nNODESETATTRIBUTE FEATURE\nNODESETLIST fat",
			"node_sets = fat\nnode_sets_optional = True", ""},
		{"generic resources", "NODECFG[GLOBAL] GRES=matlab:4,idl:1\nNODECFG[n1] GRES=tape:2",
			"node n1.lab gres = tape:2\nfloating_gres = matlab:4\nfloating_gres += idl:1", ""},
		{"Moab's administrators", "SCHEDCFG[m] SERVER=head:42559\nADMINCFG[1] USERS=root,ann\nADMIN2 ALL",
			"managers = ann@head\nmanagers += root@head", "2 exact ADMINCFG[1] USERS=root,ann\n3 refused ADMIN2 ALL"},
		{"an included file comes last", "#INCLUDE /opt/maui/more.cfg\n#INCLUDE maui.cfg\nRESERVATIONDEPTH[0] 2",
			"reservation_depth = 7", "3 not needed RESERVATIONDEPTH[0] 2"},
		{"nothing is dropped in silence",
			"#INCLUDE ../gone.cfg\nCLIENTCFG[x] KEY=secret\nCLASSWEIGHT lots\nBACKFILLPOLICY SOON\n???\nNODECFG[n1] MAXLOAD=2",
			"", `1 refused #INCLUDE ../gone.cfg
			2 not needed CLIENTCFG[x] KEY
			3 refused CLASSWEIGHT lots
			4 refused BACKFILLPOLICY SOON
			5 refused ???
			6 ignored NODECFG[n1] MAXLOAD`},
	})
}

func TestMauisFileAlone(t *testing.T) {
	checkMaui(t, files{}, []mauiCase{
		{"queues and nodes are changed and not made",
			"CLASSCFG[q] PRIORITY=2\nCLASSCFG[DEFAULT] PRIORITY=1\nNODECFG[n1] FEATURES+=ib\nNODECFG[DEFAULT] PARTITION=p",
			`node n1 properties += ib
			node @default partition = p
			queue @default Priority = 1
			queue q Priority = 2`, ""},
		{"a pattern needs the nodes", "SRCFG[a] HOSTLIST=n[1-2]\nSRCFG[b] HOSTLIST=n.*",
			`create reservation a hosts = "n1,n2", days = all`, "2 refused SRCFG[b] HOSTLIST=n.*"},
	})
}
