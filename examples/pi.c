// Integrates 4/(1+x*x) from 0 to 1, with the intervals shared among the ranks.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
	const long intervals = 100000000;
	int rank, ranks;
	double share = 0, pi;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (long i = rank; i < intervals; i += ranks) {
		double x = (i + 0.5) / intervals;
		share += 4 / (1 + x * x) / intervals;
	}
	MPI_Reduce(&share, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
	if (rank == 0)
		printf("%d ranks: pi is %f\n", ranks, pi);
	return MPI_Finalize();
}
