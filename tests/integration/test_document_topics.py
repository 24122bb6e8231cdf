"""The topics that imported documents get from their headings and shared subjects."""

import pytest

from thoughtline.classification import local

RUNBOOKS = {
    "Lookups fail": "Check the DNS resolver.|Flush the DNS cache.|Page the network team.",
    "Moving a zone": "Lower the TTL in DNS.|Export the DNS records.|Wait a day.",
    "Expired domain": "Renew it.|See that DNS answers again.|Tell customers that DNS is back.",
    "Slow queries": "Connect to the database.|Find locks in the database.|Kill the oldest.",
    "Full disk": "Vacuum the database.|Resize the volume of the database.|Watch the graph.",
    "Failover": "Promote the standby.|Point apps at the database.|Back up the database.",
    "Lost laptop": "Revoke its keys.|Wipe it remotely.|Order another.",
    "Office move": "Book a van.|Label every box.|Forward the post.",
}
FORM = "Symptoms", "Remedy", "Escalation"


def runbook(title, steps):
    section = "\n".join(f"- {step}" for step in steps.split("|"))
    filler = "\n".join(f"- {title}, {word}." for word in ("first", "second", "third"))
    return f"# {title}\n## Symptoms\n{filler}\n## Remedy\n{section}\n## Escalation\n{filler}\n"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "runbooks").mkdir()
    for number, (title, steps) in enumerate(RUNBOOKS.items()):
        (folder / f"{number}.md").write_text(runbook(title, steps))
    return folder


def titles_under(memory, topic):
    return {each.content.split(" > ")[0] for each in memory.browse(topic=topic, limit=None)}


def levels(memory):
    return {level for node in memory.taxonomy.tree() for level in node.path.split(":")}


def test_a_templates_headings_are_no_topics_but_its_titles_are(plain, folder):
    plain.import_file(folder)
    assert levels(plain).isdisjoint(map(str.lower, FORM))
    assert "lost-laptop" in levels(plain)


def test_a_subject_gathers_the_documents_that_dwell_on_it(plain, folder):
    plain.import_file(folder)
    assert titles_under(plain, "dns") == {*[*RUNBOOKS][:3]}
    assert titles_under(plain, "database") == {*[*RUNBOOKS][3:6]}


def test_a_heading_that_several_files_share_stays_if_it_is_their_subject(plain, tmp_path):
    for name in ("shop", "blog"):
        points = "".join(f"- The {name} keeps the cache {n} hours.\n" for n in range(3))
        (tmp_path / f"{name}.md").write_text(f"# The {name}\n## Cache\n{points}")
        plain.import_file(tmp_path / f"{name}.md")
    assert {"the-shop:cache", "the-blog:cache", "cache"} <= {n.path for n in plain.taxonomy.tree()}


def test_a_file_added_to_a_large_project_joins_the_known_subjects(plain, folder, monkeypatch):
    monkeypatch.setattr(local, "SMALL", 10)
    monkeypatch.setattr(local, "MIN_SHARE", 0.5)
    monkeypatch.setattr(local, "GROWTH", 100)
    plain.import_file(folder)
    (folder / "8.md").write_text(runbook("Mail bounces", "Look in DNS.|Fix the DNS entry.|Resend."))
    plain.import_file(folder)
    assert "Mail bounces" in titles_under(plain, "dns")
    assert levels(plain).isdisjoint(map(str.lower, FORM))
