# pbs_part HOSTS COUNTS CORES RANKS GPUS prints each host with its cores, ranks and GPUs. COUNTS is like "4(x2),2".
pbs_part() {
	scontrol show hostnames "$1" | awk -v counts="$2" -v cores="$3" -v ranks="$4" -v gpus="$5" '
		BEGIN {
			runs = split(counts, run, ",")
			for (i = 1; i <= runs; i++)
				for (left = split(run[i], field, "x") > 1 ? field[2] + 0 : 1; left > 0; left--) count[++last] = run[i] + 0
		}
		{ n = count[NR < last ? NR : last]; print $1, n * cores, n * ranks, gpus }'
}
