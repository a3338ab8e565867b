# Slurm's commands, and the job's comment.

has_slurm() { [ "${1#/}" != "$1" ] && [ -f "$1/squeue" ] && [ -x "$1/squeue" ]; }

# find_slurm sets pbs_slurm to the folder of Slurm's commands. It asks the user's profile last, as that takes long.
find_slurm() {
	IFS=:
	set -f
	set -- $pbs_commands "${SLURM_CONF%/*}/../bin" $pbs_guesses
	set +f
	unset IFS
	for pbs_slurm; do
		has_slurm "$pbs_slurm" && return
	done
	for pbs_login in "$pbs_shell" /bin/bash; do
		pbs_slurm=$(echo "exec /bin/sh -c 'echo; command -v squeue'" |
			HOME=$pbs_home timeout -s KILL 20 "$pbs_login" -l | tail -n 1)
		pbs_slurm=${pbs_slurm%/*}
		has_slurm "$pbs_slurm" && return
	done
	pbs_slurm=
}

# use_slurm puts Slurm's commands on the wrapper's PATH. pbs_slurm stays set only if they were not there already.
use_slurm() {
	find_slurm
	case :/usr/local/bin:/usr/bin:/bin: in *":$pbs_slurm:"*) pbs_slurm= ;; esac
	PATH=${pbs_slurm:+$pbs_slurm:}$PATH
}

# read_comment sets pbs_words to what follows the label in the job's comment. It fails if the comment is another's.
read_comment() {
	pbs_comment=$(timeout -s KILL "$1" squeue -h -t all -j "$SLURM_JOB_ID" -o %k | head -n 1)
	pbs_words=${pbs_comment#*":$pbs_attempt"}
	[ "$pbs_words" != "$pbs_comment" ]
}

write_comment() { timeout -s KILL 20 scontrol update JobId="$SLURM_JOB_ID" Comment="$pbs_label_of_job $1"; }

# amend takes in what qalter has changed since the job was submitted. The file amendment.go describes the way.
amend() {
	[ /dev/fd/1 -ef /dev/zero ] || return 0
	read_comment 60 || return
	pbs_words=${pbs_words#* amend:}
	pbs_words=${pbs_words%%[ ,]*}
	[ "$(printf %s%s "${pbs_words#*:}" "$pbs_cookie" | sha256sum | head -c 32)" = "${pbs_words%%:*}" ] || return
	pbs_words=$(printf %s "${pbs_words#*:}" | base64 -d | gzip -d) && eval "$pbs_words"
}
