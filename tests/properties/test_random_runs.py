"""What holds for every run."""

import os
import subprocess
import sys
from hashlib import sha256

from hypothesis import given, settings

import dryfit
from dryfit.simulation.engine import Simulation
from tests.properties.random_days import days
from tests.properties.random_scenarios import to_yaml
from tests.properties.run_checker import RULES, as_bytes
from tests.properties.seeded import SEEDED, load

PRINT_DIGESTS = """
import hashlib, sys, dryfit
from tests.properties.run_checker import as_bytes
for path in sys.argv[1:]:
    print(hashlib.sha256(as_bytes(dryfit.simulate(dryfit.load(path)))).hexdigest())
"""


@settings(SEEDED, max_examples=50)
@given(days())
def test_runs_break_no_rule(documents):
    run = dryfit.simulate(load(documents))
    for rule in RULES:
        rule(run)


@settings(SEEDED, max_examples=15)
@given(days())
def test_skipping_idle_time_changes_nothing(documents):
    scenario, catalog = load(documents), dryfit.load_catalog()
    skipping, ticking = (Simulation(scenario, catalog, skip_idle=skips).run() for skips in (True, False))
    assert as_bytes(skipping) == as_bytes(ticking)


def test_the_same_seed_gives_the_same_bytes_in_any_process(tmp_path):
    paths = []

    @settings(SEEDED, max_examples=8)
    @given(days())
    def save(documents):
        paths.append(tmp_path / f"{len(paths)}.yaml")
        paths[-1].write_text(to_yaml(documents), encoding="utf-8")

    save()
    here = [sha256(as_bytes(dryfit.simulate(dryfit.load(path)))).hexdigest() for path in paths]
    assert len(set(here)) > 1
    for hash_seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-c", PRINT_DIGESTS, *paths]
        assert subprocess.check_output(command, env=environment, text=True).split() == here
