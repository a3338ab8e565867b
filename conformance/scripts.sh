# What the cases for a site's job scripts call. The script is in the working folder.

# Prints what qsub says, and sets $J.
_submit_script() {
  run qsub "$@" >"$_dir/said"
  cat "$_dir/said"
  J=$(grep -m 1 -E '^[0-9]' "$_dir/said")
}

describe_script() {
  _submit_script -h "./$1" || return 0
  value "$J" queue | if grep -qE '^[[:space:]]*#PBS.*-q' "./$1"; then cat; else sed "s/^$QUEUE\$/<QUEUE>/"; fi |
    sed 's/^/queue = /'
  attr "$J" 'Job_Name|job_state|Account_Name|Priority|Rerunable|Shell_Path_List|Join_Path|Keep_Files' \
    'Mail_(Points|Users)' '(Output|Error)_Path|Resource_List\.[A-Za-z_]+' \
    'depend|job_array_request|group_list|stage(in|out)'
}

run_script() {
  local file
  mkdir "$_dir/output"
  _submit_script -m n -k n -o "$_dir/output/stdout" -e "$_dir/output/stderr" "./$1" || return 0
  await C "$J"
  attr "$J" exit_status
  for file in $(ls "$_dir/output" | LC_ALL=C sort); do
    awk -v name="$file" '{ print name ": " $0 }' "$_dir/output/$file"
  done
}
