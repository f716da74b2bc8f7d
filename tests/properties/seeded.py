"""Hypothesis set to try the same examples every time, and to show the YAML of one that fails."""

from hypothesis import HealthCheck, note, settings

import dryfit
from tests.properties.random_scenarios import to_yaml

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))


def load(documents):
    text = to_yaml(documents)
    note(text)
    return dryfit.loads(text)
