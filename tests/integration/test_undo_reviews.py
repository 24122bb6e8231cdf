"""Undo takes back the reviews that a change opened, and reopens those that it settled."""

import pytest

from thoughtline import Conflict, UndoBlocked

JAN, FEB = "2026-01-10", "2026-02-10"
THIRTY, SIXTY = (f"The API timeout is {n} seconds." for n in (30, 60))
NPM, PNPM = "We use npm.", "We switched from npm to pnpm."
TABS = "We indent with tabs."


def recalled(memory):
    hits = memory.recall("API timeout, npm for the frontend, indent with tabs", limit=20).hits
    return [(hit.thought, hit.conflicts_with) for hit in hits]


def say(memory, *pairs):
    for old, new in pairs:
        memory.capture(old, at=JAN)
        memory.capture(new, at=FEB)


def statuses(memory):
    return sorted(review.status for review in memory.reviews.list())


@pytest.mark.on("sqlite", "postgresql", "typesense")
def test_a_run_that_only_opens_a_review_is_a_change_that_can_be_undone(plain):
    say(plain, (THIRTY, SIXTY))
    before, run = recalled(plain), plain.consolidate()
    after = recalled(plain)
    assert before != after and plain.history()[0].id == run.change_id
    undo = plain.undo(run.change_id)
    assert (recalled(plain), plain.reviews.list()) == (before, [])
    plain.undo(undo.id)
    assert (recalled(plain), plain.reviews.list()) == (after, run.reviews)


@pytest.mark.parametrize("how", ["verdict", "change"])
def test_a_persons_undone_verdict_waits_again_with_the_judges_advice(plain, how):
    say(plain, (THIRTY, SIXTY))
    before, run = recalled(plain), plain.consolidate()
    (review,), waiting = run.reviews, recalled(plain)
    settled = plain.reviews.resolve(review.id, "keep_a", reason="The old one is right")
    with pytest.raises(UndoBlocked):
        plain.undo(run.change_id)
    plain.reviews.undo(review.id) if how == "verdict" else plain.undo(settled.change_id)
    assert (plain.reviews.list(status="open"), recalled(plain)) == ([review], waiting)
    plain.undo(run.change_id)
    assert (recalled(plain), plain.reviews.list()) == (before, [])


@pytest.mark.parametrize("redone", [False, True])
def test_a_run_can_be_undone_after_one_of_its_verdicts(plain, redone):
    say(plain, (THIRTY, SIXTY), (NPM, PNPM), (TABS, TABS.lower()))
    before, run = recalled(plain), plain.consolidate()
    if redone:
        plain.undo(plain.undo(run.change_id).id)
    after = recalled(plain)
    (review,) = plain.reviews.list(status="replaced")
    waits = plain.reviews.undo(review.id)
    assert (waits.status, waits.verdict, waits.reason) == ("open", "replace", review.reason)
    assert {t.id: ids for t, ids in recalled(plain)}[review.a] == (review.b,)
    partial, between = plain.history()[0].id, recalled(plain)

    undo = plain.undo(run.change_id)
    assert (recalled(plain), statuses(plain)) == (before, ["undone", "undone"])
    with pytest.raises(UndoBlocked):
        plain.undo(partial)
    plain.undo(undo.id)
    assert recalled(plain) == between
    plain.undo(partial)
    assert (recalled(plain), statuses(plain)) == (after, ["merged", "open", "replaced"])


def test_a_runs_only_verdict_waits_again_and_no_run_repeats_it(plain):
    say(plain, (NPM, PNPM))
    (review,) = plain.consolidate().reviews
    assert plain.reviews.undo(review.id).status == "open"
    assert (plain.consolidate().reviews, statuses(plain)) == ([], ["open"])
    with pytest.raises(Conflict, match="no verdict stands"):
        plain.reviews.undo(review.id)


def test_the_redo_of_a_capture_brings_its_review_back(plain):
    say(plain, (THIRTY, SIXTY))
    capture = plain.history()[0].id
    run = plain.consolidate()
    before = recalled(plain)
    undo = plain.undo(capture)
    assert plain.reviews.list() == []
    plain.undo(undo.id)
    assert (recalled(plain), plain.reviews.list()) == (before, run.reviews)


def test_a_run_can_be_undone_and_redone_after_one_of_its_thoughts_is_gone(plain):
    say(plain, (THIRTY, SIXTY))
    capture = plain.history()[0].id
    run = plain.consolidate()
    plain.undo(capture)
    plain.undo(plain.undo(run.change_id).id)
    assert plain.reviews.list() == []


@pytest.mark.parametrize("verdict", ["same_as", "replaces", "new"])
def test_an_agents_answer_is_undone_exactly_even_if_it_was_left_to_the_user(plain, verdict):
    say(plain, (THIRTY, SIXTY))
    (review,) = plain.consolidate().reviews
    before = recalled(plain)
    for memory in (plain, plain.using(actor="another agent")):
        answer = {"id": review.b, "verdict": verdict, "other": review.a}
        plain.undo(memory.settle([answer]).change_id)
        assert (recalled(plain), plain.reviews.list()) == (before, [review])
