# What a Grid Engine case adds to the prelude, or has in place of its helpers.
export PBSGATE_DIALECT=gridengine
NOJOB=9999998
cat >wait.sh <<'X'
#!/bin/sh
#$ -cwd -j y -o /dev/null
: >"up.$JOB_NAME"
tries=1500
until [ -e go ] || [ -e "go.$JOB_NAME.$SGE_TASK_ID" ] || [ ! -e j.sh ] || [ $((tries -= 1)) = 0 ]; do sleep 0.2; done
X

submit() {
  local _name=$1 _id
  shift
  _id=$(qsub -terse "$@") && [[ $_id == [0-9]* ]] || give_up "no job from: qsub $*"
  printf -v "$_name" %s "${_id%%.*}"
}
_gone() { ! qstat -j "$1" >/dev/null 2>&1; }
gone() { local id; for id; do eventually _gone "$id"; done; }
finish() { submit J -cwd -j y -o log "$@"; gone "$J"; }

# A waiting job's queue is blank, so its tasks are the ninth word and not the tenth.
states() { echo $(qstat | awk -v id="$1" '$1 == id { print $5, $($5 ~ /qw/ ? 9 : 10) }'); }
await() { eventually prints "$1" states "$2"; }
show() { local IFS='|'; qstat -j "$1" | grep -E "^(${*:2}):" | tr -s ' '; }
_accounted() { (($(qacct -j "$1" 2>/dev/null | grep -c '^failed') >= $2)); }
ending() {
  eventually _accounted "$1" "${2-1}"
  qacct -j "$1" | awk '$1 == "failed" { failed = $2 } $1 == "exit_status" { print "failed", failed, "status", $2 }'
}
# Sets PE to a parallel environment of the queue that has this allocation rule.
environment() {
  for PE in $(qconf -sq "$QUEUE" | sed -n 's/^pe_list *//p'); do
    qconf -sp "$PE" 2>/dev/null | grep -qx "allocation_rule *[$]$1" && return
  done
  echo "needs a parallel environment with the rule $1" >"$_dir/skip"
  exit
}
