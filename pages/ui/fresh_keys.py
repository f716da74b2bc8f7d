"""Widget keys that can be renewed. A new key empties a widget whose content has gone into the text."""

import streamlit as st


def fresh_key(name: str) -> str:
    return f"{name}-{st.session_state.get(f'{name}-renewals', 0)}"


def renew(*names: str) -> None:
    for name in names:
        st.session_state[f"{name}-renewals"] = st.session_state.get(f"{name}-renewals", 0) + 1
