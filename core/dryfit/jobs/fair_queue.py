"""Which job gets the next free worker.

The owner with the fewest running jobs goes first, and then an urgent job, which holds up a page. Some workers can be
kept for those. When long jobs hold the workers and somebody else waits, the youngest is preempted and starts again
later, which loses only time because a job is a pure function. A job is preempted at most once, and preempted jobs never
hold the last worker that any job may use.
"""

import threading
import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from dryfit.jobs.jobs import Job, JobError
from dryfit.jobs.limits import Limits


@dataclass(eq=False)
class QueuedJob:
    job: Job[Any]
    call: bytes
    owner: Hashable
    is_urgent: bool = False
    arguments: tuple[object, ...] = ()
    started_s: float = 0.0
    cpu_s: float = 0.0
    was_preempted: bool = False

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.started_s


class FairQueue:
    def __init__(self, workers: int, limits: Limits, kept_for_urgent: int = 0) -> None:
        self._workers, self._limits = workers, limits
        self._workers_for_any = workers - kept_for_urgent
        self._waiting: list[QueuedJob] = []
        self._running: list[QueuedJob] = []
        self._free_workers: set[int] = set()
        self._is_closed = False
        self._changed = threading.Condition()

    def put(self, queued: QueuedJob) -> None:
        """Adds a job to the queue. If the queue is full, the job fails at once."""
        with self._changed:
            if self._is_closed:
                raise JobError("The pool is closed.")
            self._drop_cancelled()
            own = sum(other.owner == queued.owner for other in self._waiting)
            if own >= self._limits.queued_jobs_per_owner:
                _fail(queued, f"You have {own} jobs waiting already. Run this one again when some have ended.")
            elif len(self._waiting) >= self._limits.queued_jobs:
                _fail(queued, "The server is busy and its queue is full. Run this again in a minute.")
            else:
                self._waiting.append(queued)
                self._changed.notify_all()

    def take(self, worker: int) -> QueuedJob | None:
        """Waits for the next job to run. Gives None once the queue is closed.

        The free worker with the lowest number gets it, so that a quiet server keeps to the one whose caches are warm.
        """
        with self._changed:
            self._free_workers.add(worker)
            while not self._is_closed:
                self._drop_cancelled()
                if worker != min(self._free_workers) or (queued := self._next()) is None:
                    self._changed.wait()
                    continue
                self._waiting.remove(queued)
                if queued.was_preempted or queued.job.future.set_running_or_notify_cancel():
                    queued.started_s = time.monotonic()
                    self._running.append(queued)
                    self._free_workers.remove(worker)
                    self._changed.notify_all()
                    return queued
            return None

    def has_other_owners(self, queued: QueuedJob) -> bool:
        with self._changed:
            return any(other.owner != queued.owner for other in (*self._running, *self._waiting))

    def slows_newer_job(self, queued: QueuedJob) -> bool:
        """Whether it has used much CPU time, and another owner's job that has not runs beside it."""
        long_s = self._limits.full_priority_cpu_s
        with self._changed:
            newer = (other for other in self._running if other.cpu_s <= long_s)
            return queued.cpu_s > long_s and any(other.owner != queued.owner for other in newer)

    def must_be_preempted(self, queued: QueuedJob) -> bool:
        with self._changed:
            self._drop_cancelled()
            movable = [other for other in self._running if not other.was_preempted]
            return (
                movable[-1:] == [queued]
                and all(other.was_preempted or other.elapsed_s > self._limits.quick_s for other in self._running)
                and any(
                    not other.was_preempted and other.owner != queued.owner and not self._has_room_for(other)
                    for other in self._waiting
                )
            )

    def leave(self, queued: QueuedJob) -> None:
        """Frees the job's worker. If the job has not ended, it was preempted, and waits again."""
        with self._changed:
            self._running.remove(queued)
            if not queued.job.future.done():
                queued.was_preempted, queued.job.progress = True, None
                if self._is_closed:
                    _fail(queued, "The pool is closed.")
                else:
                    self._waiting.append(queued)
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            while self._waiting:
                _fail(self._waiting.pop(), "The pool is closed.")
            self._changed.notify_all()

    def _next(self) -> QueuedJob | None:
        held = Counter(queued.owner for queued in self._running)
        has_room_for_long = sum(queued.was_preempted for queued in self._running) < max(self._workers_for_any - 1, 1)
        ready = [
            queued
            for queued in self._waiting
            if self._has_room_for(queued) and (has_room_for_long or not queued.was_preempted)
        ]
        return min(ready, key=lambda each: (held[each.owner], each.was_preempted, not each.is_urgent), default=None)

    def _has_room_for(self, queued: QueuedJob) -> bool:
        """An urgent job that has turned out to be long counts as any other."""
        if len(self._running) == self._workers:
            return False
        long_s = self._limits.full_priority_cpu_s
        others = sum(not each.is_urgent or each.cpu_s > long_s for each in self._running)
        return (queued.is_urgent and not queued.was_preempted) or others < self._workers_for_any

    def _drop_cancelled(self) -> None:
        for queued in [queued for queued in self._waiting if queued.job.is_cancelled]:
            self._waiting.remove(queued)
            _fail(queued, "The job was cancelled.")


def _fail(queued: QueuedJob, message: str) -> None:
    if queued.was_preempted or queued.job.future.set_running_or_notify_cancel():
        queued.job.future.set_exception(JobError(message))
