"""What Karpenter would launch for a set of manifests. These names are the public API: see docs/api.md."""

from dryfit.advice import plan
from dryfit.advice.fixing import fixes
from dryfit.advice.review import findings
from dryfit.catalog import Catalog, load_catalog, node_sizes
from dryfit.formats import load, loads
from dryfit.model.problems import InputError
from dryfit.model.scenario import Scenario
from dryfit.model.state import State
from dryfit.packing import provision
from dryfit.packing.optimum import optimum
from dryfit.simulation import Run, simulate

__all__ = [
    "Catalog",
    "InputError",
    "Run",
    "Scenario",
    "State",
    "findings",
    "fixes",
    "load",
    "load_catalog",
    "loads",
    "node_sizes",
    "optimum",
    "plan",
    "provision",
    "simulate",
]
