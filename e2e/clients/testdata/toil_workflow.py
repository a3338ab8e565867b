"""Runs a job and its child through Toil's "torque" or "lsf" batch system."""
import os
import sys

from toil.common import Toil
from toil.job import Job

NEEDS = {"cores": 1, "memory": "200M", "disk": "1M"}


def own_job():
    return os.environ.get("LSB_JOBID") or os.environ["PBS_JOBID"]


def child(parent_id):
    return own_job() != parent_id


def parent(job):
    return job.addChildFn(child, own_job(), **NEEDS).rv()


if __name__ == "__main__":
    options = Job.Runner.getDefaultOptions(os.path.abspath("store"))
    options.batchSystem = sys.argv[1]
    options.workDir = os.getcwd()
    options.disableChaining = True
    options.statePollingWait = 1
    with Toil(options) as toil:
        print("the child had a job of its own:", toil.start(Job.wrapJobFn(parent, **NEEDS)))
