"""Durations as Kubernetes writes them, and cron schedules."""

import re
from datetime import UTC, datetime, timedelta
from math import inf
from zoneinfo import ZoneInfo

from dryfit.model.cron import parse_cron

EVERY = "@every "
_UNIT_S = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}
_PART = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h|d)")


def parse_duration(text: str) -> float:
    """Reads a duration as seconds; ValueError if the text is none. Days are read too, though Go has none."""
    text = text.strip()
    if text == "0":
        return 0.0
    if not text or _PART.sub("", text):
        raise ValueError(f"{text!r} is not a duration such as 30s, 15m or 1h30m")
    return sum(float(number) * _UNIT_S[unit] for number, unit in _PART.findall(text))


def format_duration(seconds: float) -> str:
    minutes, rest_s = divmod(round(seconds, 3), 60)
    hours, minutes = divmod(int(minutes), 60)
    parts = [f"{hours}h" if hours else "", f"{minutes}m" if minutes else "", f"{rest_s:g}s" if rest_s else ""]
    return "".join(parts) or "0s"


class Schedule:
    """Five cron fields, read in `time_zone` or else in UTC, or `@every` and a duration.

    Times are seconds since `start`.
    """

    def __init__(self, text: str, start: datetime, time_zone: str | None = None) -> None:
        self._cron = None if text.startswith(EVERY) else parse_cron(text)
        self._every_s = 0 if self._cron else max(1, int(parse_duration(text.removeprefix(EVERY))))
        self._start = start.astimezone(UTC) if start.tzinfo else start.replace(tzinfo=UTC)
        self._zone = ZoneInfo(time_zone) if time_zone else UTC
        self._last = (inf, inf)  # the time last asked about, and the answer

    def next_after(self, time_s: float) -> float:
        """The first time that is strictly later; infinite if there is none. `@every` counts from `time_s`."""
        if not self._cron:
            return time_s // 1 + self._every_s
        asked_s, due_s = self._last
        if not asked_s <= time_s < due_s:
            due = self._cron.next_after(self._start + timedelta(seconds=time_s), self._zone)
            due_s = (due - self._start).total_seconds() if due else inf
            self._last = time_s, due_s
        return due_s

    def counted_from_s(self, created_s: float) -> float:
        """The time after which a new schedule is first due, so that five fields can be due as it is created."""
        return created_s - 1 if self._cron else created_s

    def times_within(self, duration_s: float) -> int:
        """How often it is due from the start until then."""
        if not self._cron:
            return int(duration_s // self._every_s)
        times, due_s = 0, self.counted_from_s(0)
        while (due_s := self.next_after(due_s)) <= duration_s:
            times += 1
        return times
