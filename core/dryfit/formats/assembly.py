"""Manifests to a scenario."""

from dryfit.formats.kinds import KINDS
from dryfit.formats.convert import settings as S
from dryfit.model.durations import parse_duration
from dryfit.model.scenario import Scenario
from dryfit.model.settings import Apply, Settings
from dryfit.model.problems import InputError, Problem

FIELD = {
    "NodePool": "pools",
    "EC2NodeClass": "node_classes",
    "DaemonSet": "daemon_sets",
    "ResourceQuota": "quotas",
    "LimitRange": "limit_ranges",
    "PriorityClass": "priority_classes",
    "RuntimeClass": "runtime_classes",
    "Namespace": "namespaces",
    "StorageClass": "storage_classes",
    "PersistentVolumeClaim": "volume_claims",
    "HorizontalPodAutoscaler": "autoscalers",
    "PodDisruptionBudget": "disruption_budgets",
}


def _clean(v, times=()):
    if isinstance(v, dict):
        return {
            k: parse_duration(str(x)) if k in times else _clean(x, () if k == "apply" else times)
            for k, x in v.items()
            if x is not None
        }
    return [_clean(x, times) for x in v] if isinstance(v, list) else v


def _convert(body, source):
    convert, namespaced = KINDS[body["kind"]]
    meta = body.get("metadata", {})
    return convert(
        body,
        {
            "name": meta.get("name", ""),
            "namespace": meta.get("namespace", "default") if namespaced else "",
            "source": source,
        },
    )


def build_scenario(manifests):
    manifests = tuple(manifests)
    fields, settings = {}, Settings()
    for m in manifests:
        if m.kind not in KINDS:
            continue
        try:
            body = _clean(m.body, ("at", "until", "every", "duration", "startupTime") if m.kind == "Scenario" else ())
            model = _convert(body, m.source)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                [
                    Problem(
                        severity="error",
                        file=m.source.file,
                        line=m.source.line,
                        object=f"{m.kind} {m.name}",
                        cause=repr(error),
                    )
                ]
            ) from error
        if m.kind == "Scenario":
            spec = body.get("spec", {})
            events = [
                S.scale(e, e["scale"]["workload"])
                if "scale" in e
                else S.outage(e)
                if "unavailable" in e
                else Apply(at_s=e["at"], object=_convert(e["apply"], m.source))
                for e in spec.get("events", ())
            ]
            settings = model.model_copy(
                update={
                    "events": tuple(events),
                    "demand": tuple(S.demand(d, d["workload"]) for d in spec.get("demand", ())),
                }
            )
        else:
            fields.setdefault(FIELD.get(m.kind, "workloads"), []).append(model)
    return Scenario(
        settings=settings,
        manifests=manifests,
        **{k: tuple(sorted(v, key=lambda o: (o.namespace, o.name))) for k, v in fields.items()},
    )
