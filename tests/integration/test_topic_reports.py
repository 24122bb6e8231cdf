"""What can be read from the filing: the tree, discovery, refinement, summaries and health."""

import time
from datetime import date, datetime

import pytest
from support import fill, sql

one_database = pytest.mark.on("sqlite")


def file(memory, notes):
    return memory.capture_many({"content": text, "topics": own} for text, own in notes.items())


@pytest.fixture
def clock(monkeypatch):
    """Sets the local time, from which the clock runs on."""
    real = time.time_ns

    def move(to):
        lead = int(datetime.fromisoformat(to).timestamp() * 1e9) - real()
        monkeypatch.setattr(time, "time_ns", lambda: real() + lead)

    return move


def test_the_tree_and_the_pairs_are_also_sql_views(plain, db):
    *_, archived = file(
        plain,
        {
            "Indexes are rebuilt nightly.": ["db:pg:indexes", "ops"],
            "Bloat is measured weekly.": ["db:pg:indexes", "db:pg", "ops"],
            "Sessions expire.": ["db:redis", "ops"],
            "Gone by now.": ["db:redis", "ops"],
        },
    )
    plain.archive(archived.id)
    plain.using(project="blog").capture("Elsewhere", topics=["db"])
    tree = [(n.path, n.parent, n.depth, n.count, n.total) for n in plain.taxonomy.tree()]
    assert tree == [
        ("db", None, 1, 0, 3),
        ("db:pg", "db", 2, 1, 2),
        ("db:pg:indexes", "db:pg", 3, 2, 2),
        ("db:redis", "db", 2, 1, 1),
        ("ops", None, 1, 3, 3),
    ]
    view = "SELECT path, parent, depth, count, total FROM ontology_structure WHERE project = 'shop'"
    assert sorted(sql(db, view)) == tree
    assert [n.path for n in plain.taxonomy.tree("db", depth=2)] == ["db", "db:pg", "db:redis"]
    pairs = [("shop", pair.a, pair.b, pair.shared) for pair in plain.taxonomy.relationships()]
    assert pairs == sql(db, "SELECT * FROM topic_relationships")
    assert pairs == [("shop", "db:pg:indexes", "ops", 2)]


@pytest.mark.on("sqlite", "postgresql", "typesense")
def test_discovery_leaves_the_thoughts_own_topics(either):
    start, *_, wanted = file(
        either,
        {
            "Retry a failed request with exponential backoff.": ["http", "clients"],
            "Retry a failed request at most three times.": ["http:retries"],
            "Clients retry a failed request with backoff.": ["clients"],
            "Retry a failed request, says a note with no topic.": [],
            "The office has a new coffee machine.": ["office"],
            "A failed job is retried with exponential backoff.": ["queues"],
        },
    )
    hits = either.taxonomy.discover(start.id).hits
    assert hits[0].thought.id == wanted.id
    assert {hit.thought.topics[0].path for hit in hits} <= {"queues", "office"}


@one_database
def test_refinement_finds_merges_orphans_faults_and_strays(memory):
    thoughts = file(
        memory,
        {
            "Unit suites run first.": ["testing"],
            "Flaky ones are quarantined.": ["testing"],
            "Fixtures live beside the code.": ["tests"],
            "The old runtime is gone.": ["python2", "api:auth"],
            "Wheels are built on tags.": ["python3", "auth:api"],
            "The cache is cleared after each deploy.": ["cache"],
            "After each deploy we clear the cache.": ["release"],
        },
    )
    result = memory.taxonomy.refine()
    merges = {(each.topic, each.into) for each in result.merges}
    assert ("tests", "testing") in merges and not any("python2" in pair for pair in merges)
    assert "cache" in result.orphans and "testing" not in result.orphans
    assert [fault.place for fault in result.faults] == ["auth:api"]
    assert [(each.a, each.b) for each in result.far_apart] == [(thoughts[5].id, thoughts[6].id)]


def test_three_weeks_give_three_summaries_and_snapshots(plain, clock):
    for number, monday in enumerate(["2026-03-02", "2026-03-09", "2026-03-16"], 1):
        clock(f"{monday}T10:00")
        ops = {"category": "operations"}
        plain.capture(f"Release {number} went out on time.", confidence=0.9, **ops)
        plain.capture(f"Rumour {number} is of a new region.", confidence=0.2, **ops)
        plain.set_outcome(plain.capture(f"Claim {number} blames DNS.", **ops).id, "refuted")
        fill(plain, [f"Pager shift {number}{n} was quiet." for n in range(number)], **ops)
        plain.capture(f"The user likes theme {number}.", category="preferences")
        plain.maintain()

    summaries = plain.taxonomy.summaries(category="ops")
    assert [(each.week, each.count, each.trusted) for each in summaries] == [
        (date(2026, 3, 16), 6, 4),
        (date(2026, 3, 9), 5, 3),
        (date(2026, 3, 2), 4, 2),
    ]
    assert summaries[2].confidence == {"high": 1, "medium": 0, "low": 2, "unscored": 1}
    assert "Release 1" in summaries[2].text and "Release 2" not in summaries[2].text
    assert not any(word in each.text for each in summaries for word in ("Rumour", "Claim"))
    assert len(plain.taxonomy.summaries(since="2026-03-11", until="2026-03-12")) == 2
    assert [each.total for each in plain.taxonomy.snapshots()] == [18, 11, 5]

    clock("2027-01-04T10:00")
    plain.maintain()
    assert plain.taxonomy.summaries(category="ops") == summaries
    plain.erase(summaries[2].thought_ids[0])
    assert len(plain.taxonomy.summaries()[-2].thought_ids) == len(summaries[2].thought_ids) - 1


@one_database
def test_a_summary_quotes_statements_and_not_the_headings_above_them(plain, tmp_path):
    text = "# Guide\n## Git\nNever push to main.\n\n## Tests\nAlways run this:\n```\nnever\n```"
    (tmp_path / "guide.md").write_text(text)
    plain.import_file("guide.md")
    plain.maintain()
    (summary,) = plain.taxonomy.summaries()
    assert (summary.count, summary.text[:-11]) == (2, "- Git / Never push to main.")


@one_database
def test_a_brief_too_small_for_the_thoughts_starts_with_the_summaries(plain):
    fill(plain, [f"Server {n} is patched on day {n}." for n in range(30)], category="operations")
    plain.capture("The user likes short answers.", category="preferences", at="1 minute ago")
    plain.pin(plain.capture("Production is sacred.", category="rules").id)
    plain.maintain()
    assert "week of" not in plain.context(budget=5000).text
    small = plain.context(budget=200)
    _, pinned, first, second, *_ = (line for line in small.text.splitlines() if line[-1] != ":")
    assert small.tokens <= 200 and "sacred" in pinned
    assert "operations, 30 said" in first and "preferences, 1 said" in second


def test_health_warns_of_low_coverage_and_drift(plain):
    fill(plain, topics=["team"])
    (warning,) = plain.taxonomy.health().warnings
    assert "Coverage is 0%" in warning
    assert [c.detail for c in plain.doctor() if c.status == "warning"] == [warning]
    plain.taxonomy.promote("team")
    plain.capture("An old stray", topics=["stray"], at="2 weeks ago", category="projects")
    plain.maintain()
    report = plain.taxonomy.health()
    assert (report.coverage, report.drift, report.versions, report.warnings) == (1, 0, {1: 11}, ())
    assert report.sources["user"] == pytest.approx(1 / 11, abs=1e-4)
    plain.capture("A new stray", topics=["stray"], category="projects")
    assert "Drift is 9%" in plain.taxonomy.health().warnings[0]


def test_a_summary_says_how_sure_its_category_is(plain):
    plain.capture("The beta starts in May.", category="projects")
    plain.capture("Zwölf Boxkämpfer")
    plain.maintain()
    (summary,) = plain.taxonomy.summaries(category="projects")
    assert summary.category_confidence == {"high": 1, "medium": 0, "low": 1}
