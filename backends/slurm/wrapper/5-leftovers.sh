# The processes that outlive the script.

# trace PID sets pbs_role for a member, which has that of its topmost ancestor among the members:
#   filter  reads a pipe or FIFO, such as the gzip of "tee >(gzip >log.gz)", and is waited for
#   task    belongs to a step. It is not waited for, but may serve a filter
#   stray   is killed after a moment, so that the filters whose pipes it holds see their input end
# A filter stays one, even when it has closed its input or lost its parent.
trace() {
	case "$pbs_filters " in *" $1 "*) pbs_role=filter && return ;; esac
	case " $pbs_in_steps" in *" $1/"*) pbs_role=task && return ;; esac
	read -r pbs_stat <"/proc/$1/stat" || return
	pbs_stat=${pbs_stat##*) ? }
	case "$pbs_members " in
	*" ${pbs_stat%% *} "*) trace "${pbs_stat%% *}" ;;
	*) if [ -p "/proc/$1/fd/0" ]; then pbs_role=filter; else pbs_role=stray; fi ;;
	esac
}

# sort_members sets pbs_filters, pbs_strays and pbs_in_steps.
sort_members() {
	in_steps
	pbs_found= pbs_strays=
	for pbs_member in $pbs_members; do
		trace "$pbs_member" || continue
		case $pbs_role in
		filter) pbs_found="$pbs_found $pbs_member" ;;
		stray) pbs_strays="$pbs_strays $pbs_member" ;;
		esac
	done
	pbs_filters=$pbs_found
}

# pbs_name_them is sh that prints the names of the processes on its input that have memory, and so are not ending.
pbs_name_them='while read -r pid; do
	read -r size _ <"/proc/$pid/statm" && [ "$size" != 0 ] && read -r name <"/proc/$pid/comm" && printf "%s\n" "$name"
done 2>/dev/null'

# doom PID... notes the names of processes that are about to be killed.
doom() {
	printf '%s\n' "$@" | /bin/sh -c "$pbs_name_them" >>"$pbs_io/leftovers"
}

# await_filters returns when all that remains is to be killed, or a kill delay has begun.
await_filters() {
	true >"$pbs_io/leftovers"
	clock
	pbs_filters= pbs_since=$((pbs_now - pbs_began))
	while sort_members; do
		count_suspension
		clock
		pbs_waited=$((pbs_now - pbs_began - pbs_since))
		if [ "$pbs_waited" -ge "$pbs_grace" ]; then
			[ -z "$pbs_strays" ] || { doom $pbs_strays; kill -9 $pbs_strays; }
			[ -n "$pbs_filters" ] && [ "$pbs_waited" -lt $((pbs_filter_wait * 100)) ] || break
			# Slurm follows its own SIGTERM with SIGKILL, and the output has yet to be delivered.
			[ "$pbs_stopped" = false ] && [ ! -e "$pbs_io/overdue" ] || break
		fi
		# A qdel may end the filters before the next look.
		printf '%s\n' $pbs_filters | /bin/sh -c "$pbs_name_them" >"$pbs_io/filters"
		if [ "$pbs_waited" -lt 100 ]; then sleep 0.05; else sleep 0.25; fi
		[ -e "$pbs_io/deadline" ] && cat "$pbs_io/filters" >>"$pbs_io/leftovers" && return
		members || return
	done
	doom $pbs_filters
	[ -z "$pbs_in_steps" ] || on_each_node /bin/sh -c "$pbs_list_tasks | { $pbs_name_them; }" >>"$pbs_io/leftovers"
}

# end_leftovers kills what the script left behind, once it has had its time. If the script ended by itself, the names
# go to the end of the notes, without those of the processes that carry a step.
end_leftovers() {
	members || return
	[ -e "$pbs_io/deadline" ] || await_filters
	await_kill_delay
	pbs_i=0
	while [ $((pbs_i += 1)) -le 100 ] && members; do
		kill -9 $pbs_members
	done
	[ -s "$pbs_io/leftovers" ] || return
	pbs_names=$(grep -avE '^(slurmstepd|pbsgate.*)$' "$pbs_io/leftovers" | sort -u | head -n 12 |
		LC_ALL=C tr -c '!-~\n' '?' | tr '\n' ' ')
	pbs_notes="$pbs_notes;leftovers: $pbs_names"
}
