"""Demand from a preset, a table or a CSV file, written into the scenario's text."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import streamlit as st

from dryfit.advice import demand as curves
from dryfit.advice.wording import elapsed, listed
from dryfit.formats import loads
from dryfit.formats.editing import patch_text
from dryfit.model.problems import InputError, Problem
from dryfit.model.scenario import Scenario
from dryfit.model.settings import Demand
from pages.ui import session, widgets

_HOUR_S = 3600
_MEASURES = {"replicas": "Replicas", "load": "Load for an autoscaler"}
_PROBLEMS_KEY = "demand-problems"
_WRITES_KEY = "demand-writes"

_Curve = Callable[[str, int], Demand]


def demand_editor(result: session.Result) -> None:
    with st.expander("Change the demand", icon=":material/ssid_chart:", key="demand"):
        scenario = result.scenario
        if session.errors() or not scenario.workloads_by_key:
            st.caption("Demand is written into the manifests, which first need a workload and no errors.")
            return
        varying = listed([demand.workload for demand in scenario.settings.demand]) or "no workload yet"
        widgets.note(f"Demand is set for {varying}. It is written into the manifests' Scenario document.")
        preset, table, upload = st.tabs(["Preset", "Table", "CSV file"])
        with preset:
            _preset(result)
        with table:
            _table(result)
        with upload:
            _upload(result)
        if problems := st.session_state.pop(_PROBLEMS_KEY, ()):
            widgets.problem_list(problems, "", key="demand-errors")


@st.fragment
def _preset(result: session.Result) -> None:
    workloads = result.scenario.workloads_by_key
    scalable = [key for key, workload in workloads.items() if not workload.job]
    left, right = st.columns([2, 3])
    with left:
        shape = widgets.choice("Shape", {name: name for name in _SHAPES}, key="demand-shape")
    chosen = right.multiselect("Workloads", scalable, key="demand-workloads", placeholder="Choose some")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        curve = _SHAPES[shape](result.scenario)
        if st.button("Apply", type="primary", key="apply-preset", disabled=not chosen):
            _write(result, lambda: [curve(key, workloads[key].replicas) for key in chosen])
            st.rerun()


def _daily_wave(_: Scenario) -> _Curve:
    low, high = _factor("Lowest", 0.5), _factor("Highest", 2.0)
    return partial(curves.daily_wave, low=low, high=high, peak_at_s=_seconds("Peak at", 14))


def _spike(scenario: Scenario) -> _Curve:
    hours = scenario.settings.duration_s / _HOUR_S
    high, at_s, lasts_s = _factor("Height", 5.0), _seconds("Starts at", hours / 2), _seconds("Lasts", min(1, hours / 4))
    return partial(curves.spike, high=high, at_s=at_s, lasts_s=lasts_s, **_span(scenario))


def _ramp(scenario: Scenario) -> _Curve:
    return partial(curves.ramp, low=_factor("From", 1.0), high=_factor("To", 3.0), **_span(scenario))


_SHAPES = {"Daily wave": _daily_wave, "Spike": _spike, "Ramp": _ramp}


def _span(scenario: Scenario) -> dict[str, Any]:
    """Steps of 15 minutes, or of one in a run too short for those."""
    duration_s = scenario.settings.duration_s
    return {"duration_s": duration_s, "every_s": 900 if duration_s >= 4 * _HOUR_S else 60}


def _factor(label: str, default: float) -> float:
    return st.number_input(f"{label} (× replicas)", 0.0, 1000.0, default, 0.25)


def _seconds(label: str, default_hours: float) -> float:
    return st.number_input(f"{label} (hours)", 0.0, None, float(default_hours), 0.25) * _HOUR_S


def _table(result: session.Result) -> None:
    table = curves.demand_table(result.scenario)
    columns = {
        "workload": st.column_config.SelectboxColumn("Workload", options=list(result.scenario.workloads_by_key)),
        "every": st.column_config.TextColumn("Each step lasts", default="1h"),
        "measure": st.column_config.SelectboxColumn("Measure", options=list(_MEASURES), default="replicas"),
        "values": st.column_config.TextColumn("Values, such as 3 8 20; they repeat", width="large"),
    }
    with st.form("demand-table", border=False):
        edited = st.data_editor(table, num_rows="dynamic", column_config=columns, key=_fresh_key("demand-rows"))
        if st.form_submit_button("Apply", type="primary", key="apply-table"):
            _write(result, lambda: curves.demand_from_table(result.scenario, edited), keep_others=False)
            st.rerun()
    widgets.csv_button(table, name="demand")


def _upload(result: session.Result) -> None:
    measure = widgets.choice("The values are", _MEASURES, key="demand-measure")
    file = st.file_uploader(
        "A column of times, and a column for each workload, as Grafana or a spreadsheet saves it",
        key=_fresh_key("demand-file"),
    )
    if file is None:
        return
    try:
        read = curves.read_demand_csv(
            file.getvalue(), result.scenario, file.name, measure="load" if measure == "load" else "replicas"
        )
    except InputError as error:
        widgets.problem_list(error.problems, "", key="demand-file-errors")
        return
    widgets.note(
        f"The file covers {elapsed(read.duration_s)} of {listed([demand.workload for demand in read.demands])}. "
        f"The run lasts {elapsed(result.scenario.settings.duration_s)}; a shorter curve repeats."
    )
    if read.warnings:
        widgets.problem_list(read.warnings, "", key="demand-file-warnings")
    if st.button("Apply", type="primary", key="apply-file"):
        _write(result, lambda: read.demands)
        st.rerun()


def _write(result: session.Result, demands: Callable[[], Sequence[Demand]], *, keep_others: bool = True) -> None:
    """The text changes only if the new one can be read."""
    try:
        text = patch_text(result.text, curves.demand_patches(result.scenario, demands(), keep_others=keep_others))
        loads(text, session.TEXT_NAME)
    except InputError as error:
        st.session_state[_PROBLEMS_KEY] = _errors(error.problems)
    else:
        session.set_text(text)
        st.session_state[_WRITES_KEY] = st.session_state.get(_WRITES_KEY, 0) + 1


def _errors(problems: Sequence[Problem]) -> list[Problem]:
    """Without their lines, which are those of a text that was never kept."""
    return [problem.model_copy(update={"line": 0}) for problem in problems if problem.severity == "error"]


def _fresh_key(name: str) -> str:
    """A new key empties a widget whose content has gone into the text."""
    return f"{name}-{st.session_state.get(_WRITES_KEY, 0)}"
