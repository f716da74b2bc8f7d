"""The base of every model type, and where an object was read from."""

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Source(Frozen):
    file: str = ""
    line: int = 0


class Named(Frozen):
    """A Kubernetes object. `namespace` is empty where the kind is cluster-wide."""

    name: str
    namespace: str = ""
    source: Source = Source()


def object_title(kind: str, namespace: str, name: str) -> str:
    """Such as `NodePool general` or `Deployment shop/web`."""
    return f"{kind} {'/'.join(filter(None, (namespace, name)))}".strip()
