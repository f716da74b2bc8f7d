"""A Scenario's demand and events, which name other objects."""

from collections.abc import Mapping

from dryfit.formats.convert import settings as convert
from dryfit.formats.documents import Fields, Path
from dryfit.formats.reading import manifest_of, read
from dryfit.formats.references import Links
from dryfit.formats.report import Report, did_you_mean, shown
from dryfit.model.base import Named
from dryfit.model.settings import Apply, ClusterObject, Demand, Event, Settings
from dryfit.model.workloads import Workload


class Timeline:
    def __init__(self, settings: Settings, workloads: Mapping[str, Workload], links: Links, report: Report) -> None:
        self._settings, self._links, self._report = settings, links, report
        self._keys = {(w.namespace, w.kind, w.name): key for key, w in workloads.items()}
        self.applied: list[tuple[Path, str, Named]] = []  # where each object stands, and its kind
        self.most_replicas = {key: workload.replicas for key, workload in workloads.items()}

    def resolve(self, spec: Fields) -> Settings:
        """The settings with their demand, and their events in order of time."""
        numbered = sorted(enumerate(spec.get("events", ())), key=lambda pair: pair[1]["at"])
        events = [self._event(event, ("spec", "events", index)) for index, event in numbered]
        demand: dict[str, Demand] = {}
        for index, fields in enumerate(spec.get("demand", ())):
            path = ("spec", "demand", index, "workload")
            key = self._key(fields["workload"], max(fields["replicas"]), path)
            if key in demand:
                self._report.error(path, f"{key} has a demand already", "keep one")
            elif key:
                demand[key] = convert.demand(fields, key)
        return self._settings.model_copy(
            update={"demand": tuple(demand.values()), "events": tuple(filter(None, events))}
        )

    def _event(self, event: Fields, path: Path) -> Event | None:
        if event["at"] > self._settings.duration_s:
            self._report.warn((*path, "at"), "this is after the end of the run", "raise spec.duration")
        if "scale" in event:
            key = self._key(event["scale"]["workload"], event["scale"]["replicas"], (*path, "scale", "workload"))
            return convert.scale(event, key) if key else None
        if "unavailable" in event:
            return convert.outage(event)
        applied = self._object(event["apply"], (*path, "apply"))
        return Apply(at_s=event["at"], object=applied) if applied else None

    def _object(self, body: object, path: Path) -> ClusterObject | None:
        if not isinstance(body, dict) or not isinstance(body.get("kind"), str):
            self._report.error(path, "expected one Kubernetes object, with its kind", "give each object its own event")
            return None
        manifest = manifest_of(body, self._settings.source)
        reading = read(manifest)
        for note in reading.notes:
            add = self._report.error if note.severity == "error" else self._report.warn
            add((*path, *note.path), note.cause, note.fix)
        model = self._links.complete(reading.model) if isinstance(reading.model, Named) else None
        if not isinstance(model, ClusterObject):
            if reading.model or not reading.notes:
                self._report.warn((*path, "kind"), f"applying a {manifest.kind} changes nothing in dryfit")
            return None
        if isinstance(model, Workload) and model.kind != "DaemonSet":
            self._add(model)
        self.applied.append((path, manifest.kind, model))
        return model

    def _add(self, workload: Workload) -> None:
        identity = (workload.namespace, workload.kind, workload.name)
        if identity not in self._keys:
            shares_name = any((ns, name) == identity[::2] for ns, _, name in self._keys)
            self._keys[identity] = "/".join(identity if shares_name else identity[::2])
        self._want(self._keys[identity], workload.replicas)

    def _key(self, reference: str, replicas: int, path: Path) -> str | None:
        """Reads `namespace/kind/name`, `namespace/name`, or a name that only one workload has."""
        *scope, name = reference.split("/")
        wanted = [part.lower() for part in scope]
        found = [reference] if reference in self.most_replicas else []
        found = found or [
            key
            for (namespace, kind, its_name), key in self._keys.items()
            if its_name == name and wanted in ([], [namespace], [namespace, kind.lower()], [kind.lower()])
        ]
        if len(found) == 1:
            self._want(found[0], replicas)
            return found[0]
        if found:
            self._report.error(
                path, f"{shown(reference)} names several workloads", f"write {' or '.join(sorted(found))}"
            )
        else:
            fix = did_you_mean(reference, self.most_replicas, "write namespace/name; a DaemonSet cannot be scaled", 0.6)
            self._report.error(path, f"there is no workload {shown(reference)} at that time", fix)
        return None

    def _want(self, key: str, replicas: int) -> None:
        self.most_replicas[key] = max(self.most_replicas.get(key, 0), replicas)
