"""Whether a node has drifted from its NodePool or EC2NodeClass, in the order in which Karpenter checks."""

from collections.abc import Sequence

from dryfit.model import labels
from dryfit.model.node_classes import NodeClass
from dryfit.model.pools import NodePool
from dryfit.model.requirements import Requirements
from dryfit.model.running import UNMANAGED
from dryfit.simulation.instances import Inherited, Instance

_TEMPLATE_FIELDS = ("labels", "annotations", "node_class", "kubelet", "expire_after_s", "termination_grace_period_s")
_CLASS_FIELDS = ("drift_hash", "ami_family", "kubelet", "raid0")


def drift_cause(
    instance: Instance, pool: NodePool, node_class: NodeClass, allowed: Sequence[Requirements] = ()
) -> str | None:
    """What about the pool or its class, as they are now, would make Karpenter replace the node.

    `allowed` is `allowed_by(pool)`, if the caller has it at hand.
    """
    if instance.pool == UNMANAGED:
        return None
    born = instance.pool_spec
    if isinstance(instance, Inherited):
        born = instance.original_pool
        if instance.found.node_claim and instance.found.node_claim.is_drifted:
            return "its NodeClaim is marked as drifted"
    if born is not pool and (
        any(getattr(born, name) != getattr(pool, name) for name in _TEMPLATE_FIELDS)
        or set(born.taints) != set(pool.taints)
        or set(born.startup_taints) != set(pool.startup_taints)
    ):
        return "the NodePool's template changed"
    if not any(each.accepts(instance.labels) for each in allowed or allowed_by(pool)):
        return "the NodePool's requirements no longer allow it"
    return None if node_class is instance.node_class else _class_cause(instance, node_class)


def allowed_by(pool: NodePool) -> list[Requirements]:
    groups = [group.requirements for group in pool.requirement_groups] or [()]
    return [Requirements.of(pool.requirements + group) for group in groups]


def _class_cause(instance: Instance, now: NodeClass) -> str | None:
    """Only AWS knows what a selector term selects, so different terms are taken to select different things."""
    born = instance.node_class
    if any(getattr(born, name) != getattr(now, name) for name in _CLASS_FIELDS) or (
        set(born.block_devices) != set(now.block_devices)
    ):
        return "the EC2NodeClass changed"
    if born.ami_terms != now.ami_terms:
        return "the EC2NodeClass selects other AMIs"
    if born.security_group_terms != now.security_group_terms:
        return "the EC2NodeClass selects other security groups"
    if not set(born.subnet_terms) <= set(now.subnet_terms):
        return "the EC2NodeClass no longer has a subnet term that it was launched with"
    if born.reservation_terms != now.reservation_terms and _has_lost_reservation(instance, now):
        return "the EC2NodeClass no longer selects its capacity reservation"
    return None


def _has_lost_reservation(instance: Instance, node_class: NodeClass) -> bool:
    if not (own_id := instance.labels.get(labels.RESERVATION_ID)):
        return False
    if instance.reservation:
        return not any(term.selects(instance.reservation) for term in node_class.reservation_terms)
    # The input does not declare the reservation, so any term by tags may select it.
    return all(term.id not in ("", own_id) for term in node_class.reservation_terms)
