import pickle

import pytest

from dryfit.model.requirements import Requirement, Requirements
from dryfit.model.selectors import Expression


def expression(operator, *values, key="size"):
    return Expression(key=key, operator=operator, values=values)


def requirement(operator, *values):
    return Requirement.of(expression(operator, *values))


@pytest.mark.parametrize(
    ("operator", "values", "accepted"),
    [
        ("In", ["4"], ["4"]),
        ("NotIn", ["4"], [None, "2", "8", "big"]),
        ("Exists", [], ["2", "4", "8", "big"]),
        ("DoesNotExist", [], [None]),
        ("Gt", ["4"], ["8"]),
        ("Gte", ["4"], ["4", "8"]),
        ("Lt", ["4"], ["2"]),
        ("Lte", ["4"], ["2", "4"]),
    ],
)
def test_each_operator_accepts_its_values(operator, values, accepted):
    assert list(filter(requirement(operator, *values).accepts, [None, "2", "4", "8", "big"])) == accepted


def test_bounds_cut_a_list_and_each_other():
    assert requirement("In", "2", "8").intersection(requirement("Gt", "4")) == requirement("In", "8")
    assert str(requirement("Gt", "2").intersection(requirement("Lt", "9"))) == "Gt 2 and Lt 9"
    assert not requirement("Gt", "4").meets(requirement("Lt", "5"))


def test_two_requirements_that_allow_absence_meet():
    assert requirement("DoesNotExist").meets(requirement("NotIn", "4"))
    assert not requirement("DoesNotExist").meets(requirement("Exists"))


def test_a_custom_key_must_be_defined_and_a_well_known_one_need_not():
    pool = Requirements.of()
    assert pool.conflict_with(Requirements.of(labels={"team": "a"})) == "team"
    assert pool.joined(Requirements.of([expression("NotIn", "a", key="team")]))
    assert pool.joined(Requirements.of(labels={"kubernetes.io/arch": "arm64"}))


def test_equal_sets_are_one_object_even_through_pickle_and_beta_spellings():
    stable = Requirements.of(labels={"kubernetes.io/arch": "arm64"})
    assert Requirements.of(labels={"beta.kubernetes.io/arch": "arm64"}) is stable
    assert pickle.loads(pickle.dumps(stable)) is stable
