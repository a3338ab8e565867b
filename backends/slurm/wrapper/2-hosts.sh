# The job's hosts, as Slurm's variables give them.

# describe_part NODELIST UNITS CORES RANKS GPUS adds hosts to the node file. UNITS is a count for each host, in
# Slurm's form "4(x2),2", whose last entry goes on for the hosts that are left. CORES and RANKS are for each unit.
describe_part() {
	case $1 in
	*[,[]*) pbs_list=$(scontrol show hostnames "$1") || fail "scontrol cannot list the job's hosts" ;;
	*) pbs_list=$1 ;;
	esac
	pbs_counts=$2, pbs_repeat=0 pbs_earlier=$pbs_nodes
	for pbs_host in $pbs_list; do
		if [ "$pbs_repeat" -le 0 ] && [ -n "$pbs_counts" ]; then
			pbs_units=${pbs_counts%%,*} pbs_counts=${pbs_counts#*,} pbs_repeat=1
			case $pbs_units in *x*) pbs_repeat=${pbs_units#*x} pbs_repeat=${pbs_repeat%?} pbs_units=${pbs_units%%"("*} ;; esac
		fi
		pbs_repeat=$((pbs_repeat - 1)) pbs_i=0
		while [ $((pbs_i += 1)) -le $((pbs_units * $4)) ]; do echo "$pbs_host" || pbs_unwritten=1; done
		if [ "$5" -gt 0 ] && [ "$pbs_host" = "$SLURMD_NODENAME" ] && [ -n "$CUDA_VISIBLE_DEVICES" ]; then
			for pbs_i in $(echo "$CUDA_VISIBLE_DEVICES" | tr , ' '); do echo "$pbs_host-gpu$pbs_i" || pbs_unwritten=1; done >&3
		else
			pbs_i=-1
			while [ $((pbs_i += 1)) -lt "$5" ]; do echo "$pbs_host-gpu$pbs_i" || pbs_unwritten=1; done >&3
		fi
		pbs_np=$((pbs_np + pbs_units * $3)) pbs_nodes=$((pbs_nodes + 1)) pbs_lines=$((pbs_lines + pbs_units * $4))
		pbs_hosts="$pbs_hosts $pbs_host:$((pbs_units * $3))" pbs_tasks=${pbs_tasks:+$pbs_tasks,}$((pbs_units * $4))
	done
	pbs_part_sizes="$pbs_part_sizes $((pbs_nodes - pbs_earlier))"
}

# on_each_node COMMAND... runs a command once on each of the job's nodes, beside whatever runs there. Without --mem=0,
# Slurm refuses a step while another has the job's memory.
on_each_node() (
	unset SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_NODE SLURM_CPUS_PER_TASK TMPDIR
	pbs_i=0 pbs_sruns= pbs_failed=0
	for pbs_size in $pbs_part_sizes; do
		timeout -s KILL 20 srun --quiet --overlap --mem=0 --mpi=none --chdir=/ ${SLURM_HET_SIZE:+--het-group=$pbs_i} \
			--nodes="$pbs_size" --ntasks="$pbs_size" "$@" </dev/null &
		pbs_i=$((pbs_i + 1)) pbs_sruns="$pbs_sruns $!"
	done
	for pbs_srun in $pbs_sruns; do wait "$pbs_srun" || pbs_failed=1; done
	exit "$pbs_failed"
)

# clear_nodes removes $TMPDIR from the other nodes, where Slurm makes it for the first task that it starts.
clear_nodes() {
	on_each_node /bin/rm -rf -- "$pbs_tmp"
}
