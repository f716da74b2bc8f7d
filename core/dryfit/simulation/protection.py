"""What keeps a pod from being evicted: do-not-disrupt, and PodDisruptionBudgets."""

from math import inf

from dryfit.model.labels import DISRUPTED
from dryfit.model.selectors import Taint, first_untolerated
from dryfit.model.settings import ClusterObject
from dryfit.model.shapes import Shape
from dryfit.model.workloads import DisruptionBudget
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.pods import Pod

_DISRUPTED = (Taint(key=DISRUPTED),)


class Cover:
    """A PodDisruptionBudget, with the shapes that it selects."""

    def __init__(self, spec: DisruptionBudget) -> None:
        self.spec = spec
        self.shapes: list[Shape] = []
        most, least = spec.max_unavailable, spec.min_available
        self.never_allows = bool((most and most.value == 0) or (least and least.is_percent and least.value == 100))
        self.spare = 0
        self.version = -1  # the cluster's, when `spare` was counted


class Protection:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._rides_along: dict[Shape, bool] = {}
        self._read_budgets()
        cluster.applied.listen(self._on_applied)

    def covers(self, shape: Shape) -> list[Cover]:
        shapes = self._cluster.pods.shapes
        for new in shapes[len(self._covers) :]:
            self._covers[new] = [
                cover
                for cover in self._by_namespace.get(new.namespace, ())
                if cover.spec.selector and cover.spec.selector.matches(new.labels)
            ]
            for cover in self._covers[new]:
                cover.shapes.append(new)
        return self._covers[shape]

    def spare_pods(self, cover: Cover) -> int:
        """Healthy pods beyond those that the budget wants: negative if it is already broken."""
        cluster, spec = self._cluster, cover.spec
        if cover.version != cluster.version:
            expected = sum(map(cluster.desired, {shape.workload for shape in cover.shapes}))
            if spec.max_unavailable is not None:
                wanted = max(0, expected - spec.max_unavailable.of(expected, round_up=True))
            else:
                wanted = spec.min_available.of(expected, round_up=True) if spec.min_available else 0
            cover.spare = sum(cluster.ready[shape] for shape in cover.shapes) - wanted
            cover.version = cluster.version
        return cover.spare

    def blocking_budget(self, pod: Pod, *, at_eviction: bool = False) -> Cover | None:
        """Karpenter judges more simply beforehand than the API server does at the eviction."""
        covers = self.covers(self._cluster.pods.shape_of(pod))
        if not covers:
            return None
        cover = covers[0]
        # The API server refuses to evict a pod that two budgets select.
        if len(covers) > 1:
            return cover
        if not self._cluster.pods.is_ready(pod) and (cover.spec.always_evicts_unhealthy or at_eviction):
            return None
        return cover if self.spare_pods(cover) <= 0 else None

    def undisturbed_until_s(self, pod: Pod) -> float:
        """When its do-not-disrupt annotation lapses."""
        template = self._cluster.pods.shape_of(pod).template
        if template.do_not_disrupt_for_s is not None:
            return self._cluster.pods.bound_s[pod] + template.do_not_disrupt_for_s
        return inf if template.do_not_disrupt else -inf

    def rides_along(self, shape: Shape) -> bool:
        """It tolerates the taint of a draining node, so it is not evicted and ends with the instance."""
        if shape not in self._rides_along:
            self._rides_along[shape] = not first_untolerated(_DISRUPTED, shape.template.tolerations)
        return self._rides_along[shape]

    def is_guarded(self, shape: Shape) -> bool:
        template = shape.template
        return template.do_not_disrupt or template.do_not_disrupt_for_s is not None or bool(self.covers(shape))

    def may_ever_move(self, pod: Pod) -> bool:
        """Karpenter plans no room for a pod that it sees no way to evict."""
        shape = self._cluster.pods.shape_of(pod)
        covers = () if self.rides_along(shape) else self.covers(shape)
        is_blocked = len(covers) > 1 or any(cover.never_allows for cover in covers)
        return not is_blocked and self.undisturbed_until_s(pod) <= self._cluster.clock.now_s

    def _on_applied(self, item: ClusterObject) -> None:
        if isinstance(item, DisruptionBudget):
            self._read_budgets()

    def _read_budgets(self) -> None:
        self._covers: dict[Shape, list[Cover]] = {}
        self._by_namespace: dict[str, list[Cover]] = {}
        for spec in self._cluster.scenario.disruption_budgets:
            self._by_namespace.setdefault(spec.namespace, []).append(Cover(spec))
