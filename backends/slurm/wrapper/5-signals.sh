# The job's processes, and their signals.

# members sets pbs_members to the job's processes on this node, the first one first: those in its session, and those
# that left it but kept its variables. It fails if there are none.
members() {
	pbs_members=
	read -r pbs_pid <"$pbs_io/pid" || return
	[ -d "/proc/$pbs_pid" ] && pbs_members=" $pbs_pid"
	for pbs_file in $(
		grep -lsE "\) [^Z] [0-9]+ [0-9]+ $pbs_pid " /proc/[0-9]*/stat
		printf '%s\n' "$pbs_cookie" | grep -lszxFf - /proc/[0-9]*/environ
	); do
		pbs_file=${pbs_file%/*}
		case "$pbs_members " in *" ${pbs_file##*/} "*) ;; *) pbs_members="$pbs_members ${pbs_file##*/}" ;; esac
	done
	[ -n "$pbs_members" ]
}

# pbs_deliver is sh that sends the signal $1 to the processes on its input, except those with one of the names in $2.
pbs_deliver='pids=
while read -r pid _; do
	read -r name <"/proc/$pid/comm" && case " $2 " in *" $name "*) ;; *) pids="$pids $pid" ;; esac
done
[ -z "$pids" ] || kill -"$1" $pids
[ -z "$pids" ] || [ "$1" != 15 ] || kill -CONT $pids'

# pbs_list_tasks is sh that lists the processes of the job's other steps on a node. The batch script and the step
# "extern" have a name, or a number of ten digits.
pbs_list_tasks='scontrol listpids "$SLURM_JOB_ID" "$SLURMD_NODENAME" | while read -r pid _ step _; do
	case ${step%%+*} in "$SLURM_STEP_ID" | *[!0-9]* | ??????????*) ;; *) echo "$pid" ;; esac
done'

# in_steps sets pbs_in_steps to "PID/environ" for each member that belongs to a step of the job.
in_steps() {
	pbs_in_steps=$(
		cd /proc && printf '%s/environ\n' $pbs_members |
			xargs grep -lszE '^(SLURM_STEP_ID|PBSGATE_TASK_TIME_FILE)=' | tr '\n' ' '
	)
}

# send SIGNAL reaches each of the job's processes once: the script's own from here, and those of steps from a step on
# each node. scancel would also hit the relays, such as MPI's daemons, which pass a signal on or die of it.
send() {
	echo "$1" >>"$pbs_io/sent"
	members || return
	pbs_spared="$pbs_relays srun slurmstepd" pbs_own= pbs_has_steps=
	[ "$1" = 9 ] && pbs_spared=slurmstepd
	in_steps
	for pbs_member in $pbs_members; do
		read -r pbs_name <"/proc/$pbs_member/comm" || continue
		case "$pbs_name: $pbs_in_steps" in
		srun:*) pbs_has_steps=1 pbs_own="$pbs_own $pbs_member" ;;
		*" $pbs_member/"*) pbs_has_steps=1 ;;
		*) pbs_own="$pbs_own $pbs_member" ;;
		esac
	done
	[ -z "$pbs_own" ] || printf '%s\n' $pbs_own | /bin/sh -c "$pbs_deliver" deliver "$1" "$pbs_spared"
	[ -n "$pbs_has_steps" ] || return 0
	on_each_node /bin/sh -c "$pbs_list_tasks | { $pbs_deliver; true; }" deliver "$1" "$pbs_spared" && return
	# Slurm refuses steps past its MaxStepCount. With SIGKILL, scancel would end the wrapper too.
	[ "$1" = 9 ] || scancel --signal="$1" "$SLURM_JOB_ID"
}

# send_queued sends the next of the signals that come before SIGKILL. A stopped process must go on to hear it.
send_queued() {
	set -- "${pbs_queued%% *}"
	pbs_queued=${pbs_queued#* }
	send "$1"
	[ "$1" = 15 ] || [ "$1" = 9 ] || send 18
}

# terminate SECONDS [SIGNALS] sends SIGTERM, or the first signal in its place, once. A later call can only bring SIGKILL forward.
terminate() {
	[ "$pbs_deadline" = 0 ] || [ $((pbs_now + $1 * 100)) -lt "$pbs_deadline" ] || return
	echo $((pbs_now + $1 * 100)) >"$pbs_io/deadline"
	# The delay counts from when the last node has had the signal.
	pbs_gap=$1
	[ "$pbs_deadline" = 0 ] && pbs_queued=${2:-$pbs_kill_signals} && send_queued
	clock
	pbs_deadline=$((pbs_now + $1 * 100))
}

# await_kill_delay waits, after the script's end, for the programs that are still saving their work. The watchdog has
# to run meanwhile, since it is what ends the delay.
await_kill_delay() {
	while [ -e "$pbs_io/deadline" ] && [ ! -e "$pbs_io/killed" ] && kill -0 "$pbs_watchdog" && members; do
		sleep 0.1
	done
}
