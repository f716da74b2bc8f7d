"""The embedded catalog's two Parquet files: a row per instance type, and a row per zone with its prices."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dryfit.catalog.assembly import TypeColumns, Zone, assemble
from dryfit.catalog.columns import CAPACITY_TYPES, Catalog

_TYPES_FILE = "instance-types.parquet"
_ZONES_FILE = "zones.parquet"
_PRICE_DATE = b"price_date"


def write_parquet(folder: Path, columns: TypeColumns, zones: Sequence[Zone], price_date: str) -> None:
    zone_table = pa.table(
        {
            "region": [zone.region for zone in zones],
            "zone": [zone.name for zone in zones],
            "zone_id": [zone.zone_id for zone in zones],
            "usd_per_hour": [zone.usd_per_hour.ravel() for zone in zones],
        },
        metadata={_PRICE_DATE: price_date},
    )
    pq.write_table(pa.table(columns), folder / _TYPES_FILE, compression="zstd")
    pq.write_table(zone_table, folder / _ZONES_FILE, compression="zstd", use_dictionary=False)


def read_parquet(folder: Path) -> Catalog:
    # pq.read_table and to_numpy would import pandas, which takes longer than all the rest.
    with pq.ParquetFile(folder / _TYPES_FILE) as types_file, pq.ParquetFile(folder / _ZONES_FILE) as zones_file:
        types, zones = types_file.read(use_threads=False), zones_file.read(use_threads=False)
    prices = np.concatenate([np.from_dlpack(chunk.flatten()) for chunk in zones["usd_per_hour"].chunks])
    by_zone = prices.reshape(len(zones), len(types), len(CAPACITY_TYPES))
    places = (zones[column].to_pylist() for column in ("region", "zone", "zone_id"))
    return assemble(
        types.to_pydict(),
        map(Zone._make, zip(*places, by_zone, strict=True)),
        zones.schema.metadata[_PRICE_DATE].decode(),
    )
