"""How far a roll to a new AMI has got, and what keeps the old nodes."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf

from dryfit.analysis.disruption.staying import explain_blocker
from dryfit.model.wording import counted, elapsed
from dryfit.simulation import Run
from dryfit.simulation.blockers import BlockerInquiry
from dryfit.simulation.disruption.candidates import Block, Blocker, Budgets, Candidate
from dryfit.simulation.instances import Instance
from dryfit.simulation.restore import moment_of
from dryfit.simulation.static_pools import drifts_allowed
from dryfit.studies.drills.results import rounded_time

_PAUSE_S = 1800.0  # with no node replaced for so long, something holds the roll
_MOST_CAUSES = 5


@dataclass(frozen=True)
class Roll:
    """Times count from its start."""

    has_ended: bool = True
    last_replaced_s: float = 0.0
    goes_on_s: float | None = None  # set if it has not ended, and only needs more time
    held_up_by: tuple[str, ...] = ()
    blocking: dict[str, str] = field(default_factory=dict)  # by workload, how it keeps a node for ever


@dataclass(frozen=True)
class _Hold:
    """What keeps one old node."""

    sentence: str
    until_s: float = inf  # in the run's time
    workloads: tuple[str, ...] = ()


def roll_of(run: Run, start_s: float) -> Roll:
    pools = {pool.name for pool in run.scenario.after_applies(start_s).pools}
    old = [each for each in run.instances if each.pool in pools and each.launched_s < start_s <= each.terminated_s]
    replaced_s = [start_s, *sorted(each.terminated_s for each in old if each.terminated_s < inf)]
    last_s = replaced_s[-1] - start_s
    if len(replaced_s) > len(old):
        from_s, until_s = max(pairwise(replaced_s), key=lambda gap: gap[1] - gap[0], default=(0.0, 0.0))
        if until_s - from_s < _PAUSE_S:
            return Roll(True, last_s)
        pause = f"No node is replaced for {rounded_time(until_s - from_s)}."
        holds = Counter(hold.sentence for hold in _holds(run, old, (from_s + until_s) / 2))
        return Roll(True, last_s, None, (pause, *(sentence for sentence, _ in holds.most_common(_MOST_CAUSES))))
    left = _holds(run, old, run.end_s)
    goes_on_s = run.end_s if run.end_s - replaced_s[-1] < _PAUSE_S else min(hold.until_s for hold in left)
    causes = Counter(hold.sentence for hold in left).most_common(_MOST_CAUSES)
    return Roll(
        has_ended=False,
        last_replaced_s=last_s,
        goes_on_s=goes_on_s - start_s if goes_on_s < inf else None,
        held_up_by=tuple(f"{counted(count, 'node keeps', 'nodes keep')} the old AMI. {why}" for why, count in causes),
        blocking={key: hold.sentence for hold in left if hold.until_s == inf for key in hold.workloads},
    )


def _holds(run: Run, old: list[Instance], time_s: float) -> list[_Hold]:
    drift, names = _DriftInquiry(run, time_s), {each.name for each in old}
    return [drift.hold(drift.inquiry.candidates.of(each)) for each in drift.cluster.live if each.name in names]


class _DriftInquiry:
    """Asks of a drifted node what Karpenter's disruption loop asks."""

    def __init__(self, run: Run, time_s: float) -> None:
        moment = moment_of(run, time_s)
        self.cluster, self.inquiry, self._protection = moment.cluster, BlockerInquiry(moment), moment.protection
        self._budgets, self._now_s = Budgets(moment.cluster), time_s
        self._allowed = self._budgets.allowed("Drifted")
        # A Job's pods hold their node only until they complete.
        self._ending_jobs = {job.workload for job in run.scenario.settings.jobs if job.run_s < inf}

    def hold(self, candidate: Candidate) -> _Hold:
        instance, pool = candidate.instance, candidate.pool
        grace_s, is_draining = instance.pool_spec.termination_grace_period_s, instance.draining_s <= self._now_s
        if (by_pods := self._by_pods(candidate)) and grace_s is None:
            return by_pods
        if is_draining and grace_s is not None:
            waits = f"The drain waits for the terminationGracePeriod of NodePool {pool.name}, {elapsed(grace_s)}."
            return _Hold(f"{by_pods.sentence} {waits}" if by_pods else waits, instance.draining_s + grace_s)
        if blocker := self.inquiry.candidates.node_blocker(candidate.instance):
            return _Hold(explain_blocker(blocker).sentence, blocker.until_s)
        life_s = instance.pool_spec.expire_after_s
        expiry = f" Only expiry removes such a node (expireAfter: {elapsed(life_s)})." if life_s else ""
        if not self._allowed[pool.name]:
            budget = f"The disruption budgets of NodePool {pool.name}"
            if (until_s := self._budgets.blocked_until_s(pool, "Drifted")) == inf:
                return _Hold(f"{budget} never allow a drifted node to be replaced.{expiry}")
            if until_s > self._now_s:
                return _Hold(f"{budget} allow no drifted node to be replaced during their schedule.", until_s)
            return _Hold(f"{budget} are used up by nodes that are being removed or are not ready.")
        if pool.replicas is not None and not drifts_allowed(self.cluster, pool):
            return _Hold(f"The limits.nodes of NodePool {pool.name} leaves no room for a replacement.{expiry}")
        if pool.replicas is None and isinstance(refused := self.inquiry.planner.replace([candidate]), Blocker):
            stuck = (refused.object,) if refused.block is Block.PODS_DO_NOT_FIT else ()
            return _Hold(explain_blocker(refused).sentence + expiry, workloads=stuck)
        return _Hold("Karpenter tries to replace such a node, and no replacement becomes ready.")

    def _by_pods(self, candidate: Candidate) -> _Hold | None:
        protection = self._protection
        if not (blocker := self.inquiry.candidates.pod_blocker(candidate)):
            return None
        if blocker.block is Block.DO_NOT_DISRUPT:
            keys: tuple[str, ...] = (blocker.object,)
        else:
            guarded = protection.guarded_pods(candidate.instance)
            held = (pod for pod in guarded if protection.blocking_budget(pod) == blocker.budget_block)
            keys = tuple({protection.shape_of(pod).workload: None for pod in held})
        until_s = self._now_s if keys and self._ending_jobs.issuperset(keys) else blocker.until_s
        sentence = explain_blocker(blocker).sentence
        if until_s == inf and candidate.instance.pool_spec.termination_grace_period_s is None:
            sentence += (
                f" NodePool {candidate.pool.name} has no terminationGracePeriod, so the drain stays blocked "
                "indefinitely."
            )
        return _Hold(sentence, until_s, keys)
