"""`dryfit sweep`, `dryfit risk` and `dryfit growth`."""

from typing import Annotated

import typer

from dryfit.advice.assumptions import price_note
from dryfit.catalog import load_catalog
from dryfit.cli import terminal
from dryfit.cli.batching import Out, Scheduler, Workers, batches_for, finish
from dryfit.cli.options import CatalogFolder, Paths
from dryfit.formats import load

_VARY = "Once or twice, as in NodePool/general:spec.disruption.consolidateAfter=1m,5m,1h or ...=10..50:10."


def sweep(
    paths: Paths,
    vary: Annotated[list[str], typer.Option(metavar="FIELD=VALUES", help=_VARY)],
    out: Out = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    catalog: CatalogFolder = None,
) -> None:
    """Simulate each value of one field, or each pair of values of two."""
    from dryfit.advice.studies import sweeping

    scenario, instance_types = load(*paths), load_catalog(catalog)
    axes = [sweeping.Axis.read(*each.partition("=")[::2]) for each in vary]
    with batches_for("Sweeping", instance_types, workers, scheduler) as batches:
        table = sweeping.sweep(scenario, axes, batches)
    terminal.print_table(table)
    terminal.print_line(price_note(instance_types), "dim")
    finish(batches, out, {"sweep": table})


def risk(
    paths: Paths,
    seeds: Annotated[int, typer.Option(min=2, max=1000, help="How many runs.")] = 20,
    demand_noise: Annotated[float | None, typer.Option(min=0, help="In place of the scenario's.")] = None,
    interruptions: Annotated[float | None, typer.Option(min=0, help="Of spot nodes, for each node-hour.")] = None,
    outage_chance: Annotated[float, typer.Option(min=0, max=1, help="That a run has a zone run out.")] = 0,
    out: Out = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    catalog: CatalogFolder = None,
) -> None:
    """Simulate many seeds, and show the spread of cost and nodes and the chance of hitting a limit."""
    from dryfit.advice.studies import risk as study

    scenario, instance_types = load(*paths), load_catalog(catalog)
    hazards = study.Hazards(seeds, demand_noise, interruptions, outage_chance)
    with batches_for("Simulating", instance_types, workers, scheduler) as batches:
        found = study.risk(scenario, hazards, batches)
    terminal.print_line(f"{len(found.runs)} runs. Intervals are 95%; an empty end needs more runs.")
    terminal.print_table(found.quantiles)
    terminal.print_table(found.chances)
    terminal.print_line(price_note(instance_types), "dim")
    finish(batches, out, vars(found))


def growth(
    paths: Paths,
    percent: Annotated[float, typer.Option(min=0, max=1000, help="Growth of traffic in a month.")] = 5,
    months: Annotated[int, typer.Option(min=1, max=120)] = 12,
    out: Out = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    catalog: CatalogFolder = None,
) -> None:
    """Project growth by month, and name the first quota or limit that it hits."""
    from dryfit.advice.studies import growth as study

    scenario, instance_types = load(*paths), load_catalog(catalog)
    with batches_for("Projecting", instance_types, workers, scheduler) as batches:
        found = study.growth(scenario, percent, months, batches)
    terminal.print_line(found.verdict, "bold")
    terminal.print_table(found.months)
    terminal.print_line(price_note(instance_types), "dim")
    finish(batches, out, {"growth": found.months})
