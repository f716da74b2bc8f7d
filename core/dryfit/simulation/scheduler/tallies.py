"""A term's pods by domain, counted once for a run of pods and then kept up to date."""

from collections.abc import Sequence

import numpy as np

from dryfit.catalog.columns import Floats, Ints, Mask
from dryfit.simulation.scheduler.demands import SpreadTerm, Term
from dryfit.simulation.scheduler.snapshot import Snapshot


class Tally:
    __slots__ = ("counts", "domains", "nodes", "term")

    def __init__(self, term: Term, snapshot: Snapshot, pods: Floats, nodes: Mask | None) -> None:
        """`pods` is by slot, and is used up. Only those on `nodes` count."""
        self.term = term
        self.nodes = nodes
        self.domains = snapshot.domains(term.key)
        if nodes is not None:
            pods *= nodes
        self.counts: Floats = pods if self.domains.by_host else np.bincount(self.domains.codes, pods)  # type: ignore[assignment]

    def at(self, slots: Ints) -> Floats:
        """The count in each node's domain."""
        return self.counts[slots if self.domains.by_host else self.domains.codes[slots]]

    def add(self, slot: int, count: int) -> None:
        if self.nodes is None or self.nodes[slot]:
            self.counts[self.domains.codes.item(slot)] += count


def affinity_tally(term: Term, snapshot: Snapshot) -> Tally:
    """Affinity sees a pod until it has gone."""
    return Tally(term, snapshot, snapshot.pods(term.shapes, with_terminating=True), snapshot.domains(term.key).labelled)


def spread_tally(spread: SpreadTerm, snapshot: Snapshot, nodes: Mask | None) -> Tally:
    """A spread forgets a pod as soon as it begins to terminate."""
    if spread.nodes is not None:
        passing = snapshot.fleet.passing(spread.nodes)
        nodes = passing if nodes is None else nodes & passing
        if spread.skips_draining:
            nodes = nodes & snapshot.schedulable
    return Tally(spread.term, snapshot, snapshot.pods(spread.term.shapes, with_terminating=False), nodes)


def nodes_with_keys(spreads: Sequence[SpreadTerm], snapshot: Snapshot) -> Mask:
    """A node counts for a pod's spreads only if it has the labels of them all."""
    nodes = snapshot.joined
    for spread in spreads:
        nodes = nodes & snapshot.domains(spread.term.key).labelled
    return nodes
