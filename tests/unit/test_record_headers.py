"""The ways in which decision records state their status, their date and each other's fate."""

import pytest

from thoughtline.store.decision_records import KEY
from thoughtline.text.times import to_local
from thoughtline.transfer.formats.markdown import read_markdown
from thoughtline.transfer.reader import Report

BODY = "\n\n## Context\n\nMail is slow.\n\n## Decision\n\nWe will send mail from a queue.\n"
OLD = {"status": "superseded", "superseded_by": ["9"]}
LINKED = {"status": "superseded", "superseded_by": ["0009-push.md"]}
ACCEPTED = {"status": "accepted"}


def read(text, name="queue", report=None):
    return read_markdown(text, name, report or Report(), f"/docs/{name}.md")


def header(text):
    matter, title = (text, "") if text.startswith("---") else ("", text)
    return read(f"{matter}\n# Mail queue\n\n{title}{BODY}")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Status\n\nAccepted", ACCEPTED),
        ("## Status\n\n✅ **APPROVED** by the team", ACCEPTED),
        ("## Status: Rejected", {"status": "rejected"}),
        ("## 1. Status\n\n`Pending`", {"status": "proposed"}),
        ("## Status\n\nSuperceded by [9. Push](0009-push.md)", LINKED),
        ("## Status\n\nAccepted\n\nSuperseded by 9", OLD),
        ("## Status\n\nAccepted, superseded by ADR-009 on 2024-05-06.", OLD),
        ("## Status\n\n~~Accepted~~ — **superseded by\n[Push](0009-push.md)**", LINKED),
        ("## Status\n\nSuperseded. See ADR 9.", OLD),
        ("## Status\n\n- 2020-01-02 Proposed\n- 2020-02-03 Accepted", ACCEPTED),
        ("## Status\n\nProposed: 2020-01-02\nAccepted: 2020-02-03", ACCEPTED),
        ("## Status\n\nProposed → Accepted → Deprecated", {"status": "deprecated"}),
        ("## Status\n\n- [ ] Proposed\n- [x] Accepted\n- [ ] Rejected", ACCEPTED),
        ("## Status\n\nAccepted\n\nRejected options are listed below.", ACCEPTED),
        ("## Status\n\nAccepted. May be superseded by ADR-9 next year.", ACCEPTED),
        ("## Status\n\nDeprecated (was: Accepted)", {"status": "deprecated"}),
        (
            "## Status\n\nAccepted\n\n## Superseded by\n\n[[Push]]",
            OLD | {"superseded_by": ["Push"]},
        ),
        (
            "## Status\n\nAccepted (supersedes ADR-2 and ADR-3)",
            ACCEPTED | {"supersedes": ["2", "3"]},
        ),
        ("## Status\n\nAccepted\n\nAmends [2. Mail](0002.md)", ACCEPTED | {"amends": ["0002.md"]}),
        ("Status: Accepted\nSupersedes: the retry rule of ADR-2", ACCEPTED | {"amends": ["2"]}),
        ("Status: Accepted\nSupersedes: ADR-2 (in part)", ACCEPTED | {"amends": ["2"]}),
        ("Status: Accepted\nSupersedes: none\nSuperseded by: —", ACCEPTED),
        ("Status: Accepted; retries amended by ADR 9", ACCEPTED | {"amended_by": ["9"]}),
        (
            "Status: Accepted; the retry rule is superseded by ADR 9",
            ACCEPTED | {"amended_by": ["9"]},
        ),
        ("Status: Partly superseded by 9", {"status": "partly superseded", "amended_by": ["9"]}),
        ("* Status: superseded by [ADR-9](0009-push.md) <!-- optional -->\n* Team: Mail", LINKED),
        ("- **Status:** Superseded by\n  [ADR-9](https://example.org/adr/0009-push.md)", LINKED),
        ("**Status**: Draft | **Date**: 2020-01-02", {"status": "proposed"}),
        ("**Status:** Accepted\n\n- Owner: Mail team", ACCEPTED),
        ("| | |\n|---|---|\n| **Status** | Accepted |\n| Superseded by | ADR-9 |", OLD),
        ("| Status | Withdrawn |\n|---|---|\n| Owner | Mail team |", {"status": "rejected"}),
        ("| Date | Status | Owner |\n|-|-|-|\n| 2020-01-02 | Accepted | Mail team |", ACCEPTED),
        ("> **Note:** This decision has been superseded by [Push](0009-push.md).", LINKED),
        ("> [!WARNING]\n> Deprecated: we no longer send mail.", {"status": "deprecated"}),
        ("Superseded by 9", OLD),
        (
            ":::caution\nThis ADR is superseded by [Push](./0009-push.md) now.\n:::",
            {"status": "superseded", "superseded_by": ["./0009-push.md"]},
        ),
        ("---\nstatus: superseded by ADR-0009\n---", OLD),
        ("---\nStatus: Accepted\nsuperseded-by: 9\nsupersedes: []\n---", OLD),
        ("---\nstatus: accepted\nreplaces: [ADR-2, 3]\n---", ACCEPTED | {"supersedes": ["2", "3"]}),
        ("Status: [proposed | accepted | rejected]", {}),
    ],
)
def test_a_status_is_read_as_people_write_it(text, expected):
    assert header(text)[-1].fields["metadata"][KEY] == expected | {"is_summary": True}


@pytest.mark.parametrize(
    "text",
    [
        "Date: 2021-03-04",
        "- Start Date: 2021/3/4",
        "**Date:** 4th of March 2021",
        "📅 Created: March 4, 2021",
        "Date: 04.03.2021",
        "Last updated: 2023-01-01\nDate: 2021-03-04",
        "* Date: ~~2019-02-12~~ 2021-03-04",
        "## Date\n\n2021-03-04",
        "## Changelog\n\n- 2021-05-06: Reviewed\n- 2021-03-04: First draft",
        "## Status\n\nAccepted (2021-03-04)",
        "| Field | Value |\n|---|---|\n| Date | 2021-03-04 (revised 2022-01-01) |",
        "---\ndate: 04.03.2021\n---",
        "---\ndecided: 2021-03-04\n---",
    ],
)
def test_a_date_is_read_as_people_write_it(text):
    assert {str(to_local(item.fields["at"]).date()) for item in header(text)} == {"2021-03-04"}


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("# Mail queue (superseded by ADR-9)", "queue"),
        ("---\ntitle: '[Superseded] Mail queue'\n---", "queue"),
        ("# Mail queue\n\nStatus: Accepted", "superseded/queue"),
    ],
)
def test_a_title_or_a_folder_can_end_a_record(text, name):
    assert read(text + BODY, name)[-1].fields["metadata"][KEY]["status"] == "superseded"


def test_a_date_still_to_come_stays_as_text():
    items = read("# Launch\n\nDate: 2099-01-02\n\nBook a room.")
    assert (items[0].text, items[0].fields.get("at")) == ("Date: 2099-01-02", None)


def test_an_ambiguous_date_is_reported_and_stays_as_text():
    items = read(f"# Mail queue\n\nDate: 03/04/2021{BODY}", report=(report := Report()))
    assert "either way round" in report.warnings.listed()[0].reason
    assert (items[0].text, items[0].fields.get("at")) == ("Date: 03/04/2021", None)


@pytest.mark.parametrize(
    "text",
    [
        "# Racks\n\nA rack has one of these states:\n\n* Active\n* Deprecated",
        "# Orders\n\n## Status\n\n- Pending\n- Accepted\n- Rejected",
        "# Orders\n\n## Fields\n\nSee below.\n\n### Status\n\nRejected, if the card fails.",
        "# Flags\n\n## --ca\n\n**DEPRECATED**\n\nA path.\n\n## --key\n\n**DEPRECATED**\n\nA path.",
        "# Upgrading\n\nDeprecated options are listed here.",
        "# Endpoint\n\nDeprecated: no",
        "# Fix the gate\n\nStatus: done\n\nIt squeaks.",
        "---\ntype: rule\nstatus: accepted\n---\nNever push on a Friday.",
    ],
)
def test_other_notes_are_no_records_and_lose_nothing(text):
    items = read(text, report=(report := Report()))
    assert not any(KEY in item.fields.get("metadata", {}) for item in items)
    assert not report.left_out


def test_bare_lines_are_left_out_and_those_that_say_more_are_kept():
    text = (
        "# 7. Mail queue\n\nDate: 2021-03-04\n\nDeciders: the mail team\n\n"
        "- [Context](#context)\n- [Decision](#decision)\n\n## Status\n\nAccepted\n\n"
        f"Supersedes [2. Mail](0002.md)\n\nAccepted after a week's trial.{BODY}"
        "\n## Consequences\n\nTBD"
    )
    assert [item.text for item in read(text)] == [
        "Deciders: the mail team",
        "Accepted after a week's trial.",
        "Mail is slow.",
        "We will send mail from a queue.",
    ]


@pytest.mark.parametrize(
    ("name", "status", "is_template"),
    [
        ("0000-template", "Proposed", True),
        ("adr-template", "What is the status?", True),
        ("short-template-v2", "{proposed | accepted | rejected}", True),
        ("adr-template-bare", "", True),
        ("mail-template", "Accepted", False),
        ("0012-mail-template", "Accepted", False),
    ],
)
def test_a_template_is_left_out(name, status, is_template):
    items = read(f"# Mail\n\n## Status\n\n{status}{BODY}", name, report := Report())
    assert (not items, "templates of decision records" in report.left_out) == (is_template,) * 2


def test_an_index_loses_its_list_of_records():
    text = (
        "# Decisions\n\nNumber each record.\n\n- [ADR-1](0001-mail.md) - Send mail at once\n\n"
        "## All\n\n| Record | Title |\n|-|-|\n| [2](0002-queue.md) | Queue |"
    )
    assert [item.text for item in read(text, "README")] == ["Number each record."]
