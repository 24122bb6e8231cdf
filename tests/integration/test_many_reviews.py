"""Settling many reviews as one change."""

import pytest

from thoughtline import InvalidInput, Memory, NotFound

THINGS = "API timeout", "pool size", "retry limit"


@pytest.fixture
def memory():
    """Three open conflicts, each between 30 and a later 60."""
    with Memory.open(embedding_model="none", inference_model="none") as opened:
        for value, day in ((30, "2026-01-10"), (60, "2026-02-10")):
            opened.capture_many(
                {"content": f"The {each} is {value}.", "at": day} for each in THINGS
            )
        assert opened.consolidate().opened == len(THINGS)
        yield opened


def values(memory):
    return sorted(each.content[-3:-1] for each in memory.browse())


def test_every_open_review_is_settled_in_one_change_that_undo_takes_back(memory):
    result = memory.reviews.resolve_many("replace", every="open", reason="Raised in February")
    assert (len(result.settled), result.skipped, values(memory)) == (3, {}, ["60"] * 3)
    (change,) = memory.history(action="resolve_reviews")
    assert (change.id, change.reason) == (result.change_id, "Raised in February")
    memory.undo(result.change_id)
    assert values(memory) == ["30"] * 3 + ["60"] * 3
    assert len(memory.reviews.resolve_many("keep-both", every="open").settled) == 3


def test_only_the_named_reviews_are_settled_and_one_of_them_can_be_undone(memory):
    first, second, third = (review.id for review in memory.reviews.list())
    result = memory.reviews.resolve_many("advised", [first[:8], second, first])
    assert sorted(result.settled) == sorted([first, second])
    memory.reviews.undo(first)
    statuses = [memory.reviews.get(id).status for id in (first, second, third)]
    assert statuses == ["open", "replaced", "open"]


def test_a_review_that_an_earlier_verdict_outdates_is_skipped_with_the_reason(memory):
    memory.capture("The pool size is 90.", at="2026-03-10")
    memory.consolidate()
    result = memory.reviews.resolve_many("replace", every="open")
    assert (len(result.settled), values(memory)) == (4, ["60", "60", "90"])
    (why,) = result.skipped.values()
    assert "obsolete" in why


def test_a_kind_narrows_the_choice(memory):
    result = memory.reviews.resolve_many("merge", every="open", kind="duplicate")
    assert (result.change_id, result.settled) == (None, [])


def test_an_unknown_id_settles_nothing(memory):
    with pytest.raises(NotFound):
        memory.reviews.resolve_many("replace", [memory.reviews.list()[0].id, "0000aaaa"])
    assert len(memory.reviews.list(status="open")) == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "either"),
        ({"ids": []}, "either"),
        ({"ids": ["abcd"], "every": "open"}, "either"),
        ({"ids": "abcd"}, "must be a list"),
        ({"ids": ["abcd"] * 1001}, "1,000"),
        ({"ids": ["abcd"], "kind": "duplicate"}, "narrows"),
        ({"every": "merged"}, "every"),
    ],
)
def test_an_unclear_choice_is_refused(memory, arguments, cause):
    with pytest.raises(InvalidInput, match=cause):
        memory.reviews.resolve_many("keep_both", **arguments)
