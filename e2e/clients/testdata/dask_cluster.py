"""Computes on two workers of a "pbs", "sge" or "lsf" cluster, and then deletes them."""
import os
import sys

from dask_jobqueue import LSFCluster, PBSCluster, SGECluster
from distributed import Client

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]

# Each has its class and settings, a directive that these give, and the variables for the job's id and cores.
SYSTEMS = {
    "pbs": (PBSCluster, dict(account="lab", walltime="00:10:00"), "#PBS -l select=1:ncpus=2:mem=", "PBS_JOBID", "NCPUS"),
    "sge": (
        SGECluster, dict(project="lab", walltime="00:10:00", resource_spec="mem_free=1G", job_extra_directives=["-pe smp 2"]),
        "#$ -l h_rt=", "JOB_ID", "NSLOTS",
    ),
    "lsf": (LSFCluster, dict(project="lab", walltime="00:10"), "#BSUB -M 1000", "LSB_JOBID", "LSB_DJOB_NUMPROC"),
}

if __name__ == "__main__":
    kind, settings, directive, job, cores = SYSTEMS[sys.argv[1]]
    with kind(
        cores=2, processes=1, memory="1GB", queue="batch", **settings,
        log_directory="logs", local_directory=os.getcwd(), nanny=False, worker_extra_args=LOOPBACK,
        scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
    ) as cluster, Client(cluster) as client:
        print("asked in its own words:", directive in cluster.job_script())
        cluster.scale(jobs=2)
        client.wait_for_workers(2)
        print("sum:", sum(client.gather(client.map(lambda n: n * n, range(10)))))
        print("jobs:", len(set(client.run(lambda: os.environ[job]).values())))
        print("cores:", *set(client.run(lambda: os.environ[cores]).values()))
