"""Turning a NodeClaim into an instance."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from dryfit.model.requirements import Requirements
from dryfit.model.shapes import Shape
from dryfit.packing.launch import Launch, LaunchRequest, launch_request
from dryfit.packing.masks import TypeSet
from dryfit.packing.new_nodes import NodeFactory
from dryfit.packing.node_claims import NodeClaim
from dryfit.packing.offers import RESERVED_INDEX
from dryfit.packing.supply import PoolSupply, Supply
from dryfit.simulation.beliefs import Beliefs
from dryfit.simulation.cloud import Cloud
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.instances import Instance, LaunchReason
from dryfit.simulation.journal import Happening, RefusedLaunch


class Order(NamedTuple):
    """A NodeClaim as it is created."""

    pool: str
    requirements: Requirements
    types: TypeSet
    min_values_relaxed: bool
    pods: Mapping[Shape, int] | None = None

    @staticmethod
    def of(node_claim: NodeClaim) -> "Order":
        return Order(
            node_claim.supply.name,
            node_claim.requirements,
            node_claim.types,
            node_claim.min_values_relaxed,
            node_claim.pods,
        )

    @staticmethod
    def static(pool: PoolSupply) -> "Order":
        """The order for a node of a NodePool with `replicas`, which no pod has a say in."""
        return Order(pool.name, pool.requirements, pool.types, min_values_relaxed=False)


def _workloads_of(order: Order) -> frozenset[str]:
    return frozenset(shape.workload for shape in order.pods or ())


class Launcher:
    def __init__(self, cluster: Cluster, beliefs: Beliefs, cloud: Cloud) -> None:
        self._cluster = cluster
        self._beliefs = beliefs
        self._cloud = cloud
        self._launches_by_pool: Counter[str] = Counter()
        self._refused_orders: set[tuple[str, frozenset[str]]] = set()  # by pool and workloads, since the last change
        self._supply: Supply | None = None
        self._factory = NodeFactory(())

    def request_for(self, order: Order) -> tuple[PoolSupply, LaunchRequest] | None:
        """What Karpenter would send to EC2; None if nothing that the order allows is still believed available."""
        supply = self._beliefs.supply
        pool = supply.by_name[order.pool]
        types = order.types & pool.types_for(order.requirements)
        return (pool, launch_request(supply, pool, order.requirements, types)) if types else None

    def launch_all(self, orders: list[Order], launch_reason: LaunchReason) -> list[Instance | LaunchRequest | None]:
        """For each order its instance; or the request, if that missed a minValues; or None, if EC2 had nothing.

        The launches run side by side, so none learns from another's failure.
        """
        if not orders:
            return []
        requests = [self.request_for(order) for order in orders]
        if self._supply is not self._beliefs.supply:
            self._supply, self._factory = self._beliefs.supply, NodeFactory(self._cluster.daemons)
        return [
            found and self._launch(order, *found, launch_reason) for order, found in zip(orders, requests, strict=True)
        ]

    def _launch(
        self, order: Order, pool: PoolSupply, request: LaunchRequest, launch_reason: LaunchReason
    ) -> Instance | LaunchRequest | None:
        if request.missed_min_values:
            return request
        cluster = self._cluster
        offering, failed, limits, is_repeat = self._cloud.fulfil(request)
        # Leaving no trace lets the provisioner rest until something changes. Disruption rests only by avoiding.
        if not is_repeat:
            self._refused_orders.clear()
        if limits and offering is None and launch_reason in (LaunchReason.PENDING_PODS, LaunchReason.STATIC):
            if (order.pool, _workloads_of(order)) in self._refused_orders:
                return None
            self._refused_orders.add((order.pool, _workloads_of(order)))
        if limits:
            waiting = frozenset() if offering else _workloads_of(order)
            cluster.journal.refused_launches.append(RefusedLaunch(cluster.clock.now_s, limits, waiting))
        if failed:
            self._beliefs.avoid(failed)
        if offering is None:
            capacity_type = cluster.market.capacity_types[request.capacity_type_index]
            detail = f"no capacity in any of the {len(failed)} {capacity_type} offerings sent"
            reasons = ", ".join(f"{limit.error} ({limit.name})" for limit in limits)
            cluster.note(Happening.LAUNCH_FAILED, pool.name, reasons or detail)
            return None
        if offering.capacity_type_index == RESERVED_INDEX:
            # A launch beside this one may have taken the reservation's last instance.
            pool = self._beliefs.supply.by_name[pool.name]
            if not pool.offers.reservation_for(offering, order.requirements):
                cluster.note(Happening.LAUNCH_FAILED, pool.name, "the capacity reservation is full")
                return None
        self._launches_by_pool[pool.name] += 1
        name = f"{pool.name}-{self._launches_by_pool[pool.name]}"
        node = self._factory.make(name, pool, order.requirements, offering)
        instance = Instance(
            name,
            pool.name,
            node.labels,
            node.taints,
            node.capacity,
            node.allocatable,
            node.daemons,
            is_initialized=False,
            number=len(cluster.instances),
            launch=Launch.of(pool, request, offering, min_values_relaxed=order.min_values_relaxed),
            pool_spec=pool.pool,
            node_class=cluster.scenario.node_class_of(pool.pool),
            expected_capacity=node.capacity,
            expected_allocatable=node.allocatable,
            launch_reason=launch_reason,
            launched_s=cluster.clock.now_s,
            reservation=cluster.settings.reservation_of(node.labels),
            planned_pods=order.pods or {},
            planned_requirements=order.requirements,
            planned_types=order.types,
        )
        cluster.add_instance(instance)
        return instance
