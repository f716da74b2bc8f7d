"""A deterministic discrete-event simulation of the cluster: a clock, and one file for each actor."""

from collections.abc import Callable

from dryfit.catalog import Catalog
from dryfit.model.scenario import Scenario
from dryfit.simulation.results import Run, RunTotals

__all__ = ["Run", "RunTotals", "simulate"]


def simulate(
    scenario: Scenario,
    catalog: Catalog | None = None,
    *,
    progress: Callable[[float], object] | None = None,
    cancelled: Callable[[], bool] | None = None,
) -> Run:
    from dryfit.simulation import engine

    return engine.simulate(scenario, catalog, progress=progress, cancelled=cancelled)
