# Puts one of a job's streams, which is its standard input, at its destination. It runs as the job's owner, and says
# on standard error why it failed. The type Delivery describes the variables that come before it.
fail() {
	printf '%s\n' "$1" >&2
	exit 1
}

# has FILE BYTES fails if the input broke off.
has() { [ "$(wc -c <"$1")" -ge "$2" ] || fail "the copy broke off"; }

# replaceable fails where a new file would not do, as for a FIFO, a file with a second name or somebody else's.
replaceable() {
	[ -L "$to" ] && return 1
	[ -e "$to" ] || return 0
	! $append && [ -f "$to" ] && [ -O "$to" ] && [ -w "$to" ] && [ -w "$folder" ] && [ "$(stat -c %h -- "$to")" = 1 ]
}

# A signal must not cut short the undoing of a copy that broke off. One often comes just then, and timeout repeats it.
deaf() { trap '' HUP TERM; }

trap 'deaf; exit 1' HUP TERM
if [ -n "$host" ]; then
	case $to in */) to=$to$name ;; esac
	set --
	if [ -n "$since" ]; then
		# The owner's own ssh settings can name commands, which must not run once the job is over.
		set -- -F /dev/null
		[ -r /etc/ssh/ssh_config ] && set -- -F /etc/ssh/ssh_config
		scp "$@" -Bq -- "$host:$to" /dev/null 2>/dev/null && to=$to.$unique
	fi
	chmod =rw -- "$file"
	exec scp "$@" -Bqp -- "$file" "$host:$to"
fi

[ -d "$to" ] && to=${to%/}/$name
case $to in */) to=$to$name ;; esac
[ -L "$to" ] && [ -f "$to" ] && to=$(readlink -f -- "$to")
if [ -n "$since" ] && [ -f "$to" ] && [ "$(stat -c %Y -- "$to")" -ge "$since" ]; then
	# An earlier try may have worked, for a daemon that was killed before it could note that.
	[ "$size" -gt 0 ] && $append && tail -c "$size" -- "$to" | cmp -s -- - "$file" 2>/dev/null && exit
	$append || to=$to.$unique
fi
folder=${to%/*}/
$remake && mkdir -p -- "$folder"
[ -d "$folder" ] || fail "its folder is missing or out of reach"

if replaceable; then
	[ -w "$folder" ] || fail "its folder cannot be written"
	# A folder that hung may have the parts of earlier tries, and an empty hidden file that the job's host gave up.
	[ -z "$since" ] || rm -f -- "$folder.$unique".[0-9]*
	hidden=$folder.$unique
	if [ -f "$hidden" ] && [ ! -s "$hidden" ] && ! [ "$file" -ef "$hidden" ]; then rm -f -- "$hidden"; fi
	# Only a hidden file is moved. A spooled one is copied, so that it gets its folder's group and access list.
	case ${file##*/} in .*)
		[ "$(stat -c %d -- "$file")" = "$(stat -c %d -- "$folder")" ] && chmod =rw -- "$file" && exec mv -f -- "$file" "$to"
		;;
	esac
	part=$folder.$unique.$$
	trap 'deaf; rm -f -- "$part"' EXIT
	set -C
	cat >"$part" && has "$part" "$size" && mv -f -- "$part" "$to"
	exit
fi

[ -f "$to" ] || exec cat >"$to"
chmod =rw -- "$to" 2>/dev/null
$append || true >"$to" || exit
# What a failed try has added is taken off again, so that the next does not repeat it.
before=$(wc -c <"$to") || exit
trap 'deaf; truncate -s "$before" -- "$to"' EXIT
cat >>"$to" && has "$to" $((before + size)) && trap - EXIT
