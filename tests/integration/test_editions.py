"""Importing a note again, after it has been edited."""

import shutil
from pathlib import Path

import pytest
from support import sql, store_bytes

from thoughtline import Memory

NOTE = "# Shop\n- We deploy on Heroku\n- The timeout is 30 seconds\n- We use pnpm\n- Be kind\n"


def edition(memory, text, name="CLAUDE.md"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return memory.import_file(name, embed=False)


def holding(memory, word, **options):
    return [each.content for each in memory.browse(**options) if word in each.content]


def live(memory):
    return sorted(thought.content.partition("\n")[2] for thought in memory.browse())


def test_what_changed_is_superseded_and_what_was_removed_expires(plain):
    edition(plain, NOTE)
    before = live(plain)
    heroku, timeout = (plain.recall(query).hits[0].thought for query in ("Heroku", "timeout"))
    plain.pin(timeout.id)
    edited = NOTE.replace("30", "60").replace("- We deploy on Heroku\n", "")
    Path("CLAUDE.md").write_text(edited)
    rehearsal, result = plain.import_file("CLAUDE.md", dry_run=True), edition(plain, edited)
    for each in (rehearsal, result):
        assert (each.added, each.known, each.superseded, each.expired) == (1, 2, 1, 1)
    successor = plain.get(plain.get(timeout.id).superseded_by)
    assert (successor.content, successor.pinned) == ("Shop\nThe timeout is 60 seconds", True)
    assert (holding(plain, "Heroku"), holding(plain, "Heroku", as_of=heroku.at)) == (
        [],
        [heroku.content],
    )
    assert edition(plain, edited).change_id is None
    plain.undo(result.change_id)
    assert live(plain) == before
    assert edition(plain, edited).superseded == 1


def test_an_edit_that_is_taken_back_brings_the_first_text_back(plain):
    for value in ("30", "60", "30"):
        last = edition(plain, NOTE.replace("30", value))
    assert holding(plain, "timeout") == ["Shop\nThe timeout is 30 seconds"]
    plain.undo(plain.undo(last.change_id).id)
    assert holding(plain, "timeout") == ["Shop\nThe timeout is 30 seconds"]


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    ("old", "new", "count"),
    [("# Shop", "# Store", 4), ("We deploy on Heroku", "Fly.io hosts it", 1)],
)
def test_a_renamed_heading_and_a_rewritten_bullet_supersede(plain, old, new, count):
    edition(plain, NOTE)
    result = edition(plain, NOTE.replace(old, new))
    assert (result.superseded, result.expired, len(live(plain))) == (count, 0, 4)


@pytest.mark.on("sqlite")
def test_another_file_of_the_same_name_retires_nothing_unless_it_has_moved(plain):
    edition(plain, NOTE, "a/CLAUDE.md")
    assert edition(plain, NOTE.replace("30", "45"), "b/CLAUDE.md").superseded == 0
    shutil.rmtree("a")
    assert edition(plain, NOTE.replace("30", "60"), "c/CLAUDE.md").superseded == 1
    assert [text[-10:-8] for text in sorted(holding(plain, "timeout"))] == ["45", "60"]


@pytest.mark.on("sqlite")
def test_a_note_from_before_paths_were_kept_is_known_by_what_it_shares(plain, db):
    edition(plain, NOTE)
    sql(db, "UPDATE thoughts SET document = NULL")
    assert edition(plain, NOTE.replace("30", "60")).superseded == 1


@pytest.mark.on("sqlite")
def test_what_is_pinned_or_still_in_another_note_stays(plain):
    edition(plain, NOTE, "notes/AGENTS.md")
    plain.pin(plain.recall("pnpm").hits[0].thought.id)
    Path("notes/AGENTS.md").write_text("# Shop\n")
    Path("notes/CLAUDE.md").write_text("# Shop\n- We deploy on Heroku\n")
    result = plain.import_file("notes")
    assert "pinned or confirmed" in result.warnings[0].reason
    assert [text for text in live(plain) if text] == ["We deploy on Heroku", "We use pnpm"]


def thought(memory, word):
    (found,) = (each for each in memory.browse(limit=None) if word in each.content)
    return found


def in_order(memory, thread):
    """The lines and contents of a note's live thoughts, as the note has them."""
    found = memory.browse(thread=thread, limit=None)
    assert {each.source.rpartition(":")[0] for each in found} <= {thread}
    return sorted((int(each.source.rpartition(":")[2]), each.content) for each in found)


def test_a_renamed_heading_keeps_what_the_user_did_under_it(plain):
    edition(plain, NOTE + "- Lunch is at noon\n")
    reworded = plain.revise(thought(plain, "Heroku").id, content="Shop\nWe deploy on Fly.io")
    refuted = plain.set_outcome(thought(plain, "timeout").id, "refuted")
    ending = plain.revise(thought(plain, "kind").id, valid_until="2099-01-01")
    plain.archive(thought(plain, "pnpm").id)
    lunch = thought(plain, "Lunch")
    result = edition(plain, NOTE.replace("Shop", "Store") + "- Lunch is at noon\n")
    assert (result.added, result.superseded, result.updated, result.expired) == (1, 1, 4, 0)
    assert [content for _, content in in_order(plain, "CLAUDE.md")] == [
        "Store\nWe deploy on Fly.io",
        "Store\nThe timeout is 30 seconds",
        "Store\nBe kind",
        "Store\nLunch is at noon",
    ]
    assert thought(plain, "Fly.io").id == reworded.id
    assert (plain.get(refuted.id).outcome, thought(plain, "Lunch").at) == ("refuted", lunch.at)
    assert thought(plain, "kind").valid_until == ending.valid_until
    assert plain.import_file("CLAUDE.md").change_id is None


@pytest.mark.on("sqlite")
def test_edits_under_a_renamed_heading_survive_without_the_journal(plain, new_store):
    edition(plain, NOTE)
    plain.revise(thought(plain, "Heroku").id, content="Shop\nWe deploy on Fly.io")
    plain.export_file("all.jsonl")
    with Memory.open(new_store(), embedding_model="none") as restored:
        restored.import_file("all.jsonl")
        edition(restored, NOTE.replace("Shop", "Store"))
        assert holding(restored, "deploy") == ["Store\nWe deploy on Fly.io"]


@pytest.mark.on("sqlite")
def test_a_paragraph_that_moves_gets_its_line_and_keeps_its_vector(memory, db):
    Path("a.md").write_text(NOTE)
    memory.import_file("a.md")
    vectors = sql(db, "SELECT key FROM embeddings")
    result = edition(memory, NOTE.replace("# Shop\n", "# Shop\n\n\n"), "a.md")
    assert (result.added, result.updated) == (0, 4)
    assert [line for line, _ in in_order(memory, "a.md")] == [4, 5, 6, 7]
    assert sql(db, "SELECT key FROM embeddings") == vectors


def test_steps_keep_current_numbers_and_repeats_leave_no_hole(plain):
    def write(name, *steps):
        numbered = [f"{number}. {step}" for number, step in enumerate(steps, 1)]
        Path("ops", name).write_text("\n".join(["# Restore", *numbered]))
        return [(line, f"Restore\n{step}") for line, step in enumerate(numbered, 2)]

    Path("ops").mkdir()
    first = write("db.md", "Stop the app", "Wait a minute", "Load the dump", "Wait a minute")
    other = write("cache.md", "Stop the app", "Flush the cache")
    change = plain.import_file("ops").change_id
    plain.undo(plain.undo(change).id)
    assert (in_order(plain, "db.md"), in_order(plain, "cache.md")) == (first, other)
    steps = "Tell the team", "Load the dump", "Wait a minute", "Stop the app", "Wait a minute"
    second = write("db.md", *steps)
    assert plain.import_file("ops").added == 1
    assert (in_order(plain, "db.md"), in_order(plain, "cache.md")) == (second, other)
    alone = write("queue.md", "Stop the app", "Drain the queue")
    plain.import_file("ops/queue.md")
    assert in_order(plain, "queue.md") == alone


@pytest.mark.on("sqlite")
def test_a_reworded_step_keeps_its_words_and_gets_its_new_number(plain):
    edition(plain, "# Restore\n1. Load the dump\n")
    plain.revise(thought(plain, "dump").id, content="Restore\n1. Load last night's dump")
    edition(plain, "# Restore\n1. Stop the app\n2. Load the dump\n")
    assert holding(plain, "dump") == ["Restore\n2. Load last night's dump"]


@pytest.mark.on("sqlite")
def test_files_that_are_imported_one_by_one_share_their_common_bullets(plain):
    edition(plain, NOTE)
    assert edition(plain, NOTE + "- Use tabs\n", "AGENTS.md").added == 1


def test_an_edit_in_a_dated_note_holds_from_the_edit(plain):
    dated = "---\ndate: 2024-03-01\n---\n" + NOTE
    edition(plain, dated)
    for value in ("60", "90"):
        edition(plain, dated.replace("30", value))
        assert holding(plain, "timeout", as_of="2024-06-01") == ["Shop\nThe timeout is 30 seconds"]
        assert holding(plain, "timeout") == [f"Shop\nThe timeout is {value} seconds"]
        assert plain.import_file("CLAUDE.md").change_id is None


@pytest.mark.on("sqlite")
def test_a_later_date_that_comes_with_an_edit_dates_only_the_edit(plain):
    edition(plain, "---\nupdated: 2024-03-01\n---\n" + NOTE)
    edition(plain, "---\nupdated: 2025-03-01\n---\n" + NOTE.replace("30", "60"))
    assert (thought(plain, "pnpm").at.year, thought(plain, "timeout").at.year) == (2024, 2025)
    assert plain.import_file("CLAUDE.md").change_id is None


def test_unchanged_thoughts_follow_the_front_matter_except_where_the_user_has_spoken(plain):
    edition(plain, "---\ndate: 2024-03-01\ntype: fact\nowner: ops\nreview: due\n---\n" + NOTE)
    own = thought(plain, "pnpm")
    plain.revise(own.id, kind="preference", metadata=own.metadata | {"ticket": "7"})
    plain.undo(plain.history(plain.revise(thought(plain, "Heroku").id, kind="task").id)[0].id)
    result = edition(plain, "---\ndate: 2025-03-01\ntype: rule\nowner: web\n---\n" + NOTE)
    assert (result.added, result.updated) == (0, 4)
    heroku, pnpm = thought(plain, "Heroku"), thought(plain, "pnpm")
    assert (heroku.kind, heroku.at.year, heroku.metadata["owner"]) == ("rule", 2025, "web")
    assert "review" not in heroku.metadata
    assert (pnpm.kind, pnpm.metadata) == ("preference", heroku.metadata | {"ticket": "7"})


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("text", [NOTE, NOTE.removeprefix("# Shop\n")], ids=["titled", "untitled"])
def test_a_renamed_note_gets_its_new_path_and_its_edits_still_supersede(plain, text):
    edition(plain, text, "notes/shop.md")
    Path("notes/web").mkdir()
    Path("notes/shop.md").rename("notes/web/store.md")
    assert plain.import_file("notes").warnings == []
    assert len(in_order(plain, "web/store.md")) == len(plain.browse()) == 4
    assert edition(plain, text.replace("30", "60"), "notes/web/store.md").superseded == 1
    assert len(in_order(plain, "web/store.md")) == len(plain.browse()) == 4


@pytest.mark.on("sqlite")
def test_an_import_keeps_a_deleted_note_and_says_so(plain):
    for name in ("a", "b"):
        edition(plain, f"A fact about {name}", f"notes/{name}.md")
    Path("notes/a.md").unlink()
    (warning,) = plain.import_file("notes").warnings
    assert ("folders add" in warning.reason, len(plain.browse())) == (True, 2)


@pytest.mark.on("sqlite")
def test_a_note_on_a_disk_that_is_away_loses_nothing_to_another(plain):
    edition(plain, NOTE, "disk/shop.md")
    shutil.rmtree("disk")
    edition(plain, NOTE.replace("30", "60"), "home/mine.md")
    assert len(in_order(plain, "shop.md")) == len(in_order(plain, "mine.md")) == 4


@pytest.mark.on("sqlite")
def test_what_two_notes_of_a_folder_both_say_is_in_the_brief_once(plain):
    Path("notes").mkdir()
    Path("notes/AGENTS.md").write_text(NOTE)
    Path("notes/CLAUDE.md").write_text(NOTE + "- Use tabs\n")
    assert plain.import_file("notes").added == 9
    assert plain.context().text.count("Heroku") == 1


@pytest.mark.on("sqlite")
def test_a_record_that_is_accepted_with_edits_has_its_new_date_throughout(plain):
    record = "# 1. Queue\nDate: {}\n## Status\n{}\n## Context\nMail is slow.\n## Decision\nUse {}."
    edition(plain, record.format("2024-03-01", "Proposed", "Redis"), "0001-queue.md")
    edition(plain, record.format("2025-03-01", "Accepted", "RabbitMQ"), "0001-queue.md")
    assert [each.at.year for each in plain.browse()] == [2025, 2025]


def test_an_import_that_another_overtakes_stores_nothing_twice(plain, monkeypatch):
    monkeypatch.setattr("thoughtline.transfer.note_intake.BATCH", 2)
    Path("a.md").write_text(NOTE)

    def overtake(step, *_):
        if step == "Storing":
            plain.using(actor="ana").import_file("a.md")

    assert plain.import_file("a.md", progress=overtake).added == 2
    assert len(in_order(plain, "a.md")) == 4


@pytest.mark.on("sqlite")
def test_an_import_does_not_overwrite_an_edit_made_while_it_runs(plain, monkeypatch):
    monkeypatch.setattr("thoughtline.transfer.note_intake.BATCH", 1)
    edition(plain, "# Go\n1. Build\n2. Ship\n")
    ship = thought(plain, "Ship")
    Path("CLAUDE.md").write_text("# Go\n1. Test\n2. Build\n3. Ship\n")

    def revise(step, done, _):
        if (step, done) == ("Storing", 1):
            plain.revise(ship.id, content="Go\n2. Ship it slowly")

    assert "changed meanwhile" in plain.import_file("CLAUDE.md", progress=revise).warnings[0].reason
    plain.import_file("CLAUDE.md")
    assert holding(plain, "Ship") == ["Go\n3. Ship it slowly"]


def test_erasing_a_step_erases_its_repeats_in_every_note(plain, db):
    Path("ops").mkdir()
    Path("ops/a.md").write_text("# Login\n1. Type zanzibar\n2. Wait\n3. Type zanzibar\n")
    Path("ops/b.md").write_text("# Login\n1. Connect\n2. Type zanzibar\n")
    plain.import_file("ops")
    plain.erase(next(each.id for each in plain.browse() if each.source == "a.md:4"))
    assert (plain.import_file("ops").added, live(plain)) == (0, ["1. Connect", "2. Wait"])
    assert b"zanzibar" not in store_bytes(db)


@pytest.mark.on("sqlite")
def test_a_copy_of_the_project_has_no_part_in_its_notes(plain):
    edition(plain, NOTE)
    (fork := plain.using(project="fork")).import_file(plain.export_file("shop.jsonl").path)
    plain.erase(thought(plain, "Heroku").id)
    for value in ("60", "30"):
        edition(plain, NOTE.replace("30", value))
    assert (holding(plain, "timeout"), len(live(fork))) == (["Shop\nThe timeout is 30 seconds"], 4)
