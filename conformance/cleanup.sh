# Removes the jobs that a case submitted, waits until they have let go of its folder, and removes that.
set -f
# A job whose id was never printed is known by the folder that it was submitted from, which is this case's alone.
if [ -n "$_search" ]; then
  qselect -u "$ME" -s EHQRTW 2>/dev/null | xargs -r qstat -f -1 2>/dev/null | _work="PBS_O_WORKDIR=$_dir/work" awk '
    /^Job Id:/ { id = $3; sub(/\[[0-9]+\]/, "[]", id) }
    /^    Variable_List = / && (index($0 ",", ENVIRON["_work"] ",") || index($0, ENVIRON["_work"] "/")) {
      print id }' >>"$_dir/jobs"
fi
jobs=$(grep -sE '^[0-9]+(\[\])?(\.[A-Za-z0-9._-]+)?$' "$_dir/jobs")

# Asked about an array, Torque may list other people's jobs too, so the rows are matched by number.
# Slurm's qstat has no -t.
unfinished() {
  { qstat -t $jobs || qstat $jobs; } 2>"$_dir/stderr" | awk -v ids="$(echo $jobs)" '
    BEGIN { n = split(ids, id, " ")
      for (i = 1; i <= n; i++) { number = id[i]; sub(/[^0-9].*/, "", number); ours[number] = id[i] } }
    { number = $1; sub(/[^0-9].*/, "", number) }
    number in ours && $(NF - 1) != "C" && !seen[number]++ { print ours[number] }'
}

if [ -n "$jobs" ]; then
  left=$(unfinished)
  if grep -qi 'cannot connect' "$_dir/stderr"; then
    echo "the server does not answer; these jobs may remain:" $jobs >&2
    exit 1
  fi
  # A job may end by itself meanwhile, so what counts is that none is left.
  [ -z "$left" ] || qdel $left >/dev/null 2>&1
  while [ -n "$left" ] && left=$(unfinished) && [ -n "$left" ]; do
    ((SECONDS < 60)) || { echo "qdel did not end" $left >&2; exit 1; }
    sleep "$_poll"
  done
fi
rm -rf "$_dir"
