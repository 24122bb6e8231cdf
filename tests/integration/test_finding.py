"""Finding a thought by its id or a part of an identifier, and being told where to look."""

import pytest
from support import fill, inspected, run

from thoughtline import Memory, StoreError
from thoughtline.text.snippets import snippet
from thoughtline.text.terms import terms


def listed(memory, words):
    return [entry.thought for entry in inspected(memory).thoughts(words).entries]


def test_an_id_finds_its_thought_in_any_case_and_length(plain):
    _, thought = fill(plain, ["We deploy on Fridays", "We use pnpm"])
    for id in (thought.id, thought.id.upper(), thought.id[:8].upper(), f" {thought.id[:5]}"):
        assert listed(plain, id) == [thought]
        assert [hit.thought for hit in plain.recall(id).hits] == [thought]
    assert not plain.using(project="other").recall(thought.id).hits
    plain.archive(thought.id)
    assert not plain.recall(thought.id).hits


def test_part_of_an_identifier_finds_the_whole(plain):
    code, call, _ = fill(
        plain, ["It fails with ERR_CONN_4012", "Call loadUserProfile", "A conn may err, in 4012"]
    )
    assert listed(plain, "ERR_CONN") == listed(plain, "fails conn_4012") == [code]
    assert listed(plain, "loadUser") == [call]
    assert listed(plain, "ERR_CONN_4013") == []
    assert code in [hit.thought for hit in plain.recall("ERR_CONN").hits]


def test_a_snippet_shows_the_words_that_matched():
    filler = "Filler goes here. " * 90
    text = f"The ferry is late. {filler}Ferries to Zanzibar leave at nine. {filler}"
    shown = snippet(text, 100, terms("ferry leaving Zanzibar"))
    assert shown[0] == shown[-1] == "…" and "Ferries to Zanzibar leave" in shown
    assert snippet(text, 18, terms("unknown")) == "The ferry is late.…"


def test_a_snippet_sets_a_heading_off_and_joins_a_wrapped_line():
    body = "pnpm installs the packages of every service that we run in the\ncluster.\nAlways."
    assert snippet(f"Tools > Node\n{body}", 200) == "Tools > Node / " + body.replace("\n", " ")


def test_a_store_is_not_created_if_it_must_exist(new_store):
    url = new_store()
    with pytest.raises(StoreError, match="There is no store"):
        Memory.open(url, create=False)
    Memory.open(url).close()
    Memory.open(url, create=False).close()


@pytest.mark.on("sqlite")
def test_a_read_verb_says_that_it_looks_in_the_wrong_place(plain, tmp_path):
    done = run("recall", "pnpm", "--db", str(tmp_path / "typo" / "memory.db"))
    assert (done.returncode, "There is no store" in done.stderr) == (1, True)
    assert not (tmp_path / "typo").exists()
    plain.using(project="blog").capture("We use pnpm")
    assert "These have some: blog. Choose one with --project." in run("browse").stderr
