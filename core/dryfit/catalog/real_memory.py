"""The memory capacity that a node really reports, whatever Karpenter expects."""

from functools import lru_cache
from typing import Literal

from dryfit.catalog.columns import Catalog, Ints, bounded
from dryfit.catalog.memory_model import MemoryModel
from dryfit.catalog.sizes import estimate_sizes
from dryfit.model.node_classes import NodeClass
from dryfit.model.quantities import MEMORY
from dryfit.model.settings import Settings

MemorySource = Literal["measured", "published", "predicted"]


def real_memory_bytes(catalog: Catalog, node_class: NodeClass, settings: Settings) -> Ints:
    """What each type's nodes report in a simulation: the scenario's measurement, else as `nodes.memory` says."""
    if settings.nodes.memory == "Predicted":
        return measured_or_predicted_bytes(catalog, node_class, settings)
    estimated = estimate_sizes(catalog, node_class, settings.karpenter).capacity[MEMORY]
    return _overlaid(estimated, _measurements(catalog, node_class, settings))


def measured_or_predicted_bytes(catalog: Catalog, node_class: NodeClass, settings: Settings) -> Ints:
    """The best figure for each type, whatever `nodes.memory` says."""
    return _overlaid(_predicted_bytes(catalog), _measurements(catalog, node_class, settings))


def memory_sources(catalog: Catalog, node_class: NodeClass, settings: Settings) -> list[MemorySource]:
    """Where each of those figures comes from: the scenario, a public measurement, or the model."""
    measured, published = _measurements(catalog, node_class, settings), MemoryModel.embedded().published_kib
    return [
        "measured" if position in measured else "published" if name in published else "predicted"
        for position, name in enumerate(catalog.names)
    ]


@lru_cache(maxsize=4)
def _predicted_bytes(catalog: Catalog) -> Ints:
    return MemoryModel.embedded().capacity_bytes(catalog)


def _measurements(catalog: Catalog, node_class: NodeClass, settings: Settings) -> dict[int, int]:
    """Bytes by type index. A measurement for this AMI family wins over one for any."""
    return {
        catalog.index[measured.instance_type]: bounded(measured.capacity_bytes)
        for family in (None, node_class.ami_family)
        for measured in settings.nodes.measured_memory
        if measured.ami_family == family and measured.instance_type in catalog.index
    }


def _overlaid(memory_bytes: Ints, measurements: dict[int, int]) -> Ints:
    result = memory_bytes.copy()
    result[list(measurements)] = list(measurements.values())
    return result
