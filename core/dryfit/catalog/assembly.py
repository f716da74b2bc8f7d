"""From plain columns and offerings to a Catalog."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dryfit.catalog.columns import CAPACITY_TYPES, Catalog, Floats, LabelColumn, Market
from dryfit.catalog.ec2 import DEVICE_PREFIX, LABEL_PREFIX, Row

TypeColumns = Mapping[str, Sequence[Any]]


class Zone(NamedTuple):
    region: str
    name: str
    zone_id: str
    usd_per_hour: Floats  # [type, capacity type]


def no_offerings(type_count: int) -> Floats:
    return np.full((type_count, len(CAPACITY_TYPES)), np.inf)


def to_columns(rows: Iterable[Row]) -> TypeColumns:
    ordered = sorted(rows, key=lambda row: str(row["name"]))
    return {key: [row[key] for row in ordered] for key in ordered[0]}


def assemble(columns: TypeColumns, zones: Iterable[Zone], price_date: str) -> Catalog:
    def behind(prefix: str) -> TypeColumns:
        return {key.removeprefix(prefix): values for key, values in columns.items() if key.startswith(prefix)}

    hardware = {
        key: _read_only(np.array(values))
        for key, values in columns.items()
        if key != "name" and not key.startswith((LABEL_PREFIX, DEVICE_PREFIX))
    }
    return Catalog(
        names=tuple(columns["name"]),
        price_date=price_date,
        markets=_markets(zones),
        labels={key: LabelColumn.encode(values) for key, values in behind(LABEL_PREFIX).items()},
        devices={resource: _read_only(np.array(counts)) for resource, counts in behind(DEVICE_PREFIX).items()},
        **hardware,
    )


def _markets(zones: Iterable[Zone]) -> dict[str, Market]:
    by_region = defaultdict(list)
    for zone in sorted(zones, key=lambda zone: zone.name):
        by_region[zone.region].append(zone)
    return {
        region: Market(
            region=region,
            zones=tuple(zone.name for zone in members),
            zone_ids=tuple(zone.zone_id for zone in members),
            usd_per_hour=_read_only(np.stack([zone.usd_per_hour for zone in members], axis=1)),
        )
        for region, members in by_region.items()
    }


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.flags.writeable = False
    return array
