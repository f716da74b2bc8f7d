"""What keeps a pod from being evicted, and so which pods Karpenter's plans must find room for."""

from functools import cache
from math import inf
from typing import NamedTuple

from dryfit.model.labels import DISRUPTED
from dryfit.model.selectors import Taint, first_untolerated
from dryfit.model.shapes import Shape
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import DaemonPod, Instance
from dryfit.simulation.pod_budgets import BudgetStatus, PodBudgets, TrackedBudget
from dryfit.simulation.pods import Pod

_DISRUPTED = (Taint(key=DISRUPTED),)
Resident = Pod | DaemonPod


class BudgetBlock(NamedTuple):
    """Why a PodDisruptionBudget keeps a pod from being evicted."""

    budgets: tuple[str, ...]  # all that select the pod, as `namespace/name`
    status: BudgetStatus  # of the first


class Protection:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._tolerates_disruption: dict[Shape, bool] = {}
        self.budgets = PodBudgets(cluster)
        self._guarded_among: dict[tuple[Shape, ...], list[Shape]] = {}  # most nodes run the same DaemonSets
        self.is_guarded = cache(self._is_guarded)
        cluster.applied.listen(self._on_applied)

    def _on_applied(self, _: object) -> None:
        self._guarded_among.clear()
        self.is_guarded.cache_clear()

    def shape_of(self, pod: Resident) -> Shape:
        return pod.shape if isinstance(pod, DaemonPod) else self._cluster.pods.shape_of(pod)

    def bound_s(self, pod: Resident) -> float:
        """Below 0 for a pod that is older than the run."""
        pods = self._cluster.pods
        return pod.bound_s if isinstance(pod, DaemonPod) else pods.bound_s[pod] - pods.first_age_s.get(pod, 0.0)

    def guarded_pods(self, instance: Instance) -> list[Resident]:
        """Those that do-not-disrupt or a PodDisruptionBudget may hold."""
        shapes = set(filter(self.is_guarded, instance.pods))
        return [
            *(pod for pod in instance.residents if self.shape_of(pod) in shapes),
            *self.guarded_daemon_pods(instance),
        ]

    def guarded_daemon_pods(self, instance: Instance) -> list[DaemonPod]:
        daemons = instance.daemons if instance.is_initialized else ()
        if (guarded := self._guarded_among.get(daemons)) is None:
            guarded = self._guarded_among[daemons] = list(filter(self.is_guarded, daemons))
        return [*map(instance.daemon_pod, guarded)]

    def blocking_budget(self, pod: Resident, *, at_eviction: bool = False) -> BudgetBlock | None:
        """What blocks the pod's eviction. Karpenter's check beforehand is simpler than the API server's."""
        budgets = self.budgets.selecting(self.shape_of(pod))
        if not budgets or (at_eviction and self._is_in_phase_pending(pod)):
            return None
        status = self.budgets.status(budgets[0])
        # The API server refuses to evict a pod that two budgets select.
        if len(budgets) == 1:
            is_met = at_eviction and status.current_healthy >= status.desired_healthy > 0
            if status.disruptions_allowed or (
                not self._is_ready(pod) and (is_met or budgets[0].spec.always_evicts_unhealthy)
            ):
                return None
        return BudgetBlock(tuple(budget.name for budget in budgets), status)

    def undisturbed_until_s(self, pod: Resident) -> float:
        """When its do-not-disrupt annotation lapses."""
        template = self.shape_of(pod).template
        if template.do_not_disrupt_for_s is not None:
            return self.bound_s(pod) + template.do_not_disrupt_for_s
        return inf if template.do_not_disrupt else -inf

    def tolerates_disruption(self, shape: Shape) -> bool:
        """Whether the pod tolerates a draining node's taint, so that it is not evicted and ends with the instance."""
        if shape not in self._tolerates_disruption:
            self._tolerates_disruption[shape] = not first_untolerated(_DISRUPTED, shape.template.tolerations)
        return self._tolerates_disruption[shape]

    def _is_guarded(self, shape: Shape) -> bool:
        template = shape.template
        is_annotated = template.do_not_disrupt or template.do_not_disrupt_for_s is not None
        return is_annotated or bool(self.budgets.selecting(shape))

    def deciding_budgets(self, shape: Shape) -> list[TrackedBudget] | None:
        """Budgets such that a pod blocks disruption exactly while one is exhausted. None if it is not so simple."""
        budgets, template = self.budgets.selecting(shape), shape.template
        if len(budgets) > 1 or template.do_not_disrupt or template.do_not_disrupt_for_s is not None:
            return None
        if budgets and budgets[0].spec.always_evicts_unhealthy:
            return None
        return [] if self.tolerates_disruption(shape) else budgets

    def may_ever_move(self, pod: Pod) -> bool:
        """Whether Karpenter sees a way to evict the pod. If not, it plans no room for it."""
        shape = self._cluster.pods.shape_of(pod)
        budgets = () if self.tolerates_disruption(shape) else self.budgets.selecting(shape)
        is_blocked = len(budgets) > 1 or any(
            budget.never_allows and (self._is_ready(pod) or not budget.spec.always_evicts_unhealthy)
            for budget in budgets
        )
        return not is_blocked and self.undisturbed_until_s(pod) <= self._cluster.clock.now_s

    def _is_ready(self, pod: Resident) -> bool:
        return isinstance(pod, DaemonPod) or self._cluster.pods.is_ready(pod)

    def _is_in_phase_pending(self, pod: Resident) -> bool:
        """Whether its containers have yet to start."""
        if isinstance(pod, DaemonPod) or self._is_ready(pod):
            return False
        cluster = self._cluster
        is_stuck = cluster.pods.stuck_s[pod] < inf
        return is_stuck or cluster.clock.now_s < cluster.pods.bound_s[pod] + cluster.settings.nodes.pod_startup_s


class PodsToSchedule(NamedTuple):
    pending: dict[Shape, int]
    displaced: dict[Shape, int]  # still on nodes that are marked for deletion
    closed: list[Instance]

    def all(self) -> dict[Shape, int]:
        pods = dict(self.pending)
        for shape, count in self.displaced.items():
            pods[shape] = pods.get(shape, 0) + count
        return pods

    def in_order(self) -> object:
        """Equal for two only if their order is too, which breaks a pass's ties between a workload's revisions."""
        return list(self.pending.items()), list(self.displaced.items()), self.closed


def pods_to_schedule(cluster: Cluster, protection: Protection) -> PodsToSchedule:
    pending = {shape: len(pods) for shape, pods in cluster.pending.items()}
    for pod in cluster.preempting:
        pending[cluster.pods.shape_of(pod)] -= 1
    closed = [instance for instance in cluster.closed if instance.residents or instance.terminating]
    displaced: dict[Shape, int] = {}
    shapes, shape_numbers = cluster.pods.shapes, cluster.pods.shape
    for instance in closed:
        # A StatefulSet's pod is replaced only once it has gone, so until then it stands for its successor.
        successors = (p for p in instance.terminating if cluster.kind_of(p) == "StatefulSet")
        is_guarded = any(map(protection.is_guarded, instance.pods))
        moving = filter(protection.may_ever_move, instance.residents) if is_guarded else instance.residents
        for pod in (*moving, *successors):
            shape = shapes[shape_numbers[pod]]
            displaced[shape] = displaced.get(shape, 0) + 1
    return PodsToSchedule({shape: count for shape, count in pending.items() if count}, displaced, closed)
