"""Guesses at what a mistyped name meant."""

from collections.abc import Iterable
from difflib import get_close_matches


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A question that names the nearest known word; empty if none is near."""
    nearest = get_close_matches(word.strip().lower(), known, n=1, cutoff=0.7)
    return f"did you mean {nearest[0]}?" if nearest else ""
