"""Guesses at what a mistyped name meant."""

from dryfit.model.spelling import did_you_mean

__all__ = ["did_you_mean"]
