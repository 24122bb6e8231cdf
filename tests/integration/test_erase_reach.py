"""What an erase takes, offers and revives, for one thought and for all that match."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from chats import said
from support import fill, sql, store_bytes

from thoughtline import Conflict, Forbidden, InvalidInput, Memory, NotFound
from thoughtline.erasure import removal
from thoughtline.memory import session_of

PRIVATE = "My locker code is zanzibar."
one_database = pytest.mark.on("sqlite")


def ids(found):
    return [each.id for each in found]


def reasons(found):
    return {each.text: each.reason for each in found}


def stored(memory):
    return [thought.content for thought in memory.browse(include_hidden=True, limit=None)]


def turns(memory, thread):
    return [turn.content for turn in reversed(memory.browse(thread=thread, include_hidden=True))]


@pytest.mark.on("sqlite", "postgresql", "typesense")
def test_merged_copies_go_with_the_thought_that_stands_for_them(plain, db):
    for thread, text in enumerate([PRIVATE, PRIVATE.lower(), PRIVATE]):
        plain.capture(text, thread=f"chat {thread}")
        plain.consolidate()
    (live,) = plain.browse()
    with Memory.open(embedding_model="none") as other:
        assert other.recall("zanzibar").hits
        done = plain.erase(live.id)
        assert not other.recall("zanzibar", include_hidden=True).hits
    assert (len(done.erased), done.revived, done.related, stored(plain)) == (3, [], [], [])
    assert [edit.after for edit in done.edits] == [None] * 3
    plain.export_file("all.jsonl")
    assert b"zanzibar" not in store_bytes(db) + Path("all.jsonl").read_bytes()


def test_an_earlier_version_is_offered_and_named_when_it_is_live_again(plain):
    old = plain.capture("My locker code is quokka.")
    new = plain.capture(PRIVATE, supersedes=old.id)
    quote = plain.capture("Ana wrote: my locker code is Zanzibar, keep it quiet")
    plain.capture("Zanzibar has a locker room with a dress code.")
    shown = plain.preview_erase([new.id[:8]])
    assert reasons(shown.related) == {quote.content: "same words", old.content: "earlier version"}
    assert (ids(shown.erased), ids(shown.revived)) == ([new.id], [old.id])
    assert plain.preview_erase([new.id], related=True).revived == []
    done = plain.erase(new.id, expect=shown.digest)
    assert (ids(done.revived), done.related) == ([old.id], shown.related)
    assert old.id in ids(plain.browse())


@pytest.mark.parametrize("related", [False, True])
def test_what_an_edited_note_said_before_does_not_come_back(plain, db, related):
    for text in (PRIVATE, "My locker code is zanzibar, since March."):
        Path("me.md").write_text(f"# Gym\n\n{text}\n")
        plain.import_file("me.md")
    (live,) = plain.browse()
    done = plain.erase(live.id, related=related)
    plain.import_file("me.md")
    assert (plain.browse(), done.revived) == ([], [])
    assert [each.reason for each in done.related] == ["earlier version"] * (not related)
    assert (b"zanzibar" in store_bytes(db)) != related


def test_a_statement_offers_its_turn_and_the_turn_brings_its_other_statements(plain, db):
    talk = [said("user", "We decided to use zanzibar for search. Always run the linter.")]
    secret, other = plain.observe(talk, thread="monday").thoughts
    assert [each.reason for each in plain.preview_erase([secret.id]).related] == ["turn"]
    wider = plain.preview_erase([secret.id], related=True)
    assert reasons(wider.erased)[other.content] == "drawn"
    plain.erase(secret.id, related=True, expect=wider.digest)
    again = plain.observe(talk, thread="monday")
    assert again.left_out == {"what was erased earlier": 1}
    assert stored(plain) == [] and b"zanzibar" not in store_bytes(db)


def test_only_the_erased_turn_itself_is_kept_from_coming_back(plain):
    first = [said("assistant", "Shall I book it?"), said("user", "Yes")]
    second = [said("assistant", "Are you allergic to nuts?"), said("user", "Yes")]
    plain.observe(first, thread="monday")
    plain.erase(plain.browse(author="user", include_hidden=True)[0].id)
    plain.observe(first, thread="monday")
    assert turns(plain, "monday") == ["Shall I book it?"]
    for thread in ("tuesday", "monday"):
        plain.observe(second, thread=thread)
        assert turns(plain, thread)[-2:] == ["Are you allergic to nuts?", "Yes"]


@one_database
def test_an_erased_statement_keeps_no_later_turn_out(plain):
    talk = [said("user", "Always run the linter.")]
    plain.erase(plain.observe(talk, thread="monday").thoughts[0].id)
    plain.observe(talk, thread="tuesday")
    assert turns(plain, "tuesday") == ["Always run the linter."]


@one_database
def test_a_turn_that_the_first_release_erased_stays_erased(plain, db):
    talk = [said("assistant", "Shall I book it?"), said("user", "Yes")]
    plain.observe(talk, thread="monday")
    plain.erase(plain.browse(author="user", include_hidden=True)[0].id)
    sql(db, "UPDATE erased_origins SET origin = substr(origin, 1, 32)")
    for messages in (talk, [said("assistant", "Sure?"), said("user", "Yes")]):
        assert plain.observe(messages, thread="monday").left_out == {"what was erased earlier": 1}


@pytest.mark.on("sqlite", "postgresql", "typesense")
def test_erasing_a_search_takes_what_is_hidden_revised_or_undone(plain, db, monkeypatch):
    monkeypatch.setattr(removal, "BATCH", 2)
    last = None
    for city in ("Arusha", "Bagamoyo", "Dodoma"):
        last = plain.capture(f"The Zanzibar flight leaves {city}", supersedes=last and last.id)
    plain.archive(plain.capture("ZANZIBAR_API_URL is in the wiki").id)
    plain.revise(plain.capture("The vault is in Zanzibar").id, content="The vault is withheld")
    plain.capture("Zanzibar was a typo")
    plain.undo(plain.history(limit=1)[0].id)
    kept = plain.capture("The Pemba flight leaves Tanga")
    elsewhere = plain.using(project="other").capture("Zanzibar is theirs")
    shown = plain.preview_erase(words="zanzibar")
    assert reasons(shown.erased)["The vault is in Zanzibar"] == "earlier wording"
    assert (shown.erased_count, shown.revived) == (6, [])
    done = plain.erase_many(words="zanzibar", expect=shown.digest)
    assert (stored(plain), ids(plain.history(action="erase"))) == ([kept.content], [done.id])
    assert not plain.recall("zanzibar", include_hidden=True).hits
    plain.using(project="other").erase(elsewhere.id)
    assert b"zanzibar" not in store_bytes(db).lower()


def test_a_thread_or_a_source_selects_exactly_its_own(plain):
    sources = ["hr/pay.md:3", "hr/pay.md:9", "hr/pay.md.bak:1", "hr/leave.md:1", "hrs/x.md:1", None]
    for n, source in enumerate(sources):
        plain.capture(f"Fact {n}", source=source, thread=f"chat {n % 2}")

    def matching(**only):
        return "".join(each.text[-1] for each in plain.preview_erase(**only).erased)

    assert [matching(source=each) for each in ("hr/pay.md", "hr/", "hr/pay.md:3", "h%")] == [
        *("01", "0123", "0", "")
    ]
    assert (matching(thread="chat 1"), matching(thread="chat 1", source="hr")) == ("135", "13")


def test_a_source_can_be_the_path_of_an_imported_note_or_folder(plain):
    Path("notes/hr").mkdir(parents=True)
    for name in ("hr/pay.md", "hr/pay.md.md", "plans.md"):
        Path("notes", name).write_text(f"This is {name}.")
    plain.import_file("notes")
    Path("notes/hr/pay.md").unlink()
    paths = "./notes/hr/pay.md", "notes/hr", str(Path("notes").absolute()), "note"
    assert [plain.preview_erase(source=path).erased_count for path in paths] == [1, 2, 3, 0]


@one_database
def test_a_statement_that_is_a_part_of_the_erased_text_is_offered(plain):
    text = "We chose Redis for queues. Always run the linter."
    drawn = plain.observe([said("user", f"{text} Never deploy on Fridays.")]).thoughts
    related = plain.erase(plain.capture(text).id).related
    assert [each.id in ids(related) for each in drawn] == [True, True, False]


@one_database
def test_nothing_is_erased_but_what_the_preview_showed(plain):
    fill(plain, ["Zanzibar one", "Zanzibar two"])
    shown = plain.preview_erase(words="zanzibar", limit=1)
    assert (len(shown.erased), shown.erased_count) == (1, 2)
    plain.capture("Zanzibar three")
    with pytest.raises(Conflict, match="new preview"):
        plain.erase_many(words="zanzibar", expect=shown.digest)
    with pytest.raises(InvalidInput, match="Preview the erase first"):
        plain.erase_many(words="zanzibar")
    for wrong in (
        {},
        {"ids": "3f2a"},
        {"ids": ["3f2a"], "words": "one"},
        {"words": " "},
        {"thread": ""},
    ):
        with pytest.raises(InvalidInput):
            plain.preview_erase(**wrong)
    with pytest.raises(NotFound, match="Nothing matches"):
        plain.erase_many(words='"', expect=shown.digest)
    assert len(stored(plain)) == 3


@one_database
def test_a_token_previews_and_erases_only_within_its_rights(plain):
    own = plain.capture(PRIVATE)
    shared = plain.capture(PRIVATE, scope="global")
    plain.using(project="other").capture(PRIVATE)
    admin, writer = (
        plain.sign_in(plain.tokens.create(rights, rights=rights, projects=[plain.project]).secret)
        for rights in ("admin", "write")
    )
    with pytest.raises(Forbidden):
        writer.preview_erase([own.id])
    shown = admin.preview_erase(words="zanzibar", related=True)
    assert (ids(shown.erased), ids(shown.related)) == ([own.id], [shared.id])
    assert "Global thoughts match too" in shown.notice


@one_database
def test_many_erasures_share_a_rewrite_of_the_file(plain, db, monkeypatch):
    database, rewrites = session_of(plain).database, []
    rewrite = database._scrub
    monkeypatch.setattr(database, "_scrub", lambda: rewrites.append(rewrite()))
    thoughts = fill(plain, [f"Zanzibar {n}" for n in range(12)])
    plain.erase_many(ids(thoughts[:6]))
    assert len(rewrites) == 1
    with ThreadPoolExecutor(6) as threads:
        with database._scrub_lock:  # As if a rewrite were running.
            erasing = [threads.submit(plain.erase, each.id) for each in thoughts[6:]]
            while stored(plain) and not any(each.done() for each in erasing):
                pass
        assert all(each.result() for each in erasing)
    assert len(rewrites) == 2 and b"anzibar" not in store_bytes(db)
