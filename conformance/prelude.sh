# What every case starts with. README.md lists the helpers.
umask 022
WORK=$_dir/work
# Above the number at which Torque starts again, so that it is never a real job's.
NOJOB=999999998
chmod 755 "$_dir" && mkdir "$WORK" && cd "$WORK" || exit
write() { printf '%s\n' '#!/bin/bash' "${@:2}" >"$1"; }
write j.sh true
# A job that runs until the case makes the file "go" or "go.NAME" or its folder is removed, and never for long.
cat >wait.sh <<'X'
#!/bin/sh
cd "$PBS_O_WORKDIR" || exit
: >"up.$PBS_JOBNAME"
tries=1500
until [ -e go ] || [ -e "go.$PBS_JOBNAME" ] || [ ! -e j.sh ] || [ $((tries -= 1)) = 0 ]; do sleep 0.2; done
X

# The runner waits for all that hold this descriptor, so that a qsub which is under way gets to note its job.
exec 19>&1
mkdir "$_dir/bin" && printf '#!%s\n%s' "$BASH" "$_qsub" >"$_dir/bin/qsub" && chmod 755 "$_dir/bin/qsub" || exit
[ -x "$_dir/bin/qsub" ] || { echo "programs cannot be run from $_dir"; exit 1; }
PATH=$_dir/bin:$PATH
adopt() { printf '%s\n' "$@" >>"$_dir/jobs"; }

# Only the user may write to the list of jobs, so the others get the real qsub.
manager() { PATH=${PATH/"$_dir/bin:"/} "${_manager[@]}" "$@"; }
other() { PATH=${PATH/"$_dir/bin:"/} "${_other[@]}" "$@"; }
configure() { local line; for line; do manager qmgr -c "$line" || give_up "qmgr refused: $line"; done; }

give_up() { echo "$*"; exit 1; }

submit_as_is() {
  local _name=$1 _id
  shift
  _id=$(qsub "$@") && [[ $_id == [0-9]* ]] || give_up "no job from: qsub $*"
  printf -v "$_name" %s "$_id"
  printf -v "${_name}n" %s "${_id%%[!0-9]*}"
}
# A script on stdin goes as a file with a #! line, so that a qsub which needs either fails only the cases about that.
submit() {
  local _file _text
  [ -c /dev/stdin ] && { submit_as_is "$@"; return; }
  _file=$(mktemp -d "$_dir/script.XXXXXX")/STDIN _text=$(cat)
  if [[ $_text == '#!'* ]]; then printf '%s\n' "$_text" >"$_file"; else write "$_file" "$_text"; fi
  submit_as_is "$@" "$_file" </dev/null
}
held() { submit J -h "$@"; }
finish() { submit J "$@"; await C "$J"; }
at() { local id=$1 i; shift; for i; do echo "${id/\[\]/[$i]}"; done; }

run() {
  local status
  "$@" 2>"$_dir/stderr"
  status=$?
  awk '{ print "! " $0 }' "$_dir/stderr"
  [ $status = 0 ] || echo "? $status"
}

status() {
  "$@" >/dev/null 2>"$_dir/stderr"
  set -- $? "$*"
  if [ "$1" = 0 ]; then echo "accepted: $2"
  elif [ -s "$_dir/stderr" ]; then echo "? $1"; else echo "? $1 in silence: $2"; fi
}
refused() { status "$@" | sed -E 's/^\? 127$/not found/; s/^\? [0-9]+$/refused/'; }

mentions() {
  local text word
  text=$(cat)
  for word; do [[ $text == *"$word"* ]] || { echo "no '$word' in: $text"; return; }; done
  echo mentioned
}

attr() {
  local id=$1 IFS='|'
  shift
  qstat -f -1 "$id" | sed -nE "s/^[[:blank:]]+(($*) = )/\1/p" |
    sed -E 's/^(Output_Path|Error_Path) = [^:/]+:/\1 = HOST:/' | LC_ALL=C sort
}
value() { attr "$1" "$2" | sed 's/^[^=]*= //'; }
states() { local id; echo $(for id; do value "$id" job_state; done); }
hosts() { echo $(sort "$@" | uniq -c | awk '{ print $1 }' | sort -n); }
bar() { sed 's/\t/<TAB>/g; s/ $/ |/'; }

eventually() {
  local deadline=$((SECONDS + _patience))
  until "$@"; do
    ((SECONDS < deadline)) || { : >"$_dir/stalled"; give_up "gave up waiting for: $*"; }
    sleep "$_poll"
  done
}
_reached() {
  local full
  full=$(qstat -f "$2" 2>&1)
  [[ $full == *"job_state = $1"* ]] && return
  [[ $full == *"job_state = C"* && $2 != *"[]"* ]] && give_up "$2 ended before it reached $1"
  return 1
}
await() { local state=$1 id; shift; for id; do eventually _reached "$state" "$id"; done; }
_listed() { [ -n "$(value "$1" job_state)" ]; }
await_listed() { local id; for id; do eventually _listed "$id"; done; }
await_file() { local file; for file; do eventually test -e "$file"; done; }
prints() { [ "$("${@:2}" 2>&1)" = "$1" ]; }
start() { submit "$1" -N "$1" "${@:2}" wait.sh; await_file "up.$1"; await R "${!1}"; }
settle() { local _sentinel _sentineln; submit _sentinel -j oe -o /dev/null "$@" "$WORK/j.sh"; await C "$_sentinel"; }
waits() { settle; states "$@" | sed 's/[HQ]/waits/g'; }

terminal() {
  [ -p "$_dir/keyboard" ] || mkfifo "$_dir/keyboard"
  script -qefc "$1" /dev/null <>"$_dir/keyboard" | _screen
  return "${PIPESTATUS[0]}"
}
_screen() {
  local line announced='^qsub: waiting for job ([^ ]+) to start$' printed='^([0-9]+\.[A-Za-z][^ ]*)$'
  while IFS= read -r line; do
    line=${line//$'\r'/}
    [[ $line =~ $announced || $line =~ $printed ]] && adopt "${BASH_REMATCH[1]}"
    [ -z "$line" ] || echo "$line"
  done
}
keys() { await_file "$_dir/keyboard"; printf '%s\n' "$@" >"$_dir/keyboard"; }
last_job() { tail -n 1 "$_dir/jobs"; }

catch_mail() {
  mkdir -m 777 mail
  printf '#!/bin/bash\n{ printf "[%%s]" "$@"; echo; cat; } >%q/.$$ && mv %q/{.,}$$\n' \
    "$WORK/mail" "$WORK/mail" >sendmail
  chmod 755 sendmail
  configure "set server sendmail_path = $WORK/sendmail"
}
_mails() { (($(ls mail | wc -l) >= $1)); }
await_mail() { eventually _mails "$1"; }
use_filter() {
  cat >filter && chmod 755 filter
  echo "SUBMITFILTER $WORK/filter" | manager tee "$SITE/torque.cfg" >/dev/null
}
records() { manager sh -c 'cat "$0"/server_priv/accounting/* 2>/dev/null' "$SITE" | grep -F ";$1;"; }
recorded() { [[ $(records "$2") == *";$1;"* ]]; }

child() { submit "$1" -N "$1" -m p -W "depend=$2" <<<': >"$PBS_O_WORKDIR/ran.$PBS_JOBNAME"'; children+=" ${!1}"; }
ran() { echo $(ls | sed -n 's/^ran\.//p' | LC_ALL=C sort); }
settings() { qmgr -c "print queue $1" | sed -n "s/^set queue $1 //p"; }
_left_entry() { [ "$(value "$J" queue)" != entry ]; }
routed() { held -q entry "$@" j.sh; eventually _left_entry; value "$J" queue; }
