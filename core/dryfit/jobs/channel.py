"""Messages between the pool and a worker, over a pair of pipes."""

import contextlib
import copyreg
import io
import pickle
import threading
from collections.abc import Sequence
from enum import Enum, auto
from typing import IO, Any

from dryfit.model.scenario import Scenario

_LENGTH_BYTES = 8


class Kind(Enum):
    SET_UP = auto()
    RUN = auto()
    CANCEL = auto()
    LOWER_PRIORITY = auto()
    READY = auto()
    PROGRESS = auto()
    RETURNED = auto()
    RAISED = auto()


class Channel:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._sending = threading.Lock()

    def send(self, kind: Kind, value: object = None) -> None:
        """`value` is plain data. What may fail to pickle or unpickle goes through `pack`, so as to fail alone."""
        data = pickle.dumps((kind, value))
        # If the other end is gone, `receive` says so.
        with self._sending, contextlib.suppress(OSError, ValueError):
            self._outgoing.write(len(data).to_bytes(_LENGTH_BYTES))
            self._outgoing.write(data)
            self._outgoing.flush()

    def receive(self) -> tuple[Kind, Any]:
        """EOFError once the other end is gone."""
        kind, value = pickle.loads(self._read(int.from_bytes(self._read(_LENGTH_BYTES))))
        return kind, value

    def close(self) -> None:
        for pipe in (self._incoming, self._outgoing):
            with contextlib.suppress(OSError):
                pipe.close()

    def _read(self, size: int) -> bytes:
        data = self._incoming.read(size)
        if len(data) < size:
            raise EOFError
        return data


class _Held:
    """Stands in a pickle for an object that both ends hold."""


def pack(value: object, catalog: object, arguments: Sequence[object] = ()) -> bytes:
    """A pickle that refers to the catalog and does not hold it, nor the scenarios among a job's arguments."""
    held = _held(catalog, arguments)
    positions = {id(each): position for position, each in enumerate(held)}

    def reduce(other: object) -> Any:
        position = positions.get(id(other))
        return other.__reduce_ex__(pickle.HIGHEST_PROTOCOL) if position is None else (_Held, (position,))

    out = io.BytesIO()
    pickler = pickle.Pickler(out, pickle.HIGHEST_PROTOCOL)
    pickler.dispatch_table = {**copyreg.dispatch_table, **dict.fromkeys(map(type, held), reduce)}
    pickler.dump(value)
    return out.getvalue()


def unpack(data: bytes, catalog: object, arguments: Sequence[object] = ()) -> Any:
    held = _held(catalog, arguments)

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            found = super().find_class(module, name)
            return held.__getitem__ if found is _Held else found

    return Unpickler(io.BytesIO(data)).load()


def _held(catalog: object, arguments: Sequence[object]) -> list[object]:
    """A result refers to much of its scenario, which is most of what there would be to read and to keep."""
    held = [catalog]
    for scenario in arguments:
        if isinstance(scenario, Scenario):
            held += scenario, scenario.settings, scenario.running, *scenario.manifests, *scenario.workloads
            held += *scenario.autoscalers, *scenario.disruption_budgets
    return held
