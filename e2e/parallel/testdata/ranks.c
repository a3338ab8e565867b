// Each rank adds its number to a sum over all ranks, and prints the node that it runs on and the cores that it may use.
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// A test's nodes share one host name, and mpirun gives ranks its own variables. Those of the launcher tell the node.
static void find_node(char *node) {
	char path[64], *entry = NULL;
	size_t size = 0;
	snprintf(path, sizeof path, "/proc/%d/environ", getppid());
	FILE *variables = fopen(path, "r");
	while (variables && getdelim(&entry, &size, 0, variables) > 0) {
		if (sscanf(entry, "SLURMD_NODENAME=%63s", node) == 1)
			return;
		sscanf(entry, "PBS_NODENUM=%63s", node);
	}
}

// Over UCX's TCP, MPICH 4.0 hangs in MPI_Finalize if one rank can finish it before another has begun. So every pair of
// ranks talks, which makes each wait for the other there, and all meet outside MPI first.
static void meet_before_finalize(int rank) {
	char name[] = "meetXXXXXX", out = 0, in;
	int ranks;
	struct stat file;
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (rank == 0)
		close(mkstemp(name));
	MPI_Bcast(name, sizeof name, MPI_CHAR, 0, MPI_COMM_WORLD);
	for (int step = 1; step < ranks; step++)
		MPI_Sendrecv(&out, 1, MPI_CHAR, (rank + step) % ranks, 0, &in, 1, MPI_CHAR, (rank + ranks - step) % ranks, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	int fd = open(name, O_WRONLY | O_APPEND);
	if (write(fd, "x", 1) != 1)
		MPI_Abort(MPI_COMM_WORLD, 1);
	while (fstat(fd, &file) == 0 && file.st_size < ranks)
		usleep(1000);
}

int main(int argc, char **argv) {
	int rank, sum;
	char node[64] = "unknown";
	cpu_set_t cores;
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	find_node(node);
	sched_getaffinity(0, sizeof cores, &cores);
	printf("rank %d node %s sum %d cores %d\n", rank, node, sum, CPU_COUNT(&cores));
	meet_before_finalize(rank);
	return MPI_Finalize();
}
