# The job's two streams.

# open_stream FILE KEPT_NAME makes one of the job's streams. One without a name to keep it under is written in place.
open_stream() {
	[ -n "$2" ] || [ "$pbs_append" = true ] || true >"$1"
	true >>"$1" || fail "cannot write $1"
	[ -z "$2" ] && [ -f "$1" ] && chmod "$pbs_mode" "$1"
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
