"""Making room for a pod by ending pods of lower priority, as DefaultPreemption does."""

from collections import Counter
from collections.abc import Iterator
from random import Random
from typing import NamedTuple, Protocol

from dryfit.model.shapes import Shape
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import DaemonPod, Instance
from dryfit.simulation.journal import Happening
from dryfit.simulation.pod_budgets import TrackedBudget
from dryfit.simulation.pods import Ending, Pod
from dryfit.simulation.protection import Protection, Resident
from dryfit.simulation.scheduler.placement import Placement
from dryfit.simulation.scheduler.snapshot import Snapshot

# Lifts every priority above zero, so that one more victim never looks cheaper.
_PRIORITY_OFFSET = 2**31
_LEAST_CANDIDATES = 100
_CANDIDATES_PERCENT = 10


class Harm(NamedTuple):
    """What preempting on a node costs. Nodes are compared field by field, and the least wins."""

    budget_violations: int
    highest_priority: int
    priority_sum: int
    victims: int
    age_s: float  # of the oldest victim of the highest priority


class Candidate(NamedTuple):
    harm: Harm
    instance: Instance
    victims: list[Resident]


class Filters(Protocol):
    """What decides whether the preemptor fits."""

    def suppose(self, instance: Instance, shape: Shape, count: int, *, is_terminating: bool = False) -> None: ...
    def accepts(self, instance: Instance) -> bool: ...


def find_victims(
    cluster: Cluster, protection: Protection, instance: Instance, preemptor: Shape, filters: Filters
) -> Candidate | None:
    """Takes away every pod of lower priority, then spares as many as can be, the most important first."""

    def priority(pod: Resident) -> int:
        return protection.shape_of(pod).priority

    def suppose(pod: Resident, count: int) -> None:
        filters.suppose(instance, protection.shape_of(pod), count, is_terminating=pod in instance.terminating)

    # By shape at first, since on most nodes the preemptor does not fit even then.
    by_shape = [(daemon, 1, False) for daemon in instance.daemons]
    by_shape += [(shape, count, False) for shape, count in instance.pods.items()]
    by_shape += [(protection.shape_of(pod), 1, True) for pod in instance.terminating]
    by_shape = [each for each in by_shape if each[0].priority < preemptor.priority]
    for shape, count, is_terminating in by_shape:
        filters.suppose(instance, shape, -count, is_terminating=is_terminating)
    if not filters.accepts(instance):
        for shape, count, is_terminating in by_shape:
            filters.suppose(instance, shape, count, is_terminating=is_terminating)
        return None
    lower: list[Resident] = [instance.daemon_pod(d) for d in instance.daemons if d.priority < preemptor.priority]
    lower += sorted(pod for pod in (*instance.residents, *instance.terminating) if priority(pod) < preemptor.priority)
    lower.sort(key=lambda pod: (-priority(pod), protection.bound_s(pod)))
    victims, violating = [], _violating(protection, lower)
    for pod in sorted(lower, key=lambda pod: pod not in violating):
        suppose(pod, 1)
        if not filters.accepts(instance):
            suppose(pod, -1)
            victims.append(pod)
    for pod in victims:
        suppose(pod, 1)
    if not victims:
        return None
    highest = max(map(priority, victims))
    age_s = cluster.clock.now_s - min(protection.bound_s(pod) for pod in victims if priority(pod) == highest)
    total = sum(map(priority, victims)) + _PRIORITY_OFFSET * len(victims)
    return Candidate(Harm(len(violating.intersection(victims)), highest, total, len(victims), age_s), instance, victims)


def _violating(protection: Protection, pods: list[Resident]) -> set[Resident]:
    """The pods whose loss, in this order, would break a PodDisruptionBudget: a last resort, but allowed."""
    allowed: dict[TrackedBudget, int] = {}
    violating = set()
    for pod in pods:
        for budget in protection.budgets.selecting(protection.shape_of(pod)):
            allowed[budget] = allowed.get(budget, protection.budgets.status(budget).disruptions_allowed) - 1
            if allowed[budget] < 0:
                violating.add(pod)
    return violating


def preempt(cluster: Cluster, candidate: Candidate, preemptor: Shape) -> list[Shape]:
    """Ends the victims that are not terminating already, and returns the shape of each."""
    instance, ended = candidate.instance, []
    for victim in candidate.victims:
        if isinstance(victim, DaemonPod):
            cluster.preempt_daemon_pod(instance, victim.shape)
            ended.append(victim.shape)
        elif victim in instance.residents:
            cluster.end(victim, Ending.PREEMPTED)
            ended.append(cluster.pods.shape_of(victim))
    for workload, count in Counter(shape.workload for shape in ended).items():
        detail = f"{count} {'pod' if count == 1 else 'pods'} on {instance.name}, for {preemptor.workload}"
        cluster.note(Happening.PREEMPTION, workload, detail)
    for other, nominated in list(cluster.preempting.items()):
        if nominated is instance and cluster.pods.shape_of(other).priority < preemptor.priority:
            del cluster.preempting[other]
    return ended


class Preemption:
    """The search for victims, for a run of pods of one shape that fit nowhere."""

    def __init__(
        self, cluster: Cluster, protection: Protection, snapshot: Snapshot, placement: Placement, random: Random
    ) -> None:
        self._cluster = cluster
        self._protection = protection
        self._placement = placement
        self._shape = placement.demands.shape
        lower = [shape for shape in cluster.pods.shapes if shape.priority < self._shape.priority]
        hopeful = placement.room.suiting()
        if all(daemon.priority >= self._shape.priority for daemon in cluster.daemons):
            hopeful = hopeful & (snapshot.pods(lower, with_terminating=True) > 0)
        nodes = [snapshot.instance(slot) for slot in hopeful.nonzero()[0].tolist()]
        first = random.randrange(len(nodes)) if nodes else 0
        self._nodes = nodes[first:] + nodes[:first]
        self._candidates: dict[Instance, Candidate | None] = {}

    def make_room(self, pod: Pod) -> bool:
        """Ends the victims on the best node, if there is one, and reserves it for the pod."""
        cluster, placement = self._cluster, self._placement
        best = min(self._shortlist(), key=lambda candidate: candidate.harm, default=None)
        if best is None:
            return False
        instance, ended = best.instance, preempt(cluster, best, self._shape)
        if placement.topology:
            for shape in ended:
                placement.topology.forget_in_spreads(instance.slot, shape)
        cluster.preempting[pod] = instance
        cluster.touch()
        placement.reserve(instance, self._shape)
        del self._candidates[instance]
        if placement.topology or any(map(self._protection.budgets.selecting, ended)):
            self._candidates.clear()
        return True

    def _shortlist(self) -> Iterator[Candidate]:
        """The nodes where preemption helps. The search stops once it has enough, of which one breaks no budget."""
        wanted, has_harmless = max(_LEAST_CANDIDATES, len(self._cluster.live) * _CANDIDATES_PERCENT // 100), False
        for instance in self._nodes:
            if instance not in self._candidates:
                self._candidates[instance] = find_victims(
                    self._cluster, self._protection, instance, self._shape, self._placement
                )
            if candidate := self._candidates[instance]:
                yield candidate
                wanted -= 1
                has_harmless = has_harmless or not candidate.harm.budget_violations
                if wanted <= 0 and has_harmless:
                    return
