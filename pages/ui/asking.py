"""Long work that runs only once the visitor asks for it."""

from collections.abc import Callable, Hashable
from typing import TypeVar

import streamlit as st

from pages.ui import jobs, session

_T = TypeVar("_T")


def when_asked(
    result: session.Result, study: Callable[..., _T], *args: Hashable, name: str, button: str, doing: str
) -> _T | None:
    if not is_asked(result, *args, name=name, button=button, is_primary=True):
        return None
    return jobs.studied(result, study, *args, name=name, doing=doing)


def is_asked(result: session.Result, *args: Hashable, name: str, button: str, is_primary: bool = False) -> bool:
    """Draws the button. Another text or other arguments need another click, since the work is long."""
    question, key = (hash(result.text), args), f"asked-{name}"
    if st.button(button, type="primary" if is_primary else "secondary", key=f"start-{name}"):
        st.session_state[key] = question
    return bool(st.session_state.get(key) == question)
