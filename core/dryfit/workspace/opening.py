"""The ways that a text comes into a workspace, and whether each starts new work or edits what is there."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from dryfit.manifests.edit.editing import Patch, Set, patch_text
from dryfit.manifests.examples import Example, examples
from dryfit.manifests.unchecked import mapping_at
from dryfit.model.omitted import TOKEN
from dryfit.model.problems import InputError, Problem
from dryfit.model.scenario import Scenario
from dryfit.model.wording import counted, listed
from dryfit.workspace import files
from dryfit.workspace.cluster_history import ClusterHistory, example_history
from dryfit.workspace.history import Start
from dryfit.workspace.last_result import is_edit_of, stand_in_text
from dryfit.workspace.merging import TEXT_NAME, identity, merge_texts, objects_in
from dryfit.workspace.state import Unapplied, Workspace
from dryfit.workspace.stored_state import stored_form

PASTED = "the text that you pasted"

EMPTY = "an empty scenario"
_MAX_NAMED_FILES = 3


def example_start(example: Example) -> Start:
    return Start(f"the example “{example.title}”", example.text, is_example=True)


def served_start(opened: files.Opened) -> Start:
    """Of the files that the server was started with or, with none, of its example."""
    example = None if opened.names else next((each for each in examples() if each.text == opened.text), None)
    return (
        example_start(example) if example else Start(files_name(opened.names) if opened.names else EMPTY, opened.text)
    )


def files_name(names: Sequence[str]) -> str:
    if len(names) > _MAX_NAMED_FILES:
        return f"{names[0]} and {counted(len(names) - 1, 'other file')}"
    return listed(names)


def follow_files(workspace: Workspace, offered: Start) -> None:
    """Opens the server's files again if they have changed on disk. The example never replaces work."""
    with workspace.lock:
        earlier, workspace.offered_text = workspace.offered_text, offered.text
        if offered.is_example or earlier == offered.text:
            return
        studies = dict(workspace.studies)  # the same files are the same scenario
        # Each process gives the values that it does not store other tokens.
        if TOKEN.sub("", earlier) != TOKEN.sub("", stored_form(offered.text) or ""):
            workspace.open(offered, title="the files as they now are on disk")
        elif workspace.text == workspace.start.text == earlier:
            # Restored and not edited: the files still have what the stored form lacks.
            workspace.open(replace(offered, saved=workspace.start.saved))
            if workspace.baseline_text == earlier:
                workspace.baseline_text = offered.text
        workspace.studies.update(studies)


def follow_history(workspace: Workspace, offered: ClusterHistory | None) -> None:
    """Takes the history that the server was started with, if it is new. One that the user has removed stays so."""
    with workspace.lock:
        if offered and offered.id != workspace.offered_history_id:
            workspace.offered_history_id = offered.id
            workspace.set_cluster_history(offered, title="the history as it now is on disk")


def history_to_study(workspace: Workspace) -> ClusterHistory | None:
    """The workspace's own or, for work that began with the default example, the made-up one."""
    is_default_example = workspace.start.name == example_start(examples()[0]).name
    return workspace.cluster_history or (example_history() if is_default_example else None)


def start_here(workspace: Workspace) -> None:
    """Makes the current text the one that changes are measured from."""
    with workspace.lock:
        name = f"the text as it was on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC"
        workspace.open(Start(name, workspace.text, saved=workspace.start.saved))


def add_files(workspace: Workspace, opened: files.Opened) -> None:
    """They replace an untouched example, and go after any other text. Either way they are no change to export."""
    name = files_name(opened.names)
    with workspace.lock:
        start = workspace.start
        if workspace.is_untouched_example or not workspace.text.strip():
            workspace.open(Start(name, opened.text))
        else:
            grown = replace(start, name=f"{start.name} plus {name}", text=files.join([start.text, opened.text]))
            workspace.open(grown, files.join([workspace.text, opened.text]))


def open_dump(workspace: Workspace, opened: files.Opened, read: Callable[[str], Scenario]) -> tuple[Problem, ...]:
    """Starts from a cluster's dump, unless it is empty or cannot be parsed. Returns what was not read, and why."""
    if not opened.text:
        return opened.unread
    name = files_name(opened.names)
    try:
        holds_objects = bool(read(opened.text).manifests)
    except InputError as error:
        if not _identities(opened.text):
            return (*opened.unread, *(problem.model_copy(update={"file": name}) for problem in error.problems))
        holds_objects = True  # its errors can be put right in the editor
    if not holds_objects:
        return (*opened.unread, Problem(severity="error", file=name, cause="there is no Kubernetes object here"))
    workspace.open(Start(name, _with_own_settings(workspace, opened.text)), title="your cluster's snapshot")
    return opened.unread


def _with_own_settings(workspace: Workspace, dump: str) -> str:
    """A cluster's dump with the user's Scenario, which holds their prices. What the dump's own states wins."""
    own = _settings(workspace.text) or _settings(stand_in_text(workspace))
    if workspace.start.is_example:
        of_example = _settings(workspace.start.text)
        own = {name: value for name, value in own.items() if value != of_example.get(name)}
    stated = _settings(dump) if own else {}
    kept = tuple(Set(("spec", name), value) for name, value in own.items() if name not in stated)
    try:
        return patch_text(dump, [Patch("Scenario", operations=kept)], TEXT_NAME) if kept else dump
    except InputError:  # the dump's own Scenario is malformed, which reading it will say
        return dump


def take_typed(workspace: Workspace, typed: str, based_on_text: str) -> None:
    """Takes the editor's text. If it cannot be merged with what another tab did, it is kept as unapplied."""
    with workspace.lock:
        if typed == workspace.text:
            return
        if not typed.strip():
            workspace.open(Start(EMPTY, ""), typed)
        elif _is_other_cluster(workspace, based_on_text, typed):
            workspace.open(Start(PASTED, typed))
        else:
            try:
                # The other tab's edit goes into the typed text, whose comments and layout are then kept.
                workspace.edit(merge_texts(based_on_text, workspace.text, typed))
            except InputError as error:
                problem = error.problems[0]
                place = ", ".join(filter(None, (problem.object, problem.field)))
                reason = (
                    f"Another tab changed {place}."
                    if place
                    else "Another tab changed the text, and one of the two has a syntax error."
                )
                workspace.unapplied = Unapplied(typed, reason)


def _is_other_cluster(workspace: Workspace, before: str, typed: str) -> bool:
    """A paste replaces most of the text and most of its objects. It may share a few, such as a default NodePool."""
    if not before.strip():
        return True
    if workspace.start.is_example and not is_edit_of(before, typed):
        # Pasted over the example: without most of its objects, which spares parsing it, or with a syntax error.
        is_named = [name in typed for name in _names(before)]
        if 2 * sum(is_named) < len(is_named) or not _identities(typed):
            return True
    last_good = workspace.last_good_text
    head = _shared_chars(before, typed)
    tail = _shared_chars(before[head:][::-1], typed[head:][::-1])
    new = None if 2 * (head + tail) > len(before) and before == last_good else _identities(typed)
    old = new and (_identities(before) or _identities(last_good))
    if not new or not old or 2 * len(new & old) > len(old):
        return False
    return workspace.start.is_example or bool(new - old)  # or else objects were only deleted


def _shared_chars(one: str, other: str) -> int:
    """At their start."""
    return bisect_left(range(min(len(one), len(other))), True, key=lambda at: not other.startswith(one[: at + 1]))


def _identities(text: str) -> set[object]:
    try:
        return {identity(body) for body in objects_in(text)}
    except InputError:
        return set()


def _names(text: str) -> list[str]:
    try:
        return [str(mapping_at(body, "metadata").get("name", "")) for body in objects_in(text)]
    except InputError:
        return []


def _settings(text: str) -> dict[str, Any]:
    if "Scenario" not in text:  # a large dump is not parsed for nothing
        return {}
    try:
        return next((dict(mapping_at(body, "spec")) for body in objects_in(text) if body["kind"] == "Scenario"), {})
    except InputError:
        return {}
