# The course of a job.

finish() {
	if [ -n "$pbs_epilogue" ]; then
		pbs_used=$(printf 'cput=%02d:%02d:%02d,mem=%dkb,vmem=%dkb,walltime=%02d:%02d:%02d' \
			$((pbs_cpu / 3600)) $((pbs_cpu / 60 % 60)) $((pbs_cpu % 60)) "$pbs_peak" "$pbs_peak" \
			$((pbs_elapsed / 360000)) $((pbs_elapsed / 6000 % 60)) $((pbs_elapsed / 100 % 60)))
		around "$pbs_epilogue" "${pbs_pid:-0}" "$pbs_used" "$pbs_status"
	fi
	if [ -n "$pbs_stageout" ] && ! around "$pbs_stageout" && "$pbs_stages_from_tmp"; then
		# It has files that are nowhere else.
		pbs_made_tmp=
	fi
	if [ "$pbs_status" = 0 ]; then close_streams succeeded; else close_streams failed; fi
	[ "$pbs_nodes" -gt 1 ] && [ "$pbs_stopped" = false ] && [ -n "$pbs_made_tmp" ] && clear_nodes
	report ended "$pbs_status"
}

use_slurm
amend || { pbs_notes="what qalter had changed did not reach the job" && report failed -1; }
[ "$pbs_out" = /dev/null ] || pbs_out=$pbs_io/$pbs_out
[ "$pbs_err" = /dev/null ] || pbs_err=$pbs_io/$pbs_err

# Some releases accept a token of a user whom they do not know, and run the job as nobody.
own_id Uid:
[ "$pbs_id" = "$pbs_uid" ] || fail "Slurm started the job as uid $pbs_id, not as $pbs_uid"
own_id Gid:
[ "$pbs_id" = "$pbs_gid" ] || fail "the job cannot change to the group $pbs_group; that needs sg"
mkdir -p -- "$pbs_dir" "${pbs_result%/*}" "$pbs_spool/undelivered" && [ -O "$pbs_spool" ] || fail "cannot make $pbs_dir"
mkdir -- "$pbs_tmp" && pbs_made_tmp=1 || fail "cannot make $pbs_tmp"
mkdir -- "$pbs_io" && pbs_made_io=1 || fail "cannot make $pbs_io"
# Files that wait to be staged out are nowhere else, so no later job may clear them away.
"$pbs_stages_from_tmp" || printf '%s\n' "$$ $SLURM_JOB_ID $pbs_spool" >"$pbs_io/wrapper"
write_script >"$pbs_dir/script" && chmod 700 "$pbs_dir/script" || fail "cannot write the script to $pbs_dir"
true >"$pbs_dir/letters"
describe_parts >"$pbs_nodefile" 3>"$pbs_gpufile" && [ -z "$pbs_unwritten" ] ||
	fail "cannot write the node file to $pbs_dir"
open_streams

if [ -n "$pbs_before" ]; then
	around "$pbs_before"
	case $? in
	0)
		# A job that was deleted meanwhile must not start.
		read_comment 20
		case "$pbs_words $(cat "$pbs_dir/letters")" in
		*[0-9]:kill:*) fail "the job was stopped before its script began" ;;
		esac
		;;
	1) pbs_status=-2 && finish ;;
	20) pbs_status=-20 && finish ;;
	21) pbs_status=-21 && finish ;;
	22) pbs_status=-22 && finish ;;
	*) report failed -1 ;;
	esac
fi

start_tm
start_clock
watchdog &
pbs_watchdog=$!
echo "$pbs_watchdog" >"$pbs_io/watchdog"
set -- $(run_script)
if [ "$1" = unstarted ]; then
	kill -ALRM "$pbs_watchdog"
	fail "cannot write to $pbs_dir or $pbs_io"
fi
judge "${1:-137}"
end_leftovers
stop_tm
await_messages
kill -ALRM "$pbs_watchdog"
measure "$2"
finish
