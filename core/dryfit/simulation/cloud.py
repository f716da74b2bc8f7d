"""EC2: what can really be launched, how long it takes to start, and what it takes away."""

from functools import partial
from math import inf
from random import Random

from dryfit.catalog.volume_limits import awaits_driver
from dryfit.model import labels
from dryfit.model.settings import Interruption, Outage, ZoneLoss, matches_any
from dryfit.packing.fleet import NO_LIMIT
from dryfit.packing.launch import LaunchRequest
from dryfit.packing.offers import Offering, offerings_hit
from dryfit.simulation.beliefs import Beliefs
from dryfit.simulation.clock import Turn
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.hardware import Hardware
from dryfit.simulation.instances import Death, Instance
from dryfit.simulation.journal import Happening
from dryfit.simulation.termination import Terminator

INTERRUPTION_NOTICE_S = 120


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
        cluster.node_launched.listen(self._on_launched)
        for event in cluster.settings.events:
            if isinstance(event, Outage):
                self._schedule_outage(event)
            elif isinstance(event, ZoneLoss):
                self._schedule_outage(event.outage)
                cluster.clock.at(event.at_s, Turn.CLOUD, partial(self._lose_zone, event.zone))
            elif isinstance(event, Interruption):
                cluster.clock.at(event.at_s, Turn.CLOUD, partial(self._interrupt_some, event))

    def fulfil(self, request: LaunchRequest) -> tuple[Offering | None, list[Offering]]:
        """The offering that is launched, and those that were tried before it and had no capacity."""
        cluster = self._cluster
        is_spot = cluster.market.capacity_types[request.capacity_type_index] == labels.SPOT
        at_random = is_spot and cluster.settings.spot.choice == "Seeded"
        if not at_random and not self._unavailable[request.cheapest]:
            return request.cheapest, []
        offerings = request.offerings()
        if at_random:
            self._choices.shuffle(offerings)
        for position, offering in enumerate(offerings):
            if not self._unavailable[offering]:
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

    def _on_launched(self, instance: Instance) -> None:
        clock, settings = self._cluster.clock, self._cluster.settings
        tainted_s = settings.nodes.csi_driver_startup_s if awaits_driver(instance.pool_spec) else 0
        clock.at(clock.now_s + settings.nodes.startup_s + tainted_s, Turn.CLOUD, partial(self._boot, instance))
        if instance.labels[labels.CAPACITY_TYPE] == labels.SPOT and settings.spot.interruptions_per_node_hour:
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
            self._cluster.close(instance, Death.ZONE_LOST)
        for instance in lost:
            self._cluster.terminate(instance, Death.ZONE_LOST)

    def _interrupt_some(self, event: Interruption) -> None:
        exposed = [
            instance
            for instance in self._cluster.live
            if instance.labels[labels.CAPACITY_TYPE] == labels.SPOT
            and instance.death is not Death.INTERRUPTED
            and matches_any(instance.labels[labels.INSTANCE_TYPE], event.instance_types)
            and matches_any(instance.labels[labels.ZONE], event.zones)
            and matches_any(instance.pool, event.node_pools)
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
        self._terminator.drain(instance, Death.INTERRUPTED)
        cluster.clock.at(cluster.clock.now_s + INTERRUPTION_NOTICE_S, Turn.CLOUD, partial(self._reclaim, instance))

    def _reclaim(self, instance: Instance) -> None:
        if instance.terminated_s == inf:
            self._cluster.terminate(instance, Death.INTERRUPTED)
