"""What consolidation makes of imported documents."""

import pytest
from support import sql

from thoughtline import Conflict, Memory

THIRTY, SIXTY = "The API timeout is 30 seconds.", "The API timeout is 60 seconds."


@pytest.fixture
def rules():
    with Memory.open(embedding_model="none", inference_model="none") as opened:
        yield opened


@pytest.fixture
def write(tmp_path):
    def write(memory, **files):
        folder = tmp_path / "docs"
        folder.mkdir(exist_ok=True)
        for name, text in files.items():
            (folder / f"{name}.md").write_text(text)
        memory.import_file(folder)

    return write


def test_the_parts_of_one_document_do_not_contradict_each_other(rules, write):
    sections = {"Context": THIRTY, "Decision": SIXTY, "Consequences": "We no longer retry."}
    write(rules, a="# 4. Slow clients\n" + "".join(f"## {h}\n{t}\n" for h, t in sections.items()))
    assert rules.consolidate().reviews == []
    assert not any(hit.conflicts_with for hit in rules.recall("API timeout").hits)


def test_a_changed_value_in_another_document_opens_a_review_that_recall_shows(rules, write):
    write(rules, a="# Gateway\nIt fronts every service. The API\ntimeout is **30** seconds.")
    write(rules, b=f"# Slow clients\n## Decision\n{SIXTY}")
    (review,) = rules.consolidate().reviews
    assert (review.kind, review.status) == ("contradiction", "open")
    assert THIRTY in review.reason and SIXTY in review.reason
    assert [len(hit.conflicts_with) for hit in rules.recall("API timeout").hits] == [1, 1]


@pytest.mark.parametrize("is_captured_first", [True, False])
def test_a_captured_fact_is_set_against_a_document_whichever_came_first(
    rules, write, is_captured_first
):
    steps = [lambda: rules.capture(SIXTY), lambda: write(rules, a=f"# Gateway\n{THIRTY}")]
    for step in steps if is_captured_first else steps[::-1]:
        step()
        rules.consolidate()
    assert [each.kind for each in rules.reviews.list(status="open")] == ["contradiction"]


def test_a_capture_is_told_which_paragraph_it_may_replace(rules, write):
    write(rules, a=f"# Gateway\n{THIRTY}")
    (suspect,) = rules.with_suggestions(rules.capture(SIXTY)).may_replace
    assert (suspect.kind, suspect.content) == ("contradiction", f"Gateway\n{THIRTY}")


def test_a_sentence_that_introduces_a_list_opens_one_review_and_not_one_a_bullet(rules, write):
    write(rules, a=f"# Gateway\n{THIRTY}\n\n- Reads\n- Writes\n- Uploads")
    rules.capture(SIXTY)
    assert rules.consolidate().opened == 1


def record(number, status, decision):
    return f"# {number}. Timeouts\n## Status\n{status}\n## Decision\n{decision}"


@pytest.mark.parametrize("status", ["Rejected", "Proposed", "Superseded by 2"])
def test_a_record_that_does_not_hold_needs_no_review(rules, write, status):
    write(rules, a=record(1, status, THIRTY), b=record(2, "Accepted", SIXTY))
    assert rules.consolidate().reviews == []


def test_a_review_is_withdrawn_when_a_third_record_supersedes_one_of_its_two(rules, write):
    write(rules, a=record(1, "Accepted", THIRTY), b=record(2, "Accepted", SIXTY))
    assert rules.consolidate().opened == 1
    write(rules, c=record(3, "Accepted. Supersedes ADR-1.", "We will stream large answers."))
    assert (rules.consolidate().withdrawn, rules.reviews.list()) == (1, [])


def test_a_step_is_never_merged_out_of_its_procedure(rules, write):
    steps = "# Restore\n1. Stop the {} workers.\n2. {}\n"
    write(rules, a=steps.format("mail", "Load the dump."), b=steps.format("web", "Load the dump"))
    rules.capture("Load the dump.")
    assert (rules.consolidate().reviews, rules.stats().total) == ([], 5)


def test_only_a_person_can_retire_a_paragraph_and_not_by_merging(rules, write):
    write(rules, a="# Tools\nWe use npm.", b=f"# Gateway\n{THIRTY}", c=f"# Clients\n{SIXTY}")
    rules.capture("We switched from npm to pnpm.")
    result = rules.consolidate()
    assert (result.opened, result.replaced) == (2, 0)
    (review,) = (each for each in result.reviews if "timeout" in each.reason)
    with pytest.raises(Conflict, match="hole in a document"):
        rules.reviews.resolve(review.id, "merge")
    assert len(rules.reviews.resolve_many("replace", every="open").settled) == 2


@pytest.mark.parametrize("run", ["maintain", "consolidate"])
def test_the_false_reviews_of_an_earlier_release_are_withdrawn(rules, write, db, run):
    own = f"# Gateway\n{THIRTY}\n\nIt runs in Frankfurt."
    write(rules, a=own, b=f"# Clients\n{SIXTY}", c="# Mail\nWe send it from a queue.")
    rules.capture_many({"content": f"The pool size is {size}."} for size in (5, 8))
    real = {review.id for review in rules.consolidate().reviews}
    sql(
        db,
        """insert into reviews (id, project, kind, a_key, b_key, fingerprints, status, judge,
            opened_at, claimed_until)
        select 'false-' || a.key || '-' || b.key, a.project, 'contradiction', a.key, b.key,
            a.fingerprint || b.fingerprint, 'open', 'local', 1, 0
        from thoughts a join thoughts b on a.key < b.key
        where a.origin is not null
            and not exists (select 1 from reviews where a_key = a.key and b_key = b.key)""",
    )
    assert (len(real), len(rules.reviews.list())) == (2, 15)
    assert len(rules.reviews.list(status="obsolete")) == 1  # Both are parts of one document.
    getattr(rules, run)()
    assert {review.id for review in rules.reviews.list()} == real
