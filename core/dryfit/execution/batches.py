"""Many calls of one function, through any executor."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any

from dryfit.execution.jobs import Executor, Job, JobError, T

_POLL_S = 0.2
_IN_FLIGHT = 30  # so that a large batch neither fills a queue nor holds every call's pickle


@dataclass
class Batches:
    executor: Executor
    catalog: Any  # the one that its workers have
    progress: Callable[[float], object] = lambda _: None
    cancelled: Callable[[], bool] = lambda: False

    def map(
        self, function: Callable[..., T], calls: Sequence[tuple[object, ...]], span: tuple[float, float] = (0, 1)
    ) -> list[T | None]:
        """Results in the order of the calls. Once cancelled, it gives None for those that have not ended.

        A call whose worker dies is tried once more. `span` is this batch's part of the whole progress.
        """
        results: list[T | None] = [None] * len(calls)
        waiting, retried = list(reversed(range(len(calls)))), set()
        running: dict[int, Job[T]] = {}
        try:
            while (waiting or running) and not self.cancelled():
                while waiting and len(running) < _IN_FLIGHT:
                    position = waiting.pop()
                    running[position] = self.executor.submit(function, *calls[position])
                wait([job.future for job in running.values()], _POLL_S, FIRST_COMPLETED)
                for position in [position for position, job in running.items() if job.future.done()]:
                    try:
                        results[position] = running.pop(position).result()
                    except JobError:
                        if position in retried:
                            raise
                        retried.add(position)
                        waiting.append(position)
                done = len(calls) - len(waiting) - sum(1 - (job.progress or 0) for job in running.values())
                self.progress(span[0] + (span[1] - span[0]) * done / len(calls))
        finally:
            for job in running.values():
                job.cancel()
        return results


class InProcess:
    """An `Executor` with one thread of this process: for a batch that is itself a job, and for programs."""

    def __init__(self, catalog: object) -> None:
        self._catalog = catalog
        self._thread = ThreadPoolExecutor(1)

    def submit(self, function: Callable[..., T], *args: object, owner: Hashable = None) -> Job[T]:
        job: Job[T] = Job()

        def report(share: float) -> None:
            job.progress = share

        def run() -> None:
            if job.future.set_running_or_notify_cancel():
                try:
                    result = function(*args, catalog=self._catalog, progress=report, cancelled=lambda: job.is_cancelled)
                    job.future.set_result(result)
                except BaseException as error:
                    job.future.set_exception(error)

        self._thread.submit(run)
        return job

    def close(self) -> None:
        self._thread.shutdown()
