"""The four ways of finding a command, each given its candidates and what the budgets allow."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest

from dryfit.simulation.disruption.candidates import Block, Blocker, Candidate, Candidates
from dryfit.simulation.disruption.commands import Command, CommandPlanner, usd_per_hour
from dryfit.simulation.disruption.survey import Ranked
from dryfit.simulation.instances import Instance

MAX_MERGED_NODES = 100
MIN_BALANCED_SCORE = 0.5
_TINY_USD = 1e-15  # an overlay can make a node free

Judge = Callable[[Sequence[Candidate]], Command | Blocker]


def within_budgets(candidates: Iterable[Candidate], allowed: dict[str, int]) -> list[Candidate]:
    left, kept = dict(allowed), []
    for candidate in candidates:
        if left[candidate.pool.name]:
            left[candidate.pool.name] -= 1
            kept.append(candidate)
    return kept


def replace_drifted(planner: CommandPlanner, candidates: list[Candidate], allowed: dict[str, int]) -> Command | None:
    """Finds a drifted node to replace: empty nodes first, then those that drifted first."""
    for candidate in sorted(candidates, key=lambda c: (bool(c.instance.pods), c.instance.drifted_s)):
        if allowed[candidate.pool.name] and isinstance(command := planner.replace([candidate]), Command):
            return command
    return None


def merge_several(judge: Judge, candidates: list[Candidate]) -> Command | None:
    """Bisects for the longest prefix that can go. It can miss one: a failure sends it to shorter prefixes only."""
    best, low, high = None, 1, min(len(candidates) - 1, MAX_MERGED_NODES)
    while low <= high:
        middle = (low + high) // 2
        if isinstance(command := judge(candidates[: middle + 1]), Command):
            best, low = command, middle + 1
        else:
            high = middle - 1
    return best


def taking_turns(ranked: Ranked, allowed: dict[str, int]) -> Iterator[Candidate]:
    """The order for single nodes. The NodePools take turns, so that none waits behind another's nodes."""
    by_pool = [map(ranked.candidates.__getitem__, own) for name, own in ranked.ranks_by_pool.items() if allowed[name]]
    return filter(None, chain.from_iterable(zip_longest(*by_pool)))


def remove_one(judge: Judge, candidates: Iterable[Candidate]) -> Command | None:
    for candidate in candidates:
        if isinstance(command := judge([candidate]), Command):
            return command
    return None


def balanced(consolidate: Judge, live: Iterable[Instance], candidates: Candidates) -> Judge:
    """Consolidation, where a Balanced pool also wants the saving to be worth the disruption."""
    members: dict[str, list[Candidate]] = {}

    def judge(going: Sequence[Candidate]) -> Command | Blocker:
        command = consolidate(going)
        if isinstance(command, Blocker):
            return command
        for name in dict.fromkeys(c.pool.name for c in going if c.pool.disruption.policy == "Balanced"):
            if name not in members:
                members[name] = [candidates.of(instance) for instance in live if instance.pool == name]
            own = [candidate for candidate in going if candidate.pool.name == name]
            saved_share = 1 - command.replacement_usd_per_hour / max(usd_per_hour(going), _TINY_USD)
            saving = saved_share * usd_per_hour(own) / max(usd_per_hour(members[name]), _TINY_USD)
            disruption = sum(c.rescheduling_cost for c in own) / sum(c.rescheduling_cost for c in members[name])
            if saving / disruption < MIN_BALANCED_SCORE:
                return Blocker(Block.NOT_WORTH_IT, found=saving / disruption, needed=MIN_BALANCED_SCORE)
        return command

    return judge
