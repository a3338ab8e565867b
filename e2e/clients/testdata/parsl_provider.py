"""Runs an app through one of Parsl's providers, then polls and cancels the job with that provider."""
import os
import sys
import time

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SingleNodeLauncher
from parsl.providers import GridEngineProvider, LSFProvider, PBSProProvider, TorqueProvider

# Each has its class and settings, the variable for the job's id, and the state of a job that was cancelled.
SYSTEMS = {
    "torque": (TorqueProvider, dict(account="lab"), "PBS_JOBID", "COMPLETED"),
    "pbspro": (PBSProProvider, dict(account="lab"), "PBS_JOBID", "COMPLETED"),
    "sge": (GridEngineProvider, {}, "JOB_ID", "COMPLETED"),
    "lsf": (LSFProvider, dict(project="lab"), "LSB_JOBID", "CANCELLED"),
}


@parsl.python_app
def own_job(variable):
    import os

    return os.environ[variable]


def poll_until(provider, job, wanted):
    for _ in range(150):
        state = provider.status([job])[0].state.name
        if state == wanted:
            break
        time.sleep(0.2)
    print("polled:", state)


if __name__ == "__main__":
    kind, settings, variable, cancelled = SYSTEMS[sys.argv[1]]
    provider = kind(
        queue="batch", **settings, launcher=SingleNodeLauncher(),
        worker_init=f"export PATH={os.path.dirname(sys.executable)}:$PATH",
    )
    executor = HighThroughputExecutor(provider=provider, address="127.0.0.1", max_workers_per_node=1)
    with parsl.load(parsl.Config(executors=[executor], strategy="none", strategy_period=1, usage_tracking=0)):
        job = own_job(variable).result()
        print("worked in a job:", list(provider.resources) == [job])
        poll_until(provider, job, "RUNNING")
        print("cancelled:", provider.cancel([job]))
        poll_until(provider, job, cancelled)
