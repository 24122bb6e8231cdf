"""A new process reads a large project's index from a file, and answers as if it had not."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from support import TEAM_NOTES, fill, sql, store_bytes

from thoughtline import Memory
from thoughtline.index.resident import scope_index

pytestmark = pytest.mark.on("sqlite")

QUERIES = "where do we deploy?", "what did Ana say", "backups and logs"


@pytest.fixture(autouse=True)
def loads(monkeypatch):
    """The projects whose rows were read from the store, since the list was last cleared."""
    monkeypatch.setattr(scope_index, "SAVE_FROM", 5)
    scopes, load = [], scope_index.ScopeIndex._load

    def noting(index, connection):
        scopes.extend(filter(None, [index.scope]))
        load(index, connection)

    monkeypatch.setattr(scope_index.ScopeIndex, "_load", noting)
    return scopes


def files(db):
    return [*Path(f"{db}-index").glob("*")]


def answers():
    """What a process that has just started finds."""
    with Memory.open() as memory:
        found = (memory.recall(query).hits for query in QUERIES)
        return [[(hit.thought.id, round(hit.score, 3)) for hit in hits] for hits in found]


def answers_without_a_file(db):
    shutil.rmtree(f"{db}-index")
    return answers()


def test_the_file_stands_in_for_the_rows_and_takes_in_later_changes(memory, db, loads):
    notes = fill(memory, thread="monday", author="Ana")
    first = answers()
    loads.clear()
    assert (answers(), loads, len(files(db))) == (first, [], 1)
    memory.capture("We deploy on Render", supersedes=notes[0].id, thread="monday", author="Bo")
    memory.revise(notes[2].id, content="Backups run every hour.")
    memory.undo(memory.history()[0].id)
    memory.archive(notes[3].id)
    loads.clear()
    later = answers()
    assert (later != first, loads) == (True, [])
    assert later == answers_without_a_file(db)
    assert files(db)[0].parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("share", [0, 0.01, 0.1, 0.5, 0.999])
@pytest.mark.parametrize("is_cut", [False, True])
def test_a_damaged_file_is_written_again(memory, db, loads, share, is_cut):
    fill(memory)
    expected, (file,) = answers(), files(db)
    data = bytearray(whole := file.read_bytes())
    data[int(share * len(data))] ^= 4
    file.write_bytes(data[: int(share * len(data))] if is_cut else data)
    loads.clear()
    assert (answers(), loads, file.read_bytes()) == (expected, ["shop"], whole)


def test_a_store_that_is_restored_from_a_backup_does_not_use_the_newer_file(db):
    def copy(source, target):
        with closing(sqlite3.connect(source)) as one, closing(sqlite3.connect(target)) as other:
            one.backup(other)

    Memory.open().close()
    copy(db, "backup.db")
    for notes in (TEAM_NOTES, TEAM_NOTES[::-1]):
        copy("backup.db", db)
        with Memory.open(run_jobs=False) as memory:
            fill(memory, notes)
        found = answers()
    assert found == answers_without_a_file(db)


def test_an_erased_thought_is_in_no_file_even_when_a_running_process_writes_one(memory, db):
    fill(memory)
    secret = memory.capture("A private matter", author="Quillon", thread="clinic-visit")
    ((vector,),) = sql(db, "SELECT vector FROM embeddings ORDER BY key DESC LIMIT 1")
    memory.recall("matter")
    traces = vector, b"Quillon", b"clinic-visit"
    assert all(each in files(db)[0].read_bytes() for each in traces)
    memory.erase(secret.id)
    assert not any(each in store_bytes(db) for each in traces)
    memory.recall("matter")
    assert files(db)
    assert not any(each in store_bytes(db) for each in traces)


def test_a_folder_that_cannot_be_written_costs_only_time(memory, db):
    Path(f"{db}-index").touch()
    fill(memory)
    assert memory.recall("deploy").hits[0].thought.content == TEAM_NOTES[0]


def test_doctor_finds_a_file_that_plain_sql_has_made_wrong(memory, db):
    fill(memory, author="Ana")
    answers()
    memory.capture("One more")
    assert "index file" not in str(memory.doctor())
    sql(db, "UPDATE embeddings SET scale = scale / 2 WHERE key = 1")
    assert "index file" in str(memory.doctor())
    memory.doctor(repair=True)
    assert "index file" not in str(memory.doctor())
