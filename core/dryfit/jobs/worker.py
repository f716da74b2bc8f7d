"""What a worker process runs: one job after another, until the pool is gone."""

import contextlib
import importlib
import os
import pickle
import signal
import sys
import threading
import time
import traceback

from dryfit.garbage_collection import collect_less_often
from dryfit.jobs.channel import Channel, Kind, pack, unpack

_PROGRESS_EVERY_S = 0.1


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the pool's owner to act on
    channel = Channel(sys.stdin.buffer, os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # what a job prints must not land among the messages
    try:
        _, (pickled_catalog, modules) = channel.receive()
    except EOFError:
        return
    catalog = pickle.loads(pickled_catalog)
    for module in modules:
        importlib.import_module(module)
    collect_less_often()
    channel.send(Kind.READY)
    _listen(channel, catalog)


def _listen(channel: Channel, catalog: object) -> None:
    """Each job gets a new thread, because a priority that was lowered cannot be raised again."""
    cancelled, thread = threading.Event(), threading.Thread()
    while True:
        try:
            kind, value = channel.receive()
        except EOFError:
            os._exit(0)  # even in the middle of a job: nobody is left to want it
        if kind is Kind.RUN:
            cancelled = threading.Event()
            thread = threading.Thread(target=_answer, args=(value, cancelled, catalog, channel), daemon=True)
            thread.start()
        elif kind is Kind.LOWER_PRIORITY:
            _lower_priority(thread, value)
        else:
            cancelled.set()


def _lower_priority(thread: threading.Thread, niceness: int) -> None:
    """Only Linux gives a thread a priority of its own."""
    if sys.platform == "linux" and thread.is_alive() and thread.native_id:
        with contextlib.suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, thread.native_id, os.nice(0) + niceness)


def _answer(call: bytes, cancelled: threading.Event, catalog: object, channel: Channel) -> None:
    try:
        channel.send(*_run(call, cancelled, catalog, channel))
    except BaseException:  # with no answer coming, only the end of the process tells the pool
        traceback.print_exc()
        os._exit(1)


def _run(call: bytes, cancelled: threading.Event, catalog: object, channel: Channel) -> tuple[Kind, object]:
    next_report_s = 0.0

    def progress(share: float) -> None:
        nonlocal next_report_s
        if (now_s := time.monotonic()) >= next_report_s:
            next_report_s = now_s + _PROGRESS_EVERY_S
            channel.send(Kind.PROGRESS, float(share))

    try:
        function, args = unpack(call, catalog)
        value = function(*args, catalog=catalog, progress=progress, cancelled=cancelled.is_set)
        return Kind.RETURNED, pack(value, catalog, args)
    except Exception as error:
        return Kind.RAISED, (_portable(error), traceback.format_exc())


def _portable(error: Exception) -> Exception:
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error
