"""EC2: what can really be launched, how long it takes to start, and what it takes away."""

from functools import partial
from math import inf
from random import Random
from typing import NamedTuple

import numpy as np

from dryfit.catalog.columns import Mask
from dryfit.catalog.volume_limits import awaits_driver
from dryfit.model import labels
from dryfit.model.node_groups import capacity_type_of
from dryfit.model.settings import Interruption, Outage, ZoneLoss
from dryfit.packing.launch import LaunchRequest
from dryfit.packing.offers import Offering, offerings_hit, offerings_in
from dryfit.packing.rules import NO_LIMIT
from dryfit.simulation.account import Account
from dryfit.simulation.beliefs import Beliefs
from dryfit.simulation.clock import Turn
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.hardware import Hardware
from dryfit.simulation.instances import Instance, TerminationReason
from dryfit.simulation.journal import Happening
from dryfit.simulation.limits import Limit, Subnet
from dryfit.simulation.termination import Terminator

INTERRUPTION_NOTICE_S = 120


class Answer(NamedTuple):
    """EC2's answer to one launch request."""

    offering: Offering | None
    failed: list[Offering]  # for Karpenter to avoid
    limits: tuple[Limit, ...] = ()  # of the account, that refused an offering
    is_repeat: bool = False  # the account refused everything, and nothing has happened since it last did


class Cloud:
    def __init__(self, cluster: Cluster, beliefs: Beliefs, terminator: Terminator, hardware: Hardware) -> None:
        self._cluster = cluster
        self._beliefs = beliefs
        self._terminator = terminator
        self._hardware = hardware
        # A stream for each use, so that one setting does not shift another's draws.
        self._choices = Random(f"spot choice {cluster.settings.seed}")
        self._lifetimes = Random(f"spot lifetime {cluster.settings.seed}")
        self._victims = Random(f"spot victims {cluster.settings.seed}")
        self._unavailable = offerings_hit((), cluster.catalog, cluster.market)
        self._account = Account(cluster)
        self._last_refusal: object = None
        cluster.node_launched.listen(self._on_launched)
        for event in cluster.settings.events:
            if isinstance(event, Outage):
                self._schedule_outage(event)
            elif isinstance(event, ZoneLoss):
                self._schedule_outage(event.outage)
                cluster.clock.at(event.at_s, Turn.CLOUD, partial(self._lose_zone, event.zone))
            elif isinstance(event, Interruption):
                cluster.clock.at(event.at_s, Turn.CLOUD, partial(self._interrupt_some, event))

    def fulfil(self, request: LaunchRequest) -> Answer:
        if not self._account.limits:
            return Answer(*self._choose(request, self._unavailable))
        cluster, refusals = self._cluster, self._account.refusals()
        refused = np.any(list(refusals.values()), axis=0)
        sent = (request.sent, slice(None), request.capacity_type_index)
        limits = tuple(limit for limit, mask in refusals.items() if mask[sent][request.is_sent].any())
        if limits and (refused | self._unavailable)[sent][request.is_sent].all():
            # Karpenter finds out the rest in its next few passes, 60 types at a time. Those are not played.
            changes = len(cluster.pods), len(cluster.instances), len(cluster.live), len(cluster.closed)
            state = refused.tobytes(), self._unavailable.tobytes(), id(cluster.scenario), changes
            is_repeat, self._last_refusal = state == self._last_refusal, state
            return Answer(None, [*request.offerings(), *offerings_in(refused)], limits, is_repeat)
        offering, failed = self._choose(request, refused | self._unavailable)
        limits = tuple(limit for limit in limits if any(refusals[limit][each] for each in failed))
        whole_zones = [each for limit in limits if isinstance(limit, Subnet) for each in offerings_in(refusals[limit])]
        return Answer(offering, failed + whole_zones, limits)

    def _choose(self, request: LaunchRequest, unavailable: Mask) -> tuple[Offering | None, list[Offering]]:
        """The offering that is launched, and those that were tried before it and had no capacity."""
        cluster = self._cluster
        is_spot = cluster.market.capacity_types[request.capacity_type_index] == labels.SPOT
        at_random = is_spot and cluster.settings.spot.choice == "Seeded"
        if not at_random and not unavailable[request.cheapest]:
            return request.cheapest, []
        offerings = request.offerings()
        if at_random:
            self._choices.shuffle(offerings)
        for position, offering in enumerate(offerings):
            if not unavailable[offering]:
                return offering, offerings[:position]
        return None, offerings

    def _schedule_outage(self, outage: Outage) -> None:
        clock = self._cluster.clock
        clock.at(outage.at_s, Turn.SCRIPT, partial(self._update_outages, Happening.OUTAGE_BEGAN, outage))
        if outage.until_s is not None:
            clock.at(outage.until_s, Turn.SCRIPT, partial(self._update_outages, Happening.OUTAGE_ENDED, outage))

    def _update_outages(self, change: Happening, outage: Outage) -> None:
        cluster = self._cluster
        active = cluster.settings.outages_at(cluster.clock.now_s)
        self._unavailable = offerings_hit(active, cluster.catalog, cluster.market)
        cluster.note(change, ", ".join((*outage.capacity_types, *outage.instance_types, *outage.zones)) or "everything")
        if self._last_refusal:
            cluster.touch()  # the provisioner may have stopped retrying

    def _on_launched(self, instance: Instance) -> None:
        clock, settings = self._cluster.clock, self._cluster.settings
        tainted_s = settings.nodes.csi_driver_startup_s if awaits_driver(instance.pool_spec) else 0
        clock.at(clock.now_s + settings.nodes.startup_s + tainted_s, Turn.CLOUD, partial(self._boot, instance))
        if capacity_type_of(instance.labels) == labels.SPOT and settings.spot.interruptions_per_node_hour:
            life_s = round(3600 * self._lifetimes.expovariate(settings.spot.interruptions_per_node_hour)) + 1
            clock.at(clock.now_s + life_s, Turn.CLOUD, partial(self._interrupt, instance))

    def _boot(self, instance: Instance) -> None:
        if instance.terminated_s < inf:
            return
        cluster = self._cluster
        capacity, allocatable, volume_slots = self._hardware.report(instance)
        unlimited_s = 0 if awaits_driver(instance.pool_spec) else cluster.settings.nodes.csi_driver_startup_s
        cluster.register(instance, capacity, allocatable, NO_LIMIT if unlimited_s else volume_slots)
        if unlimited_s:
            report_limit = partial(cluster.limit_volumes, instance, volume_slots)
            cluster.clock.at(cluster.clock.now_s + unlimited_s, Turn.CLOUD, report_limit)

    def _lose_zone(self, zone: str) -> None:
        lost = [instance for instance in self._cluster.live if instance.labels[labels.ZONE] == zone]
        self._cluster.note(Happening.ZONE_LOST, zone, f"nodes lost: {len(lost)}")
        for instance in lost:
            self._cluster.close(instance, TerminationReason.ZONE_LOST)
        for instance in lost:
            self._cluster.terminate(instance, TerminationReason.ZONE_LOST)

    def _interrupt_some(self, event: Interruption) -> None:
        exposed = [
            instance
            for instance in self._cluster.live
            if capacity_type_of(instance.labels) == labels.SPOT
            and instance.termination_reason is not TerminationReason.INTERRUPTED
            and event.matches(instance.labels, instance.pool)
        ]
        count = min(len(exposed), event.nodes.of(len(exposed), round_up=True))
        for instance in self._victims.sample(exposed, count):
            self._interrupt(instance)

    def _interrupt(self, instance: Instance) -> None:
        """Karpenter hears the notice, avoids the offering and drains the node at once."""
        cluster = self._cluster
        if instance.terminated_s < inf:
            return
        cluster.note(Happening.INTERRUPTION, instance.name, instance.labels[labels.INSTANCE_TYPE])
        self._beliefs.avoid([instance.launch.offering])
        self._terminator.drain(instance, TerminationReason.INTERRUPTED)
        cluster.clock.at(cluster.clock.now_s + INTERRUPTION_NOTICE_S, Turn.CLOUD, partial(self._reclaim, instance))

    def _reclaim(self, instance: Instance) -> None:
        if instance.terminated_s == inf:
            self._cluster.terminate(instance, TerminationReason.INTERRUPTED)
