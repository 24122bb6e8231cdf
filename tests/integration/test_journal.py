import pytest
from support import dangling, fill, found, python, sql, store_bytes

from thoughtline import Conflict, Forbidden, NotFound, UndoBlocked


def latest(memory):
    return memory.history(limit=1)[0].id


def test_history_shows_who_changed_what_and_why(plain):
    thought = plain.using(actor="ana").capture("We use MySQL")
    plain.capture("unrelated")
    plain.using(actor="ben").revise(thought.id, content="We use MariaDB", reason="typo")
    revision, capture = plain.history(thought.id)
    assert (revision.actor, revision.action, revision.reason) == ("ben", "revise", "typo")
    assert revision.edits[0].before == {"content": "We use MySQL"}
    assert revision.edits[0].after == {"content": "We use MariaDB"}
    assert (capture.actor, capture.edits[0].before) == ("ana", None)
    assert plain.using(project="other").history() == []


def test_undo_restores_recall_and_can_be_undone(memory):
    thought = memory.capture("We use MySQL")
    memory.revise(thought.id, content="We use Postgres")
    revision = latest(memory)
    undo = memory.undo(revision)
    assert (undo.undoes, memory.history()[1].undone_by) == (revision, undo.id)
    assert memory.recall("MySQL").hits[0].thought == thought
    assert memory.stats().missing_embeddings == 0
    with pytest.raises(Conflict, match="already undone"):
        memory.undo(revision)
    memory.undo(undo.id)
    assert found(memory, "database") == ["We use Postgres"]


@pytest.mark.parametrize(
    "later",
    [
        lambda memory, a, b: memory.pin(a),
        lambda memory, a, b: memory.capture("first"),
        lambda memory, a, b: memory.link(b, a),
        lambda memory, a, b: memory.capture("third", supersedes=a),
        lambda memory, a, b: memory.revise(b, superseded_by=a),
    ],
)
def test_a_later_change_blocks_an_undo_until_it_is_undone(plain, later):
    b = plain.capture("second")
    a = plain.capture("first")
    capture = latest(plain)
    later(plain, a.id, b.id)
    blocker = latest(plain)
    with pytest.raises(UndoBlocked, match=blocker) as raised:
        plain.undo(capture)
    assert raised.value.blocked_by == blocker == latest(plain)
    plain.undo(blocker)
    plain.undo(capture)
    assert plain.browse(include_hidden=True) == [b]


def test_other_data_and_derived_data_block_nothing(plain, memory):
    plain.capture("first")
    capture = latest(plain)
    plain.capture("second")
    assert memory.backfill().embedded == 2
    memory.undo(capture)
    assert found(memory, "first") == ["second"]


def test_erase_leaves_the_words_in_no_file_while_another_process_has_it_open(memory, db):
    others = fill(memory)
    older = memory.capture("The code name is undecided")
    secret = memory.capture(
        "The code name is zanzibarquux",
        supersedes=older.id,
        topics=["xylophonic"],
        author="wombatine",
        metadata={"k": "marmaladeous"},
        reason="heard zanzibarquux",
    )
    memory.link(others[0].id, secret.id)
    memory.revise(secret.id, content="The code name is quetzalflorp. " * 400)
    memory.undo(memory.undo(latest(memory)).id)
    script = "m = Memory.open(embedding_model='none'); m.recall('code'); print(flush=True); input()"
    with python(script, stdin=-1, stdout=-1) as reader:
        reader.stdout.readline()
        memory.erase(secret.id)
        contents = store_bytes(db)
        reader.communicate(b"\n")
    for word in (b"zanzibar", b"quetzal", b"xylophon", b"wombatin", b"marmalade"):
        assert word not in contents
    assert b"ninety days" in contents
    assert found(memory, "code name")[0] == older.content
    assert [memory.get(thought.id) for thought in others] == others
    assert dangling(db) == []


def test_no_undo_brings_an_erased_thought_back(plain):
    kept, gone = fill(plain, ["kept", "gone"])
    plain.pin(gone.id)
    plain.erase(gone.id)
    erase, pin, capture = plain.history()
    for change in (erase, pin):
        with pytest.raises(Conflict, match="erase"):
            plain.undo(change.id)
    plain.undo(plain.undo(capture.id).id)
    assert plain.browse(include_hidden=True) == [kept]
    with pytest.raises(NotFound, match="already erased"):
        plain.erase(gone.id)


def test_a_thought_that_only_the_journal_holds_can_be_erased(plain, db):
    thought = plain.capture("zanzibarquux")
    plain.undo(latest(plain))
    plain.erase(thought.id[:8])
    assert b"zanzibar" not in store_bytes(db)


def test_an_open_index_keeps_a_thought_whose_undone_successor_is_erased(plain):
    old = plain.capture("deploy on Fly")
    new = plain.capture("deploy on Render", supersedes=old.id)
    assert found(plain, "deploy") == [new.content]
    plain.undo(latest(plain))
    plain.erase(new.id)
    assert found(plain, "deploy") == [old.content]


def test_erase_reaches_the_copy_that_an_undone_import_left_in_the_journal(plain, db, tmp_path):
    (tmp_path / "note.md").write_text("- zanzibarquux\n- harmless")
    undo = plain.undo(plain.import_file("note.md").change_id)
    plain.import_file("note.md")
    plain.erase(plain.recall("zanzibarquux").hits[0].thought.id)
    assert b"zanzibar" not in store_bytes(db)
    with pytest.raises(Conflict, match="imported again"):
        plain.undo(undo.id)


def test_a_global_thoughts_history_tells_nothing_of_another_project(plain):
    items = [{"content": "shared", "scope": "global"}, {"content": "private"}]
    shared, _ = plain.using(project="other").capture_many(items, reason="private meeting")
    (change,) = plain.history(shared.id)
    assert (change.project, change.reason, change.edit_count) == (None, None, 1)


ADMINS = {
    "define": lambda memory: memory.taxonomy.define("web"),
    "promote": lambda memory: memory.taxonomy.promote("db"),
    "rename": lambda memory: memory.taxonomy.rename("db", "storage"),
    "move": lambda memory: memory.taxonomy.move("db", "ops"),
    "merge": lambda memory: memory.taxonomy.merge("db", "ops"),
    "new version": lambda memory: memory.taxonomy.new_version(),
    "reset": lambda memory: memory.intents.reset(),
    "rename project": lambda memory: memory.projects.rename("shop", "store"),
    "keep turns": lambda memory: memory.projects.keep_turns("shop", 30),
}


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("name", ADMINS)
def test_an_undo_and_a_redo_need_the_rights_of_what_they_undo(plain, name):
    plain.capture("We use PostgreSQL", topics=["db", "ops"])
    plain.intents.record("ship it", "deploy", state="filled")
    writer, admin = (
        plain.sign_in(plain.tokens.create(rights, rights=rights, all_projects=True).secret)
        for rights in ("write", "admin")
    )
    with pytest.raises(Forbidden, match="admin rights"):
        ADMINS[name](writer)
    ADMINS[name](admin)
    admin = admin.using(project="shop")
    (change,) = admin.history(limit=1)
    writer = writer.using(project=admin.project)
    for _ in range(2):
        assert change.undo_needs == "admin"
        with pytest.raises(Forbidden, match="admin rights"):
            writer.undo(change.id)
        change = admin.undo(change.id)


def test_a_token_is_noted_only_where_it_may_be_known(plain, db):
    shop, lab = (
        plain.sign_in(plain.tokens.create(name, projects=[project]).secret)
        for name, project in (("ana", "shop"), ("ben", "lab"))
    )
    plain.tokens.create("cleo", projects=["lab"])
    plain.tokens.revoke("cleo")

    def named(memory):
        return [(e.after or e.before)["name"] for c in memory.history() for e in c.edits]

    assert (named(shop), named(lab)) == (["ana"], ["cleo", "cleo", "ben"])
    for table in ("changes", "edits"):  # As earlier releases noted them.
        sql(db, f"UPDATE {table} SET project = 'shop'")
    assert (named(shop), len(named(plain))) == (["ana"], 4)
    with pytest.raises(Forbidden):
        shop.get_change(plain.history()[0].id)


def test_every_edit_of_a_change_can_be_read(plain):
    plain.capture_many({"content": f"Note {n}"} for n in range(45))
    (change,) = plain.history()
    pages = [plain.get_change(change.id[:8], limit=20, offset=n) for n in (0, 20, 40, 60)]
    assert pages[0] == change and {page.edit_count for page in pages} == {45}
    assert [e.after["content"] for page in pages for e in page.edits] == [
        f"Note {n}" for n in range(45)
    ]


def test_the_edit_of_a_topic_names_it_and_its_successor_even_when_both_are_gone(plain):
    plain.capture("We use PostgreSQL", topics=["db", "storage"])
    merge = plain.taxonomy.merge("db", "storage").change_id
    plain.undo(plain.taxonomy.rename("storage", "disks").change_id)
    plain.undo(merge)
    (edit,) = (
        e for e in plain.get_change(merge).edits if e.before and "successor" in (e.after or {})
    )
    assert (edit.before["path"], edit.after["successor"]) == ("db", "storage")
