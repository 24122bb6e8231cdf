"""A revision's precondition holds under the write lock, on every surface."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2 as httpx
import pytest
from hosting import hosting

from thoughtline import EditConflict, InvalidInput, Memory

NO_MODELS = {"embedding_model": "none", "inference_model": "none"}


def at_once(*calls):
    barrier = threading.Barrier(len(calls))
    with ThreadPoolExecutor(len(calls)) as pool:
        return [*pool.map(lambda call: (barrier.wait(), call())[1], calls)]


@pytest.fixture
def servers(plain):
    with Memory.open(**NO_MODELS) as other, hosting(plain) as one, hosting(other) as two:
        yield one, two


def test_a_stale_expectation_changes_nothing_and_names_who_came_first(plain):
    read = plain.capture("We use MySQL", topics=["db"], at="2026-03-01T09:30:00.123456")
    plain.using(actor="ben").revise(read.id, content="We use MariaDB")
    plain.pin(read.id)
    with pytest.raises(EditConflict, match=r"expected content\. .* by ben") as refused:
        plain.revise(read.id, topics=["sql"], expected={"content": read.content, "kind": "note"})
    assert (refused.value.fields, len(plain.history())) == (("content",), 3)
    same = {name: getattr(read, name) for name in ("topics", "at", "valid_until", "metadata")}
    assert plain.revise(read.id, confidence=0.5, expected=same).confidence == 0.5


@pytest.mark.on("sqlite")
@pytest.mark.parametrize("expected", ["We use MySQL", {"text": "We use MySQL"}, {"at": "someday"}])
def test_a_malformed_expectation_is_refused(plain, expected):
    with pytest.raises(InvalidInput, match="expected"):
        plain.revise(plain.capture("We use MySQL").id, pinned=True, expected=expected)


def test_of_two_revisions_through_two_servers_one_succeeds(plain, servers):
    id = plain.capture("Version 0", topics=["db"]).id
    headers = {"Authorization": f"Bearer {plain.tokens.create('app').secret}"}
    urls = [f"{server.url.removesuffix('/ui')}/v1/thoughts/{id}" for server in servers]
    with httpx.Client(headers=headers) as client:
        for n in range(5):
            read = client.get(urls[0]).json()
            expected = {name: read[name] for name in ("content", "topics", "at", "confidence")}
            answers = at_once(
                *(
                    lambda url=url, body={"content": f"{n} {url}", "expected": expected}: (
                        client.patch(url, json=body)
                    )
                    for url in urls
                )
            )
            won, lost = sorted(answers, key=lambda answer: answer.status_code)
            assert (won.status_code, lost.status_code) == (200, 409)
            assert lost.json()["error"] == "EditConflict"
            assert plain.get(id).content == won.json()["content"]


def opened(client, id):
    """The hidden fields of the edit form."""
    return dict(
        re.findall(r'name="(was_\w+)" value="(\w+)"', client.get(f"/thoughts/{id}/edit").text)
    )


def test_of_two_saves_on_two_servers_one_succeeds_and_the_other_is_shown_it(plain, servers):
    id = plain.capture("Version 0").id
    people = {
        n: s.client(plain.tokens.create(n)) for n, s in zip(["ana", "ben"], servers, strict=True)
    }
    for n in range(5):
        was = opened(people["ana"], id)
        answers = at_once(
            *(
                lambda client=client, form=was | {"content": f"by{name}{n}"}: client.submit(
                    f"/thoughts/{id}/edit", **form
                )
                for name, client in people.items()
            )
        )
        won, lost = sorted(answers, key=lambda answer: answer.status_code)
        assert (won.status_code, lost.status_code) == (200, 409)
        winner = plain.history()[0].actor
        assert f"{winner} changed the text" in lost.text and f"by{winner}{n}" in lost.text


@pytest.mark.on("sqlite")
def test_a_double_click_saves_once_and_is_no_conflict(plain, servers):
    id, client = plain.capture("Old").id, servers[0].client(plain.tokens.create("ana"))
    form = opened(client, id) | {"content": "New", "confidence": "0,50", "topics": "Ops : Web"}
    answers = [client.submit(f"/thoughts/{id}/edit", **form) for _ in range(2)]
    (change,) = plain.history(action="revise")
    assert [answer.url.params.get("done") for answer in answers] == [change.id] * 2


@pytest.mark.on("sqlite")
def test_a_form_that_is_refused_for_a_typo_still_shows_what_a_colleague_saved(plain, servers):
    id, client = plain.capture("Old").id, servers[0].client(plain.tokens.create("ana"))
    form = opened(client, id) | {"content": "Mine", "confidence": "high"}
    plain.using(actor="ben").revise(id, content="Theirs")
    answer = client.submit(f"/thoughts/{id}/edit", **form)
    assert answer.status_code == 400 and "ben changed the text" in answer.text
