"""Registered folders, which stay in sync with the store."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from support import sql

from thoughtline import Conflict, Forbidden, InvalidInput, Memory, NotFound

sqlite = pytest.mark.on("sqlite")

NOTES = {
    "deploy.md": "# Deploy\n- Releases go out on Tuesday\n- Staging needs the VPN\n",
    "ops/restore.md": "# Restore\n1. Stop the app\n2. Load the dump\n",
    "ops/dns.md": "# DNS\nThe zone of the shop is served by two resolvers in Frankfurt.\n",
}


def write(name, text, folder="docs"):
    (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def replace(name, old, new, folder="docs"):
    write(name, Path(folder, name).read_text().replace(old, new), folder)


def git(*arguments):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def live(memory):
    return {each.source: each.content.split("\n", 1)[-1] for each in memory.browse(limit=None)}


def automatic(memory):
    (result,) = memory.maintain().folders
    return result


def statuses(result):
    return {each.path: each.status for each in result.files}


@pytest.fixture
def docs():
    for name, text in NOTES.items():
        write(name, text)
    return Path("docs").resolve()


@pytest.fixture
def synced(plain, docs):
    plain.folders.add(docs)
    return plain


def test_a_sync_follows_edits_moves_and_deletions_as_one_change(synced, docs):
    before = live(synced)
    replace("deploy.md", "Tuesday", "Thursday")
    (docs / "ops/restore.md").rename(docs / "recovery.md")
    (docs / "ops/dns.md").unlink()
    write("oncall.txt", "Pages go to the phone")
    (preview,) = synced.folders.sync(dry_run=True)
    assert (live(synced), preview.change_id) == (before, None)
    result = automatic(synced)
    assert result.files == preview.files
    assert statuses(result) == {
        "deploy.md": "changed",
        "oncall.txt": "new",
        "ops/dns.md": "deleted",
        "recovery.md": "moved",
    }
    assert live(synced) == {
        "deploy.md:2": "Releases go out on Thursday",
        "deploy.md:3": "Staging needs the VPN",
        "recovery.md:2": "1. Stop the app",
        "recovery.md:3": "2. Load the dump",
        "oncall.txt:1": "Pages go to the phone",
    }
    assert automatic(synced).change_id is synced.folders.sync()[0].change_id is None
    synced.undo(result.change_id)
    assert live(synced) == before
    assert {check.status for check in synced.doctor()} <= {"ok", "warning"}


def test_an_undo_holds_until_the_file_changes_or_a_sync_is_asked_for(synced, docs):
    before = live(synced)
    replace("deploy.md", "Tuesday", "Thursday")
    (docs / "ops/dns.md").unlink()
    synced.undo(automatic(synced).change_id)
    os.utime(docs / "deploy.md")
    assert (automatic(synced).files, live(synced)) == ([], before)
    assert synced.folders.list()[0].is_undone
    replace("ops/restore.md", "dump", "backup")
    assert statuses(automatic(synced)) == {"ops/restore.md": "changed"}
    (asked,) = synced.folders.sync()
    assert statuses(asked) == {"deploy.md": "changed", "ops/dns.md": "deleted"}


@pytest.mark.parametrize("is_mount_point", [False, True], ids=["missing", "empty"])
def test_a_folder_that_is_away_retires_nothing_and_says_so(synced, docs, is_mount_point):
    before = live(synced)
    docs.rename("away")
    if is_mount_point:
        docs.mkdir()
    for result in (automatic(synced), *synced.folders.sync(), *synced.folders.list()):
        assert "Nothing was retired" in result.problem
    assert live(synced) == before
    Path("away").replace(docs)
    assert (automatic(synced).files, synced.folders.list()[0].problem) == ([], None)


@sqlite
def test_a_note_that_cannot_be_read_keeps_its_thoughts(synced, docs):
    before = live(synced)
    (docs / "deploy.md").write_bytes(b"\xff\xfe")
    assert [each.place for each in automatic(synced).skipped] == ["deploy.md"]
    assert (live(synced), synced.folders.list()[0].skipped) == (before, ["deploy.md"])


@sqlite
def test_removing_a_folder_keeps_its_thoughts_unless_they_are_retired(synced, docs):
    before = live(synced)
    assert synced.folders.remove(docs).change_id is None
    replace("deploy.md", "Tuesday", "Thursday")
    assert (synced.maintain().folders, synced.folders.list(), live(synced)) == ([], [], before)
    assert synced.folders.add(docs).superseded == 1
    shutil.rmtree(docs)
    result = synced.folders.remove(docs, retire=True)
    assert (result.expired, live(synced)) == (5, {})
    synced.undo(result.change_id)
    assert len(live(synced)) == 5


@sqlite
def test_a_preview_of_a_new_folder_registers_nothing(plain, docs):
    assert plain.folders.add(docs, dry_run=True).added == 5
    assert (plain.folders.list(), live(plain)) == ([], {})


@sqlite
def test_registering_an_imported_folder_retires_what_was_deleted_since(plain, docs):
    plain.import_file(docs)
    (docs / "ops/dns.md").unlink()
    assert statuses(plain.folders.add(docs)) == {"ops/dns.md": "deleted"}


@pytest.mark.parametrize("by_path", [False, True], ids=["now", "as an earlier release stored it"])
def test_another_checkout_has_the_same_notes(plain, docs, db, by_path):
    git("init", "-q", "repo")
    docs.rename("repo/docs")
    git("-C", "repo", "add", ".")
    git("-C", "repo", "commit", "-m", "Add docs")
    git("-C", "repo", "worktree", "add", "../branch")
    plain.import_file("repo/docs")
    if by_path:
        sql(db, f"UPDATE thoughts SET document = 'file:{Path('repo/docs').resolve()}/' || thread")
    replace("deploy.md", "Tuesday", "Thursday", "branch/docs")
    assert plain.import_file("branch/docs").superseded == 1
    assert (live(plain)["deploy.md:2"], len(live(plain))) == ("Releases go out on Thursday", 5)
    assert plain.folders.add("repo/docs").superseded == 1
    with pytest.raises(NotFound, match="another checkout"):
        plain.folders.sync("branch/docs")
    Path("branch/docs/ops/dns.md").unlink()
    plain.folders.add("branch/docs")
    assert [each.path for each in plain.folders.list()] == [str(Path("branch/docs").resolve())]
    assert (live(plain)["deploy.md:2"], len(live(plain))) == ("Releases go out on Thursday", 4)


@sqlite
def test_a_folder_stays_the_same_when_it_becomes_a_repository_and_gets_a_remote(synced, docs):
    remote = "remote", "add", "origin", "https://example.com/shop/docs.git"
    for command, old, new in (("init",), "Tuesday", "Monday"), (remote, "Monday", "Friday"):
        git("-C", docs, *command)
        replace("deploy.md", old, new)
        result = automatic(synced)
        assert (result.added, result.superseded, len(live(synced))) == (1, 1, 5)


@sqlite
def test_a_moved_folder_takes_its_notes_and_its_registration_along(synced, docs):
    docs.rename("handbook")
    Path("handbook/ops/dns.md").unlink()
    result = synced.folders.add("handbook")
    assert (result.added, result.expired, len(live(synced))) == (0, 1, 4)
    assert [Path(each.path).name for each in synced.folders.list()] == ["handbook"]


@sqlite
def test_a_copy_of_a_folder_takes_over_its_notes_unless_that_is_registered(plain, docs):
    plain.import_file(docs)
    shutil.copytree(docs, "copy")
    replace("deploy.md", "Tuesday", "Thursday", "copy")
    assert (plain.folders.add("copy").superseded, len(plain.browse())) == (1, 5)
    assert (plain.folders.add(docs).superseded, len(plain.browse())) == (0, 10)


@sqlite
def test_a_paragraph_that_moves_to_another_file_keeps_what_the_user_said_of_it(synced):
    zone = synced.set_outcome(synced.recall("resolvers").hits[0].thought.id, "refuted")
    write("deploy.md", NOTES["deploy.md"] + "\n#" + NOTES["ops/dns.md"])
    write("ops/dns.md", "# DNS\nSee the page on deploying.\n")
    automatic(synced)
    moved = synced.get(zone.id)
    assert (moved.source, moved.outcome) == ("deploy.md:6", "refuted")
    assert moved.content.startswith("Deploy > DNS\n")


@sqlite
def test_a_note_that_comes_back_has_its_corrections_again(synced, docs):
    old = synced.recall("Tuesday").hits[0].thought
    synced.revise(old.id, content="Deploy\nReleases go out on Monday", outcome="refuted")
    synced.archive(synced.recall("VPN").hits[0].thought.id)
    before = live(synced)
    (docs / "deploy.md").unlink()
    assert automatic(synced).expired == 1
    write("deploy.md", NOTES["deploy.md"])
    automatic(synced)
    assert live(synced) == before
    assert [each.outcome for each in synced.browse(thread="deploy.md")] == ["refuted"]


@sqlite
def test_a_copy_of_a_note_gets_thoughts_once_it_differs_from_the_original(synced):
    write("template.md", NOTES["deploy.md"])
    assert automatic(synced).files == []
    replace("deploy.md", "Tuesday", "Thursday")
    automatic(synced)
    found = live(synced)
    assert (found["deploy.md:2"][-8:], found["template.md:2"][-7:]) == ("Thursday", "Tuesday")
    assert found["deploy.md:3"] == found["template.md:3"]


@sqlite
def test_a_new_relation_finds_a_note_that_has_not_changed(synced):
    write("migrate.md", "- requires [[restore]]")
    automatic(synced)
    (link,) = synced.related(synced.browse(thread="migrate.md")[0].id).links
    assert link.thought.source == "ops/restore.md:2"


@sqlite
def test_only_notes_inside_the_folder_are_read(plain, docs):
    Path("private.md").write_text("The safe opens with quince")
    (docs / "link.md").symlink_to("../private.md")
    write("prices.csv", "text\nTen euros\n")
    result = plain.folders.add(docs)
    assert (result.added, [each.place for each in result.skipped]) == (5, ["link.md"])
    assert "1 .csv" in result.warnings[0].reason


def test_another_machine_neither_sees_nor_harms_the_folder(synced, docs, monkeypatch):
    before = live(synced)
    shutil.rmtree(docs / "ops")
    monkeypatch.setenv("HOME", str(Path("elsewhere").resolve()))
    with Memory.open(embedding_model="none") as other:
        assert (other.maintain().folders, other.folders.list(), live(other)) == ([], [], before)


@sqlite
def test_a_token_cannot_make_the_store_read_a_folder(synced, docs):
    admin = synced.sign_in(synced.tokens.create("ci", rights="admin", all_projects=True).secret)
    folders = admin.folders
    for call in (folders.add, folders.sync, folders.remove, lambda _: folders.list()):
        with pytest.raises(Forbidden):
            call(docs)
    with pytest.raises(InvalidInput):
        admin.jobs.run("sync", confirm=True)


@sqlite
def test_a_worker_syncs_the_folders_of_every_project(synced):
    replace("deploy.md", "Tuesday", "Thursday")
    with Memory.open(embedding_model="none", project="blog") as server:
        server.warm_up()
        deadline = time.monotonic() + 30
        while "Tuesday" in live(synced)["deploy.md:2"] and time.monotonic() < deadline:
            time.sleep(0.05)
    assert live(synced)["deploy.md:2"] == "Releases go out on Thursday"


@sqlite
def test_a_folder_follows_a_renamed_project_and_a_copied_store(synced, new_store):
    synced.projects.rename("shop", "depot")
    synced.copy_to(target := new_store())
    replace("deploy.md", "Tuesday", "Thursday")
    with Memory.open(target, embedding_model="none") as copy:
        result = automatic(copy)
        assert (copy.project, result.added, result.superseded) == ("depot", 1, 1)


@sqlite
def test_a_store_that_was_restored_from_a_backup_catches_up(docs, new_store):
    with Memory.open(path := new_store(), embedding_model="none") as memory:
        memory.folders.add(docs)
        memory.backup("backup.db")
        replace("deploy.md", "Tuesday", "Thursday")
        automatic(memory)
    shutil.copy("backup.db", path)
    with Memory.open(path, embedding_model="none") as restored:
        assert automatic(restored).superseded == 1


@sqlite
def test_bad_paths_are_refused(synced, docs):
    with pytest.raises(NotFound, match="no folder"):
        synced.folders.add("absent")
    with pytest.raises(InvalidInput, match="not a folder"):
        synced.folders.add(docs / "deploy.md")
    with pytest.raises(Conflict, match="overlaps"):
        synced.folders.add(docs / "ops")
    with pytest.raises(Conflict, match="scope project"):
        synced.folders.add(docs, scope="global")
    with pytest.raises(NotFound, match="not registered"):
        synced.using(project="blog").folders.remove(docs)
