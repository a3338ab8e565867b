# The job's clock, its limits, and the gateway's orders.

# Slurm ends a suspension with SIGCONT to every process of the job.
pbs_resumed= pbs_paused=0 pbs_began=0
trap 'pbs_resumed=1' CONT

# in_seconds sets pbs_seconds from Slurm's [[DAYS-]HOURS:]MINUTES:SECONDS[.FRACTION].
in_seconds() {
	pbs_seconds=0 pbs_fields=${1#*-}
	pbs_fields=${pbs_fields%.*}:
	while [ -n "$pbs_fields" ]; do
		pbs_field=${pbs_fields%%:*} pbs_fields=${pbs_fields#*:}
		pbs_field=${pbs_field#0}
		pbs_seconds=$((pbs_seconds * 60 + ${pbs_field:-0}))
	done
	case $1 in *-*) pbs_seconds=$((pbs_seconds + ${1%%-*} * 86400)) ;; esac
}

# count_suspension moves pbs_began by the time that Slurm has newly kept the job suspended. It fails if Slurm does not
# say, and tries again at the next call.
count_suspension() {
	[ -n "$pbs_resumed" ] || return 0
	pbs_resumed=
	set -- $(SLURM_TIME_FORMAT=%s squeue -h -j "$SLURM_JOB_ID" -o '%S %M' | head -n 1) "$(date +%s)"
	case $#:$1$2 in 3:*[!0-9:-]* | [!3]*) pbs_resumed=1 && return 1 ;; esac
	in_seconds "$2"
	pbs_more=$((($3 - $1 - pbs_seconds) * 100 - pbs_paused))
	[ "$pbs_more" -le 0 ] || pbs_began=$((pbs_began + pbs_more)) pbs_paused=$((pbs_paused + pbs_more))
}

start_clock() {
	count_suspension
	clock
	pbs_began=$pbs_now
}

# decrypt NONCE.BASE64 prints a message. The function encrypt in mailbox.go describes the way.
decrypt() (
	pbs_block=-1 pbs_pad= pbs_text=
	for pbs_byte in $(echo "${1#*.}" | base64 -d | od -An -v -tu1); do
		if [ -z "$pbs_pad" ]; then
			pbs_block=$((pbs_block + 1))
			pbs_pad=$(printf %s "${1%.*} $pbs_block $pbs_cookie" | sha256sum | head -c 64)
		fi
		pbs_rest=${pbs_pad#??}
		pbs_byte=$((pbs_byte ^ 0x${pbs_pad%"$pbs_rest"})) pbs_pad=$pbs_rest
		pbs_text=$pbs_text\\$((pbs_byte / 64))$((pbs_byte / 8 % 8))$((pbs_byte % 8))
	done
	printf "$pbs_text"
)

# obey carries out the letters that it has not yet, which are NUMBER:ORDER:VALUE words. It fails if there were none.
obey() {
	pbs_before=$pbs_read
	for pbs_letter; do
		[ "${pbs_letter%%:*}" -gt "$pbs_read" ] || continue
		pbs_read=${pbs_letter%%:*} pbs_value=${pbs_letter##*:}
		clock
		case ${pbs_letter#*:} in
		kill:*) terminate "$pbs_value" ;;
		signal:*) send "$pbs_value" ;;
		walltime:*) pbs_limit=$pbs_value ;;
		stdout:*) decrypt "$pbs_value" >>"$pbs_out" ;;
		stderr:*) decrypt "$pbs_value" >>"$pbs_err" ;;
		both:*)
			decrypt "$pbs_value" >>"$pbs_out"
			[ "$pbs_out" = "$pbs_err" ] || decrypt "$pbs_value" >>"$pbs_err"
			;;
		esac
	done
	[ "$pbs_read" != "$pbs_before" ] && echo "$pbs_read" >"$pbs_io/obeyed"
}

# await_messages gives the watchdog a moment to write a message that was filed just before the script's end.
await_messages() {
	[ -s "$pbs_dir/letters" ] && pbs_letter=$(grep -E '^[0-9]+:(stdout|stderr|both):' "$pbs_dir/letters") || return
	pbs_letter=$(echo "$pbs_letter" | tail -n 1) pbs_i=0
	while [ $((pbs_i += 1)) -le 100 ]; do
		read -r pbs_read <"$pbs_io/obeyed" && [ "$pbs_read" -ge "${pbs_letter%%:*}" ] && return
		sleep 0.05
	done
}

read_filed_letters() {
	set --
	while read -r pbs_letter; do set -- "$@" "$pbs_letter"; done <"$pbs_dir/letters"
	obey "$@"
}

read_posted_letters() {
	read_comment 5 || return
	set -f
	set -- $pbs_words
	set +f
	obey "$@"
	return 0
}

# heed_slurm follows a SIGTERM. If Slurm is ending the job, the script is killed a little before KillWait is over, or
# the wrapper would die with it and deliver nothing.
heed_slurm() {
	pbs_termed=
	clock
	pbs_since=$pbs_now
	case $(timeout -s KILL 2 squeue -h -t all -j "$SLURM_JOB_ID" -o %T | head -n 1) in
	'' | RUNNING | SUSPENDED) return ;;
	esac
	set -- $(timeout -s KILL 2 scontrol show config | grep '^KillWait ')
	case $3 in '' | *[!0-9]*) return ;; esac
	pbs_since=$((pbs_since + ($3 > 10 ? $3 * 100 - 500 : $3 * 50)))
	[ "$pbs_deadline" != 0 ] && [ "$pbs_deadline" -lt "$pbs_since" ] || pbs_deadline=$pbs_since
	echo "$pbs_deadline" >"$pbs_io/deadline"
	pbs_queued=
}

# check_clock does what is due, and sets pbs_nap to the time until the next thing is.
check_clock() {
	count_suspension
	clock
	if [ "$pbs_deadline" = 0 ] && [ "$pbs_limit" -gt 0 ] && [ -z "$pbs_resumed" ]; then
		pbs_left=$((pbs_began + pbs_limit * 100 - pbs_now))
		if [ -e "$pbs_io/leftovers" ]; then
			# The script has ended in time, and keeps its exit status.
			[ "$pbs_left" -gt 0 ] || { true >"$pbs_io/overdue" && pbs_left=100; }
		elif [ "$pbs_warn" != 0 ]; then
			[ $((pbs_left -= pbs_warn_before * 100)) -le 0 ] && send "$pbs_warn"
			[ "$pbs_left" -le 0 ] && pbs_warn=0
		elif [ "$pbs_left" -le 0 ]; then
			echo "=>> PBS: job killed: walltime $(((pbs_now - pbs_began) / 100 + 1)) exceeded limit $pbs_limit" >>"$pbs_err"
			true >"$pbs_io/overtime"
			terminate "$pbs_delay" "$pbs_walltime_signals"
		fi
		[ "$pbs_left" -lt "$pbs_nap" ] && pbs_nap=$pbs_left
	fi
	if [ "$pbs_deadline" = 0 ] && [ -e "$pbs_io/flooded" ]; then
		echo "=>> PBS: job killed: it kept flooding its output, which has no room" >>"$pbs_err"
		terminate "$pbs_delay"
	fi
	if [ -n "$pbs_queued" ] && [ "$pbs_deadline" -le "$pbs_now" ]; then
		send_queued
		pbs_deadline=$((pbs_now + pbs_gap * 100))
	fi
	if [ "$pbs_deadline" != 0 ]; then
		pbs_nap=$((pbs_deadline - pbs_now))
		if [ "$pbs_nap" -le 0 ]; then
			pbs_nap=100
			send 9
			true >"$pbs_io/killed"
		fi
	fi
	[ "$pbs_nap" -gt 0 ] || pbs_nap=1
}

# watchdog runs beside the script until it gets SIGALRM. It wakes after a third of the job's age, within bounds.
watchdog() {
	exec 8>&- 9>&-
	pbs_deadline=0 pbs_read=0 pbs_rung= pbs_termed= pbs_sleeper= pbs_queued=
	trap 'pbs_rung=1' URG
	trap '[ -z "$pbs_sleeper" ] || kill -9 "$pbs_sleeper"; exit' ALRM
	trap 'pbs_resumed=1' CONT
	trap 'pbs_termed=1' TERM
	trap : HUP USR1 USR2
	while [ -d "$pbs_io" ]; do
		clock
		pbs_nap=$(((pbs_now - pbs_began) / 3))
		pbs_nap=$((pbs_nap < 25 ? 25 : pbs_nap > 3000 ? 3000 : pbs_nap))
		check_clock
		sleep "$((pbs_nap / 100)).$((pbs_nap / 10 % 10))$((pbs_nap % 10))" &
		pbs_sleeper=$!
		[ -z "$pbs_rung$pbs_termed" ] && wait "$pbs_sleeper" || kill -9 "$pbs_sleeper"
		pbs_sleeper=
		[ -z "$pbs_termed" ] || heed_slurm
		[ -s "$pbs_io/pid" ] || { sleep 0.05 && continue; }
		pbs_was_rung=$pbs_rung pbs_rung=
		read_filed_letters || [ -z "$pbs_was_rung" ] || read_posted_letters
		[ "$pbs_deadline" != 0 ] || sample
	done
}

# judge STATUS sets pbs_status as Torque would: 256+N for a signal that was sent to the job.
judge() {
	pbs_status=$1
	[ "$pbs_stopped" = true ] && echo 15 >>"$pbs_io/sent"
	[ "$1" -gt 128 ] && grep -qsx $(($1 - 128)) "$pbs_io/sent" && pbs_status=$(($1 + 128))
	[ -e "$pbs_io/flooded" ] && pbs_status=-9
	[ -e "$pbs_io/overtime" ] && pbs_status=-11
}
