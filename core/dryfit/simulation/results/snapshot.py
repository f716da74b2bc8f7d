"""The cluster at one moment of a run."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np

from dryfit.admission.gate import Gate
from dryfit.model.problems import Problem
from dryfit.model.quantities import Resources
from dryfit.model.shapes import Shape
from dryfit.model.state import NodePhase, NodeState, State, WorkloadState
from dryfit.packing.fleet import NO_LIMIT, Node
from dryfit.packing.new_nodes import node_state
from dryfit.packing.running_nodes import Pricer
from dryfit.simulation.inheritance import launched_in_run
from dryfit.simulation.instances import Instance
from dryfit.simulation.results.log import Log


class Snapshots:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._requests_by_applies: dict[int, dict[str, Resources]] = {}

    def at(self, time_s: float) -> State:
        log = self._log
        pods_by_node = self.pods_by_node(time_s)
        live = np.flatnonzero(log.lives.holding(time_s)).tolist()
        nodes = tuple(_node_at(log.instances[number], pods_by_node[number], time_s) for number in live)
        launched = sum(instance.launched_s <= time_s for instance in launched_in_run(log.instances))
        return State(nodes, self._workloads(time_s), launched, self._warnings)

    @cached_property
    def _warnings(self) -> tuple[Problem, ...]:
        return Pricer(self._log.scenario, self._log.catalog).warnings()

    def pods_by_node(self, time_s: float) -> defaultdict[int, dict[Shape, int]]:
        log, shapes = self._log, self._log.pods.shapes
        bound = log.bound.holding(time_s)
        pairs, counts = np.unique(log.pod_node[bound] * len(shapes) + log.pod_shape[bound], return_counts=True)
        pods_by_node: defaultdict[int, dict[Shape, int]] = defaultdict(dict)
        for pair, count in zip(pairs.tolist(), counts.tolist(), strict=True):
            node, shape = divmod(pair, len(shapes))
            pods_by_node[node][shapes[shape]] = count
        return pods_by_node

    def _workloads(self, time_s: float) -> dict[str, WorkloadState]:
        log, journal = self._log, self._log.journal
        bound, pending, stuck = (
            np.bincount(log.pod_workload[spans.holding(time_s)], minlength=len(log.workload_keys)).tolist()
            for spans in (log.bound, log.pending, log.stuck)
        )
        requests = self._requests(time_s)
        workloads = {}
        for position, key in enumerate(log.workload_keys):
            if key not in requests:
                continue
            desired = journal.desired[key].at(time_s, 0) if key in journal.desired else 0
            not_created = max(0, desired - bound[position] - pending[position])
            admission, pools = journal.admission_refusal.get(key), journal.pool_refusals.get(key)
            refusal = admission.at(time_s, None) if admission and not_created else None
            by_pools = pools.at(time_s, ()) if pools and pending[position] else ()
            workloads[key] = WorkloadState(
                kind=log.workloads[key].kind,
                requests=requests[key],
                desired=desired,
                running=bound[position] - stuck[position],
                pending=pending[position],
                not_created=not_created,
                stuck=stuck[position],
                refusals=((refusal,) if refusal else ()) + by_pools,
            )
        return workloads

    def _requests(self, time_s: float) -> dict[str, Resources]:
        """What a new pod would request, for each workload that exists at that moment."""
        applies = len(self._log.scenario.settings.applied(time_s))
        if applies not in self._requests_by_applies:
            scenario = self._log.scenario.after_applies(time_s)
            gate = Gate(scenario)
            keys = {(w.namespace, w.kind, w.name): key for key, w in self._log.workloads.items()}
            self._requests_by_applies[applies] = {
                key: gate.prepare(key, w).shape.requests
                for w in scenario.workloads
                if (key := keys.get((w.namespace, w.kind, w.name)))
            }
        return self._requests_by_applies[applies]


def _node_at(instance: Instance, pods: dict[Shape, int], time_s: float) -> NodeState:
    is_ready = instance.ready_s <= time_s
    daemons = instance.daemons_at(time_s)
    allocatable = instance.allocatable if is_ready else instance.expected_allocatable
    node = Node(instance.name, instance.pool, instance.labels, instance.taints, instance.capacity, allocatable, daemons)
    phase: NodePhase = "draining" if instance.draining_s <= time_s else "ready" if is_ready else "booting"
    return replace(
        node_state(node, pods, instance.launch),
        phase=phase,
        expected_allocatable=instance.expected_allocatable,
        volume_slots=instance.volume_slots if is_ready and instance.volume_slots != NO_LIMIT else None,
    )
