"""NodeClaims: nodes that a pass plans. Each is a set of requirements, and of the types that still hold all its pods."""

from bisect import bisect_left

from dryfit.model.pods import HostPort
from dryfit.model.quantities import CPU, MEMORY, PODS, add_resources
from dryfit.model.requirements import Requirements
from dryfit.model.shapes import Shape
from dryfit.packing.masks import TypesByAmount, TypeSet
from dryfit.packing.rules import PodRules
from dryfit.packing.supply import PoolSupply

# A NodeClaim's rank is its pod count, then its number: one integer, so that heaps and numpy can order by it.
NUMBER_BITS = 24
NUMBER_MASK = (1 << NUMBER_BITS) - 1


class NodeClaim:
    __slots__ = (
        "cpu",
        "cpu_ceiling",
        "host_ports",
        "memory",
        "memory_ceiling",
        "min_values_relaxed",
        "other_requests",
        "padded_min_values",
        "pod_slots",
        "pods",
        "rank",
        "requirements",
        "supply",
        "types",
    )

    def __init__(self, number: int, supply: PoolSupply, types: TypeSet) -> None:
        self.rank = number
        self.supply = supply
        self.requirements = supply.requirements
        self.types = types
        self.pods: dict[Shape, int] = {}
        self.host_ports: tuple[HostPort, ...] = supply.host_ports
        self.other_requests = supply.other_overhead.copy()
        self.cpu, self.memory, self.pod_slots = supply.basic_overhead
        self.min_values_relaxed = False
        self.padded_min_values: dict[str, int] = {}  # met only by counting types that are unavailable
        # No type left holds more than these. They may be too high: `tighten` lowers them.
        self.cpu_ceiling = supply.cpu.amounts[-1]
        self.memory_ceiling = supply.memory.amounts[-1]

    @property
    def host(self) -> str:
        """Stands for its hostname in topology counts."""
        return f"(NodeClaim {self.rank & NUMBER_MASK})"

    def types_holding(self, rules: PodRules, count: int) -> TypeSet:
        """Its types that are large enough for `count` more pods."""
        supply = self.supply
        cpu, memory, pods = supply.cpu, supply.memory, supply.pods
        types = (
            self.types
            & cpu.sets[bisect_left(cpu.amounts, self.cpu + rules.cpu * count)]
            & memory.sets[bisect_left(memory.amounts, self.memory + rules.memory * count)]
            & pods.sets[bisect_left(pods.amounts, self.pod_slots + count)]
        )
        for resource, amount in rules.other_requests:
            types &= supply.index.allocatable(resource).at_least(self.other_requests.get(resource, 0) + amount * count)
        return types

    def is_viable(self, types: TypeSet) -> bool:
        """Whether the NodeClaim could be left with just these types."""
        if types == self.types or not (types and self.requirements.min_values_by_key):
            return types != 0
        return not self.supply.index.missed_min_values(self.requirements, types)

    def resolve_min_values(self, rules: PodRules, requirements: Requirements, types: TypeSet) -> Requirements | None:
        """The requirements for its first pod, with each unmet minValues dealt with as its policy says."""
        missed = requirements.min_values_by_key and self.supply.index.missed_min_values(requirements, types)
        if not missed:
            return requirements
        policies = self.supply.min_values_policies
        padded = {key: requirements.get(key).min_values for key in missed if policies[key] == "UseUnavailable"}
        if any(policies[key] == "DoNotSchedule" for key in missed) or not self.pads(padded, rules, 1, requirements):
            return None
        self.min_values_relaxed, self.padded_min_values = True, padded
        return requirements.with_min_values(missed | dict.fromkeys(padded, 1))

    def pads(self, min_values_by_key: dict[str, int], rules: PodRules, count: int, requirements: Requirements) -> bool:
        """Whether the minValues would hold with more pods, were every type available."""
        held = {CPU: self.cpu, MEMORY: self.memory, PODS: self.pod_slots + count, **self.other_requests}
        total = add_resources(held, {resource: amount * count for resource, amount in rules.shape.requests.items()})
        index = self.supply.index
        types = self.supply.listed_types_for(requirements) & index.fitting(total)
        return all(index.distinct_values(key, types) >= min_values for key, min_values in min_values_by_key.items())

    def add(self, rules: PodRules, count: int, requirements: Requirements, types: TypeSet) -> None:
        self.requirements = requirements
        self.types = types
        self.rank += count << NUMBER_BITS
        self.cpu += rules.cpu * count
        self.memory += rules.memory * count
        self.pod_slots += count
        for resource, amount in rules.other_requests:
            self.other_requests[resource] = self.other_requests.get(resource, 0) + amount * count
        shape = rules.shape
        self.pods[shape] = self.pods.get(shape, 0) + count
        if shape.host_ports:
            self.host_ports += shape.host_ports

    def tighten(self) -> None:
        """Lowers the CPU and memory ceilings after a refusal, so that no later pod as large is tried."""
        types = self.types & self.supply.pods.at_least(self.pod_slots + 1)
        self.cpu_ceiling = self._ceiling(self.supply.cpu, types)
        self.memory_ceiling = self._ceiling(self.supply.memory, types)

    def _ceiling(self, by_amount: TypesByAmount, types: TypeSet) -> int:
        too_high = bisect_left(by_amount.sets, True, key=lambda larger: not self.is_viable(larger & types))
        return by_amount.amounts[too_high - 1] if too_high else -1
