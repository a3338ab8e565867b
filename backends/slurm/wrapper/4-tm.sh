# Torque's task manager interface, which needs pbsgate on the node.

# start_tm sets pbs_tm to the process that serves TM, and pbs_tm_port to its port.
pbs_tm= pbs_tm_port=
start_tm() {
	[ "$pbs_tm_nodes" != 0 ] && [ "$pbs_nodes" -ge "$pbs_tm_nodes" ] && [ -x "$pbs_program" ] || return
	mkfifo -- "$pbs_io/tm" || return
	"$pbs_program" "$pbs_tm_command" listen "$pbs_dir/environment" "$pbs_asked" >"$pbs_io/tm" 8>&- 9>&- &
	pbs_tm=$!
	read -r pbs_tm_port <"$pbs_io/tm"
	# An older pbsgate says something else, or nothing.
	case $pbs_tm_port in *[!0-9]*) pbs_tm_port= ;; esac
}

stop_tm() {
	[ -z "$pbs_tm_port" ] || kill -9 "$pbs_tm"
}
