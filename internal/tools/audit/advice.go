package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pbsgate/pbsgate/translate"
)

var (
	sshProblem = translate.Problem{
		Why: "it works only where users may log in to nodes, and what it starts is outside the job's limits and " +
			"outlives the job",
		Fix: "use pbsdsh, or pbs_tmrsh in place of ssh",
	}
	spoolProblem = translate.Problem{
		Why: "a job's files are not in Torque's spool",
		Fix: "use $PBS_NODEFILE for the hosts, qstat -f or tracejob for a job, and -k oe to see output while a job runs",
	}
)

var (
	// launchers start parallel programs, but need a vendor's system.
	launchers = []string{"aprun", "ccmrun", "runjob", "ibrun", "mpiexec_mpt", "yod"}
	// userCommands and schedulerCommands are those of Torque and PBS Pro, and of Maui and Moab, whether or not pbsgate has
	// them.
	userCommands = []string{
		"momctl", "nqs2pbs", "pbs_attach", "pbs_demux", "pbs_rdel", "pbs_rstat", "pbs_rsub", "pbs_tmrsh", "pbs_track",
		"pbs-config", "pbsdsh", "pbsnodes", "pbstop", "printjob", "printserverdb", "printtracking", "qalter", "qchkpt",
		"qdel", "qdisable", "qenable", "qgpumode", "qgpureset", "qhold", "qmgr", "qmove", "qmsg", "qnodes", "qorder", "qpeek",
		"qrerun", "qrls", "qrun", "qselect", "qsig", "qstart", "qstat", "qstop", "qsub", "qterm", "tracejob", "xpbs",
	}
	schedulerCommands = []string{
		"canceljob", "changeparam", "checkjob", "checknode", "diagnose", "mcredctl", "mdiag", "mjobctl", "mnodectl",
		"mrsvctl", "mschedctl", "mshow", "msub", "releasehold", "releaseres", "schedctl", "sethold", "setqos", "setres",
		"setspri", "showbf", "showconfig", "showq", "showres", "showstart", "showstate", "showstats", "mbal", "resetstats",
		"showgrid", "showhist", "mvcctl", "mstat",
	}
	spoolFolders = []string{
		"/var/spool/torque", "/var/spool/pbs", "/var/spool/PBS", "/var/lib/torque", "/usr/spool/PBS", "/mom_priv",
	}
	// clientVariables are set by users and read by commands.
	clientVariables = []string{"PBS_DEFAULT", "PBS_DPREFIX"}
	// arrayVariables are those of Moab's that an array of msub's gets.
	arrayVariables = []string{"MOAB_JOBARRAYINDEX", "MOAB_JOBARRAYRANGE"}
)

// commandProblem reports whether a command that is not ours would fail, and why.
func (s *Site) commandProblem(name string) (p translate.Problem, lacking bool) {
	p.Why = "pbsgate has no such command"
	switch {
	case slices.Contains(launchers, name):
		p.Why = "this launcher needs a vendor's system"
		p.Fix = "use mpirun for MPI, or pbsdsh for other programs"
	case name == "srun" && s.onlyNative():
		p.Why, p.Fix = "the native backend has no Slurm", "use mpirun or pbsdsh"
	case slices.Contains(userCommands, name):
		p.Fix = "use qstat -f, pbsnodes or tracejob if it only looks, and else drop it"
	case slices.Contains(schedulerCommands, name):
		p.Fix = "use checkjob, showq or diagnose to look, and qalter, qhold, qdel or qmgr to change"
	default:
		return p, false
	}
	return p, true
}

func variableProblem(name string) translate.Problem {
	fix := "check its spelling, or pass it with -v"
	switch {
	case name == "PBS_NCPUS":
		fix = "use $PBS_NP, or $NCPUS for those of the first node"
	case name == "PBS_NGPUS":
		fix = "count the lines of $PBS_GPUFILE"
	case name == "PBS_SERVER":
		fix = "use $PBS_O_SERVER"
	case name == "PBS_HOME", name == "PBS_EXEC", name == "PBS_MICFILE":
		fix = "drop it, since there is nothing here that it could name"
	case name == "MOAB_JOBARRAYINDEX", name == "MOAB_JOBARRAYRANGE":
		return translate.Problem{
			Why: "only an array of msub's gets this variable", Fix: "submit with msub -t, or use $PBS_ARRAYID",
		}
	case strings.HasPrefix(name, "MOAB_"):
		fix = "use one of the PBS_ variables, such as $PBS_JOBID, $PBS_NP or $PBS_O_WORKDIR"
	case strings.HasPrefix(name, "PBS_RESOURCE_"):
		fix = "read the request with qstat -f $PBS_JOBID"
	}
	return translate.Problem{Why: "no job gets this variable", Fix: fix}
}

// why returns a finding's reason without the way out.
func (f *Finding) why() string {
	if f.problem.Fix == "" {
		return f.Reason
	}
	return cmp.Or(f.problem.Why, "the value cannot be read")
}

// fix returns a finding's way out, or supplies one.
func (f *Finding) fix() string {
	switch {
	case f.problem.Fix != "":
		return f.problem.Fix
	case f.problem.Cause == translate.UnmappedResource:
		return "add it to the backend's resource_map, or drop it if jobs can do without"
	case f.problem.Cause == translate.UnknownGeneric:
		return "add it to some nodes' gres or to floating_gres, or drop it if jobs can do without"
	case f.problem.Cause == translate.NoFit, f.problem.Cause == translate.TooMuchMemory:
		return "change the request, or add nodes that can hold it"
	case f.problem.Cause == translate.BeyondLimit:
		return "raise the limit, or change the request"
	case f.problem.Cause == translate.ReservationUnusable:
		return "make a reservation that suits the job, or drop it"
	case f.problem.Cause == stoppedQueue:
		return "enable and start the queues with qenable and qstart, or choose another"
	case f.Level == Approximated:
		return "none, if that is close enough"
	case f.Level == Ignored:
		return "drop it, if the job can do without"
	}
	return "correct or drop it"
}
