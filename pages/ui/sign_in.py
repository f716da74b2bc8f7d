"""Who the visitor is."""

import streamlit as st


def visitor() -> str:
    """The signed-in visitor's email, in lower case, or "" where nobody signs in."""
    return str(st.user.get("email") or "").lower() if st.user.get("is_logged_in") else ""
