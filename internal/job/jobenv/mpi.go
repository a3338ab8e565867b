package jobenv

import (
	"net"
	"path"
	"slices"
	"strings"
)

// mpiLaunchers are the variables by which Open MPI 4, Open MPI 5, MPICH and Intel MPI take a stand-in for ssh.
var mpiLaunchers = []string{
	"OMPI_MCA_plm_rsh_agent", "PRTE_MCA_plm_ssh_agent", "HYDRA_LAUNCHER_EXEC", "I_MPI_HYDRA_BOOTSTRAP_EXEC",
}

// openMPIHostFiles name the node file for Open MPI 4 and 5.
var openMPIHostFiles = []string{"OMPI_MCA_orte_default_hostfile", "PRTE_MCA_prte_default_hostfile"}

// intelMPIHostFile is needed in a heterogeneous Slurm job, of which Intel MPI would find only the first part.
const intelMPIHostFile = "I_MPI_HYDRA_HOST_FILE"

// mpiInterfaces are the variables that choose the network for the launchers of Open MPI 4, MPICH and Intel MPI.
// Open MPI 5 is left out, since its daemons never use loopback.
var mpiInterfaces = []string{"OMPI_MCA_oob_tcp_if_include", "HYDRA_IFACE", "I_MPI_HYDRA_IFACE"}

// torqueComponents are the launchers and allocators that Open MPI 4 and 5 choose on seeing PBS_JOBID, if they were
// built with them. Jobs leave them out, so that every build behaves alike. On Slurm, such an allocator would get
// Slurm's launcher, and put all ranks on one node.
var torqueComponents = [][2]string{
	{"OMPI_MCA_plm", "tm"}, {"OMPI_MCA_ras", "tm"}, {"PRTE_MCA_plm", "tm"}, {"PRTE_MCA_ras", "pbs"},
}

// foreignComponents are those that Open MPI chooses on seeing the variables of other systems, whose daemons they need.
var foreignComponents = []string{"gridengine", "lsf", "loadleveler"}

// withoutForeignShells keeps Open MPI from taking qrsh or llspawn for ssh.
var withoutForeignShells = []string{
	"OMPI_MCA_plm_rsh_disable_qrsh=1", "PRTE_MCA_plm_ssh_disable_qrsh=1",
	"OMPI_MCA_plm_rsh_disable_llspawn=1", "PRTE_MCA_plm_ssh_disable_llspawn=1",
}

// These send Hydra, the launcher of MPICH and Intel MPI, through the stand-in for ssh and to the node file.
var (
	hydraByRsh      = []string{"HYDRA_LAUNCHER=rsh", "I_MPI_HYDRA_BOOTSTRAP=rsh"}
	hydraByNodeFile = []string{"HYDRA_RMK=pbs", "I_MPI_HYDRA_RMK=pbs"}
)

// openMPIByUCX joins hosts over loopback, which Open MPI's own TCP does not. It lifts Debian's ban on UCX.
var openMPIByUCX = []string{"OMPI_MCA_pml=^none", "OMPI_MCA_pml_ucx_tls=any", "OMPI_MCA_pml_ucx_devices=any"}

const loopback = "lo"

// openMPIFolders say where Open MPI keeps its session and its shared memory. It names the files after the machine, so
// nodes that share a machine need a folder each.
var openMPIFolders = []string{
	"OMPI_MCA_orte_tmpdir_base", "OMPI_MCA_btl_vader_backing_directory",
	"OMPI_MCA_osc_sm_backing_directory", "OMPI_MCA_osc_rdma_backing_directory",
}

// isMPIWiring reports whether a variable ties MPI to one job.
func isMPIWiring(name, value string) bool {
	return slices.Contains(openMPIHostFiles, name) ||
		(slices.Contains(mpiInterfaces, name) && value == loopback) ||
		(slices.Contains(mpiLaunchers, name) && path.Base(value) == "pbs_tmrsh") ||
		(slices.Contains(openMPIFolders, name) && strings.Contains(value, tmpDirPrefix))
}

// isMPIChoice reports whether a variable has a value that some jobs get from us, and that a user might also choose.
func isMPIChoice(name, value string) bool {
	for _, component := range torqueComponents {
		if name == component[0] {
			rest, isOurs := strings.CutPrefix(value, "^"+component[1])
			rest = strings.TrimPrefix(rest, ","+strings.Join(foreignComponents, ","))
			return isOurs && (rest == "" || rest == ",slurm")
		}
	}
	return slices.Contains(slices.Concat(hydraByRsh, hydraByNodeFile, openMPIByUCX), name+"="+value)
}

func (p *planner) setEntries(entries []string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		p.setVariable(name, value)
	}
}

// excludeMPIComponents adds to the user's own list of what Open MPI must not use. A list of what it must use stays.
func (p *planner) excludeMPIComponents() {
	for _, component := range torqueComponents {
		list, excludes := strings.CutPrefix(p.values[component[0]], "^")
		// A script that asks for the launcher of Open MPI 4 needs its allocator too.
		wanted := component[0] == "OMPI_MCA_ras" && p.spec.ServesLibtorque && !p.site.Slurm
		if wanted || (list != "" && !excludes) {
			continue
		}
		unusable := []string{component[1]}
		if p.spec.Direct != nil {
			unusable = append(unusable, foreignComponents...)
		}
		if p.site.Heterogeneous || (p.spec.Direct != nil && !p.site.Slurm) {
			unusable = append(unusable, "slurm")
		}
		names := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
		for _, name := range unusable {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		p.setVariable(component[0], "^"+strings.Join(names, ","))
	}
}

func (p *planner) setMPIDefaults() {
	set := p.setVariable
	// Each mpirun counts cores from the first, so jobs that share a machine would be bound to the same ones.
	if !p.site.Slurm || !p.spec.Request.Exclusive {
		set("OMPI_MCA_hwloc_base_binding_policy", "none")
		set("PRTE_MCA_hwloc_default_binding_policy", "none")
		set("I_MPI_PIN", "off")
	}
	// Otherwise a host that a node file names once gets a rank for each core of its machine.
	set("OMPI_MCA_orte_set_default_slots", "1")
	set("PRTE_MCA_prte_set_default_slots", "1")
	// Under Slurm, MPI libraries use srun and Slurm's list of hosts, which cover only a heterogeneous job's first part.
	if !p.site.Slurm || p.site.Heterogeneous {
		for _, name := range mpiLaunchers {
			set(name, path.Join(p.site.Shims, "pbs_tmrsh"))
		}
		p.setEntries(hydraByRsh)
		for _, name := range openMPIHostFiles {
			set(name, p.plan.NodeFile)
		}
	}
	if p.spec.Direct != nil {
		p.setEntries(withoutForeignShells)
	}
	if p.spec.Direct != nil && !p.site.Slurm {
		p.setEntries(hydraByNodeFile)
	}
	if p.site.OneMachine {
		p.setOneMachine()
	}
	if p.site.Heterogeneous {
		p.setEntries(hydraByNodeFile)
		set(intelMPIHostFile, p.plan.NodeFile)
	}
}

// setOneMachine is for local nodes, whose names need not resolve and whose machine may have no network.
func (p *planner) setOneMachine() {
	for _, name := range mpiInterfaces {
		// Open MPI refuses to have both an include and an exclude list.
		if indexOf(p.payload.Environment, strings.TrimSuffix(name, "_include")+"_exclude") < 0 {
			p.setVariable(name, loopback)
		}
	}
	if groups := p.spec.Request.Groups; (len(groups) > 1 || groups[0].Count > 1) && !hasNetwork() {
		p.setEntries(openMPIByUCX)
	}
}

// hasNetwork reports whether this machine has an IPv4 address besides loopback.
func hasNetwork() bool {
	addresses, _ := net.InterfaceAddrs() // A machine that will not say counts as having none.
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		network, isIP := address.(*net.IPNet)
		return isIP && network.IP.To4() != nil && !network.IP.IsLoopback()
	})
}

// MPIFolders returns the variables that keep a node's MPI files in a folder, except those that the user has set.
func MPIFolders(environment []string, folder string) []string {
	var variables []string
	for _, name := range openMPIFolders {
		if indexOf(environment, name) < 0 || isMPIWiring(name, Value(environment, name)) {
			variables = append(variables, name+"="+folder)
		}
	}
	return variables
}
