"""Karpenter's provisioner: it gathers pending pods for a moment, plans a pass, and launches its NodeClaims."""

from math import inf

from dryfit.model.refusals import Refusal
from dryfit.packing.diagnosis import launch_refusal, refusals_of
from dryfit.packing.launch import LaunchRequest
from dryfit.packing.packer import Pass
from dryfit.simulation.beliefs import Beliefs
from dryfit.simulation.clock import Alarm, Turn, next_on_grid
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import Instance, LaunchReason
from dryfit.simulation.launcher import Launcher, Order
from dryfit.simulation.protection import Protection, pods_to_schedule

RETRY_S = 10


class Provisioner:
    def __init__(
        self, cluster: Cluster, beliefs: Beliefs, launcher: Launcher, protection: Protection, *, skip_idle: bool
    ) -> None:
        self._cluster = cluster
        self._beliefs = beliefs
        self._launcher = launcher
        self._protection = protection
        self._skip_idle = skip_idle
        self._batch = Alarm(cluster.clock, Turn.PROVISIONER, self._run_pass)
        self._retry = Alarm(cluster.clock, Turn.PROVISIONER, self._on_retry)
        self._batch_opened_s = inf
        self._last_pass_s = 0.0
        self._is_idle = False  # pods wait, but another pass would say the same until something changes
        self._refused: set[str] = set()
        self._latest: tuple[object, Pass] | None = None  # with what it read
        cluster.pods_unschedulable.listen(self._trigger)
        cluster.node_closed.listen(self._on_closed)
        cluster.node_ready.listen(self._on_ready)

    def _trigger(self) -> None:
        now_s, karpenter = self._cluster.clock.now_s, self._cluster.settings.karpenter
        self._batch_opened_s = min(self._batch_opened_s, now_s)
        due_s = min(now_s + karpenter.batch_idle_s, self._batch_opened_s + karpenter.batch_max_s)
        if due_s != self._batch.due_s:
            self._batch.set(due_s)

    def _on_closed(self, instance: Instance) -> None:
        if instance.residents:
            self._trigger()

    def _on_ready(self, _: Instance) -> None:
        if self._cluster.pending and self._batch.due_s == inf:
            self._trigger()

    def _on_change(self) -> None:
        if self._is_idle:
            self._is_idle = False
            clock = self._cluster.clock
            self._retry.by(clock.next_on_grid(self._last_pass_s, RETRY_S, Turn.PROVISIONER))

    def _on_retry(self) -> None:
        if self._batch.due_s == inf:
            self._run_pass()

    def _run_pass(self) -> None:
        cluster, now_s = self._cluster, self._cluster.clock.now_s
        self._batch_opened_s, self._last_pass_s, self._is_idle = inf, now_s, False
        self._retry.set(inf)
        to_schedule = pods_to_schedule(cluster, self._protection)
        if not (pods := to_schedule.all()):
            self._record({})
            # A pod that cannot be evicted now may be later.
            if to_schedule.closed or cluster.pending:
                self._wait(is_idle=True)
            return
        version = cluster.version
        # While nodes boot, the same pods are planned onto them every ten seconds.
        inputs = cluster.fleet.version, self._beliefs.supply, to_schedule.in_order()
        if not self._skip_idle or self._latest is None or self._latest[0] != inputs or self._latest[1].node_claims:
            self._latest = inputs, Pass(self._beliefs.supply, cluster.fleet, pods, to_schedule.closed).run()
        plan = self._latest[1]
        refusals = {shape.workload: refusals_of(plan, shape) for shape in plan.waiting}
        for shape, attempt in plan.relaxed.items():
            cluster.journal.dropped_preferences[shape.workload] = attempt.dropped
        cluster.nominate(plan.nodes_used)
        outcomes = self._launcher.launch_all(list(map(Order.of, plan.node_claims)), LaunchReason.PENDING_PODS)
        for node_claim, outcome in zip(plan.node_claims, outcomes, strict=True):
            if isinstance(outcome, LaunchRequest):
                for shape in node_claim.pods:
                    refusal = launch_refusal(
                        shape, node_claim.supply, node_claim.requirements, outcome.missed_min_values
                    )
                    refusals[shape.workload] = (refusal,)
        self._record(refusals)
        self._wait(is_idle=cluster.version == version)

    def _wait(self, *, is_idle: bool) -> None:
        now_s = self._cluster.clock.now_s
        if not (is_idle and self._skip_idle):
            self._retry.set(now_s + RETRY_S)
            return
        self._is_idle = True
        self._cluster.at_next_change(self._on_change)
        lapses = (self._protection.undisturbed_until_s(p) for node in self._cluster.closed for p in node.residents)
        self._retry.set(next_on_grid(now_s, RETRY_S, min((s for s in lapses if s > now_s), default=inf)))

    def _record(self, refusals: dict[str, tuple[Refusal, ...]]) -> None:
        for workload in sorted(self._refused | refusals.keys()):
            self._cluster.journal.pool_refusals[workload].set(self._cluster.clock.now_s, refusals.get(workload, ()))
        self._refused = set(refusals)
