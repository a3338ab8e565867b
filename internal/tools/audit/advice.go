package audit

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pbsgate/pbsgate/translate"
)

// Like every finding's reason, these give the cause and then, after a semicolon, the fix.
const (
	sshReason = "it works only where users may log in to nodes, and what it starts is outside the job's limits and outlives the job; " +
		"use pbsdsh, or pbs_tmrsh in place of ssh"
	spoolReason = "a job's files are not in Torque's spool; use $PBS_NODEFILE for the hosts, qstat -f or tracejob for a job, " +
		"and -k oe to see output while a job runs"
)

var (
	// launchers start parallel programs, but need a vendor's system or Torque's task manager.
	launchers = []string{"aprun", "ccmrun", "runjob", "ibrun", "torque-launch", "pbsdcp", "mpiexec_mpt", "yod"}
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
		"setspri", "showbf", "showconfig", "showq", "showres", "showstart", "showstate", "showstats",
	}
	spoolFolders = []string{
		"/var/spool/torque", "/var/spool/pbs", "/var/spool/PBS", "/var/lib/torque", "/usr/spool/PBS", "/mom_priv",
	}
	// clientVariables are set by users and read by commands.
	clientVariables = []string{"PBS_DEFAULT", "PBS_DPREFIX"}
)

// commandReason returns why a command would fail, or nothing.
func (s *Site) commandReason(word []byte) (reason string) {
	switch name := string(word); {
	case name == "pbsdcp":
		reason = "it copies through Torque's task manager; use pbsdsh -u cp"
	case slices.Contains(launchers, name):
		reason = "this launcher needs a vendor's system or Torque's task manager; use mpirun for MPI, or pbsdsh for other programs"
	case name == "srun" && s.onlyNative():
		reason = "the native backend has no Slurm; use mpirun or pbsdsh"
	case slices.Contains(userCommands, name):
		reason = "pbsgate has no such command; use qstat -f, pbsnodes or tracejob if it only looks, and else drop it"
	case slices.Contains(schedulerCommands, name):
		reason = "pbsgate has no such command; use checkjob, showq or diagnose to look, and qalter, qhold, qdel or qmgr to change"
	}
	if reason != "" && slices.Contains(s.options.Commands, string(word)) {
		return ""
	}
	return reason
}

func variableReason(name string) string {
	fix := "check its spelling, or pass it with -v"
	switch {
	case name == "PBS_NCPUS":
		fix = "use $PBS_NP, or $NCPUS for those of the first node"
	case name == "PBS_NGPUS":
		fix = "count the lines of $PBS_GPUFILE"
	case name == "PBS_SERVER":
		fix = "use $PBS_O_SERVER"
	case name == "PBS_HOME", name == "PBS_EXEC", name == "PBS_MOMPORT", name == "PBS_MICFILE":
		fix = "drop it, since there is nothing here that it could name"
	case strings.HasPrefix(name, "PBS_RESOURCE_"):
		fix = "read the request with qstat -f $PBS_JOBID"
	}
	return "no job gets this variable; " + fix
}

// libraryReason returns why a library, named without its suffix, cannot work, or nothing.
func libraryReason(name string) string {
	switch name {
	case "libtorque", "libpbs":
		return "this library speaks Torque's own protocol, which pbsgate does not; call qsub and qstat or the REST API, and build MPI without tm"
	case "libdrmaa":
		return "DRMAA reaches the server through Torque's library; call qsub and qstat or the REST API, or use Slurm's DRMAA library"
	}
	return ""
}

// advice matches the start of a clause that says what to do.
var advice = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(
		`(?:^|[;:] )((?:add|ask|call|change|check|choose|count|create|drop|give|keep|lower|move|name|put|quote|raise|read|remove|set|split|submit|to keep|type|use|write) )`)
})

// splitReason finds the fix in a reason, or supplies one.
func splitReason(f *Finding) (why, fix string) {
	at := advice().FindStringSubmatchIndex(f.Reason)
	switch {
	case at != nil && at[0] == 0:
		return "the value cannot be read", f.Reason
	case at != nil:
		return f.Reason[:at[0]], f.Reason[at[2]:]
	case f.cause == translate.UnmappedResource:
		fix = "add it to the backend's resource_map, or drop it if jobs can do without"
	case f.cause == translate.UnknownGeneric:
		fix = "add it to some nodes' gres or to floating_gres, or drop it if jobs can do without"
	case f.Level == Approximated:
		fix = "none, if that is close enough"
	case f.Level == Ignored:
		fix = "drop it, if the job can do without"
	default:
		fix = "correct or drop it"
	}
	return f.Reason, fix
}
