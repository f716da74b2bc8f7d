"""A run's headline figures."""

from dataclasses import dataclass

import numpy as np

from dryfit.catalog.columns import Floats
from dryfit.model.quantities import CPU, MEMORY
from dryfit.model.state import HOURS_PER_MONTH
from dryfit.simulation.inheritance import launched_in_run
from dryfit.simulation.pods import Ending
from dryfit.simulation.results.billing import Bill
from dryfit.simulation.results.log import EVICTIONS, HOUR_S, Log
from dryfit.simulation.results.steps import Instants


@dataclass(frozen=True, slots=True)
class RunTotals:
    cost_usd: float
    usd_per_month: float  # if the run repeated for a month
    node_hours: float
    peak_nodes: int
    launches: int
    evictions: int  # by drains
    preemptions: int
    pods_lost: int  # with a node that ended undrained
    wait_p50_s: float | None  # from a pod's creation to its start; None with no pod
    wait_p95_s: float | None
    wait_max_s: float | None
    cpu_efficiency: float | None  # requested ÷ allocatable, each summed over time; None with no node
    memory_efficiency: float | None


def totals_of(log: Log, bill: Bill) -> RunTotals:
    cost_usd = sum(float(line.usd.sum()) for line in bill.lines)
    waits_s = log.waiting.lengths_s(log.end_s)
    p50_s, p95_s, max_s = wait_percentiles_s(waits_s) if len(waits_s) else (None, None, None)
    return RunTotals(
        cost_usd=cost_usd,
        usd_per_month=per_month(cost_usd, log.end_s),
        node_hours=float(log.lives.lengths_s(log.end_s).sum()) / HOUR_S,
        peak_nodes=int(Instants([log.lives], log.end_s).count(log.lives).max()),
        launches=len(launched_in_run(log.instances)),
        evictions=int(log.ended_by(EVICTIONS).sum()),
        preemptions=int(log.ended_by([Ending.PREEMPTED]).sum()),
        pods_lost=int(log.ended_by([Ending.NODE_LOST]).sum()),
        wait_p50_s=p50_s,
        wait_p95_s=p95_s,
        wait_max_s=max_s,
        cpu_efficiency=_efficiency(log, CPU),
        memory_efficiency=_efficiency(log, MEMORY),
    )


def per_month(usd: float, duration_s: float) -> float:
    return usd * HOURS_PER_MONTH * HOUR_S / duration_s if duration_s else 0.0


def wait_percentiles_s(waits_s: Floats) -> tuple[float, float, float]:
    """The median, the 95th percentile and the longest, each a wait that some pod had."""
    p50_s, p95_s, max_s = np.sort(waits_s)[[-(-len(waits_s) * percent // 100) - 1 for percent in (50, 95, 100)]]
    return float(p50_s), float(p95_s), float(max_s)


def _efficiency(log: Log, resource: str) -> float | None:
    requested, allocatable = (
        sum(float((spans.lengths_s(log.end_s) * amounts).sum()) for spans, amounts in parts)
        for parts in (log.requested(resource), log.allocatable(resource))
    )
    return requested / allocatable if allocatable > 0 else None
