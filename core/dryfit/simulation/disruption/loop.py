"""Karpenter's disruption loop: every 10 s, the first method that finds a command wins."""

from collections.abc import Sequence
from enum import IntEnum
from functools import partial
from math import inf

from dryfit.model.node_classes import NodeClass
from dryfit.model.pools import NodePool
from dryfit.model.requirements import Requirements
from dryfit.model.settings import ClusterObject
from dryfit.simulation.beliefs import Beliefs
from dryfit.simulation.clock import Alarm, Turn, next_on_grid
from dryfit.simulation.cluster import Cluster
from dryfit.simulation.disruption import methods
from dryfit.simulation.disruption.candidates import Budgets, Candidate, Candidates
from dryfit.simulation.disruption.commands import Command, CommandPlanner, CommandQueue
from dryfit.simulation.disruption.drift import allowed_by, drift_cause
from dryfit.simulation.disruption.planners import Planners
from dryfit.simulation.disruption.survey import IncrementalSurveyor, Ranked, Survey, Surveyor
from dryfit.simulation.instances import Instance, TerminationReason
from dryfit.simulation.launcher import Order
from dryfit.simulation.protection import Protection, pods_to_schedule
from dryfit.simulation.static_pools import drifts_allowed

PERIOD_S = 10
VALIDATION_S = 15
MAX_SLEEP_S = 300


class _Method(IntEnum):
    EMPTY = 0
    STATIC_DRIFT = 1
    DRIFT = 2
    SEVERAL = 3
    SINGLE = 4


_METHODS = tuple(_Method)


class DisruptionLoop:
    def __init__(
        self, cluster: Cluster, beliefs: Beliefs, protection: Protection, commands: CommandQueue, *, skip_idle: bool
    ) -> None:
        self._cluster = cluster
        self._beliefs = beliefs
        self._protection = protection
        self._commands = commands
        self._skip_idle = skip_idle
        self._candidates = Candidates(cluster, protection)
        self._surveyor = (IncrementalSurveyor if skip_idle else Surveyor)(cluster, protection, self._candidates)
        self._ranked: Ranked | None = None  # once a method of this tick has needed it
        self._budgets = Budgets(cluster)
        self._planners = Planners(cluster)
        self._alarm = Alarm(cluster.clock, Turn.DISRUPTION, self._tick)
        self._last_tick_s = 0.0
        self._is_idle = False
        self._wake_s = inf
        # A method that found nothing sleeps for as long as the cluster's stamp stays the same.
        self._asleep: dict[_Method, tuple[int, int]] = {}
        self._latest_planner: tuple[object, CommandPlanner, float] | None = None
        self._allowed_by_pool: dict[str, list[Requirements]] = {}
        self._just_checked: list[_Method] = []
        cluster.applied.listen(self._on_applied)
        cluster.node_launched.listen(self._check_drift)
        cluster.node_relabelled.listen(self._check_drift)
        self._alarm.set(PERIOD_S)

    def _on_change(self) -> None:
        if self._is_idle:
            self._is_idle = False
            self._alarm.by(self._cluster.clock.next_on_grid(self._last_tick_s, PERIOD_S, Turn.DISRUPTION))

    def _on_applied(self, item: ClusterObject) -> None:
        if isinstance(item, NodePool | NodeClass):
            self._allowed_by_pool.clear()
            for instance in self._cluster.live:
                self._check_drift(instance)

    def _check_drift(self, instance: Instance) -> None:
        pool = self._candidates.pool_of(instance)
        allowed = self._allowed_by_pool.get(pool.name) or self._allowed_by_pool.setdefault(pool.name, allowed_by(pool))
        has_drifted = drift_cause(instance, pool, self._cluster.scenario.node_class_of(pool), allowed)
        instance.drifted_s = min(instance.drifted_s, self._cluster.clock.now_s) if has_drifted else inf

    def _stamp(self, at_s: float) -> tuple[int, int]:
        return self._cluster.consolidation_version, int((at_s - self._cluster.consolidation_changed_s) // MAX_SLEEP_S)

    def _tick(self) -> None:
        now_s = self._cluster.clock.now_s
        # The ticks that were skipped would have found nothing again, and renewed the sleep.
        for method in self._just_checked:
            if self._asleep[method][0] == self._cluster.consolidation_version:
                self._asleep[method] = self._stamp(max(now_s - PERIOD_S, self._last_tick_s))
        self._just_checked, self._is_idle, self._last_tick_s = [], False, now_s
        self._wake_s = self._budgets.next_change_s()
        self._try_methods(_METHODS)

    def _try_methods(self, remaining: Sequence[_Method]) -> None:
        now_s, survey = self._cluster.clock.now_s, self._surveyor.survey_all()
        self._ranked = None
        for position, method in enumerate(remaining):
            if self._has_candidates(method, survey) and self._look(method, survey, remaining[position + 1 :]):
                return
        self._last_tick_s = wake_s = now_s
        self._is_idle = self._skip_idle and len(remaining) == len(_METHODS)
        if self._is_idle:
            self._cluster.at_next_change(self._on_change)
            reordering_s = self._surveyor.next_reordering_s() if self._ranked else inf
            wake_s = min(self._wake_s, survey.next_change_s, reordering_s)
        self._alarm.set(next_on_grid(now_s, PERIOD_S, wake_s))

    def _has_candidates(self, method: _Method, survey: Survey) -> bool:
        if method >= _Method.SEVERAL:
            return self._surveyor.has_in_use()
        return bool((survey.empty, survey.drifted_static, survey.drifted)[method])

    def _look(self, method: _Method, survey: Survey, later: Sequence[_Method]) -> bool:
        """Whether the method found a command."""
        if method is _Method.STATIC_DRIFT:
            return self._replace_static(survey.drifted_static)
        if method is _Method.DRIFT:
            return self._replace_drifted(survey.drifted)
        cluster, now_s = self._cluster, self._cluster.clock.now_s
        stamp = self._stamp(now_s)
        if self._asleep.get(method) == stamp:
            self._wake_s = min(self._wake_s, cluster.consolidation_changed_s + MAX_SLEEP_S * (stamp[1] + 1))
            return False
        if method is _Method.EMPTY:
            going = methods.within_budgets(self._surveyor.ordered(survey.empty), self._budgets.allowed("Empty"))
            if going:
                cluster.clock.at(now_s + VALIDATION_S, Turn.DISRUPTION, partial(self._confirm_empty, going, later))
            return bool(going)
        command, is_held_back = self._consolidation(method)
        if command:
            cluster.clock.at(now_s + VALIDATION_S, Turn.DISRUPTION, partial(self._confirm, command, later))
        elif not is_held_back:
            self._asleep[method] = stamp
            self._just_checked.append(method)
        return command is not None

    def _consolidation(self, method: _Method) -> tuple[Command | None, bool]:
        """The command, if there is one, and whether a budget kept any node from being tried."""
        ranked = self._ranked = self._ranked or self._surveyor.ranked()
        allowed, by_pool = self._budgets.allowed("Underutilized"), ranked.ranks_by_pool
        if not any(map(allowed.__getitem__, by_pool)):
            return None, bool(by_pool)
        planner = self._planner()
        consolidate = self._planners.consolidate if self._skip_idle else planner.consolidate
        judge = methods.balanced(consolidate, self._cluster.live, self._candidates)
        if method is _Method.SEVERAL:
            affordable = ranked.within_budgets(allowed)
            return methods.merge_several(judge, affordable), len(affordable) < len(ranked.candidates)
        in_turn = methods.taking_turns(ranked, allowed)
        command = methods.remove_one(judge, self._planners.worth_trying(in_turn) if self._skip_idle else in_turn)
        return command, not all(map(allowed.__getitem__, by_pool))

    def _replace_drifted(self, drifted: list[Candidate]) -> bool:
        allowed = self._budgets.allowed("Drifted")
        affordable = [candidate for candidate in self._surveyor.ordered(drifted) if allowed[candidate.pool.name]]
        if command := methods.replace_drifted(self._planner(), affordable, allowed) if affordable else None:
            self._act(command, TerminationReason.DRIFTED)
        return command is not None

    def _replace_static(self, drifted: list[Candidate]) -> bool:
        """Starts at once every replacement that a static NodePool's budgets and node limit allow."""
        allowed = self._budgets.allowed("Drifted")
        for name, pool in {candidate.pool.name: candidate.pool for candidate in drifted}.items():
            allowed[name] = min(allowed[name], drifts_allowed(self._cluster, pool))
        going = methods.within_budgets(drifted, allowed)
        for candidate in going:
            order = Order.static(self._beliefs.supply.by_name[candidate.pool.name])
            self._commands.start([candidate.instance], TerminationReason.DRIFTED, [order])
            self._alarm.soon()
        return bool(going)

    def _planner(self) -> CommandPlanner:
        cluster = self._cluster
        moment = cluster.version, cluster.clock.now_s, self._beliefs.supply
        if not self._skip_idle or self._latest_planner is None or self._latest_planner[0] != moment:
            inputs = moment[2], pods_to_schedule(cluster, self._protection), self._candidates.spared_destinations()
            planner = self._planners.whole(*inputs) if self._skip_idle else CommandPlanner(cluster, *inputs)
            self._latest_planner = moment, planner, min(inputs[2].values(), default=inf)
        _, planner, spared_until_s = self._latest_planner
        self._wake_s = min(self._wake_s, spared_until_s)
        return planner

    def _confirm_empty(self, found: list[Candidate], later: Sequence[_Method]) -> None:
        still_empty = self._surveyor.survey(candidate.instance for candidate in found).empty
        going = methods.within_budgets(still_empty, self._budgets.allowed("Empty"))
        if not going:
            self._try_methods(later)
            return
        self._commands.start([candidate.instance for candidate in going], TerminationReason.EMPTY, [])
        self._alarm.soon()

    def _confirm(self, command: Command, later: Sequence[_Method]) -> None:
        """Validates a command: its nodes must still be candidates, and a fresh plan need no more than it launches."""
        going = self._surveyor.survey(candidate.instance for candidate in command.candidates).in_use
        if len(methods.within_budgets(going, self._budgets.allowed("Underutilized"))) == len(command.candidates):
            planner = self._planner()
            again = command if command.planner is planner else planner.validate(going)
            if (
                isinstance(again, Command)
                and len(again.orders) == len(command.orders)
                and all(not old.types & ~new.types for old, new in zip(command.orders, again.orders, strict=True))
            ):
                self._act(command, TerminationReason.UNDERUTILIZED)
                return
        self._try_methods(later)

    def _act(self, command: Command, termination_reason: TerminationReason) -> None:
        self._cluster.nominate(command.plan.nodes_used)
        self._commands.start(
            [candidate.instance for candidate in command.candidates], termination_reason, command.orders
        )
        self._alarm.soon()
