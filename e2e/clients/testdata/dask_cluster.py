"""Computes on two workers of a PBSCluster, which asks for them with select=, and then deletes them."""
import os

from dask_jobqueue import PBSCluster
from distributed import Client

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]

if __name__ == "__main__":
    with PBSCluster(
        cores=2, processes=1, memory="1GB", queue="batch", account="lab", walltime="00:10:00",
        log_directory="logs", local_directory=os.getcwd(), nanny=False, worker_extra_args=LOOPBACK,
        scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
    ) as cluster, Client(cluster) as client:
        print("asked with select:", "#PBS -l select=1:ncpus=2:mem=" in cluster.job_script())
        cluster.scale(jobs=2)
        client.wait_for_workers(2)
        print("sum:", sum(client.gather(client.map(lambda n: n * n, range(10)))))
        print("jobs:", len(set(client.run(lambda: os.environ["PBS_JOBID"]).values())))
        print("cores:", *set(client.run(lambda: os.environ["NCPUS"]).values()))
