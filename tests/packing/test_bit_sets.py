import random

import numpy as np

from dryfit.packing.masks import TypesByAmount, sets_by_value
from dryfit.packing.node_sets import FreeRoom


def test_types_are_grouped_by_value_in_ascending_order():
    assert list(sets_by_value(np.array([8, 2, 8, 4])).items()) == [(2, 0b0010), (4, 0b1000), (8, 0b0101)]


def test_types_with_at_least_an_amount():
    types = TypesByAmount(np.array([8, 2, 8, 4]))
    assert [types.at_least(amount) for amount in (0, 3, 8, 9)] == [0b1111, 0b1101, 0b0101, 0]


def test_the_nodes_with_room_follow_every_change_and_a_copy_changes_alone():
    chance, floors, bits = random.Random(1), [0, 100, 250, 1000], [0, *(1 << shift for shift in range(12))]
    room, free = FreeRoom(bits, floors, floors), {}
    for _ in range(200):
        position = chance.randint(1, 12)
        free[position] = chance.choice([*floors, 99, 5000]), chance.randint(0, 1100), chance.randint(0, 2)
        room.copy().update([(position, (5000, 5000, 9))])
        room.update([(position, free[position])])
        for resource, nodes in enumerate((room.cpu, room.memory)):
            for floor in floors:
                roomy = [at for at, amounts in free.items() if amounts[2] and amounts[resource] >= floor]
                assert nodes.at_least[floor] == sum(bits[at] for at in roomy)
