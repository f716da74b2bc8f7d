"""Jobs: pods that run for a time, until enough of them have completed."""

from collections.abc import Callable, Sequence
from math import inf

from dryfit.model.running import RunningPod
from dryfit.model.workloads import JobProgress, JobSpec, Workload
from dryfit.simulation.journal import Happening
from dryfit.simulation.pods import Ending, Pod
from dryfit.simulation.workloads.controller import Backoff, Controller, PodSet
from dryfit.simulation.workloads.manager import Manager, Order, Revision

_REPLACEMENT_FIRST_S, _REPLACEMENT_LONGEST_S = 10.0, 600.0


class Job(Controller):
    """Scaling it sets its parallelism. The runs of a CronJob share a key, and each adds to its desired pods."""

    retry_first_s, retry_longest_s = 1.0, 60.0

    def __init__(
        self,
        manager: Manager,
        key: str,
        workload: Workload,
        revision: Revision | None = None,
        ended: Callable[["Job"], object] | None = None,
    ) -> None:
        super().__init__(manager, key, workload)
        self.is_watching = True
        self._pods = PodSet(self, revision or Revision(manager, key, workload))
        self._run_s = manager.job_run_s.get(key, workload.assumed_run_s)
        self._ended = ended
        self._started_s = inf
        self._succeeded = 0
        self._failed: float = 0
        self._last_pods = 0  # of a Job without completions: those that were active when it had its first success
        self.resume_from(self._spec.progress)
        self._is_over = False
        self._replacement = Backoff(_REPLACEMENT_FIRST_S, _REPLACEMENT_LONGEST_S)

    @property
    def _spec(self) -> JobSpec:
        return self.workload.job or JobSpec()

    def resume_from(self, progress: JobProgress) -> None:
        self._succeeded, self._failed = progress.finished, progress.failed
        self._last_pods = progress.active if progress.finished else 0

    def scale(self, replicas: int) -> None:
        if replicas != self.replicas:
            self.replicas = replicas
            self.wake()

    def adopt(self, pods: Sequence[RunningPod]) -> None:
        self._pods.adopt(pods)
        self._last_pods = 0
        self.wake()

    def update(self, workload: Workload) -> None:
        """A Job's template cannot change, so a new one stands for deleting the Job and creating it again."""
        if workload.template != self.workload.template:
            self.finish("replaced", Ending.ROLLED)
            self._pods.revision = Revision(self.manager, self.key, workload)
            self._started_s, self._is_over = inf, False
            self.resume_from(JobProgress())
            self._replacement.reset()
        self.workload = workload
        self.wake()

    def pod_lost(self, pod: Pod) -> None:
        """A pod that is deleted counts as failed, and its replacement waits."""
        self._failed += {"Count": 1, "Ignore": 0, "FailJob": inf}[self._spec.on_disruption]
        self._replacement.due_s = inf
        self._replacement.fail(self.cluster.clock.now_s)
        self.wake()

    def sync(self) -> list[Order]:
        if self._is_over:
            return self._pods.reconcile(Ending.ROLLED)  # any that were on order when it was replaced
        now_s, spec = self.cluster.clock.now_s, self._spec
        if spec.suspended or (not self.replicas and self._started_s == inf):
            self._started_s = inf
            self._want(0)
            return self._pods.reconcile(Ending.SCALED_DOWN)
        if self._started_s == inf:
            self._started_s = now_s
            self.cluster.note(Happening.JOB_STARTED, self.key)
        self._complete_pods()
        deadline_s = inf if spec.active_deadline_s is None else self._started_s + spec.active_deadline_s
        if spec.completions is not None:
            left = spec.completions - self._succeeded
        else:
            left = (len(self._pods.active) or self._last_pods) if self._succeeded else max(1, self.replicas)
            self._last_pods = 0
        if self._failed > spec.backoff_limit:
            self.cluster.note(Happening.JOB_FAILED, self.key, "too many of its pods were disrupted")
            self.finish("failed", Ending.SCALED_DOWN)
            return []
        if left <= 0 or deadline_s <= now_s:
            self.finish("completed" if left <= 0 else "deadline exceeded", Ending.SCALED_DOWN)
            return []
        self.timer.by(deadline_s)
        self._want(min(self.replicas, left))
        orders = self._pods.reconcile(Ending.SCALED_DOWN)
        if now_s < self._replacement.due_s < inf:
            self.timer.by(self._replacement.due_s)
            return []
        if not spec.replaces_terminating_pods:
            for order in orders:
                order.count -= len(self._pods.terminating)
        return [order for order in orders if order.count > 0]

    def finish(self, outcome: str, ending: Ending) -> None:
        if self._is_over:
            return
        self._is_over = True
        self._want(0)
        self._pods.end(self._pods.active, ending)
        self.cluster.note(Happening.JOB_ENDED, self.key, outcome)
        self.wake()
        if self._ended:
            self._ended(self)

    def _complete_pods(self) -> None:
        now_s, started_s = self.cluster.clock.now_s, self.cluster.pods.started_s
        if done := [pod for pod in self._pods.active if started_s[pod] + self._run_s <= now_s]:
            self._pods.end(done, Ending.COMPLETED)
            self._succeeded += len(done)
            self._replacement.reset()
        self.timer.by(min(map(started_s.__getitem__, self._pods.active), default=inf) + self._run_s)

    def _want(self, pods: int) -> None:
        if pods != self._pods.replicas:
            self.cluster.set_desired(self.key, self.cluster.desired(self.key) + pods - self._pods.replicas)
            self._pods.replicas = pods
