# The files of this folder, joined in order, are the part of the batch script that is the same for every job.
# It needs POSIX sh, coreutils, find, grep, setsid and /proc, and gzip for a job that was altered.
# What comes before it sets the pbs_* variables and defines write_script, describe_parts, apply_limits,
# export_variables, export_facts, export_carriers, with_streams and with_launch.
umask 077
cd / || exit
export PATH="/usr/local/bin:/usr/bin:/bin:$PATH"
pbs_stopped=false pbs_notes= pbs_cpu=0 pbs_peak=0 pbs_elapsed=0 pbs_hosts=
pbs_steps_until= pbs_np=0 pbs_nodes=0 pbs_lines=0 pbs_tasks= pbs_part_sizes=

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

# clear_old removes what killed wrappers have left. A folder with many jobs is looked through only now and then.
clear_old() {
	[ -O "$pbs_spool" ] && cd -- "$pbs_spool" || return
	set -- jobs/*
	if [ $((SLURM_JOB_ID % 100)) = 0 ]; then
		find results -type f -mtime +30 -delete
		find undelivered -name '*.??????.[OE][UR]' -mtime +31 -delete
	elif [ ! -e "$1" ] || [ $# -gt 20 ]; then
		return
	fi
	pbs_old=$(find jobs -mindepth 1 -maxdepth 1 -mtime +30 ! -name '*[!0-9A-Za-z._-]*')
	[ -n "$pbs_old" ] && pbs_alive=$(squeue -h -u "$pbs_uid" -o %k) || return
	for pbs_folder in $pbs_old; do
		case $pbs_alive in *":${pbs_folder#jobs/}"*) ;; *) rm -rf -- "$pbs_folder" ;; esac
	done
}

# clear_old_tmp removes the temporary folders that this user's killed wrappers have left on this node. Slurm is asked
# too, since a process in another namespace cannot be seen.
clear_old_tmp() {
	for pbs_folder in "${pbs_tmp%/*}"/pbs.*.io; do
		[ -O "$pbs_folder" ] && [ ! -L "$pbs_folder" ] && [ -f "$pbs_folder/wrapper" ] || continue
		read -r pbs_pid pbs_id pbs_its_spool <"$pbs_folder/wrapper" || continue
		[ "$pbs_its_spool" = "$pbs_spool" ] && [ ! -d "/proc/$pbs_pid" ] || continue
		pbs_alive=$(timeout -s KILL 5 squeue -h -a -u "$pbs_uid" -o %A) || return
		echo "$pbs_alive" | grep -qx "$pbs_id" || { remove_tree "${pbs_folder%.io}" && rm -rf -- "$pbs_folder"; }
	done
}

remove_tree() { rm -rf -- "$1" || { chmod -R u+rwx -- "$1" && rm -rf -- "$1"; }; }

# report PHASE STATUS tells the gateway how the job ended, and exits. The file is for a gateway that is down until
# Slurm has forgotten the job, and the comment for one that shares no folder with the nodes.
report() {
	close_streams dropped
	[ -s "$pbs_dir/notes" ] &&
		pbs_notes=$(tr '\n' ';' <"$pbs_dir/notes" | LC_ALL=C tr -c ' -~' '?' | head -c 700)$pbs_notes
	pbs_line="result1 $1 $2 $pbs_cpu $pbs_peak $pbs_elapsed $pbs_stopped"
	pbs_line="$pbs_line ${pbs_steps_until:+steps:$pbs_steps_until;}$pbs_notes"
	[ -O "$pbs_spool" ] && printf '%s\n%s\n' "$pbs_line" "$pbs_hosts" >"$pbs_result"
	[ -z "$pbs_made_tmp" ] || remove_tree "$pbs_tmp"
	rm -rf -- "$pbs_dir" ${pbs_made_io:+"$pbs_io"}
	write_comment "$pbs_line"
	clear_old_tmp
	(clear_old)
	[ "$2" -gt 256 ] && exit $(($2 - 128))
	exit $(($2 & 255))
}

# fail gives up a start by this node's fault. The first note says that to the gateway, and the second to people.
fail() {
	pbs_notes=";sick:$SLURMD_NODENAME;node $SLURMD_NODENAME: $1"
	report failed -1
}
