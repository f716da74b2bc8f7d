"""The Scenario document."""

import re
from fnmatch import fnmatchcase

from dryfit.formats.convert.common import quantity_of
from dryfit.formats.documents import Fields, Path
from dryfit.formats.report import Report, did_you_mean, shown
from dryfit.formats.schemas.labels import metadata, top_level
from dryfit.formats.schemas.node_classes import FAMILIES
from dryfit.formats.schemas.rules import unique
from dryfit.formats.schemas.scalars import COUNT, FLAG, TEXT, TEXTS, Choice, Number, Quantity, Seconds
from dryfit.formats.schemas.structure import ANY, Check, List, Object, Schema, mismatch
from dryfit.formats.yaml_scalars import as_text
from dryfit.model.labels import ON_DEMAND, RESERVED, SPOT
from dryfit.model.quantities import MIB


class _Version(Schema):
    def clean(self, value: object, path: Path, check: Check) -> str | None:
        match = re.fullmatch(r"v?([0-9]{1,3})(?:\.([0-9]{1,3})(?:\.[0-9]{1,3})?)?", as_text(value))
        if not match:
            mismatch('a Karpenter version such as "1.13"', value, path, check)
            return None
        if value == 1.1:
            check.warn(path, "without quotes, 1.10 and 1.1 are the same number; 1.1 is assumed", "put it in quotes")
        return f"{int(match[1])}.{int(match[2] or 0)}"


def _is_a_fraction(share: float, path: Path, report: Report) -> None:
    if share >= 1:
        report.error(path, f"{share} would leave no memory: this is a fraction", f"did you mean {share / 100:g}?")


def _is_node_memory(capacity: str, path: Path, report: Report) -> None:
    if quantity_of(capacity) < 64 * MIB:
        report.error(path, f"{capacity} is too little for a node", "give the unit, as in 1872664Ki")


def _is_capacity_type(pattern: str, path: Path, report: Report) -> None:
    known = (ON_DEMAND, SPOT, RESERVED)
    if not any(fnmatchcase(name, pattern) for name in known):
        report.warn(path, f"{shown(pattern)} matches none of {', '.join(known)}", did_you_mean(pattern, known))


def _does_one_thing(event: Fields, path: Path, report: Report) -> None:
    if len(event.keys() & _ACTIONS.keys()) != 1:
        report.error(
            path, f"an event needs exactly one of {', '.join(_ACTIONS)}", "for all offerings, write unavailable: {}"
        )
    elif "until" in event and "unavailable" not in event:
        report.error((*path, "until"), "only an outage has an end", "add a second event that undoes this one")
    elif "until" in event and event["until"] <= event["at"]:
        report.error((*path, "until"), "the outage ends before it has begun", "until counts from the start of the run")


def _has_steps(demand: Fields, path: Path, report: Report) -> None:
    if not demand["replicas"]:
        report.error((*path, "replicas"), "the list is empty", "give at least one count")


_KARPENTER = Object(
    {
        "version": _Version(),
        "vmMemoryOverheadPercent": Number(0, 100, whole=False).where(_is_a_fraction),
        "reservedENIs": COUNT,
        "minValuesPolicy": Choice("Strict BestEffort"),
        "preferencePolicy": Choice("Respect Ignore"),
        "spotToSpotConsolidation": FLAG,
        "discoveredCapacity": FLAG,
    }
)
_MEASURED_MEMORY = Object(
    {"instanceType": TEXT, "capacity": Quantity().where(_is_node_memory), "amiFamily": Choice(FAMILIES)},
    needed="instanceType capacity",
)
_NODES = Object(
    {
        "startupTime": Seconds(),
        "memory": Choice("Predicted Estimated"),
        "measuredMemory": List(_MEASURED_MEMORY).where(unique("instanceType", "amiFamily")),
        "attachedENIs": Number(1),
        "eniGrowth": FLAG,
    }
)
_DEMAND = Object(
    {"workload": TEXT, "every": Seconds(positive=True), "replicas": List(COUNT)}, needed="workload every replicas"
).where(_has_steps)
_ACTIONS: dict[str, Schema] = {
    "scale": Object({"workload": TEXT, "replicas": COUNT}, needed="workload replicas"),
    "unavailable": Object(
        {"instanceTypes": TEXTS, "zones": TEXTS, "capacityTypes": List(TEXT.where(_is_capacity_type))}
    ),
    "apply": ANY,  # read by the schema of its own kind
}
_EVENT = Object({"at": Seconds(), "until": Seconds()} | _ACTIONS, needed="at").where(_does_one_thing)
_SPEC = Object(
    {
        "region": TEXT,
        "zones": TEXTS.where(unique()),
        "duration": Seconds(positive=True),
        "seed": Number(0, 2**63),
        "demandNoise": Number(0, 10, whole=False),
        "karpenter": _KARPENTER,
        "nodes": _NODES,
        "demand": List(_DEMAND),
        "events": List(_EVENT),
    }
)

SCENARIO = top_level({"metadata": metadata(TEXT), "spec": _SPEC})
