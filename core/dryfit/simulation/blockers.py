"""What keeps each node from being removed."""

from collections.abc import Collection
from functools import partial
from math import inf

from dryfit.model.pools import DisruptionReason
from dryfit.simulation.disruption import methods
from dryfit.simulation.disruption.candidates import Block, Blocker, Budgets, Candidate, Candidates
from dryfit.simulation.disruption.commands import CommandPlanner
from dryfit.simulation.protection import pods_to_schedule
from dryfit.simulation.restore import Moment, moment_of
from dryfit.simulation.results import Run


def blockers_at(run: Run, time_s: float, nodes: Collection[str] | None = None) -> dict[str, Blocker]:
    """By node name, for all nodes or those named: the first thing in the way of removing that node alone."""
    inquiry = BlockerInquiry(moment_of(run, time_s))
    live = inquiry.cluster.live
    return {i.name: inquiry.blocker(inquiry.candidates.of(i)) for i in live if nodes is None or i.name in nodes}


class BlockerInquiry:
    def __init__(self, moment: Moment) -> None:
        self.cluster = cluster = moment.cluster
        self.candidates = Candidates(cluster, moment.protection)
        self._budgets = Budgets(cluster)
        self._allowed = {
            "Empty": self._budgets.allowed("Empty"),
            "Underutilized": self._budgets.allowed("Underutilized"),
        }
        self._spared = self.candidates.spared_destinations()
        to_schedule = pods_to_schedule(cluster, moment.protection)
        self.planner = CommandPlanner(cluster, moment.beliefs.supply, to_schedule, self._spared)
        self.judge = methods.balanced(
            partial(self.planner.consolidate, explain=True), self.cluster.live, self.candidates
        )

    def standing_blocker(self, candidate: Candidate) -> Blocker | None:
        """What holds the node whether or not its pods could command."""
        if blocker := self.candidates.node_blocker(candidate.instance) or self.candidates.pod_blocker(candidate):
            return blocker
        pods = sum(candidate.instance.pods.values())
        if candidate.pool.replicas is not None:
            return Blocker(Block.STATIC)
        if candidate.consolidatable_s == inf:
            return Blocker(Block.NEVER)
        if pods and candidate.pool.disruption.policy == "WhenEmpty":
            return Blocker(Block.NOT_EMPTY, found=pods)
        if candidate.consolidatable_s > self.cluster.clock.now_s:
            return Blocker(Block.TOO_RECENT, until_s=candidate.consolidatable_s)
        return None

    def _spared_destination(self, candidate: Candidate) -> Blocker | None:
        """The node that would take the pods, but for its consolidateAfter."""
        if not self._spared:
            return None
        planner = CommandPlanner(self.cluster, self.planner.supply, self.planner.to_schedule)
        command = methods.balanced(planner.consolidate, self.cluster.live, self.candidates)([candidate])
        used = set() if isinstance(command, Blocker) else {node for node, _, _ in command.plan.on_nodes}
        ends = [(until_s, node.name) for node, until_s in self._spared.items() if node in used]
        return Blocker(Block.DESTINATION_TOO_RECENT, max(ends)[1], until_s=max(ends)[0]) if ends else None

    def blocker(self, candidate: Candidate) -> Blocker:
        if blocker := self.standing_blocker(candidate):
            return blocker
        pods = sum(candidate.instance.pods.values())
        # A budget is blamed only for a command that it holds back.
        command = self.judge([candidate]) if pods else None
        if isinstance(command, Blocker):
            return self._spared_destination(candidate) or command
        reason: DisruptionReason = "Underutilized" if pods else "Empty"
        if not self._allowed[reason][candidate.pool.name]:
            members = [i for i in self.cluster.live if i.pool == candidate.pool.name and i.is_initialized]
            limit = self._budgets.limit(candidate.pool, reason, len(members))
            using = sum(not member.is_open or member in self.cluster.not_ready for member in members)
            blocker = Blocker(Block.BUDGET, found=limit, needed=using)
            if limit or (until_s := self._budgets.blocked_until_s(candidate.pool, reason)) == inf:
                return blocker
            return blocker._replace(until_s=until_s)
        return Blocker(Block.NONE, command.replacement_type if command else "")
