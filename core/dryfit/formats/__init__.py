"""Bytes to model and back."""

from dryfit.formats.assembly import build_scenario
from dryfit.formats.loading import load, load_sources, loads
from dryfit.formats.text import decode_text

__all__ = ["build_scenario", "decode_text", "load", "load_sources", "loads"]
