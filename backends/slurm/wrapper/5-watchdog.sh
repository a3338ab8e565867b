# The job's clock, limits and usage.

# Slurm ends a suspension with SIGCONT to every process of the job.
pbs_resumed= pbs_paused=0 pbs_began=0
trap 'pbs_resumed=1' CONT

# count_suspension moves pbs_began by the time that Slurm has newly kept the job suspended. It fails if Slurm does not
# say, and tries again at the next call.
count_suspension() {
	[ -n "$pbs_resumed" ] || return 0
	pbs_resumed=
	set -- $(SLURM_TIME_FORMAT=%s squeue -h -j "$SLURM_JOB_ID" -o '%S %M' | head -n 1) "$(date +%s)"
	case $#:$1$2 in 3:*[!0-9:-]* | [!3]*) pbs_resumed=1 && return 1 ;; esac
	# The time used is [[DAYS-]HOURS:]MINUTES:SECONDS.
	pbs_ran=0
	case $2 in *-*) pbs_ran=$((${2%%-*} * 24)) ;; esac
	pbs_ran=$((pbs_ran * 3600 + $(
		IFS=: pbs_sum=0
		for pbs_field in ${2#*-}; do pbs_field=${pbs_field#0} && pbs_sum=$((pbs_sum * 60 + ${pbs_field:-0})); done
		echo "$pbs_sum"
	)))
	pbs_more=$((($3 - $1 - pbs_ran) * 100 - pbs_paused))
	[ "$pbs_more" -le 0 ] || pbs_began=$((pbs_began + pbs_more)) pbs_paused=$((pbs_paused + pbs_more))
}

start_clock() {
	count_suspension
	clock
	pbs_began=$pbs_now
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
	count_suspension
	clock
	if [ "$pbs_deadline" = 0 ] && [ "$pbs_limit" -gt 0 ] && [ -z "$pbs_resumed" ]; then
		pbs_left=$((pbs_began + pbs_limit * 100 - pbs_now))
		if [ -e "$pbs_dir/leftovers" ]; then
			# The script has ended in time, and keeps its exit status.
			[ "$pbs_left" -gt 0 ] || { true >"$pbs_dir/overdue" && pbs_left=100; }
		elif [ "$pbs_warn" != 0 ]; then
			[ $((pbs_left -= pbs_warn_before * 100)) -le 0 ] && send "$pbs_warn"
			[ "$pbs_left" -le 0 ] && pbs_warn=0
		elif [ "$pbs_left" -le 0 ]; then
			echo "=>> PBS: job killed: walltime $(((pbs_now - pbs_began) / 100 + 1)) exceeded limit $pbs_limit" >>"$pbs_err"
			true >"$pbs_dir/overtime"
			terminate "$pbs_delay"
		fi
		[ "$pbs_left" -lt "$pbs_nap" ] && pbs_nap=$pbs_left
	fi
	if [ "$pbs_deadline" = 0 ] && [ -e "$pbs_io/flooded" ]; then
		echo "=>> PBS: job killed: it kept flooding its output, which has no room" >>"$pbs_err"
		terminate "$pbs_delay"
	fi
	if [ "$pbs_deadline" != 0 ]; then
		pbs_nap=$((pbs_deadline - pbs_now))
		if [ "$pbs_nap" -le 0 ]; then
			pbs_nap=100
			send 9
			true >"$pbs_dir/killed"
		fi
	fi
	[ "$pbs_nap" -gt 0 ] || pbs_nap=1
}

# watchdog runs beside the script until it gets SIGALRM. It reads its letters when rung, and once unasked, for a ring
# that came before it could hear.
watchdog() {
	exec 8>&- 9>&-
	pbs_deadline=0 pbs_read=0 pbs_rung= pbs_rounds=0 pbs_sleeper=
	trap 'pbs_rung=1' URG
	trap '[ -z "$pbs_sleeper" ] || kill -9 "$pbs_sleeper"; exit' ALRM
	trap 'pbs_resumed=1' CONT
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

# judge STATUS sets pbs_status as Torque would: 256+N for a signal that was sent to the job.
judge() {
	pbs_status=$1
	[ "$pbs_stopped" = true ] && echo 15 >>"$pbs_dir/sent"
	[ "$1" -gt 128 ] && grep -qsx $(($1 - 128)) "$pbs_dir/sent" && pbs_status=$(($1 + 128))
	[ -e "$pbs_io/flooded" ] && pbs_status=-9
	[ -e "$pbs_dir/overtime" ] && pbs_status=-11
}

measure() {
	count_suspension
	clock
	pbs_elapsed=$((pbs_now > pbs_began ? pbs_now - pbs_began : 0))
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
