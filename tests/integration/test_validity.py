"""When a thought begins and ends: `at`, `valid_until`, and a successor's date."""

import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from support import found, inspected

from thoughtline import InvalidInput

THIRTY, SIXTY = (f"The API timeout is {n} seconds" for n in (30, 60))
every_index = pytest.mark.on("sqlite", "postgresql", "typesense")


def in_days(days):
    return datetime.now(UTC) + timedelta(days)


@pytest.fixture
def wait_days(monkeypatch):
    def wait(days):
        real = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: real() + days * 86_400 * 10**9)

    return wait


@every_index
def test_a_successor_takes_over_on_its_date(plain, wait_days):
    old = plain.capture(THIRTY)
    new = plain.capture(SIXTY, at=in_days(10), supersedes=old.id)
    assert {*found(plain, "timeout")} == {THIRTY, SIXTY}
    assert found(plain, "timeout", as_of=in_days(1)) == [THIRTY]
    assert (plain.stats().live, inspected(plain).thought(old.id).hidden) == (2, ())
    lines = plain.context("API timeout").text.splitlines()
    assert [SIXTY in line for line in lines if "in the future" in line] == [True]
    assert [line for line in lines if THIRTY in line and "earlier" not in line]
    wait_days(11)
    assert found(plain, "timeout") == [SIXTY]
    assert [each.id for each in plain.browse()] == [new.id]


@every_index
def test_a_plan_that_is_replaced_before_it_begins_is_hidden_until_then(plain, wait_days):
    old = plain.capture(THIRTY, at=in_days(10))
    plain.capture(SIXTY, at=in_days(20), supersedes=old.id)
    assert found(plain, "timeout") == [SIXTY]
    wait_days(11)
    assert THIRTY in found(plain, "timeout")


def test_a_thought_with_a_coming_successor_is_not_judged_again(plain):
    old = plain.capture(THIRTY)
    plain.pin(old.id)
    plain.capture(SIXTY)
    assert plain.consolidate().opened == 1
    plain.capture("The API timeout is 90 seconds", at=in_days(10), supersedes=old.id)
    plain.consolidate()
    assert [r.status for r in plain.reviews.list() if r.a == old.id] == ["obsolete"]


def test_a_thought_cannot_end_before_it_begins(plain):
    inverted = {"at": "2026-06-01", "valid_until": "2026-05-01"}
    thought = plain.capture(THIRTY, at="2026-06-01", valid_until="2026-07-01")
    for refused in (
        lambda: plain.capture(SIXTY, **inverted),
        lambda: plain.capture_many([{"content": "Fine"}, {"content": SIXTY, **inverted}]),
        lambda: plain.revise(thought.id, valid_until="2026-05-01"),
        lambda: plain.revise(thought.id, at="2026-08-01"),
    ):
        with pytest.raises(InvalidInput, match=r"valid until 2026-0.* only holds from 2026-0"):
            refused()
    assert plain.browse(include_hidden=True) == [thought]
    assert plain.revise(thought.id, at="2025-01-01", valid_until="2025-02-01").at < thought.at


def test_an_import_keeps_what_ends_before_it_begins_and_says_so(plain):
    Path("facts.csv").write_text(f"content,at,valid_until\n{THIRTY},2026-06-01,2026-05-01\n")
    assert "ends before it begins" in str(plain.import_file("facts.csv"))
    (thought,) = plain.browse(include_hidden=True)
    assert plain.revise(thought.id, confidence=0.5).confidence == 0.5


def test_the_overviews_counts_add_up_and_match_their_lists(plain):
    for days in (-1, 3, 30):
        plain.capture(f"The offer runs for {days} days", valid_until=in_days(days))
    old = plain.capture(THIRTY, valid_until=in_days(-1))
    plain.capture(SIXTY, supersedes=old.id)
    plain.archive(plain.capture("Put away and ended", valid_until=in_days(-1)).id)
    plain.capture("ok")
    site = inspected(plain)
    counts = site.overview()
    assert counts.hidden == dict.fromkeys(["archived", "superseded", "expired", "low salience"], 1)
    assert counts.live + sum(counts.hidden.values()) == counts.total
    assert {why: site.thoughts(hidden=why).total for why in counts.hidden} == counts.hidden
    assert counts.ending == site.thoughts(validity="soon", hidden=False).total == 1
