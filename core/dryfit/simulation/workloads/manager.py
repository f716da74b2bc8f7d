"""The controller manager: it runs the controllers that have work, and takes their pods through admission."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import Protocol

from dryfit.admission import Applicant, Gate, Prepared, admit_in_turns
from dryfit.model.refusals import Refusal
from dryfit.model.settings import ClusterObject
from dryfit.model.shapes import Shape
from dryfit.model.workloads import Workload
from dryfit.simulation.clock import Alarm, Turn
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import Inherited, Instance
from dryfit.simulation.workloads.volumes import Volumes

# The refused Jobs of a CronJob are alike and can pile up all day, so only this many race for each bit of room.
_RETRIES_AT_ONCE = 16
_contents_of = attrgetter(*(field.name for field in fields(Shape)))


@dataclass(slots=True)
class Order:
    """Pods that a controller asks for. `create` is told how many were admitted."""

    prepared: Prepared
    count: int
    create: Callable[[Prepared, int], object]
    new_claims: bool = True


class Worker(Protocol):
    key: str
    workload: Workload

    def sync(self) -> Sequence[Order]: ...
    def conclude(self, refusal: Refusal | None) -> None: ...
    def expect_room(self) -> None: ...


class Manager:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.gate = Gate(cluster.scenario)
        self.volumes = Volumes(cluster)
        self.policy_changes = 0
        self.job_run_s = {job.workload: job.run_s for job in reversed(cluster.settings.jobs)}  # the first stated wins
        self._alarm = Alarm(cluster.clock, Turn.WORKLOADS, self._run)
        self._awake: dict[Worker, None] = {}
        # By namespace and workload, those that wait to hear of room. A CronJob has one for each of its Jobs.
        self._waiting: defaultdict[str, dict[str, dict[Worker, None]]] = defaultdict(dict)
        self._refused: defaultdict[str, set[Worker]] = defaultdict(set)  # by workload
        self._gone: dict[Prepared, int] = {}  # pods whose quota is yet to be given back
        self._alarm.soon()

    @cached_property
    def first_nodes(self) -> dict[str, Instance]:
        """The nodes that the run began with, by name."""
        return {instance.name: instance for instance in self.cluster.instances if isinstance(instance, Inherited)}

    def wake(self, worker: Worker) -> None:
        self._awake[worker] = None
        self._alarm.soon()

    def release(self, prepared: Prepared) -> None:
        if not self._gone:
            self._alarm.soon()
        self._gone[prepared] = self._gone.get(prepared, 0) + 1

    def release_claims(self, prepared: Prepared) -> None:
        self.gate.release_claims(prepared, 1)
        self._announce_room(prepared.shape.namespace)

    def apply(self, item: ClusterObject) -> None:
        self.gate.apply(item)
        self.policy_changes += 1
        for namespace in list(self._waiting):
            self._announce_room(namespace)
        self._alarm.soon()

    def _run(self) -> None:
        workers, self._awake = sorted(self._awake, key=attrgetter("key")), {}
        work = [(worker, worker.sync()) for worker in workers]
        self._give_back()
        applicants = [
            Applicant(order.prepared, order.count, order.new_claims) for _, orders in work for order in orders
        ]
        admit_in_turns(self.gate, applicants)
        answers = iter(applicants)
        for worker, orders in work:
            refusal = None
            for order, answer in zip(orders, answers, strict=False):
                order.create(order.prepared, order.count - answer.waiting)
                if answer.refusal:
                    refusal = self.gate.headroom(order.prepared, new_claims=order.new_claims).refusal
                    self._waiting[order.prepared.shape.namespace].setdefault(worker.key, {})[worker] = None
            self._record(worker, refusal)
            worker.conclude(refusal)
        for namespace, usage in self.gate.changed_usage().items():
            self.cluster.journal.quota_usage[namespace].set(self.cluster.clock.now_s, usage)

    def _record(self, worker: Worker, refusal: Refusal | None) -> None:
        """A workload counts as refused for as long as any of its controllers is."""
        refused, series = self._refused[worker.key], self.cluster.journal.admission_refusal
        if refusal:
            refused.add(worker)
            series[worker.key].set(self.cluster.clock.now_s, refusal)
        elif worker in refused:
            refused.remove(worker)
            if not refused:
                series[worker.key].set(self.cluster.clock.now_s, None)
            elif (
                worker.key in self._waiting[worker.workload.namespace]
            ):  # there may be room for those that have not heard
                self._announce_room(worker.workload.namespace)

    def _give_back(self) -> None:
        for prepared, count in self._gone.items():
            self.gate.release(prepared, count)
            self._announce_room(prepared.shape.namespace)
        self._gone.clear()

    def _announce_room(self, namespace: str) -> None:
        """Lets the namespace's refused controllers retry. Until now a retry could only fail, so none was simulated."""
        by_workload = self._waiting[namespace]
        for key, waiting in list(by_workload.items()):
            for worker in list(islice(waiting, _RETRIES_AT_ONCE)):
                del waiting[worker]
                worker.expect_room()
            if not waiting:
                del by_workload[key]


class Revision:
    """One template of a workload, as admission would store its pods now."""

    def __init__(self, manager: Manager, key: str, workload: Workload) -> None:
        self._manager, self._key, self.workload = manager, key, workload
        self._prepared = manager.gate.prepare(key, workload)
        self._policy_changes = manager.policy_changes

    def prepared(self) -> Prepared:
        if self._policy_changes != self._manager.policy_changes:
            self._policy_changes = self._manager.policy_changes
            old, new = self._prepared, self._manager.gate.prepare(self._key, self.workload)
            if _contents_of(new.shape) == _contents_of(old.shape):
                new = replace(new, shape=old.shape)
            self._prepared = new
        return self._prepared
