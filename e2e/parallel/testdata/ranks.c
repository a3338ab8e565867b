// Each rank adds its number to a sum over all ranks, and prints the node that it runs on and the cores that it may use.
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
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
	return MPI_Finalize();
}
