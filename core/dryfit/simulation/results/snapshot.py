"""The cluster at one moment of a run."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np

from dryfit.admission.gate import Gate
from dryfit.model.problems import Problem
from dryfit.model.quantities import Resources
from dryfit.model.refusals import Cause
from dryfit.model.shapes import Shape
from dryfit.model.state import NodePhase, NodeState, State, WorkloadState
from dryfit.packing.fleet import Node
from dryfit.packing.new_nodes import node_state
from dryfit.packing.rules import NO_LIMIT
from dryfit.packing.running_nodes import Pricer
from dryfit.simulation.instances import Instance, launched_in_run
from dryfit.simulation.results.log import Log
from dryfit.simulation.results.steps import Spans

# These refusals can pass by themselves, as other pods come and go.
_PASSING = (Cause.SPREAD, Cause.AFFINITY, Cause.ANTI_AFFINITY)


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
        is_pending, recently_s = log.pending.holding(time_s), time_s - log.normal_start_s
        is_overdue = is_pending & (log.pending.from_s <= recently_s)
        bound, pending, overdue, stuck = (
            np.bincount(log.pod_workload[chosen], minlength=len(log.workload_keys)).tolist()
            for chosen in (log.bound.holding(time_s), is_pending, is_overdue, log.stuck.holding(time_s))
        )
        is_booting = bool(log.booting.holding(time_s).any())
        is_in_flux = is_booting or bool(Spans(log.existing.until_s, np.array(log.pods.gone_s)).holding(time_s).any())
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
            is_final = bool(by_pools) and not (is_in_flux and any(each.cause in _PASSING for each in by_pools))
            # While a node boots, it may be for the newer pods, or for those that fit within a NodePool's limits.
            is_partly_placed = overdue[position] or any(each.cause is Cause.POOL_LIMIT for each in by_pools)
            is_hopeless = is_final and not (is_booting and is_partly_placed)
            starting = 0 if is_hopeless else pending[position] - overdue[position]
            is_healthy = not (refusal or stuck[position] or starting < pending[position])
            is_new = is_healthy and not_created and self._began_to_fill(key, position, recently_s, time_s)
            workloads[key] = WorkloadState(
                kind=log.workloads[key].kind,
                requests=requests[key],
                desired=desired,
                running=bound[position] - stuck[position],
                pending=pending[position],
                not_created=not_created,
                stuck=stuck[position],
                refusals=((refusal,) if refusal else ()) + by_pools,
                starting=starting,
                about_to_be_created=not_created if is_new else 0,
            )
        return workloads

    def _began_to_fill(self, key: str, position: int, since_s: float, time_s: float) -> bool:
        """Whether the workload had all its pods at `since_s`, or ended one since, so that what it lacks is recent."""
        log = self._log
        is_own, ending_s = log.pod_workload == position, log.existing.until_s
        was_whole = (is_own & log.existing.holding(since_s)).sum() >= log.journal.desired[key].at(since_s, 0)
        return bool(was_whole or (is_own & (since_s < ending_s) & (ending_s <= time_s)).any())

    def _requests(self, time_s: float) -> dict[str, Resources]:
        """What a new pod would request, for each workload that exists at that moment."""
        applies = len(self._log.scenario.settings.applied(time_s))
        if applies not in self._requests_by_applies:
            scenario = self._log.scenario.after_applies(time_s)
            gate = Gate(scenario)
            keys = {w.identity: key for key, w in self._log.workloads.items()}
            self._requests_by_applies[applies] = {
                key: gate.prepare(key, w).shape.requests for w in scenario.workloads if (key := keys.get(w.identity))
            }
        return self._requests_by_applies[applies]


def _node_at(instance: Instance, pods: dict[Shape, int], time_s: float) -> NodeState:
    is_ready = instance.ready_s <= time_s
    daemons = instance.daemons_at(time_s)
    allocatable = instance.allocatable if is_ready else instance.expected_allocatable
    node = Node(
        instance.name,
        instance.pool,
        instance.labels_at(time_s),
        instance.taints,
        instance.capacity,
        allocatable,
        daemons,
    )
    phase: NodePhase = "draining" if instance.draining_s <= time_s else "ready" if is_ready else "booting"
    return replace(
        node_state(node, pods, instance.launch),
        phase=phase,
        expected_allocatable=instance.expected_allocatable,
        volume_slots=instance.volume_slots if is_ready and instance.volume_slots != NO_LIMIT else None,
    )
