# The job's two streams. The job writes to FIFOs, and a pump for each writes the file and delivers it. Only a pump can
# know that a write failed. Its notes are for the gateway, and are "cut:LABEL BYTES WHY" and "kept:LABEL WHY".
pbs_pumps= pbs_mirror_bytes=4194304 pbs_flood_bytes=268435456 pbs_spool_limit=4294967296

# pbs_make_hidden is sh that makes the hidden file $3 for the destination $1, or $1/$2 if that is a folder, and prints
# its path. It takes the nearest folder above one that is missing, as the job may still make that.
pbs_make_hidden='to=$1
[ -d "$to" ] && to=${to%/}/$2
[ -L "$to" ] && [ -f "$to" ] && to=$(readlink -f -- "$to")
folder=${to%/*}
while [ -n "$folder" ] && [ ! -e "$folder" ]; do folder=${folder%/*}; done
set -C
[ -n "$folder" ] && true >"$folder/$3" && printf %s "$folder/$3"'

# has_folder fails if the destination's folder is missing, or does not answer.
has_folder() { timeout -s KILL 1 ls -d -- "${pbs_to%/*}/" >/dev/null 2>&1; }

# open_stream LABEL KIND PATH NAME UNIQUE REMOVE_ON_SUCCESS VARIABLES starts a pump. KIND is local, remote or in_place.
open_stream() {
	pbs_label=$1 pbs_kind=$2 pbs_to=$3 pbs_name=$4 pbs_unique=$5 pbs_remove=$6 pbs_variables=$7 pbs_remake=false
	pbs_at=$pbs_io/$1 pbs_kept=$pbs_spool/undelivered/$5
	mkfifo -- "$pbs_at.pipe" || fail "cannot make a pipe in $pbs_io"
	if [ "$pbs_kind" = in_place ]; then
		[ "$pbs_append" = true ] || true >"$pbs_to"
		true >>"$pbs_to" || fail "cannot write $pbs_to"
		[ -f "$pbs_to" ] && chmod "$pbs_mode" -- "$pbs_to"
	fi
	[ "$pbs_kind" = local ] && has_folder && pbs_remake=true
	printf '%s\n' "$pbs_unique" >"$pbs_at.unique"
	(pump) &
	pbs_pumps="$pbs_pumps $pbs_label:$!"
}

# open_streams holds the pipes open on descriptors 8 and 9, so that they do not end with the prologue.
open_streams() {
	with_streams open_stream
	exec 8>>"$pbs_out" 9>>"$pbs_err"
	# A script that reads its own output would wait for ever, and take bytes from the pump.
	[ -z "$pbs_pumps" ] || chmod 200 -- "$pbs_io"/*.pipe
}

# choose_file sets pbs_file and pbs_bound. A hidden file gets a link in the folder for undelivered output, by which
# the gateway finds it if the wrapper is killed.
choose_file() {
	pbs_file=$pbs_to pbs_bound=$pbs_file_limit
	[ "$pbs_kind" = in_place ] && return
	if [ "$pbs_kind" = local ] &&
		pbs_file=$(timeout -s KILL 5 /bin/sh -c "$pbs_make_hidden" sh "$pbs_to" "$pbs_name" ".$pbs_unique"); then
		[ "${pbs_file%/*}" = "${pbs_to%/*}" ] && pbs_remake=true
		ln -s -- "$pbs_file" "$pbs_kept"
		return 0
	fi
	pbs_file=$pbs_kept
	pbs_room=$(($(stat -f -c '%a * %S / 2' -- "$pbs_spool") + 0))
	for pbs_limit in "$pbs_spool_limit" "$pbs_room"; do
		[ "$pbs_limit" -gt 0 ] && [ $((pbs_bound == 0 || pbs_limit < pbs_bound)) = 1 ] && pbs_bound=$pbs_limit
	done
	true >"$pbs_file"
}

size_of_file() { stat -L -c %s /dev/fd/7 || echo 0; }

# write_file copies its input to descriptor 7. After a failed write it drops the input for a moment, and tries again.
write_file() {
	[ "$pbs_bound" = 0 ] || ulimit -f $(((pbs_bound + 511) / 512))
	pbs_told=
	until pbs_error=$(LC_ALL=C cat 2>&1 >&7); do
		[ -n "$pbs_told" ] || printf '%s\n' "${pbs_error##*: }" >"$pbs_at.error"
		pbs_told=1
		timeout 0.2 cat >/dev/null && return
	done
}

# count prints the length of its input. It keeps the start in a mirror, and has a runaway killed.
count() {
	pbs_total=$(head -c "$pbs_mirror_bytes" | tee -a "$pbs_at.mirror" | wc -c)
	pbs_read=$pbs_flood_bytes
	while [ "$pbs_total" -ge "$pbs_mirror_bytes" ] && [ "$pbs_read" = "$pbs_flood_bytes" ]; do
		clock
		pbs_since=$pbs_now pbs_before=$(size_of_file)
		pbs_read=$(head -c "$pbs_flood_bytes" | wc -c)
		pbs_total=$((pbs_total + pbs_read))
		clock
		if [ -f /dev/fd/7 ] && [ $((pbs_now - pbs_since)) -lt 6000 ] &&
			[ $((pbs_read - $(size_of_file) + pbs_before)) -gt $((pbs_flood_bytes / 8 * 7)) ]; then
			true >"$pbs_io/flooded"
			read -r pbs_watchdog <"$pbs_io/watchdog" && kill -URG "$pbs_watchdog"
		fi
	done
	echo "$pbs_total"
}

# copy_stream FIRST_BYTE sets pbs_total and pbs_lost. The byte is in octal.
copy_stream() {
	pbs_before=$(size_of_file)
	printf "\\$1" >&7
	printf "\\$1" >"$pbs_at.mirror"
	pbs_total=$({ { tee /dev/fd/6 | write_file >&2; } 6>&1; } | count)
	pbs_total=$((pbs_total + 1))
	pbs_lost=$((pbs_total - $(size_of_file) + pbs_before))
	read -r pbs_why <"$pbs_at.error"
	if [ "$pbs_kind" = in_place ] && [ -z "$pbs_why" ]; then
		# The job may itself have shortened the file.
		pbs_lost=0
	elif [ -n "$pbs_why" ] && [ "$pbs_lost" -le 0 ]; then
		# NFS can refuse bytes and still count them.
		pbs_lost=1
	fi
}

# mend writes a short stream anew from its mirror: in its own file if the job has put an older copy over that, and else
# in the folder for undelivered output.
mend() {
	[ "$pbs_kind" != in_place ] && [ "$(wc -c <"$pbs_at.mirror")" = "$pbs_total" ] || return
	[ "$pbs_file_limit" = 0 ] || [ "$pbs_total" -le "$pbs_file_limit" ] || return
	[ -z "$pbs_why" ] && cat "$pbs_at.mirror" >/dev/fd/7 && return
	[ "$pbs_file" != "$pbs_kept" ] && spool <"$pbs_at.mirror"
}

# spool makes its input the stream's file, in the folder for undelivered output.
spool() {
	cat >"$pbs_kept.new" && mv -f -- "$pbs_kept.new" "$pbs_kept" || { rm -f -- "$pbs_kept.new"; return 1; }
	rm -f -- "$pbs_file"
	pbs_file=$pbs_kept
	exec 7>>"$pbs_file"
}

# find_file follows a hidden file whose folder the job has moved. For one that it has removed, pbs_file is empty.
find_file() {
	[ "$pbs_file" -ef /dev/fd/7 ] && return
	rm -f -- "$pbs_file"
	pbs_file=$(readlink /dev/fd/7)
	[ "$pbs_file" -ef /dev/fd/7 ] && ln -sf -- "$pbs_file" "$pbs_kept" && return
	[ "$pbs_file" -ef /dev/fd/7 ] || pbs_file=
}

# deliver sets pbs_why if it fails. It has little time, as Slurm holds the cores meanwhile, and the gateway tries again.
deliver() {
	pbs_size=$(size_of_file)
	pbs_why=$(timeout -k 1 $((5 + pbs_size / 10000000)) /bin/sh -c "size=$pbs_size file=\$1 remake=$pbs_remake since=
$pbs_variables$pbs_delivery" pbsgate "$pbs_file" 2>&1 </dev/fd/7) && return
	[ $? = 124 ] && pbs_why="it did not answer in time"
	return 1
}

remark() { { printf %s "$1" | head -n 1 | LC_ALL=C tr -c ' -:<-~' ' ' | head -c 200; echo; } >>"$pbs_at.notes"; }

# pump exits with 1 if the stream was cut, plus 2 if it was kept. That holds also where no note can be written.
pump() {
	trap '' HUP TERM USR1 USR2 XFSZ
	exec <"$pbs_at.pipe" 2>/dev/null
	export PATH="$PATH" HOME="$pbs_home"
	# The file is made only when the first byte comes. By then a job has mostly made or cleared its folders.
	pbs_first=$(dd bs=1 count=1 | od -An -to1)
	pbs_outcome=0 pbs_lost=0 pbs_why=
	choose_file && command exec 7>>"$pbs_file" || { exec 7>/dev/full; pbs_file=; }
	[ -z "$pbs_first" ] || copy_stream $pbs_first
	true >"$pbs_at.copied"
	if [ -e "$pbs_io/dropped" ] || { $pbs_remove && [ -e "$pbs_io/succeeded" ]; }; then
		[ "$pbs_kind" = in_place ] && [ -e "$pbs_io/dropped" ] ||
			{ [ -f /dev/fd/7 ] && find_file && rm -f -- "$pbs_file" "$pbs_kept"; }
		exit 0
	fi
	if [ "$pbs_lost" -gt 0 ] && ! mend; then
		remark "cut:$pbs_label $pbs_lost ${pbs_why:-the job overwrote its hidden file}"
		[ "$pbs_kind" = in_place ] || printf '\n=>> PBS: %s bytes of this output were lost\n' "$pbs_lost" >&7
		pbs_outcome=1
	fi
	[ "$pbs_kind" = in_place ] && exit "$pbs_outcome"
	[ -f /dev/fd/7 ] || { remark "no file could be made for the $pbs_label"; exit "$pbs_outcome"; }
	find_file
	if deliver; then
		rm -f -- "$pbs_kept" ${pbs_file:+"$pbs_file"}
	elif [ -z "$pbs_file" ] && ! spool </dev/fd/7; then
		remark "cut:$pbs_label $pbs_size $pbs_why, and it could not be kept"
		pbs_outcome=1
	elif [ -e "$pbs_kept" ]; then
		remark "kept:$pbs_label $pbs_why"
		pbs_outcome=$((pbs_outcome + 2))
	else
		remark "the undelivered $pbs_label is kept as $SLURMD_NODENAME:$pbs_file"
	fi
	exit "$pbs_outcome"
}

# kill_writers ends the processes that have escaped the job and still hold its pipes. A pump has its own as input.
kill_writers() {
	for pbs_file in $(find /proc/[0-9]*/fd -lname "$pbs_io/*.pipe" ! -name 0 2>/dev/null); do
		pbs_file=${pbs_file#/proc/}
		kill -9 "${pbs_file%%/*}"
	done
}

# await_pump LABEL PID adds a pump's notes to the job's. It gives up on one whose file hangs.
await_pump() {
	pbs_i=0
	while kill -0 "$2" 2>/dev/null && [ ! -e "$pbs_io/$1.copied" ]; do
		[ $((pbs_i += 1)) = 20 ] && kill_writers
		if [ "$pbs_i" -lt 20 ]; then sleep 0.02; else sleep 0.25; fi
		[ "$pbs_i" -lt 60 ] ||
			{ pbs_notes="cut:$1 1 its folder does not answer;kept:$1 its folder does not answer;$pbs_notes" && return; }
	done
	# A signal ends the wait early.
	while wait "$2"; pbs_outcome=$?; [ "$pbs_outcome" -gt 128 ] && kill -0 "$2" 2>/dev/null; do :; done
	# What a killed pump had written is still there for the gateway to deliver.
	if [ "$pbs_outcome" -gt 3 ] && read -r pbs_unique <"$pbs_io/$1.unique" &&
		[ -e "$pbs_spool/undelivered/$pbs_unique" ]; then
		pbs_notes="kept:$1 the process that wrote it was killed;$pbs_notes"
	fi
	if [ -s "$pbs_io/$1.notes" ]; then
		pbs_notes=$(tr '\n' ';' <"$pbs_io/$1.notes")$pbs_notes
		return
	fi
	[ "$pbs_outcome" != 2 ] && [ "$pbs_outcome" != 3 ] || pbs_notes="kept:$1 the copy failed;$pbs_notes"
	[ $((pbs_outcome & 1)) = 0 ] && [ "$pbs_outcome" -le 3 ] || pbs_notes="cut:$1 1 the node could not write it;$pbs_notes"
}

# close_streams VERDICT ends the streams, and waits for their delivery. VERDICT is succeeded, failed or dropped.
close_streams() {
	[ -n "$pbs_pumps" ] || return
	true >"$pbs_io/$1"
	exec 8>&- 9>&-
	for pbs_pump in $pbs_pumps; do
		# A pump whose pipe was never opened waits for that.
		true <>"$pbs_io/${pbs_pump%:*}.pipe"
	done
	for pbs_pump in $pbs_pumps; do await_pump "${pbs_pump%:*}" "${pbs_pump#*:}"; done
	pbs_pumps=
}
