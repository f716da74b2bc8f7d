"""Why a node stays, as a value."""

from enum import StrEnum
from math import inf
from typing import NamedTuple


class Block(StrEnum):
    """Why a node stays. Each comment says what the fields of a `Blocker` hold."""

    BOOTING = "booting"
    UNMANAGED = "unmanaged"
    GOING = "going"  # object: why
    NOMINATED = "nominated"  # until_s
    NODE_ANNOTATION = "node-annotation"
    DO_NOT_DISRUPT = "do-not-disrupt"  # object: the workload; until_s
    PDB = "pdb"  # object: namespace/name
    STATIC = "static-pool"
    NEVER = "consolidate-never"
    TOO_RECENT = "too-recent"  # until_s
    NOT_EMPTY = "not-empty"  # the policy is WhenEmpty; found: its pods
    BUDGET = "budget"  # found: nodes that the budgets allow; needed: nodes going already
    PODS_DO_NOT_FIT = "pods-do-not-fit"  # object: a workload
    AWAITS_BOOTING_NODE = "awaits-booting-node"  # object: that node
    SEVERAL_REPLACEMENTS = "several-replacements"  # found: how many
    NOTHING_CHEAPER = "nothing-cheaper"  # object: the cheapest replacement; found: its price; needed: the node's
    SPOT_TO_SPOT_OFF = "spot-to-spot-off"
    TOO_FEW_SPOT_TYPES = "too-few-spot-types"  # found; needed
    MIN_VALUES = "min-values"  # object: the key; found: values among cheaper types; needed
    NOT_WORTH_IT = "not-worth-it"  # Balanced; found: the score; needed
    NONE = "none"  # it can go, and will when the loop gets to it; object: the replacement, if any


class Blocker(NamedTuple):
    block: Block
    object: str = ""
    found: float | None = None
    needed: float | None = None
    until_s: float = inf
