"""Runs, reviews and verdicts. What the judges think is tested beside this."""

import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from itertools import permutations

import pytest
from support import dangling, fill, found, python, sql, store_bytes

from thoughtline import Conflict, Forbidden, InvalidInput, Memory, NotFound
from thoughtline.jobs import schedule
from thoughtline.text.times import DAY, now

THIRTY, SIXTY = "The API timeout is 30 seconds.", "The API timeout is 60 seconds."
TABS = "The user prefers tabs over spaces."
NPM, PNPM = "We use npm.", "We switched from npm to pnpm."
JAN, FEB, MAR = "2026-01-10", "2026-02-10", "2026-03-10"


@pytest.fixture
def rules():
    """No model, for the tests that are not about finding or judging."""
    with Memory.open(embedding_model="none", inference_model="none") as opened:
        yield opened


def state(memory):
    thoughts = memory.browse(limit=None, include_hidden=True)
    return {t.id: (t, memory.related(t.id).links) for t in thoughts}


def live(memory):
    return sorted(thought.content for thought in memory.browse(limit=None))


def conflict(memory, **fields):
    old, new = memory.capture(THIRTY, at=JAN, **fields), memory.capture(SIXTY, at=FEB)
    (review,) = memory.consolidate().reviews
    return old, new, review


@pytest.mark.on("sqlite", "postgresql", "typesense")
def test_a_run_merges_replaces_and_opens_and_undoes_exactly(memory):
    fill(memory)
    fill(memory, [TABS.lower(), NPM, THIRTY], at=JAN)
    fill(memory, [PNPM, SIXTY], at=FEB)
    before = state(memory)
    run = memory.consolidate()
    assert (run.examined, run.merged, run.replaced, run.notice) == (15, 1, 1, None)
    assert {THIRTY, SIXTY, PNPM} <= {*live(memory)}
    assert {TABS, NPM}.isdisjoint(live(memory))
    assert (memory.stats().total, memory.stats().missing_embeddings) == (15, 0)
    assert memory.history()[0].id == run.change_id
    after = state(memory)

    undo = memory.undo(run.change_id)
    assert state(memory) == before
    assert len(memory.reviews.list(status="undone")) == 2
    again = memory.consolidate()
    assert (again.merged, again.replaced) == (0, 0) and again.opened >= run.opened
    memory.undo(again.change_id)
    memory.undo(undo.id)
    assert state(memory) == after
    assert memory.reviews.list(status="undone") == []


def test_copies_stay_apart_once_their_merge_is_undone(rules):
    fill(rules, [TABS, TABS.lower(), TABS.upper()])
    rules.undo(rules.consolidate().change_id)
    assert (rules.consolidate().reviews, rules.stats().live) == ([], 3)


def test_a_merge_carries_everything_to_the_survivor(rules):
    first = rules.capture(TABS, at=FEB, topics=["style"], confidence=0.4, valid_until="2099-01-01")
    second = rules.capture(
        TABS.lower(), at=JAN, topics=["editor"], confidence=0.9, kind="preference"
    )
    other = rules.capture("Makefiles need tabs.")
    rules.link(other.id, second.id, "supports")
    rules.link(first.id, second.id)
    rules.set_outcome(first.id, "confirmed")
    rules.pin(second.id)
    rules.consolidate()
    kept = rules.get(first.id)
    assert rules.get(second.id).superseded_by == kept.id
    assert (kept.content, kept.at, kept.seen_at, kept.sightings) == (TABS, second.at, first.at, 2)
    assert (kept.confidence, kept.confidence_source) == (0.9, "consolidation")
    assert (kept.kind, kept.pinned, kept.valid_until) == ("preference", True, None)
    assert [topic.path for topic in kept.topics] == ["style", "editor"]
    assert (other.id, "supports") in [
        (x.thought.id, x.relation) for x in rules.related(kept.id).links
    ]
    assert found(rules, "prefers tabs", as_of="2026-01-20") == [TABS]


def test_an_unscored_pair_stays_unscored(rules):
    fill(rules, [TABS, TABS.lower()])
    rules.consolidate()
    assert [(t.confidence, t.confidence_source) for t in rules.browse()] == [(None, None)]


def test_a_replaced_fact_still_held_before_its_successor(rules):
    rules.capture(NPM, at=JAN, topics=["tools"])
    new = rules.capture(PNPM, at=MAR)
    rules.consolidate()
    assert (found(rules, "npm"), found(rules, "npm", as_of=FEB)) == ([PNPM], [NPM])
    assert [topic.path for topic in rules.get(new.id).topics] == ["tools"]


def test_forty_copies_end_as_one_in_one_run(either):
    either.capture_many({"content": TABS, "thread": str(n)} for n in range(40))
    assert either.consolidate(dry_run=True).merged == 39
    assert either.consolidate().merged == 39
    assert [thought.sightings for thought in either.browse()] == [40]


@pytest.mark.parametrize("guard", [{"outcome": "confirmed"}, {"pinned": True}])
def test_a_confirmed_or_pinned_thought_is_left_to_a_person(rules, guard):
    rules.revise(rules.capture(NPM, at=JAN).id, **guard)
    rules.capture(PNPM)
    (review,) = rules.consolidate().reviews
    assert (review.status, review.verdict) == ("open", "replace")
    assert "Left open" in review.reason
    assert rules.reviews.resolve(review.id, "replace").status == "replaced"


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    "fields",
    [{"confidence": 0.1}, {"valid_until": "2099-01-01"}, {"at": "2099-01-01"}, {"author": "Ben"}],
)
def test_a_replacement_that_may_not_hold_is_left_to_a_person(rules, fields):
    rules.capture(NPM, at=JAN, author="Ana")
    rules.capture(PNPM, **fields)
    assert [review.status for review in rules.consolidate().reviews] == ["open"]


def test_a_copy_does_not_overrule_a_person(rules):
    fill(rules, [NPM, PNPM])
    rules.reviews.undo(rules.consolidate().reviews[0].id)
    rules.capture(PNPM.lower())
    rules.consolidate()
    assert live(rules) == sorted([NPM, PNPM])


def test_no_pair_spans_two_scopes(rules):
    other = rules.using(project="other")
    rules.capture(TABS)
    fill(other, [TABS, TABS.lower()])
    fill(rules, [TABS, TABS.upper()], scope="global")
    (review,) = rules.consolidate().reviews
    assert review.project is None
    assert other.stats().live == 2
    own = other.consolidate().reviews[0]
    with pytest.raises(NotFound):
        rules.reviews.undo(own.id)
    assert rules.reviews.list() == [review]


def test_only_new_or_changed_thoughts_are_examined(rules):
    thoughts = fill(rules)
    assert [rules.consolidate().examined for _ in range(2)] == [10, 0]
    rules.using(project="other").capture(TABS)
    rules.revise(thoughts[0].id, content=TABS.upper())
    run = rules.consolidate()
    assert (run.examined, run.merged) == (1, 1)


def test_a_dry_run_shows_the_run_and_changes_nothing(rules):
    fill(rules, [TABS, TABS.lower(), TABS.upper(), NPM, PNPM, THIRTY, SIXTY])
    before, history = state(rules), rules.history()
    dry = rules.consolidate(dry_run=True)
    assert (state(rules), rules.history(), rules.reviews.list()) == (before, history, [])
    real = rules.consolidate()
    assert (dry.change_id, dry.merged, dry.replaced, dry.opened) == (None, 2, 1, 1)
    assert [(r.a, r.b, r.status) for r in dry.reviews] == [
        (r.a, r.b, r.status) for r in real.reviews
    ]


@pytest.mark.parametrize("texts", [(NPM, PNPM), (THIRTY, SIXTY)])
@pytest.mark.parametrize("dry_run", [True, False])
def test_a_merge_that_brings_a_fact_back_opens_its_conflict_in_that_run(rules, texts, dry_run):
    for text, at in zip([*texts, texts[0].rstrip(".")], [JAN, FEB, MAR], strict=True):
        rules.capture(text, at=at)
    run = rules.consolidate(dry_run=dry_run)
    assert [(r.status, r.a_text) for r in run.reviews] == [("merged", texts[0]), ("open", texts[0])]
    assert run.reviews[1].newer == "a"


@pytest.mark.parametrize("order", [*permutations(range(3))])
def test_three_versions_end_in_turn_in_whatever_order_they_are_settled(rules, order):
    ninety = THIRTY.replace("30", "90")
    for text, at in [(THIRTY, JAN), (SIXTY, FEB), (ninety, MAR)]:
        rules.capture(text, at=at)
    reviews = rules.consolidate().reviews
    before, history = state(rules), rules.history()
    for number in order:
        if rules.reviews.get(reviews[number].id).status == "open":
            rules.reviews.resolve(reviews[number].id, "replace")
    for day, text in [("2026-01-20", THIRTY), ("2026-02-20", SIXTY), ("2026-03-20", ninety)]:
        assert [thought.content for thought in rules.browse(as_of=day)] == [text]
    for change in rules.history()[: -len(history)]:
        rules.undo(change.id)
    assert state(rules) == before


def test_a_merge_leaves_what_held_between_the_two_copies(rules):
    between = rules.capture("We deploy on Heroku", at=FEB)
    rules.set_outcome(rules.capture(TABS, at=MAR, supersedes=between.id).id, "confirmed")
    rules.capture(TABS.lower(), at=JAN)
    assert rules.consolidate().merged == 1
    assert between.id in [thought.id for thought in rules.browse(as_of="2026-02-20")]


def test_refuting_a_replacement_brings_back_what_a_judge_retired_for_it(rules):
    by_hand = rules.capture("Lock files are npm's.")
    rules.capture(NPM, at=JAN)
    new = rules.capture(PNPM, supersedes=by_hand.id)
    (review,) = rules.consolidate().reviews
    rules.set_outcome(new.id, "refuted")
    assert (live(rules), rules.reviews.get(review.id).status) == (sorted([NPM, PNPM]), "undone")
    rules.undo(rules.history()[0].id)
    assert (live(rules), rules.reviews.get(review.id).status) == ([PNPM], "replaced")


@pytest.mark.parametrize(
    ("second", "person", "status"),
    [("ben", "I", "open"), ("ana", "I", "replaced"), ("ben", "We", "replaced")],
)
def test_one_tokens_i_does_not_retire_anothers(rules, second, person, status):
    views = {name: rules.sign_in(rules.tokens.create(name).secret) for name in ("ana", "ben")}
    views["ana"].capture(NPM.replace("We", person))
    views[second].capture(PNPM.replace("We", person))
    assert [review.status for review in rules.consolidate().reviews] == [status]


def test_a_task_is_not_merged_with_a_rule(rules):
    rules.capture("Rotate the keys", kind="task")
    rules.capture("Rotate the keys.", kind="rule")
    assert [review.status for review in rules.consolidate().reviews] == ["open"]


def test_an_expired_thought_takes_no_part_and_is_demoted(rules):
    old = rules.capture(THIRTY, at=FEB, valid_until=MAR)
    rules.capture(SIXTY, at=JAN)
    assert rules.consolidate().reviews == []
    assert found(rules, "API timeout", include_hidden=True) == [SIXTY, THIRTY]
    assert rules.get(old.id) == old


def test_a_rejected_pair_stays_settled_until_a_thought_changes(rules):
    old, new, review = conflict(rules)
    assert (review.a, review.b, review.newer) == (old.id, new.id, "b")
    assert rules.reviews.resolve(review.id[:8], "keep-both", reason="Two APIs").status == "kept"
    rules.pin(old.id)
    rules.capture(SIXTY)
    assert rules.consolidate().reviews == []
    assert [hit.conflicts_with for hit in rules.recall("timeout").hits] == [(), ()]
    rules.revise(new.id, content="The API timeout is 90 seconds.")
    rules.consolidate()
    assert [(each.id, each.status) for each in rules.reviews.list()] == [(review.id, "open")]


@pytest.mark.parametrize(
    ("verdict", "status", "left"),
    [
        ("replace", "replaced", [SIXTY]),
        ("keep_a", "replaced", [THIRTY]),
        ("keep_b", "replaced", [SIXTY]),
        ("merge", "merged", [SIXTY]),
        ("keep_both", "kept", [THIRTY, SIXTY]),
    ],
)
def test_each_verdict_does_what_it_says_and_undoes_exactly(rules, verdict, status, left):
    *_, review = conflict(rules, topics=["api"])
    before = state(rules)
    settled = rules.reviews.resolve(review.id, verdict)
    assert (settled.status, settled.judge, live(rules)) == (status, "reviewer", left)
    assert rules.history()[0].id == settled.change_id
    assert settled.survivor == (None if status == "kept" else rules.browse()[0].id)
    assert rules.reviews.undo(review.id) == review
    assert state(rules) == before
    assert rules.consolidate().reviews == []
    for change in rules.history()[2:]:  # The verdict and its undo have cancelled out.
        rules.undo(change.id)
    assert (rules.stats().total, rules.reviews.list()) == (0, [])


def test_a_verdict_that_cannot_apply_says_why(rules):
    old, _, review = conflict(rules)
    with pytest.raises(InvalidInput, match="Choose from merge, replace"):
        rules.reviews.resolve(review.id, "yes")
    with pytest.raises(InvalidInput, match="takes no content"):
        rules.reviews.resolve(review.id, "keep_a", content="x")
    with pytest.raises(Conflict, match="no verdict stands"):
        rules.reviews.undo(review.id)
    rules.archive(old.id)
    assert rules.reviews.get(review.id).status == "obsolete"
    with pytest.raises(Conflict, match="obsolete"):
        rules.reviews.resolve(review.id, "replace")
    rules.unarchive(old.id)
    rules.reviews.resolve(review.id, "replace")
    with pytest.raises(Conflict, match="Undo that verdict first"):
        rules.reviews.resolve(review.id, "keep_a")


def test_one_verdict_can_be_taken_out_of_a_run(rules):
    fill(rules, [TABS, TABS.lower(), TABS.upper(), NPM, PNPM])
    before, run = state(rules), rules.consolidate()
    first, second, replaced = run.reviews
    rules.reviews.undo(replaced.id)
    assert live(rules) == sorted([TABS, NPM, PNPM])
    with pytest.raises(Conflict, match="changed since"):
        rules.reviews.undo(first.id)
    rules.reviews.undo(second.id)
    rules.reviews.undo(first.id)
    assert state(rules) == before


@pytest.mark.parametrize("verdict", ["merge", "replace"])
def test_a_written_statement_replaces_both_and_is_erased_with_either(rules, db, verdict):
    old = rules.capture("The Quokka timeout is 30 seconds.", at=JAN, topics=["api"])
    new = rules.capture("The Quokka timeout is 60 seconds.", at=FEB)
    (review,) = rules.consolidate().reviews
    before = state(rules)
    for _ in range(2):
        rules.reviews.resolve(review.id, verdict, content="Zanzibar: 30 to read, 60 to write.")
        (written,) = rules.browse()
        assert (written.at, written.topics) == (
            {"merge": old, "replace": new}[verdict].at,
            old.topics,
        )
        rules.reviews.undo(review.id)
        assert state(rules) == before
    rules.reviews.resolve(review.id, verdict, content="Zanzibar: 30 to read, 60 to write.")
    rules.erase(old.id)
    assert rules.browse(include_hidden=True) == [new]
    assert b"anzibar" not in store_bytes(db)
    assert b"30 seconds" not in store_bytes(db)
    assert (rules.reviews.list(), dangling(db)) == ([], [])


def test_erasing_a_thought_that_was_revised_and_merged_leaves_no_word(memory, db):
    doomed = memory.capture("The safe stands in the Zanzibar room.", at=MAR)
    memory.revise(doomed.id, content="The safe stands in the Quokka room.")
    other = memory.capture("The safe stands in the attic.", at=FEB)
    (review,) = memory.consolidate().reviews
    memory.reviews.resolve(review.id, "merge", reason="Quokka is the attic")
    memory.erase(doomed.id)
    assert memory.browse() == [other]
    assert not any(word in store_bytes(db).lower() for word in (b"zanzibar", b"quokka"))


def test_an_open_conflict_marks_both_and_brings_the_newer_along(rules):
    old = rules.capture("Standup is at 9:30.", at=JAN, confidence=1)
    new = rules.capture("Standup is at 10:00.", at=FEB, confidence=0.1)
    rules.consolidate()
    first, second = rules.recall("standup").hits
    assert (first.thought.id, first.conflicts_with) == (new.id, (old.id,))
    assert (second.thought.id, second.conflicts_with) == (old.id, (new.id,))
    why = first.why
    assert first.score == pytest.approx(why.relevance * why.recency * why.confidence * why.outcome)
    assert "newer in a conflict" in why.signals
    assert found(rules, "standup", limit=1) == [new.content]
    assert found(rules, "9:30") == [old.content, new.content]
    assert {hit.thought.id for hit in rules.context("9:30").hits} == {new.id, old.id}
    assert found(rules, "standup in January 2026")[0] == old.content
    (then,) = rules.recall("standup", as_of="2026-01-20").hits
    assert then.conflicts_with == ()


@pytest.mark.parametrize("settle", [False, True])
def test_a_fact_can_come_back(memory, settle):
    *_, review = conflict(memory)
    if settle:
        memory.reviews.resolve(review.id, "replace")
    memory.capture(THIRTY, at=MAR)
    memory.consolidate()
    assert found(memory, "API timeout") == [THIRTY, SIXTY]
    memory.reviews.resolve(memory.reviews.list(status="open")[0].id, "replace")
    assert live(memory) == [THIRTY]
    assert SIXTY in found(memory, "API timeout", as_of="2026-02-20")


def test_a_replacement_does_not_retire_what_was_said_again_after_it(rules):
    for text, at in [(NPM, JAN), (PNPM, FEB), (NPM, MAR)]:
        rules.capture(text, at=at)
    assert rules.consolidate().replaced == 0


def test_a_new_thought_names_those_that_it_may_replace(memory):
    fill(memory)
    old, new = memory.capture(THIRTY), memory.capture(SIXTY)
    suspect, *others = memory.may_replace(new.id)
    assert (suspect.id, suspect.kind) == (old.id, "contradiction")
    assert {each.kind for each in (*others, *memory.may_replace(old.id))} <= {"near"}
    assert new.id not in [each.id for each in memory.may_replace(old.id)]


def test_a_token_consolidates_only_what_it_may_change(rules):
    fill(rules, [THIRTY, SIXTY], scope="global")
    reader, writer = (
        rules.sign_in(rules.tokens.create(rights, rights=rights).secret)
        for rights in ("read", "write")
    )
    with pytest.raises(Forbidden):
        reader.consolidate()
    assert writer.consolidate().examined == 0
    (review,) = rules.consolidate().reviews
    assert reader.reviews.list() == [review]
    with pytest.raises(Forbidden):
        writer.reviews.resolve(review.id, "keep_both")
    assert rules.reviews.get(review.id) == review


def copies(memory, count):
    texts = [f"Service {n}x listens on port {9000 + n}" for n in range(count)]
    fill(memory, [form for text in texts for form in (text, f"{text}.", f"{text}!")])


def assert_merged_once(memory, count):
    assert [thought.sightings for thought in memory.browse(limit=None)] == [3] * count
    assert len(memory.reviews.list(status="merged")) == 2 * count


def test_parallel_runs_merge_each_pair_once(rules):
    copies(rules, 60)

    def run(_):
        with Memory.open(embedding_model="none", inference_model="none") as own:
            return own.consolidate().merged

    with ThreadPoolExecutor(3) as pool:
        assert sum(pool.map(run, range(3))) == 120
    assert_merged_once(rules, 60)


def test_a_killed_run_is_finished_by_the_next(rules):
    copies(rules, 60)
    code = (
        "import os\nMemory.open(embedding_model='none', inference_model='none')"
        ".consolidate(progress=lambda *_: os.kill(os.getpid(), 9))"
    )
    assert python(code).wait() == -signal.SIGKILL
    assert 60 < rules.stats().live < 180
    rules.consolidate()
    assert_merged_once(rules, 60)


def test_the_job_waits_for_its_first_night_and_covers_every_project(rules, db):
    for own in (rules, rules.using(project="other")):
        fill(own, [TABS, TABS.lower()])
    schedule.tick(rules._session, starting=True)
    rules.jobs.drain()
    assert rules.stats().live == 2
    sql(db, f"UPDATE schedules SET last_at = {now() - DAY}")
    schedule.tick(rules._session)
    rules.maintain()
    assert rules.stats().live == 2
    rules.jobs.drain()
    for own in (rules, rules.using(project="other")):
        assert (own.stats().live, own.history()[0].actor) == (1, "job:consolidate")


@pytest.mark.on("sqlite")
@pytest.mark.parametrize(
    ("last", "present", "due"),
    [
        ("01T23:00", "02T02:59", False),
        ("01T23:00", "02T03:01", True),
        ("02T03:01", "03T02:00", False),
    ],
)
def test_the_night_begins_at_three(rules, db, monkeypatch, last, present, due):
    for moment in (last, present):
        at = int(datetime.fromisoformat(f"2026-06-{moment}").timestamp()) * 1_000_000
        monkeypatch.setattr(schedule, "now", lambda at=at: at)
        schedule.tick(rules._session)
    assert bool(sql(db, "SELECT 1 FROM jobs WHERE name = 'consolidate'")) == due


def test_the_job_report_counts_reviews_by_kind_and_status(rules):
    assert rules.jobs.report().reviews == {}
    rules.capture("The API timeout is 30 seconds", at="2025-01-01")
    later = rules.capture("The API timeout is 60 seconds")
    rules.capture("Backups run every night.")
    rules.capture("backups run every night")
    rules.consolidate()
    assert rules.jobs.report().reviews == {"contradiction": {"open": 1}, "duplicate": {"merged": 1}}
    rules.archive(later.id)
    assert rules.jobs.report().reviews["contradiction"] == {"obsolete": 1}
    assert rules.using(project="blog").jobs.report().reviews == {}
