"""The scenario's text: an editor, an upload box and the examples."""

import streamlit as st

from dryfit.advice.examples import examples
from pages.ui import files, session, widgets

# A browser's text box stalls on more, and all of it would cross the wire at every edit.
_MAX_EDITABLE_CHARS = 1_000_000
_PREVIEW_CHARS = 20_000

_EDITOR_KEY = "editor"
_EXAMPLE_KEY = "example"
_UPLOADS_KEY = "uploads-so-far"


def editor(height_px: int) -> None:
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        _example_picker()
        # The click takes the focus from the editor, and that is what sends its text.
        st.button("Plan", type="primary", key="apply", help="Or press Ctrl+Enter in the editor.")
    _text_box(height_px)
    _upload_box()


def _text_box(height_px: int) -> None:
    text = session.text()
    if len(text) > _MAX_EDITABLE_CHARS:
        st.caption("Too long to edit here, so only the start is shown. The result covers all of it.")
        st.code(text[:_PREVIEW_CHARS], language="yaml", height=height_px)
        st.button("Clear", on_click=session.set_text, args=("",))
        return
    if st.session_state.get(_EDITOR_KEY) != text:
        st.session_state[_EDITOR_KEY] = text
    st.text_area(
        "Manifests",
        key=_EDITOR_KEY,
        height=height_px,
        on_change=lambda: session.set_text(st.session_state[_EDITOR_KEY]),
        placeholder="Paste NodePools, quotas and workloads, as YAML or JSON.",
        label_visibility="collapsed",
    )


def _example_picker() -> None:
    by_title = {example.title: example for example in examples()}

    def open_example() -> None:
        if title := st.session_state[_EXAMPLE_KEY]:
            session.set_text(by_title[title].text)
        st.session_state[_EXAMPLE_KEY] = None

    st.selectbox(
        "Example",
        list(by_title),
        index=None,
        key=_EXAMPLE_KEY,
        on_change=open_example,
        placeholder="Replace with an example…",
        label_visibility="collapsed",
    )


def _upload_box() -> None:
    # A new key empties the box, so that the text stays the only place that holds the files.
    uploads = st.session_state.get(_UPLOADS_KEY, 0)
    key = f"upload-{uploads}"

    def take_files() -> None:
        uploaded = st.session_state[key]
        if not uploaded:
            return
        opened = files.as_one_text([(file.name, file.getvalue()) for file in uploaded])
        if opened.text:
            is_example = any(session.text() == example.text for example in examples())
            session.set_text(opened.text if is_example else files.join([session.text(), opened.text]))
        session.report_unread_files(opened.unread)
        st.session_state[_UPLOADS_KEY] = uploads + 1

    st.file_uploader(
        "Add YAML or JSON files",
        accept_multiple_files=True,
        key=key,
        on_change=take_files,
        help="They replace an untouched example, and go after any text of your own.",
    )
    if unread := session.unread_files():
        widgets.problem_list(unread, "", key="unread")
