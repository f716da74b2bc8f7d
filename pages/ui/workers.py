"""The server's executors, which all visitors share."""

import math
import os
import secrets
from typing import NamedTuple

import streamlit as st

from dryfit.explain import as_jobs
from dryfit.findings.registry import checks_by_code
from dryfit.jobs import Limits, ProcessPool, SharedJobs
from dryfit.jobs.in_process import InProcess
from dryfit.jobs.limits import setting
from dryfit.whatif import Runner
from pages.ui import sign_in, startup

_MAX_BUSY_CORES = 4
_RESULTS_KEPT = 24
_STUDIES_AT_ONCE = 8


class Workers(NamedTuple):
    jobs: SharedJobs
    studies: SharedJobs  # each waits in a thread of the server for its runs
    runner: Runner  # for those runs
    limits: Limits


def owner() -> str:
    """Whose share of the workers a job takes: the signed-in visitor's, or else this tab's."""
    return sign_in.visitor() or str(st.session_state.setdefault("job-owner", secrets.token_hex()))


@st.cache_resource(show_spinner=False)
def shared() -> Workers:
    """The first call starts the processes, in the background."""
    catalog, limits = startup.catalog(), Limits.from_environment()
    # More than the cores, so that a plan and its run each find a worker while long jobs keep every core busy.
    # The pool keeps two of them for reading and planning.
    count = math.ceil(setting("DRYFIT_WORKERS", min(os.cpu_count() or 1, _MAX_BUSY_CORES) + 3))
    preload = [as_jobs.__name__, *{check.find.__module__ for check in checks_by_code().values()}]
    urgent = (as_jobs.read_job, as_jobs.plan_job)
    pool = ProcessPool(catalog, workers=count, preload=preload, urgent=urgent, limits=limits)
    return Workers(
        SharedJobs(pool, keep=_RESULTS_KEPT),
        SharedJobs(InProcess(catalog, _STUDIES_AT_ONCE), keep=0),
        Runner(catalog, pool, max_in_flight=max(1, pool.workers_for_any_job - 1)),
        limits,
    )
