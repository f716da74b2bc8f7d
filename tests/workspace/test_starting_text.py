"""What Export measures changes from, and which saved scenario the work belongs to."""

from dataclasses import replace

import pytest

from dryfit.manifests import loads
from dryfit.manifests.examples import examples
from dryfit.reports.cluster_changes import cluster_changes
from dryfit.store import Store, StoreError
from dryfit.workspace import files, opening, versions
from dryfit.workspace.history import Start
from dryfit.workspace.merging import objects_in
from dryfit.workspace.state import Workspace
from tests.small_cluster import POOL, deployment, manifests, quota

SHOP, MORE = (manifests(POOL, deployment(replicas=replicas)) for replicas in (3, 4))
OTHER = manifests(deployment("api"), POOL, quota(9))
SETTINGS = "apiVersion: dryfit/v1\nkind: Scenario\nmetadata: {name: mine}\nspec: {seed: 7}\n"


@pytest.fixture
def workspace():
    return Workspace.starting_from(opening.example_start(examples()[0]))


@pytest.fixture
def store(tmp_path):
    opened = Store(f"sqlite:///{tmp_path / 'saved.db'}")
    yield opened
    opened.close()


def exported(workspace):
    return [change.object for change in cluster_changes(loads(workspace.start.text), loads(workspace.text)).objects]


def type_text(workspace, text, *, has_errors=False):
    workspace.note_read(workspace.text, has_errors=workspace.text.endswith("["))
    opening.take_typed(workspace, text, workspace.text)
    workspace.note_read(text, has_errors=has_errors)


def upload(name, text):
    return files.uploaded([(name, text.encode())])


def test_uploaded_files_are_no_change_and_edits_between_them_are(workspace):
    opening.add_files(workspace, upload("shop.yaml", SHOP))
    opening.add_files(workspace, upload("quota.yaml", quota(3)))
    assert (exported(workspace), workspace.start.name) == ([], "shop.yaml plus quota.yaml")
    workspace.edit(workspace.text.replace("replicas: 3", "replicas: 4"))
    opening.add_files(workspace, upload("api.yaml", deployment("api")))
    assert exported(workspace) == ["Deployment shop/web"]


def test_a_second_pasted_cluster_starts_anew_and_undo_brings_back_the_first_with_its_changes(workspace):
    for text in (SHOP, MORE, OTHER):
        type_text(workspace, text)
    assert exported(workspace) == []
    workspace.undo()
    assert exported(workspace) == ["Deployment shop/web"]


def test_typing_many_new_objects_is_an_edit(workspace):
    type_text(workspace, POOL)
    type_text(workspace, OTHER)
    assert sorted(exported(workspace)) == ["Deployment shop/api", "ResourceQuota shop/team"]


def test_a_paste_with_a_syntax_error_starts_from_its_repair(workspace):
    type_text(workspace, SHOP + "kind: [", has_errors=True)
    type_text(workspace, SHOP)
    type_text(workspace, MORE)
    assert workspace.start.text == SHOP


def test_the_start_outlasts_the_history_and_a_new_edit_ends_redo(workspace):
    workspace.open(Start("shop.yaml", SHOP))
    workspace.edit(MORE)
    for count in range(150):
        workspace.edit(f"# {count}\n{MORE}")
    assert exported(workspace) == ["Deployment shop/web"]
    while workspace.history.can_undo:
        workspace.undo()
    assert workspace.text == f"# 50\n{MORE}"
    workspace.edit(SHOP)
    assert not workspace.history.can_redo


def test_a_newer_dump_keeps_the_users_scenario_and_not_an_examples(workspace):
    assert opening.open_dump(workspace, upload("monday.yaml", SHOP), loads) == ()
    assert workspace.text == SHOP
    workspace.edit(manifests(SHOP, SETTINGS))
    opening.open_dump(workspace, upload("friday.yaml", MORE), loads)
    assert objects_in(workspace.text)[:2] == objects_in(MORE)
    assert (loads(workspace.text).settings.seed, exported(workspace)) == (7, [])


def test_a_cluster_pasted_over_the_example_is_not_parsed_by_the_server(workspace, monkeypatch):
    parsed = []
    monkeypatch.setattr(opening, "objects_in", lambda text: parsed.append(text) or objects_in(text))
    type_text(workspace, SHOP)
    assert (workspace.start.name, workspace.text) == (opening.PASTED, SHOP)
    assert SHOP not in parsed


def test_a_dump_after_a_broken_paste_does_not_take_the_examples_scenario(workspace):
    type_text(workspace, OTHER + "kind: [", has_errors=True)
    opening.open_dump(workspace, upload("monday.yaml", SHOP), loads)
    assert workspace.text == SHOP


@pytest.mark.parametrize(
    "text", ["", " \n", "# nothing", '{"items": [', '{"apiVersion": "v1", "kind": "List", "items": []}']
)
def test_an_empty_or_broken_dump_is_refused(workspace, text):
    problems = opening.open_dump(workspace, upload("dump.json", text), loads)
    assert {problem.file for problem in problems} == {"dump.json"}
    assert workspace.is_untouched_example


def test_a_link_carries_the_changes_and_the_baseline_and_says_if_the_catalog_differs(workspace, store, catalog):
    mine = Workspace.starting_from(Start("shop.yaml", SHOP))
    mine.edit(MORE)
    mine.baseline_text = OTHER
    version = versions.save_as_new(mine, store, catalog, "Shop", "")
    workspace.baseline_text = POOL
    assert versions.open_version(workspace, store, catalog, version.id) == ""
    assert (exported(workspace), workspace.start.name) == (["Deployment shop/web"], "shop.yaml")
    assert loads(workspace.baseline_text).counts() == loads(OTHER).counts()
    assert [each.text for each in workspace.comparisons.values()] == [POOL]
    other_catalog = replace(catalog, memory_mib=catalog.memory_mib + 1)
    assert "numbers may differ" in versions.open_version(workspace, store, other_catalog, version.id)


def test_saving_twice_saves_once_and_an_example_is_not_saved_into_the_scenario_before_it(workspace, store, catalog):
    first, again = (versions.save_as_new(workspace, store, catalog, "Shop", "") for _ in range(2))
    workspace.edit(MORE)
    numbers = [versions.save(workspace, store, catalog, first.scenario_id, "").version.number for _ in range(2)]
    assert (first, numbers) == (again, [2, 2])
    workspace.open(opening.example_start(examples()[1]))
    with pytest.raises(StoreError, match="does not belong"):
        versions.save(workspace, store, catalog, first.scenario_id, "")
    workspace.undo()
    assert workspace.is_saved
