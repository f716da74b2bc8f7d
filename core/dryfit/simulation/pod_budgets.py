"""The status of each PodDisruptionBudget, as Kubernetes' disruption controller computes it."""

from collections import defaultdict
from collections.abc import Set
from itertools import islice
from typing import NamedTuple

from dryfit.model.settings import ClusterObject
from dryfit.model.shapes import Shape
from dryfit.model.workloads import KINDS_WITHOUT_SCALE, DisruptionBudget
from dryfit.simulation.cluster import Cluster


class BudgetStatus(NamedTuple):
    current_healthy: int = 0
    desired_healthy: int = 0
    expected_pods: int = 0
    has_scale: bool = True  # whether maxUnavailable or a percentage can work for the selected pods
    # Where the sync fails: a selected workload, and the kind of its controller, which has no scale subresource.
    unscalable: tuple[str, str] | None = None

    @property
    def disruptions_allowed(self) -> int:
        return max(0, self.current_healthy - self.desired_healthy) if self.expected_pods > 0 else 0


class TrackedBudget:
    """A PodDisruptionBudget, with the shapes that it selects."""

    def __init__(self, spec: DisruptionBudget) -> None:
        self.spec = spec
        self.name = f"{spec.namespace}/{spec.name}"
        self.shapes: list[Shape] = []
        self.daemons: list[Shape] = []
        most, least = spec.max_unavailable, spec.min_available
        self.never_allows = bool((most and most.value == 0) or (least and least.is_percent and least.value == 100))
        self.status = BudgetStatus()


class PodBudgets:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._read()
        cluster.applied.listen(self._on_applied)

    def _read(self) -> None:
        self._version = -1
        self._shapes_seen = self._completed_seen = 0
        self._daemons_seen: tuple[Shape, ...] = ()
        self._by_shape: dict[Shape, list[TrackedBudget]] = {}
        self._by_workload: dict[str, set[TrackedBudget]] = {}
        self._by_namespace: dict[str, list[TrackedBudget]] = {}
        # Those that select DaemonSet pods or completed ones, whose number changes with the nodes.
        self._following_nodes: set[TrackedBudget] = set()
        self._exhausted: frozenset[TrackedBudget] = frozenset()
        for spec in self._cluster.scenario.disruption_budgets:
            self._by_namespace.setdefault(spec.namespace, []).append(TrackedBudget(spec))
        self._stale = {budget for budgets in self._by_namespace.values() for budget in budgets}

    def selecting(self, shape: Shape) -> list[TrackedBudget]:
        if shape not in self._by_shape:
            self._by_shape[shape] = [
                budget
                for budget in self._by_namespace.get(shape.namespace, ())
                if budget.spec.selector and budget.spec.selector.matches(shape.labels)
            ]
        return self._by_shape[shape]

    def statuses(self) -> dict[str, BudgetStatus]:
        """By `namespace/name`."""
        return {budget.name: self.status(budget) for budgets in self._by_namespace.values() for budget in budgets}

    def status(self, budget: TrackedBudget) -> BudgetStatus:
        self._refresh()
        return budget.status

    def exhausted(self) -> Set[TrackedBudget]:
        """Those that allow no disruption now. The set is replaced, not changed."""
        self._refresh()
        return self._exhausted

    def _refresh(self) -> None:
        """Computes anew only the budgets whose pods may have changed."""
        cluster = self._cluster
        if self._version == cluster.version and not cluster.recounted_workloads:
            return
        self._note_new_shapes()
        stale, self._stale = self._stale | self._following_nodes, set()
        stale.update(*filter(None, map(self._by_workload.get, cluster.recounted_workloads)))
        cluster.recounted_workloads.clear()
        self._version = cluster.version
        for budget in stale:
            budget.status = self._compute(budget)
        if flipped := {each for each in stale if (each in self._exhausted) == bool(each.status.disruptions_allowed)}:
            self._exhausted = self._exhausted ^ flipped

    def _compute(self, budget: TrackedBudget) -> BudgetStatus:
        cluster, most, least = self._cluster, budget.spec.max_unavailable, budget.spec.min_available
        healthy = 0
        pods: defaultdict[str, int] = defaultdict(int)
        for shape in budget.shapes:
            healthy += cluster.ready[shape]
            pods[shape.workload] += cluster.existing[shape]
        for daemon in budget.daemons:
            running = sum(instance.is_initialized and daemon in instance.daemons for instance in cluster.live)
            healthy += running
            pods[daemon.workload] += running + sum(daemon in instance.unfit_daemons for instance in cluster.live)
        journal, now_s = cluster.journal, cluster.clock.now_s
        for shape, nodes in journal.completed_s.items() if budget in self._following_nodes else ():
            if budget in self.selecting(shape) and (job := journal.workloads[shape.workload].job):
                staying = (at_s <= now_s < node.terminated_s for node, at_s in reversed(nodes.items()))
                pods[shape.workload] += job.keeps_completed_pods and any(staying)
        scaled: list[str] = []
        unscalable: tuple[str, str] | None = None
        for key, count in pods.items():
            if count and (kind := (journal.workloads.get(key) or journal.daemon_sets[key]).pod_controller_kind):
                scaled.append(key)
                if kind in KINDS_WITHOUT_SCALE:
                    unscalable = min((key, kind), unscalable or (key, kind))
        has_scale = unscalable is None and bool(scaled)
        if most is None and not (least and least.is_percent):
            return BudgetStatus(healthy, least.value if least else 0, sum(pods.values()) if least else 0, has_scale)
        if unscalable:
            return BudgetStatus(healthy, 0, 0, has_scale, unscalable)
        expected = sum(map(cluster.desired, scaled))
        desired = least.of(expected, round_up=True) if least else 0
        if most is not None:
            desired = max(0, expected - most.of(expected, round_up=True))
        return BudgetStatus(healthy, desired, expected, has_scale)

    def _note_new_shapes(self) -> None:
        cluster = self._cluster
        for shape in cluster.pods.shapes[self._shapes_seen :]:
            for budget in self.selecting(shape):
                budget.shapes.append(shape)
                self._by_workload.setdefault(shape.workload, set()).add(budget)
                self._stale.add(budget)
        self._shapes_seen = len(cluster.pods.shapes)
        for shape in islice(reversed(completed := cluster.journal.completed_s), len(completed) - self._completed_seen):
            self._following_nodes.update(self.selecting(shape))
        self._completed_seen = len(completed)
        if self._daemons_seen is not cluster.daemons:
            self._daemons_seen = cluster.daemons
            for daemon in cluster.daemons:
                for budget in self.selecting(daemon):
                    if daemon not in budget.daemons:
                        budget.daemons.append(daemon)
                        self._following_nodes.add(budget)

    def _on_applied(self, item: ClusterObject) -> None:
        if isinstance(item, DisruptionBudget):
            self._read()
        else:
            self._version = -1
            self._stale.update(*self._by_namespace.values())
