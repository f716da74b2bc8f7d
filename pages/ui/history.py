"""The texts that a visitor has had, for undo and redo."""

from typing import NamedTuple

_MAX_CHANGES = 100
_MAX_CHARS = 20_000_000  # in all; the last change can be undone whatever its size


class Change(NamedTuple):
    text: str
    title: str = ""
    summary: str = ""


class History:
    def __init__(self, text: str) -> None:
        self._done = [Change(text)]
        self._undone: list[Change] = []
        self.announced: Change | None = None  # the change just made, if it has a title

    @property
    def current(self) -> Change:
        return self._done[-1]

    @property
    def texts(self) -> list[str]:
        """Oldest first, up to the current one."""
        return [each.text for each in self._done]

    @property
    def can_undo(self) -> bool:
        return len(self._done) > 1

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    @property
    def chars(self) -> int:
        return sum(len(each.text) for each in (*self._done, *self._undone))

    def record(self, change: Change) -> None:
        if change.text == self.current.text:
            return
        self._undone.clear()
        self._advance(change)
        while len(self._done) > 2 and (len(self._done) > _MAX_CHANGES or self.chars > _MAX_CHARS):
            del self._done[0]

    def undo(self) -> None:
        if self.can_undo:
            self._undone.append(self._done.pop())
            self.acknowledge()

    def redo(self) -> None:
        if self.can_redo:
            self._advance(self._undone.pop())

    def acknowledge(self) -> None:
        self.announced = None

    def _advance(self, change: Change) -> None:
        self._done.append(change)
        self.announced = change if change.title else None
