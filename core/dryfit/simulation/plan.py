"""The plan: a simulation with each workload held at its starting demand, shown once it has settled."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, isclose

import numpy as np

from dryfit.catalog import Catalog
from dryfit.catalog.columns import Floats
from dryfit.catalog.unmatched import event_warnings
from dryfit.model.autoscalers import Autoscaler
from dryfit.model.durations import Schedule
from dryfit.model.problems import Problem
from dryfit.model.scenario import Scenario
from dryfit.model.settings import Apply, Demand, Event, JobRunTime, Outage, Settings, ZoneLoss
from dryfit.model.state import State
from dryfit.model.workloads import Workload
from dryfit.simulation.engine import simulate
from dryfit.simulation.results import Run, Totals
from dryfit.simulation.results.bill_line import Line

_LONGEST_RUN_S = 24 * 3600.0  # consolidation then meets every window of a daily disruption budget
_TIME_TO_SETTLE_S = 3 * 3600.0
# Longer than any controller waits to try again: a ReplicaSet backs off for up to 17 minutes.
_QUIET_S = 20 * 60.0
_LONGEST_TIMER_S = 6 * 3600.0
_SAME_COST_SHARE = 0.03


@dataclass(frozen=True)
class Settled:
    scenario: Scenario  # as given
    run: Run  # of the scenario held at its start
    settled_s: float | None  # None: nodes or pods never stop changing

    @cached_property
    def is_whole_run(self) -> bool:
        """Whether the scenario asks for nothing after its start, so that `run` is what `simulate` gives."""
        return self.run.scenario == self.scenario

    def outlasts(self, run: Run) -> bool:
        """Whether the scenario's own run ends too soon to show what the plan shows."""
        return not self.is_whole_run and run.end_s <= max(self.settled_s or 0, run.log.normal_start_s)

    @property
    def at_s(self) -> float:
        """The moment shown."""
        return self.run.end_s if self.settled_s is None else min(self.settled_s + _QUIET_S / 2, self.run.end_s)

    @cached_property
    def state(self) -> State:
        return self.run.at(self.at_s)

    @cached_property
    def warnings(self) -> tuple[Problem, ...]:
        """From reading, then those that need the catalog, also for the later events that the plan does not play."""
        later = event_warnings(self.scenario, self.run.catalog)
        return tuple(dict.fromkeys((*self.scenario.warnings, *self.state.warnings, *later)))

    @cached_property
    def totals(self) -> Totals:
        totals = self.run.totals_at(self.at_s)
        usd = sum(line.usd_for(self.hours_per_month(line)) for line in self.run.bill.lines)
        spot_range_usd = totals.max_usd_per_month - totals.usd_per_month
        return replace(totals, usd_per_month=usd, max_usd_per_month=usd + spot_range_usd)

    def hours_per_month(self, line: Line) -> Floats:
        """What a month bills of each item of a line of `run.bill`."""
        return line.hours_per_month(self.run.end_s) if self._costs_as_run else line.hours_per_month_at(self.at_s)

    @cached_property
    def _costs_as_run(self) -> bool:
        """Whether the month is the run's average, and not that of the moment shown.

        No moment of a loop is typical. And start-up moves a static run's average a little, which must not show as two
        figures for one month.
        """
        if self.settled_s is None or not self.is_whole_run:
            return self.settled_s is None
        moment, whole = self.run.totals_at(self.at_s), self.run.totals
        return isclose(moment.usd_per_month, whole.usd_per_month, rel_tol=_SAME_COST_SHARE)


def settle(
    scenario: Scenario,
    catalog: Catalog | None = None,
    *,
    progress: Callable[[float], object] | None = None,
    cancelled: Callable[[], bool] | None = None,
    whole_run: Run | None = None,
) -> Settled:
    """Simulates the plan, unless `whole_run`, the scenario's own run, already is that simulation.

    After a cancel, `run.was_cancelled` is true and the figures mean nothing.
    """

    def played_for(duration_s: float, from_share: float, to_share: float) -> Settled:
        held = _held_at_start(scenario, duration_s)
        report = progress and (lambda share: progress(from_share + (to_share - from_share) * share))
        run = whole_run if held == scenario else None
        run = run or simulate(held, catalog, progress=report, cancelled=cancelled)
        return Settled(scenario, run, _settled_s(run))

    first_s, enough_s = min(scenario.settings.duration_s, _LONGEST_RUN_S), _TIME_TO_SETTLE_S + 2 * _quiet_s(scenario)
    first_share = 1.0 if first_s >= enough_s else first_s / (first_s + enough_s)
    first = played_for(first_s, 0.0, first_share)
    if first.settled_s is not None or first.run.end_s >= enough_s or first.run.was_cancelled:
        return first
    longer = played_for(enough_s, first_share, 1.0)
    # What the scenario's own duration already shows is told by that run, as on every other page.
    shown_by_s = first.run.log.normal_start_s if longer.settled_s is None else longer.settled_s
    if first.is_whole_run and shown_by_s < first.run.end_s and not longer.run.was_cancelled:
        return replace(first, settled_s=longer.settled_s)
    return longer


def needs_own_run(scenario: Scenario) -> bool:
    """Whether it is known, before planning, that the plan's run will not be the whole run."""
    return _held_at_start(scenario, min(scenario.settings.duration_s, _LONGEST_RUN_S)) != scenario


def _held_at_start(scenario: Scenario, duration_s: float) -> Scenario:
    """The scenario with its demand, cron triggers, Jobs and outages as they are at 0s, and with no later event."""
    settings = scenario.settings
    started = scenario.after_applies(0).workloads_by_key
    hooks = {key for key, each in started.items() if each.job and each.job.is_hook}
    timed = {job.workload for job in settings.jobs} - hooks
    endless = [key for key, each in started.items() if key in timed or (each.job and each.job.schedule)]
    held = {
        "duration_s": duration_s,
        "demand": tuple(_held_demand(demand, settings) for demand in settings.demand),
        "jobs": (
            *(job for job in settings.jobs if job.workload in hooks),
            *(JobRunTime(workload=key, run_s=inf) for key in endless),
        ),
        "events": tuple(_held_event(event, settings) for event in settings.events if event.at_s <= 0),
        "reservations": tuple(
            each.model_copy(update={"until_s": None}) if each.is_usable_at(0) else each
            for each in settings.reservations
            if not each.from_s
        ),
        "spot": settings.spot.model_copy(update={"interruptions_per_node_hour": 0.0}),
    }
    workloads = tuple(_held_workload(workload, settings) for workload in scenario.workloads)
    autoscalers = tuple(map(_held_autoscaler, scenario.autoscalers))
    return scenario.changed(settings=settings.model_copy(update=held), workloads=workloads, autoscalers=autoscalers)


def _held_demand(demand: Demand, settings: Settings) -> Demand:
    if len({*demand.replicas, *demand.load}) == 1 and not settings.demand_noise and not demand.memory:
        return demand
    return demand.model_copy(update={"every_s": inf})


def _held_event(event: Event, settings: Settings) -> Event:
    if isinstance(event, Outage | ZoneLoss):
        return event.model_copy(update={"until_s": None})
    if isinstance(event, Apply) and isinstance(event.object, Workload):
        return event.model_copy(update={"object": _held_workload(event.object, settings)})
    if isinstance(event, Apply) and isinstance(event.object, Autoscaler):
        return event.model_copy(update={"object": _held_autoscaler(event.object)})
    return event


def _held_autoscaler(autoscaler: Autoscaler) -> Autoscaler:
    if not (autoscaler.keda and autoscaler.keda.cron_triggers):
        return autoscaler
    return autoscaler.model_copy(update={"keda": autoscaler.keda.model_copy(update={"holds_cron_triggers": True})})


def _held_workload(workload: Workload, settings: Settings) -> Workload:
    """A Job has no deadline, and a CronJob begins no run after the start."""
    if (job := workload.job) is None:
        return workload
    held: dict[str, object] = {"active_deadline_s": None}
    if job.schedule:
        schedule = Schedule(job.schedule, settings.start, job.time_zone)
        is_due = schedule.next_after(schedule.counted_from_s(0)) <= 0
        held |= {"concurrency_policy": "Forbid"} if is_due else {"schedule": None}
    return workload.model_copy(update={"job": job.model_copy(update=held)})


def _settled_s(run: Run) -> float | None:
    """When the last long stretch without a change began. A change after it, such as an expiry, is not planned."""
    changes_s = _times_of_change_s(run)
    began_s = changes_s[np.diff(changes_s, append=run.end_s) >= _quiet_s(run.scenario)]
    return float(began_s[-1]) if len(began_s) else None


def _quiet_s(scenario: Scenario) -> float:
    """How long nothing must change. A cluster that only waits for one of its timers has not settled."""
    started = scenario.after_applies(0)
    timers_s = [pool.disruption.consolidate_after_s or 0 for pool in started.pools]
    timers_s += [each.keda.initial_cooldown_s for each in started.autoscalers if each.keda]
    timers_s += [each.scale_down.stabilization_s for each in started.autoscalers]
    timers_s += [scenario.settings.nodes.startup_s, scenario.settings.nodes.pod_startup_s]
    for each in started.workloads:
        timers_s += [each.template.ready_after_s + each.rollout.min_ready_s, each.template.pre_stop_s]
    return _QUIET_S + max(timer_s for timer_s in (0, *timers_s) if timer_s <= _LONGEST_TIMER_S)


def _times_of_change_s(run: Run) -> Floats:
    pods, log = run.pods, run.log
    of_nodes = map(log.instance_column, ("launched_s", "ready_s", "draining_s", "terminated_s"))
    times_s = np.concatenate([[0.0], pods.created_s, pods.bound_s, pods.started_s, pods.gone_s, *of_nodes])
    return np.unique(times_s[(times_s >= 0) & (times_s <= run.end_s)])
