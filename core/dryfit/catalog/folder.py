"""A catalog that the user supplies: a DescribeInstanceTypes reply and a CSV of offerings."""

import codecs
import csv
import gzip
import io
import json
import math
import re
import zlib
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import NamedTuple

from dryfit.catalog.assembly import TypeColumns, Zone, assemble, no_offerings, to_columns
from dryfit.catalog.columns import CAPACITY_TYPES, Catalog
from dryfit.catalog.ec2 import Row, architecture, to_row
from dryfit.model.problems import InputError, input_error

TYPES_FILE = "instance-types.json"
OFFERINGS_FILE = "offerings.csv"
DATE_FILE = "price-date.txt"
_LAYOUT = f"a catalog folder holds {TYPES_FILE} (or {TYPES_FILE}.gz) and {OFFERINGS_FILE}"
_REGION_OF_ZONE = re.compile(r"[a-z]+(?:-[a-z]+)+-[0-9]+")  # Local Zones too: us-west-2-lax-1a
_GZIP_MAGIC = b"\x1f\x8b"


class OfferingRow(NamedTuple):
    instance_type: str
    zone: str
    zone_id: str
    capacity_type: str
    usd_per_hour: float


def read_folder(folder: Path) -> Catalog:
    if not folder.is_dir():
        raise _error(folder, "no such folder", fix=_LAYOUT)
    compressed = folder / f"{TYPES_FILE}.gz"
    columns = _read_types(compressed if compressed.exists() else folder / TYPES_FILE)
    zones = _read_zones(folder / OFFERINGS_FILE, {name: position for position, name in enumerate(columns["name"])})
    return assemble(columns, zones, price_date=_read_date(folder / DATE_FILE))


def _read_date(path: Path) -> str:
    if not path.exists():
        return "an unknown date (your own catalog)"
    text = _read_text(path).strip()
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise _error(path, "holds no date", fix="write it as 2026-08-31, or delete the file") from None
    return f"{day.day} {day:%B %Y}"


def _error(path: Path, cause: str, *, line: int = 0, field: str = "", fix: str = "") -> InputError:
    return input_error(cause, fix, file=str(path), line=line, field=field)


def _read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if data.startswith(_GZIP_MAGIC) else data
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except FileNotFoundError:
        raise _error(path, "no such file", fix=_LAYOUT) from None
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise _error(path, f"cannot be read: {error}") from None


def _read_types(path: Path) -> TypeColumns:
    fix = "save the output of `aws ec2 describe-instance-types --output json`"
    try:
        reply = json.loads(_read_text(path))
    except json.JSONDecodeError as error:
        raise _error(path, f"not JSON: {error.msg}", line=error.lineno, fix=fix) from None
    descriptions = reply.get("InstanceTypes") if isinstance(reply, dict) else None
    rows: dict[str, Row] = {}
    for position, description in enumerate(descriptions if isinstance(descriptions, list) else ()):
        try:
            if architecture(description):
                rows[description["InstanceType"]] = to_row(description)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else f"not as EC2 describes a type ({error})"
            raise _error(path, cause, field=f"InstanceTypes[{position}]", fix=fix) from None
    if not rows:
        raise _error(path, "lists no x86_64 or arm64 instance type", field="InstanceTypes", fix=fix)
    return to_columns(rows.values())


def _read_zones(path: Path, index: Mapping[str, int]) -> list[Zone]:
    zones: dict[str, Zone] = {}
    for line, (instance_type, zone, zone_id, capacity_type, price) in _offering_rows(path):
        if capacity_type not in CAPACITY_TYPES:
            raise _error(path, f"{capacity_type!r} is neither on-demand nor spot", line=line, field="capacity_type")
        if not _is_price(price):
            raise _error(path, f"{price!r} is not a price", line=line, field="usd_per_hour", fix="write it as 0.096")
        if zone not in zones:
            if not (region := _REGION_OF_ZONE.match(zone)):
                raise _error(path, f"{zone!r} is not a zone's name, such as us-east-1a", line=line, field="zone")
            zones[zone] = Zone(region[0], zone, zone_id, no_offerings(len(index)))
        # Price lists also hold types that Karpenter never lists.
        if instance_type in index:
            prices, cell = zones[zone].usd_per_hour, (index[instance_type], CAPACITY_TYPES.index(capacity_type))
            if prices[cell] not in (math.inf, float(price)):
                cause = f"{capacity_type} {instance_type} in {zone} already has the price {prices[cell]}"
                raise _error(path, cause, line=line, fix="keep one row for each offering")
            prices[cell] = float(price)
    if all(zone.usd_per_hour.min() == math.inf for zone in zones.values()):
        raise _error(path, f"prices none of the types in {TYPES_FILE}")
    return list(zones.values())


def _offering_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number, and its cells in the order of OfferingRow._fields."""
    text = _read_text(path)
    separator = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows = (row for row in reader if "".join(row).strip())
    try:
        header = [cell.strip().lower() for cell in next(rows, [])]
        if missing := [column for column in OfferingRow._fields if column not in header]:
            fix = f"start the file with {','.join(OfferingRow._fields)}"
            raise _error(path, f"no column named {', '.join(missing)}", line=1, fix=fix)
        positions = [header.index(column) for column in OfferingRow._fields]
        for row in rows:
            if len(row) <= max(positions) or any(row[len(header) :]):
                raise _error(path, f"{len(row)} cells where the header has {len(header)}", line=reader.line_num)
            yield reader.line_num, [row[position].strip() for position in positions]
    except csv.Error as error:
        raise _error(path, f"not CSV: {error}", line=reader.line_num) from None


def _is_price(text: str) -> bool:
    try:
        return 0 <= float(text) < math.inf
    except ValueError:
        return False
