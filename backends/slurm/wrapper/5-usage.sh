# What the job uses. CPU times are in hundredths of a second, and sizes in KiB.
#
# The wrapper counts the script's own processes. The tasks of steps are counted from whichever source has most: their
# processes on this node, Slurm's figures for all nodes, or the files that pbsdsh's tasks leave.
pbs_own_cpu=0 pbs_task_cpu=0 pbs_task_cpu_ended=0 pbs_task_cpu_last=0 pbs_samples=0 pbs_publish_at=200

# read_steps COMMAND... sets pbs_step_cpu, pbs_step_size and pbs_step_largest from sstat or sacct.
read_steps() {
	pbs_step_cpu=0 pbs_step_size=0 pbs_step_largest=0
	for pbs_step in $(timeout -s KILL 3 "$@" -n -P --noconvert -j "$SLURM_JOB_ID" -o JobID,TRESUsageInTot); do
		case ${pbs_step%%|*} in *.*[!0-9]* | *.??????????*) continue ;; *.*) ;; *) continue ;; esac
		case $pbs_step in *cpu=[0-9]*mem=[0-9]*) ;; *) continue ;; esac
		pbs_value=${pbs_step#*cpu=}
		in_seconds "${pbs_value%%,*}"
		pbs_value=${pbs_step#*,mem=}
		pbs_value=${pbs_value%%,*}
		case $pbs_value in *K) pbs_value=${pbs_value%K} ;; *[!0-9]*) pbs_value=0 ;; *) pbs_value=$((pbs_value / 1024)) ;; esac
		pbs_step_cpu=$((pbs_step_cpu + pbs_seconds * 100)) pbs_step_size=$((pbs_step_size + pbs_value))
		pbs_step_largest=$((pbs_value > pbs_step_largest ? pbs_value : pbs_step_largest))
	done
}

# add_up PID... sets pbs_cpu_now and pbs_size_now, and pbs_has_steps if one of the processes is srun.
add_up() {
	pbs_cpu_now=0 pbs_size_now=0
	for pbs_member; do
		read -r pbs_stat <"/proc/$pbs_member/stat" || continue
		case $pbs_stat in *" (srun) "*) pbs_has_steps=1 ;; esac
		set -- ${pbs_stat##*) }
		[ $# -ge 22 ] || continue
		pbs_cpu_now=$((pbs_cpu_now + ${12} + ${13} + ${14} + ${15})) pbs_size_now=$((pbs_size_now + ${22} * pbs_page / 1024))
	done
}

# sample_steps takes the tasks out of pbs_all_cpu, and adds those of other nodes to pbs_all_size.
sample_steps() {
	in_steps
	add_up $(echo "$pbs_in_steps" | tr -d /a-z)
	read_steps sstat -a
	pbs_all_cpu=$((pbs_all_cpu - pbs_cpu_now))
	[ "$pbs_step_size" -le "$pbs_size_now" ] || pbs_all_size=$((pbs_all_size - pbs_size_now + pbs_step_size))
	pbs_tasks_now=$((pbs_step_cpu > pbs_cpu_now ? pbs_step_cpu : pbs_cpu_now))
	# The next sample comes before this.
	pbs_steps_until=$(($(date +%s) + pbs_nap * 2 / 100 + 2))
}

sample() {
	members || return
	[ -n "$pbs_page" ] || pbs_page=$(getconf PAGESIZE)
	pbs_has_steps= pbs_tasks_now=0
	add_up $pbs_members
	pbs_all_cpu=$pbs_cpu_now pbs_all_size=$pbs_size_now
	[ -z "$pbs_has_steps" ] || sample_steps
	# What has gone since the last sample belonged to steps that have ended.
	[ "$pbs_tasks_now" -ge "$pbs_task_cpu_last" ] ||
		pbs_task_cpu_ended=$((pbs_task_cpu_ended + pbs_task_cpu_last - pbs_tasks_now))
	pbs_task_cpu_last=$pbs_tasks_now pbs_task_cpu=$((pbs_task_cpu_ended + pbs_tasks_now))
	pbs_own_cpu=$((pbs_all_cpu > pbs_own_cpu ? pbs_all_cpu : pbs_own_cpu))
	pbs_peak=$((pbs_all_size > pbs_peak ? pbs_all_size : pbs_peak))
	echo "$pbs_own_cpu $pbs_task_cpu $pbs_peak $pbs_steps_until" >"$pbs_io/usage$((pbs_samples % 2))"
	# A folder that has not changed for a month is taken for a dead job's.
	[ $(((pbs_samples += 1) % 1000)) != 0 ] || touch -- "$pbs_dir"
	publish
}

# publish writes to a file. A gateway that reads it says so with a letter; for any other, it uses the comment too, at
# growing intervals. The first of those also finds letters whose ring came before the watchdog could hear.
publish() {
	pbs_line="usage1 $(((pbs_own_cpu + pbs_task_cpu) / 100)) $pbs_peak"
	echo "$pbs_line $pbs_read in_use=$pbs_all_size" >"$pbs_dir/usage"
	pbs_age=$((pbs_now - pbs_began))
	[ ! -s "$pbs_dir/letters" ] && [ "$pbs_age" -ge "$pbs_publish_at" ] || return
	pbs_publish_at=$((pbs_age + (pbs_age > 30000 ? 30000 : pbs_age)))
	read_posted_letters && write_comment "$pbs_line $pbs_read"
}

# measure LARGEST sets the final figures. LARGEST is the size of the largest process, if that is known.
measure() {
	count_suspension
	clock
	pbs_elapsed=$((pbs_now > pbs_began ? pbs_now - pbs_began : 0))
	# The samples take turns between two files, since the watchdog may be stopped while it writes one.
	for pbs_file in "$pbs_io"/usage[01]; do
		[ -s "$pbs_file" ] && read -r pbs_own pbs_tasks_now pbs_size pbs_until <"$pbs_file" || continue
		pbs_own_cpu=$((pbs_own > pbs_own_cpu ? pbs_own : pbs_own_cpu))
		pbs_peak=$((pbs_size > pbs_peak ? pbs_size : pbs_peak))
		pbs_task_cpu=$((pbs_tasks_now > pbs_task_cpu ? pbs_tasks_now : pbs_task_cpu))
		[ "${pbs_until:-0}" -le "${pbs_steps_until:-0}" ] || pbs_steps_until=$pbs_until
	done
	[ "${1:-0}" -gt "$pbs_peak" ] && pbs_peak=$1
	count_own_time
	[ -z "$pbs_steps_until" ] || count_steps
	pbs_millis=0
	for pbs_file in "$pbs_dir"/tasktime.*; do
		[ -s "$pbs_file" ] && read -r pbs_time <"$pbs_file" && pbs_millis=$((pbs_millis + pbs_time))
	done
	pbs_cpu=$(((pbs_own_cpu + (pbs_millis / 10 > pbs_task_cpu ? pbs_millis / 10 : pbs_task_cpu)) / 100))
}

count_own_time() {
	times >"$pbs_io/times"
	{ read -r _ && read -r pbs_user pbs_system; } <"$pbs_io/times" || return
	pbs_own=0
	for pbs_time in "$pbs_user" "$pbs_system"; do
		pbs_seconds=${pbs_time#*m} pbs_fraction=${pbs_time#*[.,]}
		pbs_fraction=${pbs_fraction%"${pbs_fraction#??}"}
		pbs_own=$((pbs_own + (${pbs_time%%m*} * 60 + ${pbs_seconds%%[.,s]*}) * 100 + 1$pbs_fraction - 100))
	done
	pbs_own_cpu=$((pbs_own > pbs_own_cpu ? pbs_own : pbs_own_cpu))
}

# count_steps asks Slurm's accounting, which also has what came after the last sample.
count_steps() {
	read_steps sacct
	pbs_task_cpu=$((pbs_step_cpu > pbs_task_cpu ? pbs_step_cpu : pbs_task_cpu))
	pbs_peak=$((pbs_step_largest > pbs_peak ? pbs_step_largest : pbs_peak))
}
