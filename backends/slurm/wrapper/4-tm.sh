# Torque's task manager interface, which needs pbsgate on the node.

# start_tm sets pbs_tm to the process that serves TM, and pbs_tm_port to its port. sh cannot listen, so the process has to
# be there before the job connects. A job on one node gets it only where the site serves libtorque.
pbs_tm= pbs_tm_port=
start_tm() {
	{ "$pbs_always_tm" || [ "$pbs_nodes" -gt 1 ]; } && [ -x "$pbs_program" ] && mkfifo -- "$pbs_io/tm" || return
	"$pbs_program" "$pbs_tm_command" listen "$pbs_dir/environment" "$pbs_asked" >"$pbs_io/tm" 8>&- 9>&- &
	pbs_tm=$!
	read -r pbs_tm_port <"$pbs_io/tm"
	# An older pbsgate says something else, or nothing.
	case $pbs_tm_port in *[!0-9]*) pbs_tm_port= ;; esac
}

stop_tm() {
	[ -z "$pbs_tm_port" ] || kill -9 "$pbs_tm"
}
