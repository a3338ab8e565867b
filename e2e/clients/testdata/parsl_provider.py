"""Runs an app through Parsl's "torque" or "pbspro" provider, then polls and cancels the job with that provider."""
import os
import sys
import time

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.launchers import SingleNodeLauncher
from parsl.providers import PBSProProvider, TorqueProvider


@parsl.python_app
def own_job():
    import os

    return os.environ["PBS_JOBID"]


def poll_until(provider, job, wanted):
    for _ in range(150):
        state = provider.status([job])[0].state.name
        if state == wanted:
            break
        time.sleep(0.2)
    print("polled:", state)


if __name__ == "__main__":
    provider = {"torque": TorqueProvider, "pbspro": PBSProProvider}[sys.argv[1]](
        queue="batch", account="lab", launcher=SingleNodeLauncher(),
        worker_init=f"export PATH={os.path.dirname(sys.executable)}:$PATH",
    )
    executor = HighThroughputExecutor(provider=provider, address="127.0.0.1", max_workers_per_node=1)
    with parsl.load(parsl.Config(executors=[executor], strategy="none", strategy_period=1, usage_tracking=0)):
        job = own_job().result()
        print("worked in a job:", list(provider.resources) == [job])
        poll_until(provider, job, "RUNNING")
        print("cancelled:", provider.cancel([job]))
        poll_until(provider, job, "COMPLETED")
