import math
from random import Random

import pytest

from dryfit.model.labels import ZONE
from dryfit.model.pods import NodePreference
from dryfit.model.quantities import CPU, MEMORY, MIB
from dryfit.model.settings import SchedulerSettings
from tests.simulation.scheduler_rig import Rig, among, near, spread


@pytest.fixture
def rig(catalog):
    rig = Rig(catalog)
    rig.node("a", zone="a", cpu=16, gib=64)
    rig.node("b", zone="b", cpu=16, gib=64)
    return rig


def test_pods_without_requests_still_weigh_on_a_node(rig):
    rig.place("idle", 20, cpu=0, gib=0, on="a")
    assert rig.where(rig.place("web")) == {"b": 1}


def test_only_a_controller_of_replicas_spreads_by_default(rig):
    rig.place("filler", cpu=3, gib=12, on="a")
    assert rig.where(rig.place("job", 4, cpu=0.01, gib=0.01)) == {"b": 4}
    assert rig.where(rig.place("web", 4, cpu=0.01, gib=0.01, kind="Deployment")) == {"a": 2, "b": 2}


def test_a_soft_spread_evens_out_but_never_refuses(rig):
    rig.place("filler", cpu=14, on="a")
    assert rig.where(rig.place("web", 8, spreads=spread("web", required=False))) == {"a": 2, "b": 6}


def test_a_preferred_node_beats_an_emptier_one(rig):
    rig.place("filler", cpu=14, on="a")
    wish = (NodePreference(weight=1, expressions=(among(ZONE, "a"),)),)
    assert rig.where(rig.place("web", 3, preferred_node_terms=wish)) == {"a": 2, "b": 1}


def test_preferred_pod_affinity_draws_both_ways(rig):
    rig.place("cache", cpu=8, on="a", pod_affinity=near("api", weight=10))
    assert rig.where(rig.place("web", 2, pod_affinity=near("cache", weight=10))) == {"a": 2}
    assert rig.where(rig.place("api", 2)) == {"a": 2}
    assert rig.where(rig.place("shy", 12, pod_anti_affinity=near("cache", weight=10))) == {"b": 12}


def test_ties_follow_the_seed(catalog):
    def choice(seed):
        rig = Rig(catalog, seed=seed)
        for name in "abcd":
            rig.node(name)
        return next(iter(rig.where(rig.place("web"))))

    choices = [choice(seed) for seed in range(30)]
    assert choices == [choice(seed) for seed in range(30)]
    assert set(choices) == set("abcd")


def plain_scores(nodes, held, shape, packs):
    """The default profile's scores for a Deployment's pod, node by node, in whole numbers."""

    def used(node, resource, assumed=0):
        return sum(s.requests.get(resource, assumed) for s in [*held[node], shape])

    feasible = [node for node in nodes if all(used(node, r) <= node.allocatable[r] for r in (CPU, MEMORY))]
    zones = {node.labels[ZONE] for node in feasible}
    crowding = {}
    for node in feasible:
        in_zone = sum(held[other].count(shape) for other in nodes if other.labels[ZONE] == node.labels[ZONE])
        on_host = held[node].count(shape)
        crowding[node] = round(on_host * math.log(len(feasible) + 2) + 2 + in_zone * math.log(len(zones) + 2) + 4)
    scores = {}
    for node in feasible:
        fit = 0
        for resource, assumed in ((CPU, 100), (MEMORY, 200 * MIB)):
            size = node.allocatable[resource]
            taken = min(size, used(node, resource, assumed))
            fit += (taken if packs else size - taken) * 100 // size
        cpu, memory = (used(node, r) / node.allocatable[r] for r in (CPU, MEMORY))
        balance = int((1 - abs(cpu - memory) / 2) * 100 + 1e-9) if shape.requests else 0
        most, least = max(crowding.values()), min(crowding.values())
        scores[node] = fit // 2 + balance + 2 * (100 * (most + least - crowding[node]) // most)
    return scores


@pytest.mark.parametrize("scoring", ["LeastAllocated", "MostAllocated"])
@pytest.mark.parametrize("seed", range(5))
def test_every_bind_has_the_top_score_when_worked_out_afresh(catalog, scoring, seed):
    random, rig = Random(seed), Rig(catalog, scheduler=SchedulerSettings(scoring=scoring))
    nodes = [rig.node(f"n{n}", random.randint(3, 17), random.randint(7, 67), random.choice("abc")) for n in range(9)]
    held = {node: [] for node in nodes}
    shapes = [
        rig.shape(f"app{n}", random.choice([0, 0.13, 0.7, 1.9]), random.choice([0, 0.3, 3.1]), "Deployment")
        for n in range(6)
    ]

    def check(pod, node, shape):
        scores = plain_scores(nodes, held, shape, scoring == "MostAllocated")
        assert scores[node] == max(scores.values())
        held[node].append(shape)

    rig.cluster.pod_bound.listen(check)
    for _ in range(20):
        rig.create(random.choice(shapes), random.randint(1, 10))
        rig.settle()
    assert sum(map(len, held.values())) > 50
