"""A bounded pool of warm processes on this machine.

Each worker is a fresh interpreter with pipes of its own. In the standard library's pool one death breaks every job, a
running job cannot be stopped, and each worker imports the main module, which under Streamlit is the dashboard.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

from dryfit.execution.channel import Channel, Kind, pack, unpack
from dryfit.execution.jobs import Job, JobError, T

_COMMAND = (sys.executable, "-P", "-c", "from dryfit.execution.worker import main; main()")


class ProcessPool:
    """An `Executor`. Its workers start at once, in the background, get the catalog once, and import `preload`.

    A cancelled job that has not returned after `cancel_grace_s` loses its worker, which is replaced.
    """

    def __init__(
        self, catalog: object, *, workers: int, preload: Sequence[str] = (), cancel_grace_s: float = 3.0
    ) -> None:
        self._catalog = catalog
        self._set_up = (pickle.dumps(catalog), tuple(preload))
        self._cancel_grace_s = cancel_grace_s
        self._waiting: queue.SimpleQueue[tuple[Job[Any], bytes] | None] = queue.SimpleQueue()
        self._starting = threading.Lock()
        self._is_closed = False
        self._workers: list[_Worker | None] = [None] * workers
        self._threads = [threading.Thread(target=self._serve, args=(seat,), daemon=True) for seat in range(workers)]
        for thread in self._threads:
            thread.start()

    def submit(self, function: Callable[..., T], *args: object) -> Job[T]:
        if self._is_closed:
            raise JobError("The pool is closed.")
        job: Job[T] = Job()
        self._waiting.put((job, pack((function, args), self._catalog)))
        return job

    def close(self) -> None:
        self._is_closed = True
        for worker in self._workers:
            self._waiting.put(None)
            if worker:
                worker.process.kill()
        for thread in self._threads:
            thread.join()

    def _serve(self, seat: int) -> None:
        while self._serve_one(seat):
            pass
        if worker := self._workers[seat]:
            worker.end()

    def _serve_one(self, seat: int) -> bool:
        with contextlib.suppress(JobError):  # the next job tries again, and is told
            self._live_worker(seat)
        if (order := self._waiting.get()) is None:
            return False
        job, call = order
        if job.future.set_running_or_notify_cancel():
            try:
                data = self._live_worker(seat).run(job, call, self._cancel_grace_s)
                job.future.set_result(unpack(data, self._catalog))
            except Exception as error:
                job.future.set_exception(error)
        return True

    def _live_worker(self, seat: int) -> "_Worker":
        worker = self._workers[seat]
        if worker and worker.process.poll() is None and not self._is_closed:
            return worker
        if worker:
            worker.end()
        # One at a time, so that the first is ready sooner and the pool's owner keeps a core.
        with self._starting:
            if self._is_closed:
                raise JobError("The pool is closed.")
            worker = self._workers[seat] = _Worker()
            worker.set_up(self._set_up)
        return worker


class _Worker:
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
            raise JobError(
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
        with self._job_lock:
            if self._job is job:
                self.process.kill()
                self.process.wait()
