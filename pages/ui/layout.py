"""The frame around every page."""

from pathlib import Path

import streamlit as st

from dryfit.advice.wording import counted
from pages.ui import session, widgets

_HERE = Path(__file__).parent


def set_up() -> None:
    """Runs before every page."""
    st.set_page_config(page_title="dryfit", page_icon=str(_HERE / "icon.svg"), layout="wide", initial_sidebar_state=200)
    st.logo(str(_HERE / "logo.svg"), size="large")
    st.html(_HERE / "style.css")


def header(title: str, question: str) -> None:
    """`question` is the one that the page answers."""
    st.title(title, anchor=False)
    st.caption(question)


def current_result() -> session.Result | None:
    """The result to show, after saying why the text has none or why it is out of date. None: nothing to show."""
    result, errors = session.result(), session.errors()
    if errors:
        count = counted(sum(problem.severity == "error" for problem in errors), "error")
        stale = " The result below is from the last text that had none." if result else ""
        st.error(f"The manifests have {count}.{stale}", icon=":material/error:")
        widgets.problem_list(errors, session.text(), key="errors")
    elif result is None:
        st.info(
            "Nothing to plan yet. Paste or upload NodePools and workloads on the Plan page, or open an example there.",
            icon=":material/edit_note:",
        )
    return result


def start_page(title: str, question: str) -> session.Result:
    """The opening line of a page that needs a result: it stops the page if there is none."""
    header(title, question)
    result = current_result()
    if result is None:
        st.stop()
    return result
