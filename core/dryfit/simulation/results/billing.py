"""The bill. Its rules and rates are in docs/billing.md."""

from dataclasses import dataclass
from math import inf

import numpy as np

from dryfit.catalog import Catalog
from dryfit.catalog.ami_families import AMI_TRAITS
from dryfit.catalog.columns import CAPACITY_TYPES, Floats
from dryfit.model import labels
from dryfit.model.node_classes import NodeClass
from dryfit.model.quantities import GIB
from dryfit.model.state import HOURS_PER_MONTH
from dryfit.simulation.results.log import HOUR_S, Log
from dryfit.simulation.results.steps import Spans

MINIMUM_BILLED_S = 60
_RATE_REGION = "us-east-1"
_USD_PER_GIB_MONTH = {"gp3": 0.08, "gp2": 0.10}
# Storage alone: provisioned IOPS and throughput are not billed.
_ESTIMATED_USD_PER_GIB_MONTH = {"io1": 0.125, "io2": 0.125, "st1": 0.045, "sc1": 0.015, "standard": 0.05}
_BOTTLEROCKET_OS_VOLUME = {"/dev/xvda": (4 * GIB, "gp3")}

Disk = tuple[int, str]  # bytes, volume type


@dataclass(frozen=True, eq=False)
class Line:
    """One line of the bill, with an item in each column for every thing billed."""

    name: str
    spans: Spans
    usd_per_hour: Floats
    used_s: Floats
    billed_s: Floats
    is_estimate: bool = False

    @property
    def usd(self) -> Floats:
        return self.usd_per_hour * self.billed_s / HOUR_S

    @property
    def rounding_usd(self) -> Floats:
        """For time that is billed and not used."""
        return self.usd_per_hour * (self.billed_s - self.used_s) / HOUR_S


class Bill:
    def __init__(self, log: Log) -> None:
        self._end_s = log.end_s
        self._region = log.scenario.settings.region
        self._factor = _region_factor(log.catalog, self._region)
        billing, volumes = log.scenario.settings.billing, log.journal.volumes
        has_spot = any(each.labels[labels.CAPACITY_TYPE] == labels.SPOT for each in log.instances)
        prices = log.instance_column("launch.usd_per_hour")
        self.instances = self._by_the_second("instances", log.lives, prices, is_estimate=has_spot)
        self.root_volumes = self._volumes("root_volumes", log.lives, [_disks(i.node_class) for i in log.instances])
        claims = Spans(np.array([v.created_s for v in volumes]), np.array([v.deleted_s for v in volumes]))
        claimed = self._volumes("claimed_volumes", claims, [[(v.size_bytes, v.volume_type)] for v in volumes])
        always, whole_s = Spans(np.zeros(1), np.full(1, inf)), np.full(1, log.end_s)
        control_plane = Line("control_plane", always, np.full(1, billing.control_plane_usd_per_hour), whole_s, whole_s)
        lived_s, fees = self.instances.used_s, np.full(len(prices), billing.node_fee_usd_per_hour)
        # Rounded first, so that a whole hour between two fractional times does not begin another.
        begun_hours = np.maximum(1, np.ceil(np.round(lived_s / HOUR_S, 9)))
        self.node_fees = Line("node_fees", log.lives, fees, lived_s, begun_hours * HOUR_S)
        self.lines = (self.instances, self.root_volumes, claimed, control_plane, self.node_fees)

    def _by_the_second(self, name: str, spans: Spans, usd_per_hour: Floats, *, is_estimate: bool) -> Line:
        used_s = spans.lengths_s(self._end_s)
        return Line(name, spans, usd_per_hour, used_s, np.maximum(used_s, MINIMUM_BILLED_S), is_estimate)

    def _volumes(self, name: str, spans: Spans, disks_by_item: list[list[Disk]]) -> Line:
        usd_per_month = np.array([sum(_usd_per_month(*disk) for disk in disks) for disks in disks_by_item], dtype=float)
        types = {volume_type for disks in disks_by_item for _, volume_type in disks}
        is_estimate = bool(types) and (self._region != _RATE_REGION or not types <= _USD_PER_GIB_MONTH.keys())
        return self._by_the_second(name, spans, usd_per_month * self._factor / HOURS_PER_MONTH, is_estimate=is_estimate)


def _usd_per_month(size_bytes: int, volume_type: str) -> float:
    """EBS sells whole GiB. An unknown type is priced as gp3."""
    estimate = _ESTIMATED_USD_PER_GIB_MONTH.get(volume_type, _USD_PER_GIB_MONTH["gp3"])
    return -(-size_bytes // GIB) * _USD_PER_GIB_MONTH.get(volume_type, estimate)


def _disks(node_class: NodeClass) -> list[Disk]:
    """A node's volumes: its mappings, and those of its AMI family that no mapping replaces."""
    traits, devices = AMI_TRAITS[node_class.ami_family], node_class.block_devices
    default = (traits.default_disk_bytes, "gp3")
    data_device = traits.data_device or (devices[0].device_name if devices else "")
    disks = {**(_BOTTLEROCKET_OS_VOLUME if node_class.ami_family == "Bottlerocket" else {}), data_device: default}
    for device in devices:
        name = device.device_name or data_device
        disks[name] = (device.size_bytes or disks.get(name, default)[0], device.volume_type)
    return list(disks.values())


def _region_factor(catalog: Catalog, region: str) -> float:
    """How much dearer the region's on-demand instances are than those of the region that the rates are for."""
    if _RATE_REGION not in catalog.markets:
        return 1.0
    on_demand = CAPACITY_TYPES.index(labels.ON_DEMAND)
    here, there = (catalog.markets[name].usd_per_hour[:, :, on_demand].min(axis=1) for name in (region, _RATE_REGION))
    in_both = np.isfinite(here) & np.isfinite(there) & (there > 0)
    return round(float(np.median(here[in_both] / there[in_both])), 3) if in_both.any() else 1.0
