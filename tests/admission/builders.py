"""Short ways to write the objects that admission reads."""

from dryfit.admission import Gate
from dryfit.model.pods import Container, PodTemplate
from dryfit.model.policies import LimitRange, LimitRangeItem, Quota
from dryfit.model.scenario import Scenario
from dryfit.model.workloads import Workload


def workload(name="web", *, kind="Deployment", replicas=1, requests=None, limits=None, claims=(), **pod):
    pod.setdefault("containers", [Container(name="app", requests=requests or {}, limits=limits or {})])
    template = PodTemplate(revision="r1", **pod)
    return Workload(
        kind=kind, name=name, namespace="shop", replicas=replicas, template=template, claim_templates=claims
    )


def quota(hard, *scopes, name="team"):
    return Quota(name=name, namespace="shop", hard=hard, scopes=scopes)


def limit_range(item_type="Container", **item):
    return LimitRange(name="bounds", namespace="shop", items=[LimitRangeItem(type=item_type, **item)])


def prepare(subject, **objects):
    gate = Gate(Scenario(workloads=[subject], **objects))
    return gate, gate.prepare(f"shop/{subject.name}", subject)


def shape_of(subject, **objects):
    return prepare(subject, **objects)[1].shape
