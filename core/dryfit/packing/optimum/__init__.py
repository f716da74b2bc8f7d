"""The cheapest fleet that the pools allow, and a bound that proves how good it is."""

from dryfit.packing.optimum.fleet import RELAXED, Optimum, optimum

__all__ = ["RELAXED", "Optimum", "optimum"]
