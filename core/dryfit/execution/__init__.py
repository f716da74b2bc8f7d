"""The one way to run jobs. It knows no algorithm: a job is a function, given a catalog, progress and cancel."""

from dryfit.execution.jobs import Executor, Job, JobError
from dryfit.execution.limits import Limits
from dryfit.execution.pool import ProcessPool
from dryfit.execution.sharing import SharedJobs, Ticket

__all__ = ["Executor", "Job", "JobError", "Limits", "ProcessPool", "SharedJobs", "Ticket"]
