# Stands before Grid Engine's qsub in a case's PATH. It notes each job's number, and adds the run's queue and walltime.
PATH=${PATH/"$_dir/bin:"/}
args=("$@")
[[ $_queue && " $* " != *" -q "* ]] && args=(-q "$_queue" "${args[@]}")
[[ $_walltime && $* != *h_rt* ]] && ! grep -qs h_rt -- *.sh .sge_request && args=(-l "h_rt=$_walltime" "${args[@]}")

# The numbers are needed for the removal, so qsub gets to finish when the case is stopped.
trap '' INT TERM PIPE
qsub "${args[@]}" 19>&- | while IFS= read -r line; do
  [[ $line =~ ^(Your\ job(-array)?\ )?([0-9]+) ]] && echo "${BASH_REMATCH[3]}" >>"$_dir/jobs"
  printf '%s\n' "$line"
done
exit "${PIPESTATUS[0]}"
