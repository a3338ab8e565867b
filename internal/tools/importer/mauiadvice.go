package importer

func adviceOnMauiSetting(name string) string {
	return adviceFor(name, []advice{
		{"RMPOLLINTERVAL DEFER* NODEPOLLFREQUENCY JOBAGGREGATIONTIME",
			"not needed: the server schedules whenever a job or a node changes"},
		{"SERVER* SCHEDCFG* RM* LOG* STAT* CHECKPOINT* TOOLSDIR CLIENT*", "not needed: the scheduler is part of the server"},
		{"ENABLEMULTI* ENABLENEGJOBPRIORITY", "not needed: it is always so"},
		{"ADMIN*", "the roles are managers and operators; query_other_jobs lets everyone see all jobs"},
		{"SR*", "there are no standing reservations; make each with setres, from cron if it repeats"},
		{"QOS* QDEF QLIST", "there is no quality of service; use queues with a Priority and access lists"},
		{"PREEMPT*", "there is no preemption; keep nodes for urgent work with setres"},
		{"XF*", "there is no expansion factor; give the queues for short jobs a higher Priority"},
		{"*WEIGHT *CAP", "priority has no such part; it goes by waiting, queue, -p, cores and fair share"},
		{"AM*", "there is no allocation manager; charge from the accounting log"},
		{"HOSTLIST PARTITION PLIST PDEF DEFAULT.FEATURES", "this restriction is not enforced"},
		{"MAX*", "this limit is not enforced; there are max_running, max_user_run, max_group_run, " +
			"max_user_queuable and resources_max"},
		{"PRIORITY", "only queues have a priority; use a queue with an access list, or a fair-share target"},
		{"*", "there is no counterpart, and it is left out"},
	})
}
