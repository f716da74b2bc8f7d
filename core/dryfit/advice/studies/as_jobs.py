"""Each study as one job, whose batches run one call after another inside its worker."""

from collections.abc import Callable
from contextlib import closing
from typing import Any, TypeVar

from dryfit.catalog import Catalog
from dryfit.execution.batches import Batches, InProcess
from dryfit.model.scenario import Scenario

T = TypeVar("T")


def study_job(
    scenario: Scenario,
    study: Callable[..., T],
    *args: Any,
    catalog: Catalog,
    progress: Callable[[float], object],
    cancelled: Callable[[], bool],
) -> T:
    """Calls `study(scenario, *args, batches)`."""
    with closing(InProcess(catalog)) as executor:
        return study(scenario, *args, Batches(executor, catalog, progress, cancelled))
