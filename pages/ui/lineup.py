"""Which scenarios the Compare page lays side by side, and the controls that add and remove them."""

from dataclasses import dataclass
from typing import cast

import streamlit as st

from dryfit.advice.comparing.comparison import MAX_SIDES, Comparison
from dryfit.advice.comparing.questions import QUESTIONS
from dryfit.advice.comparing.sides import Side
from dryfit.formats.editing import patch_text
from dryfit.model.problems import InputError, Problem
from dryfit.simulation import Run
from pages.ui import baseline, files, jobs, session, widgets

_EXTRAS_KEY = "compare-extras"
_ADDED_KEY = "compare-added-so-far"
_UNREAD_KEY = "compare-unread"


@dataclass(frozen=True)
class _Extra:
    """A question, which follows the editor's text, or a text of its own."""

    name: str
    text: str | None = None


def choose(result: session.Result) -> Comparison | None:
    """Draws the controls and each scenario's progress. Gives the scenarios that are ready, if the first one is."""
    before = baseline.pinned(result)
    if before and before.text == result.text:
        before = None
    extras, room = _extras(), MAX_SIDES - (2 if before else 1)
    _controls(result, is_full=len(extras) >= room)
    # Every run is started before any is waited for.
    ready = {role: _read(result, role, extra) for role, extra in list(extras.items())[:room]}
    for role, (other, _) in ready.items():
        if other:
            jobs.glance(other, role)
    runs: list[tuple[str, Run | None]] = []
    with st.container(gap="small"):
        if before:
            runs.append(("Baseline", jobs.kept_run(before, baseline.ROLE)))
        runs.append(("Current", jobs.current_run(result)))
        for role, extra in extras.items():
            other, note = ready.get(role, (None, f"Not shown: there is room for {MAX_SIDES} scenarios."))
            _row(result, role, extra, other, note)
            if other:
                runs.append((extra.name, jobs.kept_run(other, role)))
    if len(runs) == 1:
        st.info(
            "Nothing to compare yet. Ask one of the questions above, add another scenario, "
            "or pin this one as the baseline and then change it on the Edit page.",
            icon=":material/compare_arrows:",
        )
    done = tuple((name, run) for name, run in runs if run)
    return _comparison(done) if runs[0][1] and len(done) > 1 else None


def _controls(result: session.Result, *, is_full: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="small"):
        for key, question in QUESTIONS.items():
            is_asked = key in _extras()
            st.button(
                question.title,
                key=f"question-{key}",
                type="primary" if is_asked else "secondary",
                disabled=is_full and not is_asked,
                on_click=_remove if is_asked else _ask,
                args=(key,),
            )
        with st.popover("Add another", icon=":material/add:", disabled=is_full):
            st.button("Keep a copy of the current scenario", key="keep-copy", on_click=_add, args=("", result.text))
            key = f"compare-upload-{st.session_state.get(_ADDED_KEY, 0)}"
            label = "Or upload one, as YAML or JSON files"
            st.file_uploader(label, accept_multiple_files=True, key=key, on_change=_take_files, args=(key,))
    if is_full:
        st.caption(f"{MAX_SIDES} scenarios are side by side. Remove one to add another.")
    if unread := cast(tuple[Problem, ...], st.session_state.pop(_UNREAD_KEY, ())):
        widgets.problem_list(unread, "", key="compare-unread-files")


def _read(result: session.Result, role: str, extra: _Extra) -> tuple[session.Result | None, str]:
    """The scenario, if there is one, and a note on it."""
    try:
        if extra.text is not None:
            return baseline.read(extra.text), "It stays as it is while you edit."
        what_if = result.compute(QUESTIONS[role].ask)
        return baseline.read(_answer_text(result.text, role, result)) if what_if.patches else None, what_if.note
    except InputError as error:
        first = next(problem for problem in error.problems if problem.severity == "error")
        return None, f"It cannot be read: {first.model_copy(update={'file': ''})}"


@st.cache_resource(max_entries=24, ttl="1h", show_spinner=False)
def _answer_text(text: str, question: str, _result: session.Result) -> str:
    return patch_text(text, _result.compute(QUESTIONS[question].ask).patches, session.TEXT_NAME)


def _row(result: session.Result, role: str, extra: _Extra, other: session.Result | None, note: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False, key=f"extra-{role}"):
        widgets.note(f"{extra.name}: {note}")
        if other and other.text != result.text:
            hint = "Makes this the current scenario. You can undo it."
            st.button("Use this", key=f"use-{role}", on_click=_use, args=(role, other), type="tertiary", help=hint)
        st.button("Remove", key=f"remove-{role}", on_click=_remove, args=(role,), type="tertiary")


def _comparison(runs: tuple[tuple[str, Run], ...]) -> Comparison:
    """The last one is kept, with the differences that it has worked out."""
    last = st.session_state.get("compare-last")
    if last is None or last[0] != runs:
        last = st.session_state["compare-last"] = runs, Comparison([Side(*each) for each in runs])
    return cast(Comparison, last[1])


def _extras() -> dict[str, _Extra]:
    """By the role of each one's run. A question's role is its key."""
    return cast(dict[str, _Extra], st.session_state.setdefault(_EXTRAS_KEY, {}))


def _ask(key: str) -> None:
    _extras()[key] = _Extra(QUESTIONS[key].title)


def _add(name: str, text: str) -> None:
    # The count also names the upload box, which a new key empties.
    number = st.session_state[_ADDED_KEY] = st.session_state.get(_ADDED_KEY, 0) + 1
    if text.strip():
        _extras()[f"added-{number}"] = _Extra(name or f"Copy {number}", text)


def _take_files(key: str) -> None:
    if uploaded := st.session_state[key]:
        opened = files.as_one_text([(file.name, file.getvalue()) for file in uploaded])
        empty = Problem(severity="error", file=uploaded[0].name, cause="the file is empty")
        st.session_state[_UNREAD_KEY] = opened.unread or (() if opened.text.strip() else (empty,))
        _add(uploaded[0].name, opened.text)


def _remove(role: str) -> None:
    _extras().pop(role, None)
    jobs.forget(role)


def _use(role: str, other: session.Result) -> None:
    if role not in _extras():  # a double click
        return
    if baseline.pinned_text() is None:
        baseline.pin(session.text())
    session.set_text(other.text, title=f"Now using: {_extras()[role].name}")
    jobs.glance(other)  # claimed as the editor's first, so that a run under way goes on
    _remove(role)
