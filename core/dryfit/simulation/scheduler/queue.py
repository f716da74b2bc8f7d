"""Which pending pods are tried next. A shape that failed is parked until something changes that could help it."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from math import inf

from dryfit.model.quantities import CPU, MEMORY
from dryfit.model.shapes import Shape
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import Instance
from dryfit.simulation.pods import Pod
from dryfit.simulation.scheduler.demands import DemandBook, Demands


class Queue:
    def __init__(self, cluster: Cluster, book: DemandBook, wake: Callable[[], object]) -> None:
        self._cluster = cluster
        self._book = book
        self._wake = wake
        self._parked: dict[Shape, bool] = {}  # with whether it may preempt
        self._watching: dict[Shape, list[Sequence[Shape]]] = {}  # parked ones, with the shapes that their terms count
        self._roomier: dict[Instance, None] = {}
        self._moved: set[Shape] = set()  # pods of these came or went
        cluster.pods_created.listen(self._on_created)
        cluster.pod_bound.listen(self._on_moved)
        cluster.pod_ending.listen(self._on_moved)
        cluster.pod_left.listen(self._on_left)
        for signal in (cluster.node_ready, cluster.node_reopened, cluster.node_closed, cluster.node_terminated):
            signal.listen(self._on_node_changed)
        cluster.daemon_pods_changed.listen(self._on_node_changed)

    def runs(self) -> Iterator[tuple[Shape, list[Pod]]]:
        """Pods of one shape that are next in line, by priority and then age, until all are bound or parked."""
        pending, created_s = self._cluster.pending, self._cluster.pods.created_s
        while heap := self._active():
            heapify(heap)
            while heap:
                rank, _, _, shape = heappop(heap)
                if shape not in pending:
                    continue
                next_s = heap[0][1] if heap and heap[0][0] == rank else inf
                pods = list(pending[shape])
                pods = pods[: bisect_right(pods, next_s, lo=1, key=created_s.__getitem__)]
                yield shape, pods
                if shape in pending and shape not in self._parked:
                    heappush(heap, self._entry(shape))

    def park(self, demands: Demands, *, may_preempt: bool, lacks_room: bool) -> None:
        self._parked[demands.shape] = may_preempt
        if demands.has_topology and (may_preempt or not lacks_room):
            terms = (*(spread.term for spread in demands.spreads), *demands.affinity, *demands.anti_affinity())
            self._watching[demands.shape] = [term.shapes for term in terms]

    def _retry(self, shape: Shape) -> None:
        self._parked.pop(shape, None)
        self._watching.pop(shape, None)

    def retry_all(self) -> None:
        self._parked.clear()
        self._watching.clear()
        self._wake()

    def _active(self) -> list[tuple[int, float, Pod, Shape]]:
        pending = self._cluster.pending
        if self._roomier or self._moved:
            for shape in self._helped():
                self._retry(shape)
        return [self._entry(shape) for shape in pending if shape not in self._parked]

    def _entry(self, shape: Shape) -> tuple[int, float, Pod, Shape]:
        oldest = next(iter(self._cluster.pending[shape]))
        return -shape.priority, self._cluster.pods.created_s[oldest], oldest, shape

    def _helped(self) -> list[Shape]:
        fleet, moved = self._cluster.fleet, self._moved
        slots = [instance.slot for instance in self._roomier if instance.is_open]
        rooms = list(zip(slots, fleet.free[CPU][slots].tolist(), fleet.free[MEMORY][slots].tolist(), strict=True))
        self._roomier, self._moved = {}, set()
        helped = [shape for shape, watched in self._watching.items() if not all(map(moved.isdisjoint, watched))]
        for shape, may_preempt in self._parked.items():
            if shape not in self._cluster.pending:
                helped.append(shape)
            elif rooms:
                demands = self._book[shape]
                suits, cpu, memory = fleet.passing(demands.nodes), demands.rules.cpu, demands.rules.memory
                for slot, free_cpu, free_memory in rooms:
                    if (may_preempt or (cpu <= max(free_cpu, 0) and memory <= max(free_memory, 0))) and suits[slot]:
                        helped.append(shape)
                        break
        return helped

    def _on_created(self, shape: Shape) -> None:
        """Wakes the queue. A new pod fails where its like failed, unless it finds victims of its own."""
        if self._parked.get(shape):
            self._retry(shape)
        self._wake()

    def _on_moved(self, _: Pod, __: Instance | None, shape: Shape) -> None:
        if self._watching:
            self._moved.add(shape)
            self._wake()

    def _on_left(self, pod: Pod, instance: Instance, shape: Shape) -> None:
        if self._parked:
            self._on_moved(pod, instance, shape)
            self._gain_room(instance)

    def _on_node_changed(self, instance: Instance) -> None:
        """Retries the pods that a node coming or going may help, since it can change a spread's domains."""
        if self._watching:
            for shape in list(self._watching):
                self._retry(shape)
            self._wake()
        if self._parked:
            self._gain_room(instance)

    def _gain_room(self, instance: Instance) -> None:
        if instance.is_open and instance.is_initialized:
            self._roomier[instance] = None
            self._wake()
