"""From the engine's results to what a person reads: totals, tables, reasons and assumptions."""

from dryfit.advice.planning import Plan, plan

__all__ = ["Plan", "plan"]
