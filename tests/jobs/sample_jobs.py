"""Functions for workers to import."""

import os
import time
from pathlib import Path


def identify(*, catalog, **_):
    print("noise on standard output")
    return os.getpid(), id(catalog), catalog


def first_workload(scenario, **_):
    return scenario, scenario.workloads[0]


def until_cancelled(*, progress, cancelled, **_):
    while not cancelled():
        progress(0.25)
        time.sleep(0.01)
    return "so far"


def deaf(*, progress, **_):
    progress(0.25)
    time.sleep(600)


def niceness(at_least, **_):
    while os.nice(0) < at_least:
        pass
    return os.nice(0)


def die(**_):
    os._exit(3)


def throw(error, **_):
    raise error


def unpicklable(**_):
    return lambda: None


def hoard(mebibytes, **_):
    held = b"x" * (mebibytes * 2**20)
    time.sleep(600)
    return len(held)


def note_and_spin(folder, **_):
    """Leaves a file named after its process, and keeps a core busy for two minutes."""
    Path(folder, str(os.getpid())).touch()
    until_s = time.monotonic() + 120
    while time.monotonic() < until_s:
        pass
