"""A study that runs only once the visitor asks for it."""

from collections.abc import Callable, Hashable
from typing import TypeVar

import streamlit as st

from pages.ui import jobs, session

_T = TypeVar("_T")


def when_asked(
    result: session.Result, study: Callable[..., _T], *args: Hashable, name: str, button: str, doing: str
) -> _T | None:
    """Another text or other arguments need another click, since a study takes many simulations."""
    question, key = (hash(result.text), args), f"asked-{name}"
    if st.button(button, type="primary", key=f"start-{name}"):
        st.session_state[key] = question
    if st.session_state.get(key) != question:
        return None
    return jobs.studied(result, study, *args, name=name, doing=doing)
