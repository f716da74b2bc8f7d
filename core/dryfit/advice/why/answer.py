"""The form that every answer takes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from dryfit.advice.nearest_miss import NearMiss

if TYPE_CHECKING:
    import pandas as pd


class Evidence(NamedTuple):
    name: str  # of its CSV file; never a user's text
    title: str
    table: pd.DataFrame
    prose: tuple[str, ...] = ()  # the columns that hold sentences
    chart: Literal["", "funnel", "money"] = ""


@dataclass(frozen=True)
class Answer:
    question: str
    sentence: str
    remedy: str = ""
    evidence: tuple[Evidence, ...] = ()
    changes: tuple[NearMiss, ...] = ()  # each would give the pod an instance type
    is_trouble: bool = False

    def table(self, name: str) -> pd.DataFrame:
        return next(each.table for each in self.evidence if each.name == name)
