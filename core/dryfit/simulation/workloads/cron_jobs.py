"""CronJobs: a Job at each time of a schedule."""

from collections.abc import Sequence

from dryfit.model.durations import Schedule
from dryfit.model.running import RunningPod
from dryfit.model.workloads import JobProgress, JobSpec, Workload
from dryfit.simulation.pods import Ending
from dryfit.simulation.workloads.controller import Controller
from dryfit.simulation.workloads.jobs import Job
from dryfit.simulation.workloads.manager import Manager, Order, Revision


class CronJob(Controller):
    """Scaling it sets the parallelism of the runs to come."""

    def __init__(self, manager: Manager, key: str, workload: Workload) -> None:
        super().__init__(manager, key, workload)
        self._revision = Revision(manager, key, workload)
        self._runs: dict[Job, None] = {}
        self._schedule = schedule = self._read_schedule()
        # Its status.lastScheduleTime, or its creation.
        self._last_s = schedule.counted_from_s(self.cluster.clock.now_s) if schedule else self.cluster.clock.now_s
        self.wake()

    @property
    def _spec(self) -> JobSpec:
        return self.workload.job or JobSpec()

    def scale(self, replicas: int) -> None:
        self.replicas = replicas

    def adopt(self, pods: Sequence[RunningPod]) -> None:
        by_job: dict[tuple[str, JobProgress] | None, list[RunningPod]] = {}
        for pod in pods:
            by_job.setdefault(pod.job, []).append(pod)
        for job, found in by_job.items():
            run = self._begin_run()
            # Suspending a CronJob does not stop the Jobs that it has started.
            run.update(self.workload.model_copy(update={"job": self._spec.model_copy(update={"suspended": False})}))
            run.scale(self.replicas or self._spec.parallelism)
            run.resume_from(job[1] if job else JobProgress())
            run.adopt(found)

    def update(self, workload: Workload) -> None:
        if workload.template != self.workload.template:
            self._revision = Revision(self.manager, self.key, workload)
        self.workload = workload
        self._schedule = self._read_schedule()
        self.wake()

    def sync(self) -> list[Order]:
        """The latest time that was missed, while suspended or under Forbid, is made up for within its deadline."""
        now_s, spec = self.cluster.clock.now_s, self._spec
        if spec.suspended or (self._runs and spec.concurrency_policy == "Forbid") or not (schedule := self._schedule):
            return []
        earliest_s = self._last_s
        if spec.starting_deadline_s is not None:
            earliest_s = max(earliest_s, now_s - spec.starting_deadline_s)
        latest_s, next_s = self._around_now(schedule, earliest_s)
        if latest_s > earliest_s:
            if spec.concurrency_policy == "Replace":
                for run in list(self._runs):
                    run.finish("replaced", Ending.ROLLED)
            self._begin_run()
            self._last_s = latest_s
        self.timer.by(next_s)
        return []

    def _begin_run(self) -> Job:
        run = Job(self.manager, self.key, self.workload, self._revision, self._run_ended)
        self._runs[run] = None
        run.scale(self.replicas)
        run.wake()
        return run

    def _run_ended(self, run: Job) -> None:
        del self._runs[run]
        self.wake()

    def _read_schedule(self) -> Schedule | None:
        spec = self._spec
        return Schedule(spec.schedule, self.cluster.settings.start, spec.time_zone) if spec.schedule else None

    def _around_now(self, schedule: Schedule, from_s: float) -> tuple[float, float]:
        """The latest due time so far, or else `from_s`, and the next."""
        while (next_s := schedule.next_after(from_s)) <= self.cluster.clock.now_s:
            from_s = next_s
        return from_s, next_s
