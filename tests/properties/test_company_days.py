"""The shortcuts of the simulation change no result. `make test-shortcuts` tries 300 days, and `make test` a few."""

import os

import pytest

import dryfit
from dryfit.simulation.disruption.candidates import Blocker
from dryfit.simulation.disruption.screen import Screen
from dryfit.simulation.engine import Simulation
from tests.properties.company_days import company_day
from tests.properties.random_scenarios import to_yaml
from tests.properties.run_checker import as_bytes


@pytest.mark.parametrize("seed", range(int(os.environ.get("COMPANY_DAYS", "6"))))
def test_a_company_has_the_same_day_with_and_without_the_shortcuts(seed):
    scenario, catalog = dryfit.loads(to_yaml(company_day(seed))), dryfit.load_catalog()
    short, full = (Simulation(scenario, catalog, skip_idle=skips).run() for skips in (True, False))
    assert as_bytes(short) == as_bytes(full)


@pytest.mark.parametrize("seed", range(2))
def test_the_screen_rules_out_only_what_a_pass_would_refuse(seed, monkeypatch):
    outcomes = []
    refresh = Screen.refresh

    def refresh_and_try_the_findings(screen, planner):
        is_new = planner is not screen._planner
        refresh(screen, planner)
        for going in list(screen.ruled_out) if is_new and len(outcomes) < 2000 else ():
            candidates = going if isinstance(going, tuple) else (going,)
            if all(each.instance.is_open and each.revision == each.instance.revision for each in candidates):
                outcomes.append(planner._consolidate(candidates, explain=True))

    monkeypatch.setattr(Screen, "refresh", refresh_and_try_the_findings)
    dryfit.simulate(dryfit.loads(to_yaml(company_day(seed))))
    assert outcomes
    assert all(isinstance(outcome, Blocker) for outcome in outcomes)
