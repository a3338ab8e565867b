# Stands before the real qsub in a case's PATH. It notes each job's id, and adds the run's queue and walltime.
PATH=${PATH/"$_dir/bin:"/}
args=("$@")

# Finds the script, and the queue that the command line names.
_script= _named= _interactive=
while (($#)); do
  case $1 in
    -q) _named=$2; shift ;;
    -q*) _named=${1#-q} ;;
    -I*) _interactive=1 ;;
    --version | --about | --help) _queue= _walltime= ;;
    --) _script=${_script:-$2}; break ;;
    -?*) [[ $1 =~ ^-[EfFhnVXxz]*[aAbcCdDeFijJkKlLmMNopPrStTuvwW]$ ]] && shift ;;
    *) _script=${_script:-$1} ;;
  esac
  shift
done

if [[ $_queue$_walltime && ! $_interactive && ${_script:--} = - && ! -t 0 ]]; then
  _script=$(mktemp "$_dir/stdin.XXXXXX") && cat >"$_script" && exec <"$_script" || exit
fi
_text() { [ -f "$_script" ] && cat -- "$_script" 2>/dev/null; }

if [ -n "$_queue" ]; then
  [ -n "$_named" ] || _named=$(_text |
    sed -nE "s/^[[:space:]]*#PBS([^#]*[[:space:]])?-q[[:space:]]*[\"']?([^[:space:]\"']+).*/\2/p" | tail -n 1)
  if [ -z "$_named" ]; then
    args=(-q "$_queue" "${args[@]}")
  else
    # A queue that does not exist gets no job, so a case may name one.
    _named=${_named%%@*}
    _named=${_named:-$_default_queue}
    if [[ $_named != "$_queue" && " $_queues " == *" $_named "* ]]; then
      echo "sends a job to the queue $_named" >"$_dir/skip"
      exit 1
    fi
  fi
fi
if [[ $_walltime && "${args[*]}" != *walltime* ]] && ! _text | grep -q walltime; then
  args=(-l "walltime=$_walltime" "${args[@]}")
fi

[ -t 1 ] && exec qsub "${args[@]}" 19>&-
# The ids are needed for the removal, so qsub gets to finish when the case is stopped.
trap '' INT TERM PIPE
qsub "${args[@]}" 19>&- | tee -a "$_dir/jobs"
exit "${PIPESTATUS[0]}"
