"""A context gives a note's sections in their order, and `read_document` gives the rest."""

import re
from pathlib import Path

import pytest
from support import run

from thoughtline import InvalidInput, NotFound
from thoughtline.text.tokens import count_tokens

STEPS = [
    "Put the shop into maintenance mode.",
    "Fetch last night's ledger snapshot from the bucket.",
    "Press Enter.",
    "Check its digest against the manifest.",
    "Press Enter.",
    "Load the ledger snapshot into a fresh volume.",
    "Point the pooler at that volume.",
    "Tell the support desk.",
]
NUMBERED = [f"{n}. {step}" for n, step in enumerate(STEPS, 1)]
RUNBOOK = "\n".join(
    [
        "# Ledger",
        "",
        "The ledger holds every payment.",
        "",
        "## Recovery",
        "",
        "When the volume is lost:",
        "",
        *NUMBERED,
        "",
        "## Owners",
        "",
        "The payments team is on call for it.",
    ]
)
ASKED = "recover the ledger from a snapshot"


def write(memory, text=RUNBOOK, name="ops/ledger.md"):
    (path := Path("docs", name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    memory.import_file("docs")


def steps(text):
    return re.findall(r"\d\. .*", text)


def step(memory, words):
    return next(each for each in memory.browse() if words in each.content)


def test_a_procedure_comes_whole_in_order_and_with_its_place(either):
    write(either)
    context = either.context(ASKED)
    assert steps(context.text) == NUMBERED
    assert context.text.count("When the volume is lost:") == context.text.count("Recovery") == 1
    assert re.search(r", ops/ledger\.md:\d+-\d+\] Ledger", context.text)
    assert "left out" not in context.text
    assert sum(bool(steps(hit.passage)) for hit in context.hits) == len(STEPS)


def test_a_procedure_that_does_not_fit_is_one_run_and_names_the_rest(plain):
    write(plain)
    for budget in range(20, 260, 7):
        text = plain.context(ASKED, budget=budget).text
        assert count_tokens(text) <= budget
        if 0 < len(shown := steps(text)) < len(STEPS) and "…" not in text:
            assert "\n".join(shown) in "\n".join(NUMBERED)
            assert "[left out: lines" in text
    text = plain.context(ASKED, budget=130).text
    lines, id = re.search(r"left out: lines (.*); read_document (\w+)", text).groups()
    spans = (each if "-" in each else f"{each}-{each}" for each in lines.split(", "))
    rest = "\n".join(plain.read_document(f"{id}:{span}").text for span in spans)
    assert steps(text)
    assert sorted(steps(text) + steps(rest)) == NUMBERED
    assert steps(plain.read_document(id).text) == NUMBERED


@pytest.mark.parametrize(
    "headings",
    [
        ["Step 1: Keys", "Step 2: Proxy", "Step 3: Clients"],
        ["Generate the keys", "Reload the proxy", "Notify the clients"],
    ],
)
def test_steps_may_be_headings(plain, headings):
    bodies = ["Use the offline laptop.", "The new certificate goes live.", "One mail is enough."]
    parts = (f"## {title}\n\n{body}\n" for title, body in zip(headings, bodies, strict=True))
    write(plain, "\n".join(["# TLS\n", *parts, "## History\n\nWe began in a garage."]))
    text = plain.context("renew the certificate").text
    wanted = [part for pair in zip(headings, bodies, strict=True) for part in pair]
    assert [line.strip(" #") for line in text.splitlines()[2:8]] == wanted


def test_sections_of_one_note_keep_their_order(plain):
    write(plain, "# Mail\n## Old\nRelay once.\n## Other\nSoup.\n## New\nRelay quota, relay limits.")
    text = plain.context("relay quota").text
    assert text.index("Relay once") < text.index("Relay quota")


def test_what_users_said_about_a_step_shows_in_its_place(plain):
    write(plain)
    plain.revise(step(plain, "maintenance mode").id, content="1. Close the shop.")
    plain.set_outcome(step(plain, "digest").id, "refuted")
    plain.archive(step(plain, "support desk").id)
    new = plain.capture("7. Point the proxy there.", supersedes=step(plain, "pooler").id)
    for text in plain.context(ASKED).text, plain.read_document("ops/ledger.md:9").text:
        assert [each[:2] for each in steps(text)] == [f"{n}." for n in range(1, 8)]
        assert "1. Close the shop." in text
        assert "[refuted] 4. Check" in text
        assert f"[replaced by {new.id[:8]}] 7. Point the proxy" in text
        assert text.count("[a paragraph is archived]") == 1
        assert "pooler" not in text
        assert "support desk" not in text


def test_a_section_is_as_it_was_then_and_its_lines_as_they_are_now(plain):
    write(plain)
    before = plain.capture("A marker in time").at
    write(
        plain,
        RUNBOOK.replace("every payment.", "every payment.\n\nAnd refunds.").replace("desk", "lead"),
    )
    now = plain.read_document("ledger.md:11")
    assert (now.source, steps(now.text)[-1]) == ("ops/ledger.md:11-18", "8. Tell the support lead.")
    assert sorted(steps(plain.read_document("ledger.md", as_of=before).text)) == NUMBERED


def test_a_whole_note_is_read_in_parts(plain):
    write(plain)
    whole = plain.read_document("./ops/ledger.md")
    assert (whole.source, whole.rest, len(whole.thought_ids)) == ("ops/ledger.md:3-20", None, 10)
    assert "## Owners\nThe payments team" in whole.text
    place, ids = "ops/ledger.md", []
    while place:
        part = plain.read_document(place, budget=30)
        place, ids = part.rest, ids + part.thought_ids
    assert ids == whole.thought_ids


def test_a_record_is_read_with_the_status_that_its_successor_gave_it(plain):
    record = "# {}. Broker\n\n## Status\n\nAccepted\n\n{}\n\n## Decision\n\nWe use {}."
    write(plain, record.format(1, "", "RabbitMQ"), "adr/0001-broker.md")
    assert plain.read_document("0001-broker.md").status is None
    write(plain, record.format(2, "Supersedes ADR-1", "NATS"), "adr/0002-nats.md")
    assert plain.read_document("0001-broker.md").status == "superseded by adr/0002-nats.md"


def test_a_place_that_means_nothing_or_several_notes_says_so(plain):
    write(plain)
    write(plain, "# Books\nAnother ledger.", "finance/ledger.md")
    for place, error, words in [
        ("ledger.md", InvalidInput, "Several notes"),
        ("ops/ledger.md:90-99", InvalidInput, "lines 3 to 20"),
        ("%.md", NotFound, "no imported note"),
        (plain.capture("Loose words").id, InvalidInput, "not part of an imported note"),
    ]:
        with pytest.raises(error, match=words):
            plain.read_document(place)
    with pytest.raises(NotFound):
        plain.using(project="another").read_document("ops/ledger.md")


@pytest.mark.on("sqlite")
def test_the_command_names_file_and_line(plain):
    write(plain)
    Path("rows.csv").write_text("content\nThe canteen closes at three\n")
    plain.import_file("rows.csv")
    assert ", rows.csv:2] The canteen" in plain.context("when does the canteen close").text
    assert "ops/ledger.md:20" in run("recall", "who is on call").stdout
    assert steps(run("read", "ops/ledger.md:12").stdout) == NUMBERED
