"""How many of a pool's nodes its budgets let go."""

from collections import Counter
from math import inf

from dryfit.model.pools import Budget, DisruptionReason, NodePool
from dryfit.model.schedules import Schedule
from dryfit.simulation.cluster import Cluster


class Budgets:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._windows: dict[Budget, tuple[bool, float]] = {}  # whether it is active, and until when at least

    def allowed(self, reason: DisruptionReason) -> dict[str, int]:
        """By pool, less the nodes that are going already."""
        cluster = self._cluster
        nodes = Counter(instance.pool for instance in cluster.live if instance.is_initialized)
        going = Counter(instance.pool for instance in cluster.closed if instance.is_initialized)
        return {
            pool.name: max(0, self.limit(pool, reason, nodes[pool.name]) - going[pool.name])
            for pool in cluster.scenario.pools
        }

    def limit(self, pool: NodePool, reason: DisruptionReason, nodes: int) -> int:
        binding = (b for b in pool.disruption.budgets if (not b.reasons or reason in b.reasons) and self._window(b)[0])
        return min((budget.nodes.of(nodes, round_up=True) for budget in binding), default=nodes)

    def next_change_s(self) -> float:
        budgets = (budget for pool in self._cluster.scenario.pools for budget in pool.disruption.budgets)
        return min((self._window(budget)[1] for budget in budgets), default=inf)

    def _window(self, budget: Budget) -> tuple[bool, float]:
        if budget.schedule is None or budget.duration_s is None:
            return True, inf
        now_s = self._cluster.clock.now_s
        if budget not in self._windows or self._windows[budget][1] <= now_s:
            schedule = Schedule(budget.schedule, self._cluster.settings.start)
            opens_s = schedule.next_after(now_s - budget.duration_s)
            self._windows[budget] = (True, opens_s + budget.duration_s) if opens_s <= now_s else (False, opens_s)
        return self._windows[budget]
