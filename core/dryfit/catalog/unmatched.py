"""Warnings about names and values that match nothing in the catalog."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from math import isinf

from dryfit.catalog.columns import CAPACITY_TYPES, Catalog
from dryfit.catalog.vocabulary import Mismatch, Vocabulary
from dryfit.model import labels
from dryfit.model.base import Source
from dryfit.model.pods import PREFERRED, REQUIRED
from dryfit.model.pools import NodePool
from dryfit.model.problems import Problem
from dryfit.model.scenario import Scenario
from dryfit.model.selectors import Expression
from dryfit.model.settings import Event, Interruption, Outage, Settings, ZoneLoss
from dryfit.model.workloads import Workload, pod_spec_path


def catalog_warnings(scenario: Scenario, catalog: Catalog) -> list[Problem]:
    """Raises InputError if the catalog lacks the scenario's region."""
    settings = scenario.settings
    vocabulary = Vocabulary(catalog, catalog.market(settings.region, settings.zones))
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


def _problem(source: Source, owner: str, field: str, mismatch: Mismatch) -> Problem:
    return Problem(file=source.file, line=source.line, object=owner, field=field, **mismatch._asdict())


def _in_settings(settings: Settings, vocabulary: Vocabulary) -> Iterator[tuple[str, Mismatch]]:
    for position, zone in enumerate(settings.zones):
        yield from _unknown_zone(f"spec.zones[{position}]", zone, vocabulary)
    for position, measured in enumerate(settings.nodes.measured_memory):
        field = f"spec.nodes.measuredMemory[{position}].instanceType"
        yield from _unknown_type(field, measured.instance_type, vocabulary)
    yield from _in_account(settings, vocabulary)
    for event in settings.events:
        yield from _in_event(event, vocabulary)


def _in_account(settings: Settings, vocabulary: Vocabulary) -> Iterator[tuple[str, Mismatch]]:
    """A price list may cover the whole region. A reservation counts only in the scenario's zones."""
    for position, price in enumerate(settings.billing.prices):
        field = f"spec.billing.prices[{position}]"
        yield from _unknown_type(f"{field}.instanceType", price.instance_type, vocabulary)
        if price.zone:
            yield from _unknown_zone(f"{field}.zone", price.zone, vocabulary)
    for position, discount in enumerate(settings.billing.discounts):
        for glob, fix in _unmatched_globs(labels.INSTANCE_TYPE, discount.instance_types, vocabulary):
            cause = f"{glob!r} matches no instance type, so it discounts nothing"
            yield f"spec.billing.discounts[{position}].instanceTypes", Mismatch(cause, fix)
    for zone in settings.account.free_ips:
        yield from _unknown_zone(f"spec.account.freeIPs.{zone}", zone, vocabulary)
    for position, reservation in enumerate(settings.reservations):
        field, name, zone = f"spec.capacityReservations[{position}]", reservation.instance_type, reservation.zone
        yield from _unknown_type(f"{field}.instanceType", name, vocabulary)
        yield from _unknown_zone(f"{field}.zone", zone, vocabulary)
        market, left_out = vocabulary.market, "so the reservation is neither used nor billed"
        if zone in vocabulary.region.zones and zone not in market.zones:
            cause = f"{zone} is not among the scenario's zones, {left_out}"
            yield f"{field}.zone", Mismatch(cause, f"add {zone} to the Scenario's spec.zones")
        elif zone in market.zones and name in vocabulary.type_index:
            offering = vocabulary.type_index[name], market.zones.index(zone), CAPACITY_TYPES.index(labels.ON_DEMAND)
            if isinf(market.usd_per_hour[offering]):
                cause = f"the catalog does not offer {name} in {zone}, {left_out}"
                yield f"{field}.zone", Mismatch(cause, "use your account's zones, from `dryfit catalog refresh`")


def _unknown_type(field: str, name: str, vocabulary: Vocabulary) -> Iterator[tuple[str, Mismatch]]:
    if name not in vocabulary.type_index:
        yield field, Mismatch(f"the catalog has no instance type {name!r}", vocabulary.fix(labels.INSTANCE_TYPE, name))


def _unknown_zone(field: str, zone: str, vocabulary: Vocabulary) -> Iterator[tuple[str, Mismatch]]:
    if zone not in (region := vocabulary.region).zones:
        cause = f"{region.region} has no zone {zone!r}, so it is left out"
        yield field, Mismatch(cause, f"use any of {', '.join(region.zones)}")


def _unmatched_globs(key: str, globs: Sequence[str], vocabulary: Vocabulary) -> Iterator[tuple[str, str]]:
    """Each with its fix."""
    known = vocabulary.values[key]
    for glob in globs:
        if not any(fnmatchcase(value, glob) for value in known):
            is_family = any(value.startswith(f"{glob}.") for value in known)
            yield glob, f"did you mean {glob}.*?" if is_family else vocabulary.fix(key, glob)


def _in_event(event: Event, vocabulary: Vocabulary) -> Iterator[tuple[str, Mismatch]]:
    what, fields = _globs_of(event)
    for field, key, globs in fields:
        for glob, fix in _unmatched_globs(key, globs, vocabulary):
            cause = f"{glob!r} matches nothing, so the {what} at {event.at_s:.0f}s leaves it out"
            yield f"spec.events[].{field}", Mismatch(cause, fix)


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
