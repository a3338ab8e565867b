# The part of the batch script that is the same for every job. It needs POSIX sh, coreutils, grep, setsid and /proc.
# What comes before it sets the pbs_* variables and defines write_script, describe_parts, apply_limits,
# export_variables, exec_with_variables and with_launch.
umask 077
export PATH="/usr/local/bin:/usr/bin:/bin:$PATH"
pbs_stopped=false pbs_notes= pbs_cpu=0 pbs_millis=0 pbs_peak=0 pbs_elapsed=0 pbs_hosts=
pbs_np=0 pbs_nodes=0 pbs_lines=0 pbs_tasks= pbs_part_sizes=

# own_id FIELD sets pbs_id to the real id in that line of /proc/self/status.
own_id() {
	while read -r pbs_field pbs_id _; do
		[ "$pbs_field" = "$1" ] && return
	done </proc/self/status
}

# Slurm starts a job in its owner's primary group.
own_id Gid:
if [ "$pbs_id" != "$pbs_gid" ] && [ -z "$PBSGATE_REGROUPED" ] && command -v sg >/dev/null; then
	export PBSGATE_REGROUPED="$0"
	exec sg "$pbs_group" -c 'exec /bin/sh "$PBSGATE_REGROUPED"'
fi
unset PBSGATE_REGROUPED

# Slurm sends SIGTERM to every process of the job, and the wrapper has to outlive the script to deliver its output.
trap 'pbs_stopped=true' TERM
trap : HUP INT USR1 USR2

# clock sets pbs_now, in hundredths of a second.
clock() {
	read -r pbs_now _ </proc/uptime
	pbs_now=$((${pbs_now%.*} * 100 + 1${pbs_now#*.} - 100))
}

# report PHASE STATUS tells the gateway how the job ended, and exits. The file is for a gateway that is down until
# Slurm has forgotten the job, and the comment for one that shares no folder with the nodes.
report() {
	[ -s "$pbs_dir/notes" ] && pbs_notes=$(tr '\n' ';' <"$pbs_dir/notes" | LC_ALL=C tr -c ' -~' '?' | head -c 700)$pbs_notes
	pbs_line="result1 $1 $2 $pbs_cpu $pbs_peak $pbs_elapsed $pbs_stopped $pbs_notes"
	[ -O "$pbs_spool" ] && printf '%s\n%s\n' "$pbs_line" "$pbs_hosts" >"$pbs_result"
	rm -rf -- "$pbs_dir" ${pbs_made_tmp:+"$pbs_tmp"} || { chmod -R u+rwx -- "$pbs_tmp" && rm -rf -- "$pbs_tmp"; }
	scontrol update JobId="$SLURM_JOB_ID" Comment="$pbs_tag $pbs_line"
	[ $((SLURM_JOB_ID % 100)) = 0 ] && find "${pbs_result%/*}" -type f -mtime +30 -delete
	[ "$2" -gt 256 ] && exit $(($2 - 128))
	exit $(($2 & 255))
}

fail() {
	pbs_notes="node $SLURMD_NODENAME: $1"
	report failed -1
}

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
		while [ $((pbs_i += 1)) -le $((pbs_units * $4)) ]; do echo "$pbs_host"; done
		if [ "$5" -gt 0 ] && [ "$pbs_host" = "$SLURMD_NODENAME" ] && [ -n "$CUDA_VISIBLE_DEVICES" ]; then
			for pbs_i in $(echo "$CUDA_VISIBLE_DEVICES" | tr , ' '); do echo "$pbs_host-gpu$pbs_i"; done >&3
		else
			pbs_i=-1
			while [ $((pbs_i += 1)) -lt "$5" ]; do echo "$pbs_host-gpu$pbs_i"; done >&3
		fi
		pbs_np=$((pbs_np + pbs_units * $3)) pbs_nodes=$((pbs_nodes + 1)) pbs_lines=$((pbs_lines + pbs_units * $4))
		pbs_hosts="$pbs_hosts $pbs_host:$((pbs_units * $3))" pbs_tasks=${pbs_tasks:+$pbs_tasks,}$((pbs_units * $4))
	done
	pbs_part_sizes="$pbs_part_sizes $((pbs_nodes - pbs_earlier))"
}

# clear_nodes removes $TMPDIR from the other nodes, where Slurm makes it for the first task that it starts.
clear_nodes() (
	unset SLURM_NTASKS SLURM_NPROCS SLURM_NTASKS_PER_NODE SLURM_CPUS_PER_TASK TMPDIR
	pbs_i=0
	for pbs_size in $pbs_part_sizes; do
		timeout -s KILL 20 srun --quiet --overlap --mpi=none --chdir=/ ${SLURM_HET_SIZE:+--het-group=$pbs_i} \
			--nodes="$pbs_size" --ntasks="$pbs_size" /bin/rm -rf -- "$pbs_tmp" </dev/null &
		pbs_i=$((pbs_i + 1))
	done
	wait
)

# open_stream FILE KEPT_NAME makes one of the job's streams. One without a name to keep it under is written in place.
open_stream() {
	[ -n "$2" ] || [ "$pbs_append" = true ] || true >"$1"
	true >>"$1" || fail "cannot write $1"
	[ -z "$2" ] && [ -f "$1" ] && chmod "$pbs_mode" "$1"
}

# enter turns a subshell into the job's environment.
enter() {
	# srun and mpirun start as many tasks as Slurm's variables say, which must be as many as the node file has lines.
	case ,$pbs_tasks, in *,0,*) ;; *)
		[ -n "$SLURM_HET_SIZE" ] || [ "$pbs_lines" = "$SLURM_NTASKS" ] || [ "$pbs_lines" -gt "$pbs_np" ] ||
			export SLURM_NTASKS="$pbs_lines" SLURM_NPROCS="$pbs_lines" SLURM_TASKS_PER_NODE="$pbs_tasks" SLURM_OVERCOMMIT=1
		;;
	esac
	export_variables
	export PBS_NP="$pbs_np" PBS_NUM_NODES="$pbs_nodes"
}

# around SCRIPT ARGUMENT... runs what comes before or after the job's script.
around() (
	pbs_script=$1
	shift
	# Variables that are too large to start a program with must not cost the output that says so.
	if (enter && exec /bin/sh -c :); then enter; else export HOME="$pbs_home"; fi
	exec /bin/sh -c "$pbs_preamble$pbs_script" pbsgate "$@" </dev/null >>"$pbs_out" 2>>"$pbs_err"
)

# launch SHELL PROGRAM FEED ARGUMENT... runs the job's first process, in a session of its own. It runs in the
# foreground, since sh makes a background command ignore SIGINT and SIGQUIT.
launch() (
	exec >>"$pbs_out" 2>>"$pbs_err"
	read -r pbs_pid _ </proc/self/stat
	printf %s "$3" >"$pbs_dir/feed"
	[ -x "$(command -v -- "$2")" ] && cd -- "$pbs_start" 2>/dev/null || {
		printf 'PBS: cannot run %s in %s\n' "$2" "$pbs_start" >&2
		exit 254
	}
	enter
	export SHELL="$1"
	unset OLDPWD
	shift 3
	(exec_with_variables /bin/cat /proc/self/environ >"$pbs_dir/environment") || {
		echo "PBS: cannot run $SHELL with the job's variables" >&2
		exit 254
	}
	apply_limits
	echo "$pbs_pid" >"$pbs_dir/pid"
	exec_with_variables /usr/bin/setsid "$@" <"$pbs_dir/feed"
)

# members sets pbs_members to the job's processes on this node, the first one first: those in its session, and those
# that left it but kept its variables. It fails if there are none.
members() {
	pbs_members=
	read -r pbs_pid <"$pbs_dir/pid" || return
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

send() {
	echo "$1" >>"$pbs_dir/sent"
	members && kill -"$1" $pbs_members
}

# terminate SECONDS sends SIGTERM once. A later call can only bring SIGKILL forward.
terminate() {
	[ "$pbs_deadline" = 0 ] || [ $((pbs_now + $1 * 100)) -lt "$pbs_deadline" ] || return
	pbs_first=$pbs_deadline pbs_deadline=$((pbs_now + $1 * 100))
	echo "$pbs_deadline" >"$pbs_dir/deadline"
	[ "$pbs_first" = 0 ] && send 15 && kill -CONT $pbs_members
}

# read_letters obeys the gateway's orders, which are NUMBER:ORDER:VALUE words in the job's comment.
read_letters() {
	pbs_comment=$(squeue -h -j "$SLURM_JOB_ID" -o %k | head -n 1)
	set -f
	set -- $pbs_comment
	set +f
	[ "$1" = "$pbs_tag" ] || return
	shift
	for pbs_letter; do
		[ "${pbs_letter%%:*}" -gt "$pbs_read" ] || continue
		pbs_read=${pbs_letter%%:*} pbs_value=${pbs_letter##*:}
		clock
		case ${pbs_letter#*:} in
		kill:*) terminate "$pbs_value" ;;
		signal:*) send "$pbs_value" ;;
		walltime:*) pbs_limit=$pbs_value ;;
		stdout:*) echo "$pbs_value" | base64 -d >>"$pbs_out" ;;
		stderr:*) echo "$pbs_value" | base64 -d >>"$pbs_err" ;;
		both:*)
			echo "$pbs_value" | base64 -d >>"$pbs_out"
			[ "$pbs_out" = "$pbs_err" ] || echo "$pbs_value" | base64 -d >>"$pbs_err"
			;;
		esac
	done
}

sample_memory() {
	members || return
	pbs_total=0
	for pbs_member in $pbs_members; do
		read -r _ pbs_pages _ <"/proc/$pbs_member/statm" && pbs_total=$((pbs_total + pbs_pages * pbs_page / 1024))
	done
	[ "$pbs_total" -gt "$pbs_peak" ] && pbs_peak=$pbs_total && echo "$pbs_peak" >"$pbs_dir/peak"
}

# check_clock does what is due, and sets pbs_nap to the time until the next thing is.
check_clock() {
	clock
	if [ "$pbs_deadline" = 0 ] && [ "$pbs_limit" -gt 0 ]; then
		pbs_left=$((pbs_began + pbs_limit * 100 - pbs_now))
		if [ "$pbs_warn" != 0 ]; then
			[ $((pbs_left -= pbs_warn_before * 100)) -le 0 ] && send "$pbs_warn"
			[ "$pbs_left" -le 0 ] && pbs_warn=0
		elif [ "$pbs_left" -le 0 ]; then
			echo "=>> PBS: job killed: walltime $(((pbs_now - pbs_began) / 100 + 1)) exceeded limit $pbs_limit" >>"$pbs_err"
			true >"$pbs_dir/overtime"
			terminate "$pbs_delay"
		fi
		[ "$pbs_left" -lt "$pbs_nap" ] && pbs_nap=$pbs_left
	fi
	if [ "$pbs_deadline" != 0 ]; then
		pbs_nap=$((pbs_deadline - pbs_now))
		[ "$pbs_nap" -le 0 ] && pbs_nap=100 && send 9
	fi
	[ "$pbs_nap" -gt 0 ] || pbs_nap=1
}

# watchdog runs beside the script until it gets SIGALRM. It reads its letters when rung, and once unasked, for a ring
# that came before it could hear.
watchdog() {
	pbs_deadline=0 pbs_read=0 pbs_rung= pbs_rounds=0 pbs_sleeper=
	trap 'pbs_rung=1' URG
	trap '[ -z "$pbs_sleeper" ] || kill -9 "$pbs_sleeper"; exit' ALRM
	trap : TERM HUP USR1 USR2
	while [ -d "$pbs_dir" ]; do
		pbs_nap=$((pbs_rounds < 10 ? 100 : 3000))
		check_clock
		sleep "$((pbs_nap / 100)).$((pbs_nap / 10 % 10))$((pbs_nap % 10))" &
		pbs_sleeper=$!
		[ -z "$pbs_rung" ] && wait "$pbs_sleeper" || kill -9 "$pbs_sleeper"
		pbs_sleeper=
		[ $((pbs_rounds += 1)) = 3 ] && pbs_rung=1
		[ -n "$pbs_rung" ] && [ -s "$pbs_dir/pid" ] && pbs_rung= && read_letters
		[ -n "$pbs_page" ] || pbs_page=$(getconf PAGESIZE)
		sample_memory
	done
}

# sweep kills what the script left behind, after whatever remains of a kill delay.
sweep() {
	pbs_deadline=0 pbs_i=0
	[ -s "$pbs_dir/deadline" ] && read -r pbs_deadline <"$pbs_dir/deadline"
	while [ "$pbs_i" -lt 100 ] && members; do
		clock
		if [ "$pbs_now" -lt "$pbs_deadline" ]; then sleep 0.1; else kill -9 $pbs_members; pbs_i=$((pbs_i + 1)); fi
	done
}

# judge STATUS sets pbs_status as Torque would: 256+N for a signal that was sent to the job.
judge() {
	pbs_status=$1
	[ "$pbs_stopped" = true ] && echo 15 >>"$pbs_dir/sent"
	[ "$1" -gt 128 ] && grep -qsx $(($1 - 128)) "$pbs_dir/sent" && pbs_status=$(($1 + 128))
	[ -e "$pbs_dir/overtime" ] && pbs_status=-11
}

measure() {
	clock
	pbs_elapsed=$((pbs_now - pbs_began))
	[ -s "$pbs_dir/peak" ] && read -r pbs_peak <"$pbs_dir/peak"
	times >"$pbs_dir/times"
	{ read -r _ && read -r pbs_user pbs_system; } <"$pbs_dir/times" || return
	for pbs_time in "$pbs_user" "$pbs_system"; do
		pbs_seconds=${pbs_time#*m} pbs_fraction=${pbs_time#*[.,]}
		pbs_fraction=${pbs_fraction%"${pbs_fraction#??}"}
		pbs_millis=$((pbs_millis + (${pbs_time%%m*} * 60 + ${pbs_seconds%%[.,s]*}) * 1000 + (1$pbs_fraction - 100) * 10))
	done
	for pbs_file in "$pbs_dir"/tasktime.*; do
		[ -s "$pbs_file" ] && read -r pbs_time <"$pbs_file" && pbs_millis=$((pbs_millis + pbs_time))
	done
	pbs_cpu=$((pbs_millis / 1000))
}

# keep BIT FILE NAME moves a stream aside if it could not be delivered.
keep() {
	[ $((pbs_kept & $1)) != 0 ] && [ -n "$3" ] && [ -e "$2" ] || return
	if mkdir -p "$pbs_spool/undelivered" && mv --backup=numbered -- "$2" "$pbs_spool/undelivered/$3"; then
		printf 'it is kept as %s\n' "$SLURMD_NODENAME:$pbs_spool/undelivered/$3"
	else
		echo "it could not be kept either"
	fi >>"$pbs_dir/notes"
}

finish() {
	if [ -n "$pbs_after" ]; then
		pbs_used=$(printf 'cput=%02d:%02d:%02d,mem=%dkb,vmem=%dkb,walltime=%02d:%02d:%02d' \
			$((pbs_cpu / 3600)) $((pbs_cpu / 60 % 60)) $((pbs_cpu % 60)) "$pbs_peak" "$pbs_peak" \
			$((pbs_elapsed / 360000)) $((pbs_elapsed / 6000 % 60)) $((pbs_elapsed / 100 % 60)))
		around "$pbs_after" "${pbs_pid:-0}" "$pbs_used" "$pbs_status"
		pbs_kept=$?
		[ "$pbs_kept" -gt 3 ] && pbs_kept=3
		keep 1 "$pbs_out" "$pbs_out_kept"
		keep 2 "$pbs_err" "$pbs_err_kept"
	fi
	[ "$pbs_nodes" -gt 1 ] && [ "$pbs_stopped" = false ] && clear_nodes
	report ended "$pbs_status"
}

# Some releases accept a token of a user whom they do not know, and run the job as nobody.
own_id Uid:
[ "$pbs_id" = "$pbs_uid" ] || fail "Slurm started the job as uid $pbs_id, not as $pbs_uid"
own_id Gid:
[ "$pbs_id" = "$pbs_gid" ] || fail "the job cannot change to the group $pbs_group; that needs sg"
mkdir -p -- "$pbs_dir" "${pbs_result%/*}" && [ -O "$pbs_spool" ] || fail "cannot make $pbs_dir"
mkdir -- "$pbs_tmp" && pbs_made_tmp=1 || fail "cannot make $pbs_tmp"
write_script >"$pbs_dir/script" && chmod 700 "$pbs_dir/script" || fail "cannot write the script to $pbs_dir"
describe_parts >"$pbs_nodefile" 3>"$pbs_gpufile"
open_stream "$pbs_out" "$pbs_out_kept"
[ "$pbs_err" = "$pbs_out" ] || open_stream "$pbs_err" "$pbs_err_kept"

if [ -n "$pbs_before" ]; then
	around "$pbs_before"
	case $? in
	0)
		# A job that was deleted meanwhile must not start.
		case $(squeue -h -j "$SLURM_JOB_ID" -o %k) in "$pbs_tag "*:kill:*) fail "the job was stopped before its script began" ;; esac
		;;
	1) pbs_status=-2 && finish ;;
	*) report failed -1 ;;
	esac
fi

clock
pbs_began=$pbs_now
watchdog &
pbs_watchdog=$!
with_launch launch
judge $?
kill -ALRM "$pbs_watchdog"
sweep
measure
finish
