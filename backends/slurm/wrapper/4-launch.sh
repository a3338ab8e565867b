# Running things in the job's environment.

# enter turns a subshell into the job's environment.
enter() {
	# srun and mpirun start as many tasks as Slurm's variables say, which must be as many as the node file has lines.
	case ,$pbs_tasks, in *,0,*) ;; *)
		[ -n "$SLURM_HET_SIZE" ] || [ "$pbs_lines" = "$SLURM_NTASKS" ] || [ "$pbs_lines" -gt "$pbs_np" ] ||
			export SLURM_NTASKS="$pbs_lines" SLURM_NPROCS="$pbs_lines" SLURM_TASKS_PER_NODE="$pbs_tasks" SLURM_OVERCOMMIT=1
		;;
	esac
	export_variables
	export_facts
	export PBS_NP="$pbs_np" PBS_NUM_NODES="$pbs_nodes" PBSGATE_STDOUT="$pbs_out" PBSGATE_STDERR="$pbs_err"
	[ -z "$pbs_tm_port" ] || export PBS_MOMPORT="$pbs_tm_port"
	[ -z "$pbs_slurm" ] || export PBSGATE_SLURM_COMMANDS="$pbs_slurm" PATH="$PATH:$pbs_slurm"
}

# exec_with_variables adds those that sh cannot export. env takes their values from its own environment, so that they
# show on no command line. No sh runs after it that could drop them.
exec_with_variables() {
	[ -n "$pbs_renaming" ] || exec "$@"
	export_carriers
	exec /usr/bin/env -S "$pbs_renaming" "$@"
}

# around SCRIPT ARGUMENT... runs what comes before or after the job's script.
around() (
	pbs_script=$1
	shift
	# Variables that are too large to start a program with must not cost the output that says so.
	if (enter && exec /bin/sh -c :); then enter; else export HOME="$pbs_home"; fi
	exec /bin/sh -c "$pbs_preamble$pbs_script" pbsgate "$@" </dev/null >>"$pbs_out" 2>>"$pbs_err" 8>&- 9>&-
)

# lacks_room ends a launch whose files cannot be written. A shell with an empty feed would succeed at doing nothing.
lacks_room() {
	echo unstarted >&5
	exit
}

# launch SHELL PROGRAM FEED ARGUMENT... runs the job's first process, in a session of its own. It runs in the
# foreground, since sh makes a background command ignore SIGINT and SIGQUIT.
launch() (
	exec 5>&1 >>"$pbs_out" 2>>"$pbs_err" 8>&- 9>&-
	read -r pbs_pid _ </proc/self/stat
	printf %s "$3" 2>/dev/null >"$pbs_io/feed" || lacks_room
	[ -x "$(command -v -- "$2")" ] && cd -- "$pbs_start" 2>/dev/null || {
		printf 'PBS: cannot run %s in %s\n' "$2" "$pbs_start" >&2
		exit 254
	}
	enter
	export SHELL="$1"
	unset OLDPWD
	shift 3
	if [ -n "$pbs_renaming" ] && [ "$pbs_can_rename" != yes ]; then
		echo "PBS: the job lacks its exported functions and odd variables, which need the env of coreutils 8.30" >&2
		pbs_renaming=
	fi
	(exec_with_variables /bin/cat /proc/self/environ) 2>/dev/null >"$pbs_dir/environment" || {
		(exec_with_variables /bin/sh -c :) && lacks_room
		echo "PBS: cannot run $SHELL with the job's variables" >&2
		exit 254
	}
	echo "$pbs_pid" 2>/dev/null >"$pbs_io/pid" || lacks_room
	apply_limits
	exec_with_variables /usr/bin/setsid "$@" <"$pbs_io/feed" 5>&-
)

# run_script prints the script's exit status, and then the largest size of one of its processes if the node has pbsgate.
# If the script could not be started for want of room, "unstarted" comes first.
run_script() {
	trap : HUP INT TERM USR1 USR2
	[ -z "$pbs_renaming" ] || pbs_can_rename=$(/usr/bin/env -S 'echo yes')
	with_launch launch
	echo $?
	[ ! -x "$pbs_program" ] || exec "$pbs_program" "$pbs_peak_command" 8>&- 9>&-
}
