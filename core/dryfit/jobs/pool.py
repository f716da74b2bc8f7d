"""A bounded pool of warm processes on this machine.

Each worker is a fresh interpreter with pipes of its own. In the standard library's pool one death breaks every job, a
running job cannot be stopped, and each worker imports the main module, which under Streamlit is the dashboard.
"""

import contextlib
import mmap
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Hashable, Sequence
from pathlib import Path
from typing import Any

from dryfit.jobs.channel import Channel, Kind, pack, unpack
from dryfit.jobs.fair_queue import FairQueue, QueuedJob
from dryfit.jobs.jobs import Job, JobError, T
from dryfit.jobs.limits import Limits

_WATCH_EVERY_S = 0.05
# Where the cores are short, the server and the jobs that hold up a page come first, and then the other short jobs.
# No lower, since a priority cannot be raised again, and other programs on the machine would crowd the job out.
_NICENESS_OF_BACKGROUND_JOBS = 7
_NICENESS_OF_LONG_JOBS = 14
_MOST_KEPT_FOR_URGENT = 2  # of the workers beyond the first three
_LARGEST_URGENT_CALL_BYTES = 500_000  # a larger input takes seconds, which the quick jobs must not wait for
# The whole library is imported at the start, so that the first job does not wait for it.
_COMMAND = (sys.executable, "-P", "-c", "from dryfit import *; from dryfit.jobs.worker import main; main()")


class _Preempted(Exception):
    """The job was stopped for the sake of another, and will run again."""


class WorkerProcess:
    """One worker, as its pool sees it."""

    def __init__(self) -> None:
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        try:
            self.process = subprocess.Popen(_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        except OSError as error:
            raise JobError(f"A worker process could not start: {error}.") from error
        assert self.process.stdout and self.process.stdin
        self._channel = Channel(self.process.stdout, self.process.stdin)
        self._job: Job[Any] | None = None
        self._job_lock = threading.Lock()
        self._aborted_for: Exception | None = None

    def set_up(self, values: object) -> None:
        self._channel.send(Kind.SET_UP, values)
        try:
            self._channel.receive()
        except EOFError:
            raise JobError(f"A worker process could not start ({self.end()}).") from None

    def run(self, job: Job[Any], call: bytes, cancel_grace_s: float) -> bytes:
        self._job, job.progress = job, 0.0
        self._channel.send(Kind.RUN, call)
        job.when_cancelled(lambda cancelled: self._stop(cancelled, cancel_grace_s))
        try:
            while (message := self._channel.receive())[0] is Kind.PROGRESS:
                job.progress = message[1]
        except EOFError:
            ending = self.end()
            if job.is_cancelled:
                raise JobError("The job was cancelled.") from None
            raise self._aborted_for or JobError(
                f"The process that ran this job died ({ending}). If it ran out of memory, try a smaller or shorter one."
            ) from None
        finally:
            with self._job_lock:
                self._job = None
        kind, value = message
        if kind is Kind.RAISED:
            error, trace = value
            error.add_note(f"In the worker:\n{trace}")
            raise error
        return bytes(value)

    def resident_bytes(self) -> int:
        """0 where the system does not say: only Linux does."""
        try:
            return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
        except OSError:
            return 0

    def cpu_s(self) -> float:
        """0 where the system does not say."""
        try:
            user, system = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        except (OSError, ValueError):
            return 0.0
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def lower_priority(self, job: Job[Any], niceness: int) -> None:
        """For the rest of `job`, if it still runs."""
        with self._job_lock:
            if self._job is job:
                self._channel.send(Kind.LOWER_PRIORITY, niceness)

    def abort(self, job: Job[Any], reason: Exception | None = None) -> None:
        """Kills the process if it still runs `job`."""
        with self._job_lock:
            if self._job is job:
                self._aborted_for = reason
                self.process.kill()
                self.process.wait()

    def end(self) -> str:
        """Says how the process ended."""
        self.process.kill()
        code = self.process.wait()
        self._channel.close()
        return f"signal {-code}" if code < 0 else f"exit code {code}"

    def _stop(self, job: Job[Any], grace_s: float) -> None:
        with self._job_lock:
            if self._job is job:
                self._channel.send(Kind.CANCEL)
        job.wait(grace_s)
        self.abort(job)


class ProcessPool:
    """An `Executor`. Its workers start at once, in the background, get the catalog once, and import `preload`.

    A cancelled job that has not returned after `cancel_grace_s` loses its worker, which is replaced. So does a job
    that passes a limit. Small calls of the functions in `urgent` go ahead of others, in the queue and for the cores.
    """

    def __init__(
        self,
        catalog: object,
        *,
        workers: int,
        preload: Sequence[str] = (),
        urgent: Collection[Callable[..., object]] = (),
        cancel_grace_s: float = 3.0,
        limits: Limits | None = None,
    ) -> None:
        self._catalog = catalog
        self._set_up = (pickle.dumps(catalog), tuple(preload))
        self._urgent = urgent
        self._cancel_grace_s = cancel_grace_s
        self._limits = limits or Limits()
        kept = min(max(workers - 3, 0), _MOST_KEPT_FOR_URGENT) if urgent else 0
        self.workers_for_any_job = workers - kept
        self._queue = FairQueue(workers, self._limits, kept_for_urgent=kept)
        self._starting = threading.Lock()
        self._is_closed = False
        self._workers: list[WorkerProcess | None] = [None] * workers
        self._threads = [threading.Thread(target=self._serve, args=(slot,), daemon=True) for slot in range(workers)]
        for thread in self._threads:
            thread.start()

    def submit(self, function: Callable[..., T], *args: object, owner: Hashable = None) -> Job[T]:
        job: Job[T] = Job()
        call = pack((function, args), self._catalog)
        is_urgent = function in self._urgent and len(call) <= _LARGEST_URGENT_CALL_BYTES
        self._queue.put(QueuedJob(job, call, owner, is_urgent, args))
        return job

    def close(self) -> None:
        self._is_closed = True
        self._queue.close()
        for worker in self._workers:
            if worker:
                worker.process.kill()
        for thread in self._threads:
            thread.join()

    def _serve(self, slot: int) -> None:
        while self._serve_one(slot):
            pass
        if worker := self._workers[slot]:
            worker.end()

    def _serve_one(self, slot: int) -> bool:
        with contextlib.suppress(JobError):  # the next job tries again, and is told
            self._live_worker(slot)
        if (queued := self._queue.take(slot)) is None:
            return False
        try:
            returned = self._run(queued, self._live_worker(slot))
            queued.job.future.set_result(unpack(returned, self._catalog, queued.arguments))
        except _Preempted:
            pass
        except Exception as error:
            queued.job.future.set_exception(error)
        self._queue.leave(queued)
        return True

    def _run(self, queued: QueuedJob, worker: WorkerProcess) -> bytes:
        has_ended = threading.Event()

        def watch() -> None:
            niceness, earlier_cpu_s = 0, worker.cpu_s()
            while not has_ended.wait(_WATCH_EVERY_S):
                queued.cpu_s = worker.cpu_s() - earlier_cpu_s
                if niceness < (wanted := self._niceness(queued)):
                    worker.lower_priority(queued.job, niceness := wanted)
                if breach := self._limits.breach(queued.elapsed_s, worker.resident_bytes()):
                    return worker.abort(queued.job, breach)
                if self._queue.must_be_preempted(queued):
                    return worker.abort(queued.job, _Preempted())
            return None

        threading.Thread(target=watch, daemon=True).start()
        try:
            return worker.run(queued.job, queued.call, self._cancel_grace_s)
        finally:
            has_ended.set()
            # Memory that a job leaves behind must not count against the next.
            if self._limits.is_half_of_memory_used(worker.resident_bytes()):
                worker.end()

    def _niceness(self, queued: QueuedJob) -> int:
        if self._queue.slows_newer_job(queued):
            return _NICENESS_OF_LONG_JOBS
        gives_way = self._urgent and not queued.is_urgent and self._queue.has_other_owners(queued)
        return _NICENESS_OF_BACKGROUND_JOBS if gives_way else 0

    def _live_worker(self, slot: int) -> WorkerProcess:
        worker = self._workers[slot]
        if worker and worker.process.poll() is None and not self._is_closed:
            return worker
        if worker:
            worker.end()
        # One at a time, so that the first is ready sooner and the pool's owner keeps a core.
        with self._starting:
            if self._is_closed:
                raise JobError("The pool is closed.")
            worker = self._workers[slot] = WorkerProcess()
            worker.set_up(self._set_up)
        return worker
