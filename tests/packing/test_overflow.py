"""The bound on what a zone spread leaves for a new node, against trying every order of placing the pods."""

import random
from functools import cache

import pytest

from dryfit.packing.overflow import _spread_overflow


def can_place(counts, rooms, pods, max_skew):
    @cache
    def search(placed):
        if sum(placed) == pods:
            return True
        now = [count + more for count, more in zip(counts, placed, strict=True)]
        return any(
            search((*placed[:zone], more + 1, *placed[zone + 1 :]))
            for zone, more in enumerate(placed)
            if more < rooms[zone] and now[zone] + 1 - min(now) <= max_skew
        )

    return search((0,) * len(counts))


@pytest.mark.parametrize("seed", range(4))
def test_a_new_node_never_needs_to_take_fewer_pods_than_the_bound(seed):
    chance = random.Random(seed)
    for _ in range(500):
        names = "abcd"[: chance.randint(1, 4)]
        counts, rooms = ([chance.randint(0, 3) for _ in names] for _ in range(2))
        pods, max_skew = chance.randint(1, 6), chance.randint(1, 2)
        bound = _spread_overflow(tuple(zip(names, counts, rooms, strict=True)), pods, max_skew)
        assert (bound is None) == can_place(counts, rooms, pods, max_skew)
        for zone, name in enumerate(names if bound is not None else ""):
            for taken in range(1, min(dict(bound).get(name, pods + 1), pods + 1)):
                more_room = [room + taken * (each == zone) for each, room in enumerate(rooms)]
                assert not can_place(counts, more_room, pods, max_skew)


def test_one_full_zone_holds_back_the_others():
    assert _spread_overflow((("a", 0, 0), ("b", 0, 9), ("c", 0, 9)), pods=6, max_skew=1) == [("a", 2)]
