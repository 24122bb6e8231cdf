import pytest
from support import fill, found, run

from thoughtline import Conflict, Memory, StoreError
from thoughtline.transfer import copy as copying


@pytest.fixture
def other(new_store, backend):
    return new_store("postgresql" if backend == "sqlite" else "sqlite")


def everything(memory):
    views = [memory, memory.using(project="elsewhere")]
    return [
        (v.browse(include_hidden=True), v.history(), v.stats(), v.taxonomy.list()) for v in views
    ]


def test_a_store_moves_whole_and_carries_on(memory, other, tmp_path):
    a, b, c, *_ = fill(memory, topics=["ops"], metadata={"z": 1.5, "a": [None, "é"]})
    new = memory.capture("We deploy on Render", supersedes=a.id, reason="moved")
    memory.link(b.id, c.id)
    memory.using(project="elsewhere").capture("Known to all", scope="global")
    (tmp_path / "note.md").write_text("An imported secret")
    memory.import_file("note.md")
    memory.erase(memory.recall("imported secret").hits[0].thought.id)
    removed = memory.capture("The last one, undone")
    undo = memory.undo(memory.history()[0].id)
    memory.taxonomy.rename("ops", "platform")
    memory.intents.record("ship it", "deploy", state="filled")
    token = memory.tokens.create("ci")

    done = run("copy", other)
    assert done.returncode == 0 and "verified" in done.stdout
    with Memory.open(other) as moved:
        assert everything(moved) == everything(memory)
        assert moved.recall("where is the app hosted?").hits[0].thought == memory.get(new.id)
        assert moved.recall("hosting").retrieval_mode == "hybrid"
        assert moved.intents.resolve("please ship it").capability == "deploy"
        assert moved.sign_in(token.secret).actor == "ci"
        assert moved.import_file("note.md").added == 0
        moved.capture("This must not take the undone one's key")
        moved.undo(undo.id)
        assert moved.get(removed.id) == removed


def test_a_destination_in_use_is_left_alone(plain, other, db):
    plain.capture("ours")
    with Memory.open(other, embedding_model="none") as theirs:
        theirs.capture("theirs")
        for destination in (other, db):
            with pytest.raises(Conflict, match="not empty"):
                plain.copy_to(destination)
        assert found(theirs, "ours theirs") == found(theirs, "theirs")
        assert theirs.stats().total == 1


def test_a_write_during_the_move_stops_it_and_it_can_be_run_again(plain, other):
    fill(plain)
    with pytest.raises(Conflict, match="changed meanwhile"):
        plain.copy_to(other, progress=lambda *_: plain.capture("too late"))
    assert plain.copy_to(other).rows["thoughts"] == 11


def test_a_copy_that_differs_is_rolled_back(plain, other, monkeypatch):
    fill(plain)
    inserting = copying.inserting

    class Careless:
        def __init__(self, table, keyed):
            self.statement = inserting(table, keyed=keyed)

        def run(self, connection, rows):
            self.statement.run(connection, (row | {"actor": "somebody"} for row in rows))

    monkeypatch.setattr(copying, "inserting", Careless)
    with pytest.raises(StoreError, match="copy of changes differs"):
        plain.copy_to(other)
    with Memory.open(other, embedding_model="none") as target:
        assert target.stats().total == 0


def test_a_mistyped_source_is_not_reported_as_moved(other, tmp_path):
    assert "There is no store" in run("copy", other, "--db", tmp_path / "typo.db").stderr
    Memory.open(tmp_path / "typo.db").close()
    done = run("copy", other, "--db", tmp_path / "typo.db")
    assert done.returncode == 1 and "typo.db is empty" in done.stderr
