"""Guesses at what a mistyped name meant."""

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_NAME = 320


def closest(word: str, choices: Iterable[str], cutoff: float = 0.7) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in sorted(choices)}
    matches = get_close_matches(word.strip()[:_LONGEST_NAME].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def did_you_mean(word: str, choices: Iterable[str], otherwise: str = "", cutoff: float = 0.7) -> str:
    match = closest(word, choices, cutoff)
    return f"did you mean {match}?" if match else otherwise
