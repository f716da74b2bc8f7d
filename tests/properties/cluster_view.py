"""A scenario and its result as plain nodes and pods. Of dryfit, only what the loader read is used."""

from collections import Counter
from dataclasses import dataclass

ZONE = "topology.kubernetes.io/zone"
HOSTNAME = "kubernetes.io/hostname"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
GPU = "nvidia.com/gpu"
OLDER_SPELLINGS = {
    "topology.ebs.csi.aws.com/zone": ZONE,
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "beta.kubernetes.io/arch": "kubernetes.io/arch",
    "beta.kubernetes.io/os": "kubernetes.io/os",
    "beta.kubernetes.io/instance-type": "node.kubernetes.io/instance-type",
}


def holds(expression, labels):
    """Kubernetes' own reading of one selector expression."""
    value = labels.get(expression.key)
    match expression.operator:
        case "In" | "NotIn":
            return (value in expression.values) == (expression.operator == "In")
        case "Exists" | "DoesNotExist":
            return (value is not None) == (expression.operator == "Exists")
    if value is None:
        return False
    excess = int(value) - int(expression.values[0])
    return {"Gt": excess > 0, "Lt": excess < 0, "Gte": excess >= 0, "Lte": excess <= 0}[expression.operator]


def any_term_holds(terms, labels, is_known=lambda key: True):
    return not terms or any(all(holds(e, labels) for e in term if is_known(e.key)) for term in terms)


def accepts(template, labels, is_known=lambda key: True):
    """Whether a pod's node selector and required node affinity allow these labels."""
    selected = all(labels.get(key) == value for key, value in template.node_selector.items() if is_known(key))
    return selected and any_term_holds(template.required_node_terms, labels, is_known)


def node_expressions(template):
    terms = [*template.required_node_terms, *(preference.expressions for preference in template.preferred_node_terms)]
    return [expression for term in terms for expression in term]


def tolerates(template, taints):
    return all(
        taint.effect == "PreferNoSchedule"
        or any(
            t.key in ("", taint.key)
            and t.effect in ("", taint.effect)
            and (t.operator == "Exists" or t.value == taint.value)
            for t in template.tolerations
        )
        for taint in taints
    )


def pod_requests(template):
    """For pods without LimitRange defaults, pod-level resources or a RuntimeClass."""
    sidecars, peak = Counter(), Counter()
    for container in template.init_containers:
        stage = sidecars + Counter({**container.limits, **container.requests})
        peak |= stage
        if container.is_sidecar:
            sidecars = stage
    running = sum((Counter({**c.limits, **c.requests}) for c in template.containers), sidecars)
    return (running | peak) + Counter(template.overhead) + Counter(pods=1)


@dataclass
class Node:
    name: str
    result: dict  # its entry in `State.to_dict()`
    pool: object
    size: dict  # its row of `node_sizes`
    labels: dict
    pods: dict
    open_keys: set  # custom labels whose value Karpenter picks, and results do not show

    def is_known(self, key):
        return key not in self.open_keys


class Cluster:
    def __init__(self, scenario, state, sizes):
        self.scenario = scenario
        self.counts = state["workloads"]
        self.workloads = scenario.workloads_by_key
        self.pools = {pool.name: pool for pool in scenario.pools}
        used = sizes[sizes["instance_type"].isin({node["instance_type"] for node in state["nodes"]})]
        self._sizes = {(row["node_class"], row["instance_type"]): row for row in used.to_dict("records")}
        self.nodes = [self._node(result) for result in state["nodes"]]

    def residents(self, node):
        """Each workload on the node with its number of pods, DaemonSets included."""
        daemons = [
            (daemon, 1)
            for daemon in self.scenario.daemon_sets
            if tolerates(daemon.template, node.pool.taints) and accepts(daemon.template, node.labels)
        ]
        return [(self.workloads[key], count) for key, count in node.pods.items()] + daemons

    def by_domain(self, keys, topology_key):
        """Pods of these workloads, by the value of a node label."""
        pods = Counter()
        for node in self.nodes:
            if topology_key in node.labels:
                pods[node.labels[topology_key]] += sum(node.pods.get(key, 0) for key in keys)
        return +pods

    def selected(self, selector, namespaces):
        return {
            key
            for key, workload in self.workloads.items()
            if selector is not None
            and workload.namespace in namespaces
            and all(holds(expression, workload.template.labels) for expression in selector.expressions)
        }

    def selected_by_term(self, owner, term):
        if term.namespace_selector is None:
            return self.selected(term.selector, term.namespaces or [owner.namespace])
        declared = {namespace.name: namespace.labels for namespace in self.scenario.namespaces}
        matching = {
            name
            for name in {workload.namespace for workload in self.workloads.values()}
            if any_term_holds(
                [term.namespace_selector.expressions], {**declared.get(name, {}), "kubernetes.io/metadata.name": name}
            )
        }
        return self.selected(term.selector, matching.union(term.namespaces))

    def _node(self, result):
        pool = self.pools[result["nodepool"]]
        size = self._sizes[pool.node_class, result["instance_type"]]
        labels = {
            **size["labels"],
            **pool.labels,
            HOSTNAME: result["name"],
            ZONE: result["zone"],
            CAPACITY_TYPE: result["capacity_type"],
            "karpenter.sh/nodepool": pool.name,
        }
        labels |= {older: labels[key] for older, key in OLDER_SPELLINGS.items() if key in labels}
        # A pod's `NotIn` on a label that the pool leaves undefined defines it on the claim. Karpenter then lets other
        # pods narrow it, and labels the node with some value that is left.
        undecided = list(pool.requirements)
        for key in result["pods"]:
            undecided += [e for e in node_expressions(self.workloads[key].template) if e.operator == "NotIn"]
        open_keys = {e.key for e in undecided if e.key not in labels and not e.key.startswith("karpenter.k8s.aws/")}
        return Node(result["name"], result, pool, size, labels, result["pods"], open_keys)
