"""A cluster as it stood at one moment of a run, with what Karpenter then believed, for asking it questions."""

import threading
from collections import defaultdict
from dataclasses import replace
from math import inf
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from dryfit.model.shapes import Shape
from dryfit.packing.rules import NO_LIMIT
from dryfit.packing.supply import Supply
from dryfit.simulation.beliefs import Beliefs
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import Instance
from dryfit.simulation.journal import Series
from dryfit.simulation.pods import Pod
from dryfit.simulation.protection import Protection
from dryfit.simulation.results import Run


class Moment(NamedTuple):
    cluster: Cluster
    beliefs: Beliefs
    protection: Protection


class _NoController:
    """The owner of a restored cluster's pods, since no controller runs there."""

    def __init__(self, cluster: Cluster) -> None:
        self._pods = cluster.pods

    def shape_in_zone(self, pod: Pod, zone: str) -> Shape:
        return self._pods.shape_of(pod)

    def pod_bound(self, pod: Pod) -> None:
        pass

    pod_started = pod_ending = pod_gone = pod_bound


class _Latest(threading.local):
    """Each run's last restored cluster, by thread: visitors share runs, and even reading a fleet fills its caches."""

    def __init__(self) -> None:
        self.clusters: WeakKeyDictionary[Run, Cluster] = WeakKeyDictionary()


_LATEST = _Latest()


def moment_of(run: Run, time_s: float) -> Moment:
    """Restores a moment of a run. The cluster is shared, so leave it unchanged; the beliefs are the caller's own."""
    cluster = _LATEST.clusters.get(run)
    if cluster is None or cluster.clock.now_s != time_s:
        cluster = _LATEST.clusters[run] = _cluster_at(run, time_s)
    return _with_beliefs(run, cluster)


def scratch_moment_of(run: Run, time_s: float) -> Moment:
    """Restores a moment of a run that the caller may change."""
    return _with_beliefs(run, _cluster_at(run, time_s))


def supply_of(run: Run, time_s: float) -> Supply:
    """What Karpenter believed it could launch, without the cost of restoring nodes and pods."""
    return _with_beliefs(run, _empty_cluster_at(run, time_s)).beliefs.supply


def _with_beliefs(run: Run, cluster: Cluster) -> Moment:
    beliefs, time_s = Beliefs(cluster), cluster.clock.now_s
    beliefs.recall(run.journal.avoided.at(time_s, frozenset()), run.journal.learned_memory_bytes.at(time_s, {}))
    return Moment(cluster, beliefs, Protection(cluster))


def _empty_cluster_at(run: Run, time_s: float) -> Cluster:
    cluster = Cluster(run.scenario, run.catalog)
    cluster.clock.now_s = time_s
    for item in run.scenario.settings.applied(time_s):
        cluster.apply(item)
    cluster.journal.workloads = run.journal.workloads
    cluster.journal.daemon_sets = run.journal.daemon_sets
    cluster.journal.completed_s = run.journal.completed_s
    cluster.journal.desired = defaultdict(Series, run.journal.desired)
    cluster.set_daemons(run.journal.daemons.at(time_s, ()))
    return cluster


def _cluster_at(run: Run, time_s: float) -> Cluster:
    """Rebuilds the cluster at that time, without terminating pods. The run is not changed."""
    cluster = _empty_cluster_at(run, time_s)
    alive = [instance for instance in run.instances if instance.launched_s <= time_s < instance.terminated_s]
    copies = {instance.number: _as_it_was(instance, number, time_s) for number, instance in enumerate(alive)}
    for copy in copies.values():
        cluster.add_instance(copy)
    _restore_pods(cluster, run, copies, time_s)
    for instance in alive:
        copy = copies[instance.number]
        copy.pod_events_s = [at_s for at_s in instance.pod_events_s if at_s <= time_s]
        if instance.termination_reason and instance.closed_s <= time_s:
            cluster.close(copy, instance.termination_reason)
    return cluster


def _as_it_was(instance: Instance, number: int, time_s: float) -> Instance:
    is_ready = instance.ready_s <= time_s
    return replace(
        instance,
        number=number,
        labels=instance.labels_at(time_s),
        launch=instance.as_reserved[1] if instance.as_reserved and time_s < instance.demoted_s else instance.launch,
        capacity=instance.capacity if is_ready else instance.expected_capacity,
        allocatable=instance.allocatable if is_ready else instance.expected_allocatable,
        volume_slots=instance.volume_slots if is_ready else NO_LIMIT,
        daemons=instance.daemons_at(time_s),
        is_initialized=is_ready,
        is_open=True,
        closed_s=inf,
        terminated_s=inf,
        termination_reason=None,
        drifted_s=instance.drifted_s if instance.drifted_s <= time_s else inf,
        nominations_s=[at_s for at_s in instance.nominations_s if at_s <= time_s],
        pods={},
        host_ports=[],
        shared_claims={},
        daemon_history=[each for each in instance.daemon_history if each[0] <= time_s],
        unfit_daemons=(),
        pod_events_s=[],
        residents={},
        terminating={},
    )


def _restore_pods(cluster: Cluster, run: Run, copies: dict[int, Instance], time_s: float) -> None:
    pods, owner = run.pods, _NoController(cluster)
    exists = (np.asarray(pods.created_s) <= time_s) & (time_s < np.asarray(pods.ending_s))
    for pod in exists.nonzero()[0].tolist():
        [copy] = cluster.create_pods(pods.shape_of(pod), 1, owner)
        if pods.bound_s[pod] <= time_s:
            cluster.bind(copy, copies[pods.node[pod]])
            cluster.pods.bound_s[copy] = pods.bound_s[pod]
            if pod in pods.first_age_s:
                cluster.pods.first_age_s[copy] = pods.first_age_s[pod]
            if pods.started_s[pod] <= time_s:
                cluster.start(copy)
