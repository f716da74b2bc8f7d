"""Warnings about names and values that match nothing in the catalog."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from math import isinf
from typing import NamedTuple

from dryfit.catalog.ami_families import AMI_TRAITS
from dryfit.catalog.columns import CAPACITY_TYPES, Catalog, Market
from dryfit.model import labels
from dryfit.model.base import Source
from dryfit.model.pods import PREFERRED, REQUIRED
from dryfit.model.pools import NodePool
from dryfit.model.problems import Problem
from dryfit.model.scenario import Scenario
from dryfit.model.selectors import Expression
from dryfit.model.settings import Event, Interruption, Outage, Settings, ZoneLoss
from dryfit.model.spelling import did_you_mean
from dryfit.model.workloads import Workload, pod_spec_path

_MOST_VALUES_LISTED = 8
_MOST_GUESSES = 25
_OTHER_NAMES = {"x86_64": "amd64", "x86-64": "amd64", "x86": "amd64", "x64": "amd64", "aarch64": "arm64"}


class _Mismatch(NamedTuple):
    cause: str
    fix: str


def catalog_warnings(scenario: Scenario, catalog: Catalog) -> list[Problem]:
    """Raises InputError if the catalog lacks the scenario's region."""
    settings = scenario.settings
    vocabulary = _Vocabulary(catalog, catalog.market(settings.region, settings.zones))
    owner = f"Scenario {settings.name}".strip()
    problems = [_problem(settings.source, owner, field, found) for field, found in _in_settings(settings, vocabulary)]
    for item in (*scenario.pools, *scenario.workloads, *scenario.daemon_sets, *settings.applied()):
        if isinstance(item, NodePool):
            owner, expressions = f"NodePool {item.name}", _pool_expressions(item)
        elif isinstance(item, Workload):
            owner, expressions = item.title, _workload_expressions(item)
        else:
            continue
        for field, expression in expressions:
            problems += [_problem(item.source, owner, field, found) for found in vocabulary.check(expression)]
    return problems


def _problem(source: Source, owner: str, field: str, mismatch: _Mismatch) -> Problem:
    return Problem(file=source.file, line=source.line, object=owner, field=field, **mismatch._asdict())


class _Vocabulary:
    """The values that each well-known label can take. Workloads repeat their selectors, so verdicts are kept."""

    def __init__(self, catalog: Catalog, market: Market) -> None:
        self.market = market
        self.type_index = catalog.index
        self.region = catalog.markets[market.region]
        self.values: dict[str, Sequence[str]] = {key: column.values for key, column in catalog.labels.items()} | {
            labels.OS: ("linux", "windows"),
            labels.WINDOWS_BUILD: [traits.windows_build for traits in AMI_TRAITS.values() if traits.windows_build],
            labels.CAPACITY_TYPE: (*CAPACITY_TYPES, labels.RESERVED),
            labels.INSTANCE_TENANCY: labels.TENANCIES,
            labels.REGION: (market.region,),
            labels.ZONE: market.zones,
            labels.ZONE_ID: market.zone_ids,
        }
        self._verdicts: dict[Expression, list[_Mismatch]] = {}
        self._fixes: dict[tuple[str, str], str] = {}

    def check(self, expression: Expression) -> list[_Mismatch]:
        key = labels.stable_key(expression.key)
        if key not in self.values:
            return []
        if expression not in self._verdicts:
            self._verdicts[expression] = list(self._mismatches(key, expression))
        return self._verdicts[expression]

    def _mismatches(self, key: str, expression: Expression) -> Iterator[_Mismatch]:
        known = self.values[key]
        if expression.operator not in ("In", "NotIn"):
            yield from _unmet_bound(expression, known)
            return
        in_region = {labels.ZONE: self.region.zones, labels.ZONE_ID: self.region.zone_ids}.get(key, ())
        for value in dict.fromkeys(expression.values):
            if value in known:
                continue
            if value not in in_region:
                fix = "wildcards do not work here: list each value" if "*" in value else self.fix(key, value)
                yield _Mismatch(f"{expression.key} {value!r} matches nothing in the catalog", fix)
            elif expression.operator == "In":
                cause = f"{expression.key} {value!r} is not among the scenario's zones ({', '.join(known)})"
                yield _Mismatch(cause, f"add {self.region.zones[in_region.index(value)]} to the Scenario's spec.zones")

    def fix(self, key: str, value: str) -> str:
        if (key, value) not in self._fixes:
            self._fixes[key, value] = self._guess_fix(key, value)
        return self._fixes[key, value]

    def _guess_fix(self, key: str, value: str) -> str:
        known, parts = self.values[key], value.replace(",", " ").split()
        if len(parts) > 1 and any(part in known for part in parts):
            return f"give each value its own entry: [{', '.join(parts)}]"
        if not value.isdecimal() and (owners := [other for other, values in self.values.items() if value in values]):
            return f"it is a value of {owners[0]}"
        if key in (labels.ZONE, labels.ZONE_ID, labels.REGION):
            return f"the scenario has {', '.join(known) or 'no zone'}; set a Scenario's spec.region or spec.zones"
        # Searching all the types for a likeness takes milliseconds, which thousands of different typos would add up.
        return _nearest(value, known) if len(self._fixes) < _MOST_GUESSES else ""


def _unmet_bound(expression: Expression, known: Sequence[str]) -> Iterator[_Mismatch]:
    if len(expression.values) != 1 or not expression.values[0].isdecimal():
        return
    bound, numbers = float(expression.values[0]), [int(value) for value in known if value.isdecimal()]
    if not numbers:
        yield _Mismatch(f"{expression} matches nothing: this label's values are not numbers", "use In or NotIn")
        return
    low, high = min(numbers), max(numbers)
    is_met = {"Gt": high > bound, "Gte": high >= bound, "Lt": low < bound, "Lte": low <= bound}
    if not is_met.get(expression.operator, True):
        unit = " MiB" if expression.key.endswith("memory") else ""
        yield _Mismatch(f"{expression} matches nothing in the catalog", f"its values run from {low} to {high}{unit}")


def _nearest(value: str, known: Sequence[str]) -> str:
    if value.isdecimal() and (numbers := [number for number in known if number.isdecimal()]):
        return f"the nearest value is {min(numbers, key=lambda number: abs(float(number) - float(value)))}"
    listed = f"use one of {', '.join(filter(None, known))}" if len(known) <= _MOST_VALUES_LISTED else ""
    return did_you_mean(_OTHER_NAMES.get(value.lower(), value), known) or listed


def _in_settings(settings: Settings, vocabulary: _Vocabulary) -> Iterator[tuple[str, _Mismatch]]:
    for position, zone in enumerate(settings.zones):
        yield from _unknown_zone(f"spec.zones[{position}]", zone, vocabulary)
    for position, measured in enumerate(settings.nodes.measured_memory):
        field = f"spec.nodes.measuredMemory[{position}].instanceType"
        yield from _unknown_type(field, measured.instance_type, vocabulary)
    yield from _in_account(settings, vocabulary)
    for event in settings.events:
        yield from _in_event(event, vocabulary)


def _in_account(settings: Settings, vocabulary: _Vocabulary) -> Iterator[tuple[str, _Mismatch]]:
    """A price list may cover the whole region. A reservation counts only in the scenario's zones."""
    for position, price in enumerate(settings.billing.prices):
        field = f"spec.billing.prices[{position}]"
        yield from _unknown_type(f"{field}.instanceType", price.instance_type, vocabulary)
        if price.zone:
            yield from _unknown_zone(f"{field}.zone", price.zone, vocabulary)
    for position, discount in enumerate(settings.billing.discounts):
        for glob, fix in _unmatched_globs(labels.INSTANCE_TYPE, discount.instance_types, vocabulary):
            cause = f"{glob!r} matches no instance type, so it discounts nothing"
            yield f"spec.billing.discounts[{position}].instanceTypes", _Mismatch(cause, fix)
    for zone in settings.account.free_ips:
        yield from _unknown_zone(f"spec.account.freeIPs.{zone}", zone, vocabulary)
    for position, reservation in enumerate(settings.reservations):
        field, name, zone = f"spec.capacityReservations[{position}]", reservation.instance_type, reservation.zone
        yield from _unknown_type(f"{field}.instanceType", name, vocabulary)
        yield from _unknown_zone(f"{field}.zone", zone, vocabulary)
        market, left_out = vocabulary.market, "so the reservation is neither used nor billed"
        if zone in vocabulary.region.zones and zone not in market.zones:
            cause = f"{zone} is not among the scenario's zones, {left_out}"
            yield f"{field}.zone", _Mismatch(cause, f"add {zone} to the Scenario's spec.zones")
        elif zone in market.zones and name in vocabulary.type_index:
            offering = vocabulary.type_index[name], market.zones.index(zone), CAPACITY_TYPES.index(labels.ON_DEMAND)
            if isinf(market.usd_per_hour[offering]):
                cause = f"the catalog does not offer {name} in {zone}, {left_out}"
                yield f"{field}.zone", _Mismatch(cause, "use your account's zones, from `dryfit catalog refresh`")


def _unknown_type(field: str, name: str, vocabulary: _Vocabulary) -> Iterator[tuple[str, _Mismatch]]:
    if name not in vocabulary.type_index:
        yield field, _Mismatch(f"the catalog has no instance type {name!r}", vocabulary.fix(labels.INSTANCE_TYPE, name))


def _unknown_zone(field: str, zone: str, vocabulary: _Vocabulary) -> Iterator[tuple[str, _Mismatch]]:
    if zone not in (region := vocabulary.region).zones:
        cause = f"{region.region} has no zone {zone!r}, so it is left out"
        yield field, _Mismatch(cause, f"use any of {', '.join(region.zones)}")


def _unmatched_globs(key: str, globs: Sequence[str], vocabulary: _Vocabulary) -> Iterator[tuple[str, str]]:
    """Each with its fix."""
    known = vocabulary.values[key]
    for glob in globs:
        if not any(fnmatchcase(value, glob) for value in known):
            is_family = any(value.startswith(f"{glob}.") for value in known)
            yield glob, f"did you mean {glob}.*?" if is_family else vocabulary.fix(key, glob)


def _in_event(event: Event, vocabulary: _Vocabulary) -> Iterator[tuple[str, _Mismatch]]:
    what, fields = _globs_of(event)
    for field, key, globs in fields:
        for glob, fix in _unmatched_globs(key, globs, vocabulary):
            cause = f"{glob!r} matches nothing, so the {what} at {event.at_s:.0f}s leaves it out"
            yield f"spec.events[].{field}", _Mismatch(cause, fix)


def _globs_of(event: Event) -> tuple[str, list[tuple[str, str, Sequence[str]]]]:
    """What the event is called, and for each of its fields that name offerings, the label and the globs."""
    if isinstance(event, ZoneLoss):
        return "outage", [("loseZone", labels.ZONE, [event.zone])]
    if isinstance(event, Interruption):
        return "interruption", [
            ("interrupt.instanceTypes", labels.INSTANCE_TYPE, event.instance_types),
            ("interrupt.zones", labels.ZONE, event.zones),
        ]
    if isinstance(event, Outage):
        return "outage", [
            ("unavailable.instanceTypes", labels.INSTANCE_TYPE, event.instance_types),
            ("unavailable.zones", labels.ZONE, event.zones),
            ("unavailable.capacityTypes", labels.CAPACITY_TYPE, event.capacity_types),
        ]
    return "", []


def _pool_expressions(pool: NodePool) -> Iterator[tuple[str, Expression]]:
    yield from _listed("spec.template.spec.requirements", pool.requirements)
    yield from _mapped("spec.template.metadata.labels", pool.labels)


def _workload_expressions(workload: Workload) -> Iterator[tuple[str, Expression]]:
    spec, template = ".".join(map(str, pod_spec_path(workload.kind))), workload.template
    yield from _mapped(f"{spec}.nodeSelector", template.node_selector)
    for position, term in enumerate(template.required_node_terms):
        terms = f"{spec}.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms"
        yield from _listed(f"{terms}[{position}].matchExpressions", term)
    for position, preference in enumerate(template.preferred_node_terms):
        terms = f"{spec}.affinity.nodeAffinity.{PREFERRED}"
        yield from _listed(f"{terms}[{position}].preference.matchExpressions", preference.expressions)


def _listed(field: str, expressions: Iterable[Expression]) -> Iterator[tuple[str, Expression]]:
    return ((f"{field}[{position}].values", expression) for position, expression in enumerate(expressions))


def _mapped(field: str, values: Mapping[str, str]) -> Iterator[tuple[str, Expression]]:
    return ((field, Expression(key=key, operator="In", values=(value,))) for key, value in values.items())
