"""Runs a job and its child through Toil's "torque" batch system."""
import os

from toil.common import Toil
from toil.job import Job

NEEDS = {"cores": 1, "memory": "200M", "disk": "1M"}


def child(parent_id):
    return os.environ["PBS_JOBID"] != parent_id


def parent(job):
    return job.addChildFn(child, os.environ["PBS_JOBID"], **NEEDS).rv()


if __name__ == "__main__":
    options = Job.Runner.getDefaultOptions(os.path.abspath("store"))
    options.batchSystem = "torque"
    options.workDir = os.getcwd()
    options.disableChaining = True
    options.statePollingWait = 1
    with Toil(options) as toil:
        print("the child had a job of its own:", toil.start(Job.wrapJobFn(parent, **NEEDS)))
