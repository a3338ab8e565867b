# Removes the jobs that a Grid Engine case submitted, waits until they have let go of its folder, and removes that.
export PBSGATE_DIALECT=gridengine
unfinished() {
  local listed
  listed=$(qstat -u "$ME") || { echo "the server does not answer; these jobs may remain:" $(cat "$_dir/jobs") >&2; return 1; }
  awk '{ print $1 }' <<<"$listed" | grep -xFf "$_dir/jobs" | sort -u
}

if [ -s "$_dir/jobs" ]; then
  left=$(unfinished) || exit
  [ -z "$left" ] || qdel $left >/dev/null 2>&1
  while [ -n "$left" ]; do
    ((SECONDS < 60)) || { echo "qdel did not end" $left >&2; exit 1; }
    sleep "$_poll"
    left=$(unfinished) || exit
  done
fi
rm -rf "$_dir"
