import pytest

import dryfit
from dryfit.model.pools import CountOrPercent
from dryfit.model.workloads import DisruptionBudget
from dryfit.simulation.instances import TerminationReason
from dryfit.simulation.journal import Happening
from tests import builders
from tests.simulation.scheduler_rig import Rig, app, near


@pytest.fixture
def rig(catalog):
    rig = Rig(catalog)
    rig.node("a")
    return rig


def test_only_as_many_victims_end_as_needed_and_the_least_important(rig):
    low, lowest = rig.place("low", 2, priority=-1), rig.place("lowest", 2, priority=-2)
    web = rig.place("web", 3)
    assert (rig.where(web), rig.where(low), rig.where(lowest)) == ({"a": 3}, {"a": 1}, {})
    assert {entry.kind for entry in rig.cluster.journal.entries} == {Happening.PREEMPTION}
    assert not rig.cluster.preempting


@pytest.mark.parametrize("newcomer", [{"priority": 5, "preemption_policy": "Never"}, {}, {"priority": 5, "cpu": 5}])
def test_nothing_ends_for_a_pod_that_may_not_preempt_or_would_not_fit(rig, newcomer):
    old = rig.place("old", 4)
    assert (rig.where(rig.place("new", **newcomer)), rig.where(old)) == ({None: 1}, {"a": 4})


def test_the_room_is_reserved_while_the_victims_end(rig):
    rig.place("placeholder", cpu=3, priority=-1)
    web = rig.create(rig.shape("web", cpu=4))
    small = rig.create(rig.shape("small", priority=-1))
    rig.settle(until_s=0)
    assert (list(rig.cluster.preempting), rig.where(small)) == ([*web], {None: 1})
    rig.settle()
    assert rig.where(web) == {"a": 1}


def test_looking_for_victims_hides_no_node_from_the_next_pod(rig):
    rig.node("b")
    rig.place("low", cpu=1, priority=-1, on="a")
    rig.place("web", cpu=3, on="a")
    huge, small = rig.create(rig.shape("huge", cpu=5, priority=5)), rig.create(rig.shape("small", cpu=2, priority=-1))
    rig.settle()
    assert (rig.where(huge), rig.where(small)) == ({None: 1}, {"b": 1})


def test_one_large_victim_makes_room_for_several(rig):
    rig.node("b")
    placeholders = rig.place("placeholder", 2, cpu=4, priority=-1)
    assert len(rig.where(rig.place("web", 3))) == 1
    assert rig.where(placeholders).total() == 1


@pytest.mark.parametrize(("guarded", "chosen"), [("nobody", "a"), ("lowest", "b")])
def test_a_budget_outweighs_the_victims_priority(catalog, guarded, chosen):
    budget = DisruptionBudget(
        name="pdb", namespace="default", selector=app(guarded), min_available=CountOrPercent(value=1)
    )
    rig = Rig(catalog, budgets=(budget,))
    rig.node("a")
    rig.node("b")
    rig.place("lowest", cpu=4, priority=-2, on="a")
    rig.place("low", cpu=4, priority=-1, on="b")
    assert rig.where(rig.place("web")) == {chosen: 1}


def test_anti_affinity_alone_can_make_a_victim(rig):
    noisy, quiet = rig.place("noisy", priority=-1), rig.place("quiet", priority=-1)
    web = rig.place("web", pod_anti_affinity=near("noisy"))
    assert (rig.where(web), rig.where(noisy), rig.where(quiet)) == ({"a": 1}, {}, {"a": 1})


def test_a_reservation_lapses_with_its_node(rig):
    rig.node("b")
    rig.place("lowest", cpu=4, priority=-2, on="a")
    rig.place("low", cpu=4, priority=-1, on="b")
    web = rig.create(rig.shape("web"))
    rig.settle(until_s=0)
    rig.cluster.close(rig.cluster.instances[0], TerminationReason.INTERRUPTED)
    rig.settle()
    assert rig.where(web) == {"b": 1}


def test_placeholders_give_headroom_and_a_node_is_launched_for_them(catalog):
    spare = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "spare"}, "value": -1}
    scenario = builders.scenario(
        builders.settings(duration="5m", events=[{"at": "2m", "scale": {"workload": "default/web", "replicas": 3}}]),
        builders.pool(builders.one_of(builders.TYPE, "m5.xlarge")),
        spare,
        builders.workload("placeholder", 3, priorityClassName="spare"),
        builders.workload("web", 0),
    )
    run = dryfit.simulate(scenario, catalog)
    soon, later = run.at(122).to_dict(), run.at(300).to_dict()
    assert (soon["workloads"]["default/web"]["running"], soon["workloads"]["default/placeholder"]["pending"]) == (3, 3)
    assert (later["launched"], later["workloads"]["default/placeholder"]["running"]) == (2, 3)
