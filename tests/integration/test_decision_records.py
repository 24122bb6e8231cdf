"""Decision records in recall, in a context and in the brief: the one that holds comes first."""

import os
import subprocess
from datetime import date
from pathlib import Path

import pytest

from thoughtline.text.times import to_local


def record(name, title, status, decision, day="2021-03-04"):
    (path := Path("adr", name)).parent.mkdir(parents=True, exist_ok=True)
    dated = f"Date: {day}\n\n" if day else ""
    path.write_text(
        f"# {title}\n\n{dated}## Status\n\n{status}\n\n## Context\n\n"
        f"This is a problem because people must wait.\n\n## Decision\n\n{decision}\n"
    )
    return path


def retention(old_status="Superseded by 2", new_status="Accepted"):
    return [
        record(
            "0001.md", "1. Log retention", old_status, "Logs are kept for 14 days.", "2019-05-06"
        ),
        record("0002.md", "2. Log retention", new_status, "Logs are kept for 90 days."),
    ]


def ranking(memory, query, word="kept", **options):
    hits = memory.recall(query, **options).hits
    return [(hit.thought.thread, hit.status) for hit in hits if word in hit.passage]


@pytest.mark.parametrize("order", [1, -1], ids=["old first", "new first"])
def test_the_current_record_leads_and_the_old_one_names_it(either, order):
    for path in retention()[::order]:
        either.import_file(path)
    query = "How long are logs kept?"
    assert ranking(either, query) == [("0002.md", None), ("0001.md", "superseded by 0002.md")]
    assert ranking(either, query, limit=1) == [("0002.md", None)]
    text = either.context(query).text
    assert text.index("90 days") < text.index("superseded by 0002.md") < text.index("14 days")
    assert "[2019-05-06" in text


def test_a_successor_needs_no_more_than_a_number_and_a_date(plain):
    Path("0011.md").write_text("---\ndate: 2022-02-02\n---\nBackups are kept in Oslo.")
    Path("0004.md").write_text("Date: 2018-08-08\n\nSuperseded by 11\n\nBackups are kept in Bern.")
    plain.import_file(".", format="markdown")
    assert ranking(plain, "backups") == [("0011.md", None), ("0004.md", "superseded by 0011.md")]


def test_a_record_is_superseded_by_what_a_later_one_says_unless_that_is_a_proposal(plain):
    retention("Accepted", "Proposed\n\nSupersedes [1. Log retention](0001.md)")
    plain.import_file("adr")
    assert ranking(plain, "logs kept") == [("0001.md", None), ("0002.md", "proposed")]
    assert not any("later version" in hit.why.signals for hit in plain.recall("logs kept").hits[:2])
    plain.import_file(record("0003.md", "3. Logs", "Accepted. Supersedes 1.", "None are kept."))
    assert ranking(plain, "logs kept")[0] == ("0003.md", None)
    assert ("0001.md", "superseded by 0003.md") in ranking(plain, "logs kept")


def test_the_last_successor_comes_even_if_it_shares_no_word_with_the_query(plain):
    record("old/0001-cron.md", "1. Cron", "Superseded by 2", "Cron starts the jobs.", "2018-01-01")
    record("0002-at.md", "2. Atd", "Superseded by [3](0003-renamed.md)", "Use atd.", "2019-01-01")
    record("0003-timers.md", "3. Timers", "Accepted", "We will use systemd timers.")
    plain.import_file("adr")
    first, second, *_ = plain.recall("cron").hits
    assert first.passage.endswith("systemd timers.")
    assert second.status == "superseded by 0003-timers.md"
    assert "systemd timers" in plain.context("cron").text


def test_a_successors_decision_goes_before_its_retelling_of_the_old_one(plain):
    record("0001.md", "1. Banners", "Superseded by 2", "Banners are green.", "2018-01-01")
    new = record("0002.md", "2. Themes", "Accepted", "Each team picks a theme.")
    new.write_text(new.read_text().replace("people must wait", "so far all banners were green"))
    plain.import_file("adr")
    first, second, third, *_ = (hit.passage for hit in plain.recall("Banners are green").hits)
    assert "picks a theme" in first + second
    assert "Banners are green" in third


def test_a_question_about_the_past_gets_the_record_that_held_then(plain):
    retention()
    plain.import_file("adr")
    then = ranking(plain, "logs kept", as_of="2020-01-01")
    assert then == [("0001.md", "held then, superseded since")]
    assert ranking(plain, "how long were logs kept in 2019?")[0][0] == "0001.md"
    assert "14 days" in plain.context(as_of="2020-01-01").text


def test_a_rejected_record_yields_unless_it_is_what_was_asked_for(either):
    record("0001.md", "1. Orders in Postgres", "Accepted", "Orders go in a Postgres database.")
    record("0002.md", "2. Order database", "Rejected", "The order database is Mongo.", "2024-01-01")
    either.import_file("adr")
    asked = ranking(either, "Which database holds the orders?", "database")
    assert asked[0] == ("0001.md", None)
    assert ("0002.md", "rejected") in asked
    assert either.recall("Why was Mongo rejected?").hits[0].status == "rejected"


def test_a_record_that_does_not_hold_contradicts_nothing(plain):
    retention()
    plain.import_file("adr")
    old, new = (next(t for t in plain.browse() if days in t.content) for days in ("14 d", "90 d"))
    plain.link(old.id, new.id, "contradicts")
    assert not any(hit.conflicts_with for hit in plain.recall("logs kept").hits)


def test_an_amended_record_holds_and_names_its_amendment(plain):
    retention("Accepted", "Accepted. Amends ADR-1.")
    plain.import_file("adr")
    assert ("0001.md", "amended by 0002.md") in ranking(plain, "logs kept")
    assert "Not in force" not in plain.context().text


def test_each_record_of_one_log_has_its_own_status(plain):
    Path("DECISIONS.md").write_text(
        "# Decisions\n\n## ADR-1: Tabs\n\n- **Status:** Superseded by [ADR-2](#adr-2)\n"
        "- **Decision:** Indent with tabs.\n\n## ADR-2: Spaces\n\n- **Status:** Accepted\n"
        "- **Context:** Editors differ.\n- **Decision:** Indent with four spaces.\n"
    )
    plain.import_file("DECISIONS.md")
    statuses = [status for _, status in ranking(plain, "indent", "Indent")]
    assert statuses == [None, "superseded by DECISIONS.md:12"]
    assert "] Spaces: Indent with four spaces. (DECISIONS.md:12)" in plain.context().text


def test_the_brief_states_what_was_decided_and_sets_the_rest_apart(plain):
    retention()
    record("0003.md", "ADR-3: Mail", "Accepted", "Two ways. We will use a **queue**.\n\n    q()")
    record("0004.md", "4. Zones", "Accepted", "We will run in:\n\n- Dublin\n- Paris", "2022-01-01")
    record("0005.md", "5. Rewrite it all", "Rejected", "We will rewrite it.", "2025-01-01")
    plain.import_file("adr")
    brief = plain.brief()
    assert [line.rpartition("] ")[2] for line in brief.text.splitlines()[1:]] == [
        "Decisions and facts:",
        "Zones: We will run in: Dublin; Paris (0004.md)",
        "Mail: We will use a queue. (0003.md)",
        "Log retention: Logs are kept for 90 days. (0002.md)",
        "Not in force:",
        "Rewrite it all (0005.md)",
        "Log retention (0001.md)",
    ]
    assert ", rejected]" in brief.text
    assert ", superseded by 0002.md]" in brief.text
    assert [line.section for line in brief.lines][2:4] == ["Decisions and facts", "Not in force"]


def test_the_brief_follows_a_users_changes_to_a_decision(plain):
    retention()
    plain.import_file("adr")
    decided = next(each for each in plain.browse() if "90 days" in each.content)
    plain.revise(decided.id, content="Logs are kept for a year.")
    assert "a year. (0002.md)" in plain.context().text
    plain.revise(decided.id, pinned=True)
    assert plain.context().text.count("a year") == 1
    assert "hold too" not in plain.context().text
    plain.erase(decided.id)
    assert "Logs are kept" not in plain.context().text


def test_many_records_share_the_brief_with_rules_and_go_before_other_documents(plain):
    for n in range(1, 31):
        record(f"{n:04}-shard.md", f"{n}. Shard", "Accepted", f"We will move shard {n} to Oslo.")
    Path("adr/runbook.md").write_text("Never restart `a_b`, because we must always agree first.")
    plain.import_file("adr")
    alone = plain.context(budget=500).text
    for n in range(30):
        plain.capture(f"Always run check number {n} before a release.", kind="rule")
    shared = plain.context(budget=500)
    count = shared.text.count("We will move")
    assert alone.count("We will move") > count >= 5
    assert shared.text.count("Always run") >= 5
    assert shared.text.endswith(f"hold too: {30 - count}. Ask by subject.)")
    assert shared.tokens <= 500
    assert "Never restart" not in alone + shared.text
    assert "Never restart" in plain.context(budget=5000).text


@pytest.mark.on("sqlite")
def test_git_dates_the_notes_that_state_no_date(plain):
    def commit(day):
        dates = {"GIT_AUTHOR_DATE": f"{day}T12:00:00", "GIT_COMMITTER_DATE": f"{day}T12:00:00"}
        git = "git", "-C", "adr", "-c", "user.name=t", "-c", "user.email=t@example.org"
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", day]):
            subprocess.run([*git, *command], check=True, env=os.environ | dates)

    record("0001.md", "1. Logs", "Proposed", "Logs are kept.", day=None)
    for name in ("guide.md", "old name.md", "édité.md", "2017-02-03.md"):
        Path("adr", name).write_text(f"About {name}")
    commit("2018-01-02")
    record("0001.md", "1. Logs", "Accepted", "Logs are kept.", day=None)
    Path("adr/guide.md").write_text("A better guide.")
    Path("adr/old name.md").rename("adr/new name.md")
    commit("2020-03-04")
    Path("adr/édité.md").write_text("Not yet committed.")
    plain.import_file("adr")
    assert {each.thread: str(to_local(each.at).date()) for each in plain.browse()} == {
        "0001.md": "2018-01-02",
        "guide.md": "2020-03-04",
        "new name.md": "2018-01-02",
        "2017-02-03.md": "2017-02-03",
        "édité.md": str(date.today()),  # noqa: DTZ011
    }


def test_a_new_status_reaches_the_paragraphs_that_did_not_change(plain):
    retention("Accepted", "Proposed")
    plain.import_file("adr")
    retention("Superseded by 2", "Accepted")
    change = plain.import_file("adr").change_id
    assert ranking(plain, "logs kept") == [("0002.md", None), ("0001.md", "superseded by 0002.md")]
    plain.undo(change)
    assert ranking(plain, "logs kept") == [("0001.md", None), ("0002.md", "proposed")]
