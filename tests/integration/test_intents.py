"""What phrases come to mean, and how that is explained, pruned and undone."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import AWS_KEY, store_bytes

from thoughtline import AsyncMemory, Conflict, Forbidden, InvalidInput, Memory, NotFound
from thoughtline.intents.phrases import normalize

one_database = pytest.mark.on("sqlite")

PROD, STAGING = "deploy.production", "deploy.staging"


@pytest.fixture
def intents(plain):
    return plain.intents


def teach(intents, count=3, text="ship it", capability=PROD, **options):
    return [intents.record(text, capability, state="filled", **options) for _ in range(count)][-1]


def meaning(intents, text="ship it", **options):
    answer = intents.resolve(text, **options)
    return answer.decision, answer.capability


def days(count):
    return datetime.now(UTC) + timedelta(days=count)


def test_three_filled_runs_make_a_shortcut_that_shows_its_evidence(intents):
    seen = [meaning(intents)]
    for said in ("ship it", "  Ship   it!", "ＳＨＩＰ-IT…"):
        intents.record(said, PROD, state="filled")
        seen.append(meaning(intents))
    assert seen == [("ask", None), ("suggest", PROD), ("suggest", PROD), ("shortcut", PROD)]
    answer = intents.resolve("“Ship it.”")
    (link,), limits = answer.evidence.phrases, answer.evidence.thresholds
    assert (answer.text, link.phrase, link.normalized) == ("“Ship it.”", "ＳＨＩＰ-IT…", "ship it")
    assert (link.count, link.share, link.weight) == (3, 1, pytest.approx(3, abs=0.001))
    assert (limits.count, limits.share, limits.half_life_days) == (3, 0.9, 90)
    assert meaning(intents, explicit=STAGING) == ("explicit", STAGING)


@one_database
def test_what_changes_a_meaning_survives_normalisation():
    texts = "c, c#, c++, 1.5, 15, 1 5, 5, -5, .5, a = b, a != b, /tmp, tmp, go 👍, go 👎, ?, !"
    texts += ", rm ./a, rm ../a, rm /a, rm a, rm .a, rm *.a, rm *a, rm *, rm, rm ., rm .., rm -"
    texts += ", rm -- a, rm -a, rm -A, rm !a, 102, 10²"
    assert len({*map(normalize, texts.split(", "))}) == texts.count(", ") + 1
    assert len({*map(normalize, ["Don’t wait, Straße", "dont\u200b wait strasse!"])}) == 1
    assert normalize("Offset –5...") == normalize("...offset -5")
    assert normalize("cafe\u0301") == normalize("CAFÉ")


@one_database
def test_spacing_and_closing_punctuation_never_matter():
    @given(st.text(st.characters(categories=["L", "N", "P", "S"])))
    def check(text):
        assert normalize(f"a {text}") == normalize(f"  A\t{text} !\n")

    check()


@one_database
def test_a_run_that_is_not_filled_or_not_sure_teaches_nothing(plain, intents):
    states = "failed", "partial", "Abandoned", "low-confidence", "clarifying", "validated"
    results = [intents.record("ship it", PROD, state=state) for state in states]
    results += [teach(intents, confidence=0.4), teach(intents, text="ship it " * 100)]
    assert all(each.intent is None and each.notice for each in results)
    assert (intents.list(), plain.history(), meaning(intents, "x" * 600)) == ([], [], ("ask", None))


def test_a_retry_counts_once_also_from_many_threads(intents):
    with ThreadPoolExecutor(4) as pool:
        results = [*pool.map(lambda n: teach(intents, 1, run_id=f"run-{n % 2}"), range(12))]
    assert sum(bool(each.change_id) for each in results) == 2 == intents.list()[0].count
    assert "counted already" in teach(intents, 1, "Send it", run_id="run-1").notice
    assert intents.correct("ship it", PROD, run_id="run-1").intent.corrections == 1
    assert intents.correct("ship it", PROD, run_id="run-1").change_id is None


@one_database
@pytest.mark.parametrize(
    ("production", "staging", "expected"),
    [(9, 1, "shortcut"), (8, 1, "suggest"), (2, 1, "suggest"), (3, 2, "ask"), (5, 5, "ask")],
)
def test_a_phrase_with_two_meanings_needs_its_share(intents, production, staging, expected):
    teach(intents, production)
    teach(intents, staging, capability=STAGING)
    answer = intents.resolve("ship it")
    assert (answer.decision, {*answer.candidates}) == (expected, {PROD, STAGING})


@one_database
def test_weights_decay_and_an_earlier_time_gives_the_earlier_answer(intents):
    teach(intents, at=days(-10))
    assert intents.resolve("ship it", as_of=days(80)).evidence.phrases[0].weight == 1.5
    decisions = [intents.resolve("ship it", as_of=days(n)).decision for n in (-11, 79, 81, 500)]
    assert decisions == ["ask", "shortcut", "suggest", "ask"]
    then = days(-5)
    answers = [intents.resolve(text, as_of=then) for text in ("ship it", "ship it now")]
    intents.correct("ship it", PROD)
    with Memory.open(embedding_model="none") as other:
        assert [other.intents.resolve(each.text, as_of=then) for each in answers] == answers


@one_database
def test_following_keeps_a_shortcut_alive_and_one_correction_outweighs_it_all(intents):
    teach(intents, at=days(-300))
    for day in range(-290, 1, 10):
        link = teach(intents, 1, followed=True, at=days(day)).intent
    assert (link.status, link.count, link.followed, round(link.weight)) == ("shortcut", 3, 30, 3)
    teach(intents, 1, capability=STAGING, instead_of=PROD)
    teach(intents, 5, followed=True)
    assert meaning(intents) == meaning(intents, "ship it now") == ("suggest", STAGING)
    assert [(each.status, each.weight) for each in intents.list(capability=PROD)] == [
        ("corrected", 0)
    ]
    teach(intents, 2, capability=STAGING)
    assert meaning(intents) == ("shortcut", STAGING)


@one_database
def test_a_correction_stops_any_shortcut_and_similar_phrases_do_not_bring_it_back(intents):
    teach(intents, 20, at=days(0.5))
    teach(intents, 1, "ship it now")
    intents.correct("Ship it!", PROD)
    assert "does not mean" in intents.resolve("ship it").evidence.reason
    teach(intents, 2)
    assert meaning(intents) == ("suggest", PROD)
    assert "stay as they are" in intents.correct("no, not that", PROD).notice
    with pytest.raises(NotFound, match="No phrase leads"):
        intents.correct("ship it", "deploy.prod")


@one_database
def test_similar_phrases_suggest_but_not_their_opposites(either):
    intents = either.intents
    teach(intents, 10)
    known = {"start the server": "start", "turn the lights on": "on", "lock the door": "lock"}
    for text, capability in known.items():
        teach(intents, 3, text, capability)
    answer = intents.resolve("please ship it")
    assert (answer.decision, answer.capability) == ("suggest", PROD)
    assert answer.evidence.phrases[0].similarity >= answer.evidence.thresholds.similarity
    for text in (
        "Don't ship it",
        "do not ship it",
        "ship it 👎",
        "hold off, ship it",
        "stop the server",
        "turn the lights off",
        "unlock the door",
        "what is the capital of Peru?",
    ):
        assert meaning(intents, text) == ("ask", None), text


@one_database
def test_a_text_between_two_capabilities_is_settled_only_by_the_hosts_candidates(either):
    intents = either.intents
    teach(intents, 1, "show the web logs", "logs.web")
    teach(intents, 1, "show the app logs", "logs.app")
    assert "could mean" in intents.resolve("show the logs").evidence.reason
    answer = intents.resolve("show the logs", candidates=["help", "logs.web"])
    assert (answer.decision, answer.candidates) == ("suggest", ["logs.web", "help"])
    teach(intents)
    answer = intents.resolve("ship it", candidates=["help", "logs.web"])
    assert (answer.decision, answer.candidates) == ("ask", ["help", "logs.web"])
    assert meaning(intents, candidates=[]) == ("ask", None)


@one_database
@pytest.mark.parametrize("known", ["by a phrase", "registered", "not at all"])
def test_a_text_that_names_another_target_gets_no_suggestion_of_this_one(either, known):
    intents = either.intents
    teach(intents, 3, "push to staging", STAGING)
    teach(intents, 3, "restart the billing database now", "restartDatabase")
    if known == "by a phrase":
        teach(intents)
    elif known == "registered":
        intents.register([PROD, STAGING, "restartDatabase"])
    for text in ("push to production", "push to prod", "please push this to production"):
        assert intents.resolve(text).capability != STAGING, text
    assert meaning(intents, "restart the billing cache now") == ("ask", None)
    assert meaning(intents, "please push to staging") == ("suggest", STAGING)


@one_database
def test_an_id_that_is_only_registered_still_stops_a_suggestion_of_its_sibling(memory):
    teach(memory.intents, 1, "push the latest build out to the servers", STAGING)
    text = "push the latest build out to the production servers"
    assert meaning(memory.intents, text) == ("suggest", STAGING)
    memory.intents.register([PROD, STAGING])
    assert f"its words point to {PROD}" in memory.intents.resolve(text).evidence.reason


@one_database
def test_alike_capabilities_are_told_apart_by_what_their_phrases_do_not_share(memory):
    wordings = "what is the {} on my credit card", "tell me my credit card's {}", "credit card {}"
    for capability, subject in {"a": "limit", "b": "balance", "c": "interest rate"}.items():
        for wording in wordings:
            teach(memory.intents, 1, wording.format(subject), capability)
    text = "can you tell me the limit on my credit card"
    answer = memory.intents.resolve(text)
    evidence, (first, second, _) = answer.evidence, answer.evidence.scores.values()
    assert (answer.decision, answer.capability) == ("suggest", "a") and first == evidence.scores[
        "a"
    ]
    assert first - second >= evidence.thresholds.margin
    assert evidence.similarities["a"] >= evidence.thresholds.similarity
    assert meaning(memory.intents, "tell me about my credit card") == ("ask", None)
    for stricter in (
        {"intent_margin": first - second + 0.001},
        {"intent_similarity": evidence.similarities["a"] + 0.001},
    ):
        with Memory.open(**stricter) as other:
            assert meaning(other.intents, text) == ("ask", None)
    with Memory.open() as other:
        assert other.intents.resolve(text).evidence.scores == evidence.scores


@one_database
def test_a_negation_that_reports_a_problem_reverses_nothing(intents):
    for text in ("the office printer is broken", "it doesn't print", "my pages are not coming out"):
        teach(intents, 1, text, "repair")
    teach(intents, 1, "order more office paper today", "order")
    assert meaning(intents, "the office printer is broken and won't print")[1] == "repair"
    assert meaning(intents, "we can't order more office paper today") == ("ask", None)


@one_database
def test_phrases_are_searched_by_parts_of_their_words_and_capabilities(intents):
    teach(intents, 2, "Ship the café app")
    teach(intents, 1, "stage the app", STAGING)

    def found(search, **options):
        return [each.capability for each in intents.list(search=search, **options)]

    assert found("APP") == found("deploy.") == [PROD, STAGING]
    assert found("cafe shi") == found("deploy.production") == [PROD]
    assert (found("app", offset=1), found("%")) == ([STAGING], [])


@one_database
def test_thresholds_are_settings_and_similarity_can_be_switched_off(intents):
    teach(intents, 2)
    with Memory.open(embedding_model="none", shortcut_count=2, similar_intents=False) as memory:
        assert meaning(memory.intents) == ("shortcut", PROD)
        assert meaning(memory.intents, "ship it now") == ("ask", None)


@one_database
def test_a_shortcut_needs_no_model_and_no_endpoint_is_asked(intents, endpoint, tmp_path):
    teach(intents)
    with Memory.open(embedding_model=str(tmp_path / "absent")) as memory:
        exact, similar = map(memory.intents.resolve, ["ship it", "ship it now"])
    assert (exact.decision, exact.notice) == ("shortcut", None)
    assert similar.decision == "suggest" and "by words alone" in similar.notice
    with Memory.open(**endpoint.settings) as memory:
        teach(memory.intents, 1, "send it")
        assert (meaning(memory.intents, "send it now"), endpoint.requests) == (
            ("suggest", PROD),
            [],
        )


def test_an_unknown_or_removed_capability_is_never_proposed(plain, intents):
    teach(intents)
    registered = intents.register([STAGING])
    assert meaning(intents) == meaning(intents, "ship it now") == ("ask", None)
    assert intents.resolve("ship it", candidates=[PROD]).candidates == []
    assert "never proposed" in teach(intents, 1).notice
    assert meaning(intents, explicit=PROD) == ("explicit", PROD)
    assert intents.register([STAGING]).change_id is None
    plain.undo(registered.change_id)
    assert meaning(intents) == ("shortcut", PROD)

    intents.register([PROD, STAGING])
    teach(intents, capability=STAGING)
    assert intents.register([STAGING], only=True).removed == [PROD]
    assert meaning(intents) == ("ask", None)
    intents.prune(status="unavailable")
    assert meaning(intents) == ("shortcut", STAGING)
    intents.unregister([STAGING])
    assert meaning(intents) == ("ask", None)


def test_each_process_sees_the_others_changes_and_each_project_only_its_own(memory):
    with Memory.open() as other:
        teach(memory.intents, 1, "show the logs", "logs")
        assert meaning(other.intents, "please ship it") == ("ask", None)
        learned = teach(memory.intents, 1)
        assert meaning(other.intents, "please ship it") == ("suggest", PROD)
        assert meaning(other.using(project="blog").intents) == ("ask", None)
        undo = memory.undo(learned.change_id)
        teach(memory.intents, 1, "run the tests", "test")
        assert meaning(other.intents, "please ship it") == ("ask", None)
        memory.undo(undo.id)
        assert meaning(other.intents, "please ship it") == ("suggest", PROD)


def test_prune_and_reset_go_through_the_journal(plain, intents):
    teach(intents)
    teach(intents, 1, "old words", at=days(-400), run_id="old")
    teach(intents, 1, "stage it", STAGING)

    def phrases():
        return [each.phrase for each in intents.list()]

    assert intents.prune(capability=PROD, dry_run=True).change_id is None
    assert phrases() == ["ship it", "stage it", "old words"]
    changes = [intents.prune(), intents.prune("Ship it!", reason="retired")]
    assert phrases() == ["stage it"] and plain.history()[0].edits[0].after["phrase"] == "ship it"
    changes.append(intents.reset())
    assert (phrases(), intents.reset().change_id) == ([], None)

    again = teach(intents, 1, run_id="old")
    with pytest.raises(Conflict, match="recorded, registered or imported again"):
        plain.undo(changes[-1].change_id)
    for change in [again, *reversed(changes)]:
        plain.undo(change.change_id)
    assert phrases() == ["ship it", "stage it", "old words"]


@one_database
def test_explain_says_who_taught_a_shortcut(plain, intents):
    teach(plain.using(actor="ana").intents)
    teach(intents, 60, followed=True)
    events = intents.explain("ship it").events
    assert len(events) == 50
    assert [(each.kind, each.actor) for each in events[-3:]] == [("success", "ana")] * 3


@one_database
def test_a_secret_is_not_stored_and_rights_hold(plain, intents, db):
    teach(intents, text=f"deploy with {AWS_KEY}")
    assert meaning(intents, f"deploy with {AWS_KEY}") == ("shortcut", PROD)
    assert AWS_KEY.lower().encode() not in store_bytes(db).lower()
    reader, writer = (
        plain.sign_in(plain.tokens.create(rights, rights=rights).secret).intents
        for rights in ("read", "write")
    )
    assert reader.list() and teach(writer, 1).intent
    for refused in (
        lambda: teach(reader),
        reader.prune,
        lambda: reader.register(["x"]),
        writer.reset,
        lambda: writer.export_rdf("memory.rdf"),
        lambda: writer.import_rdf("memory.rdf"),
    ):
        with pytest.raises(Forbidden):
            refused()


@one_database
@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"state": "filed"}, "Choose from"),
        ({"text": "\u200d "}, "empty"),
        ({"text": "x" * 20_001}, "too long"),
        ({"capability": "a\nb"}, "one line"),
        ({"capability": AWS_KEY}, "secret"),
        ({"instead_of": PROD}, "turned down"),
        ({"followed": "yes"}, "true or false"),
        ({"confidence": 7}, "0 to 1"),
        ({"at": "2999-01-01"}, "future"),
    ],
)
def test_a_bad_record_names_its_cause(plain, given, cause):
    with pytest.raises(InvalidInput, match=cause):
        plain.intents.record(**{"text": "ship it", "capability": PROD, "state": "filled"} | given)
    assert plain.history() == []


@one_database
def test_a_run_records_only_when_it_is_filled(intents):
    with intents.run("ship it") as left:
        left.choose(PROD)
        left.validate()
    with pytest.raises(OSError), intents.run("ship it", explicit=PROD) as raised:
        raised.validate()
        raise OSError
    with intents.run("ship it") as unsure:
        with pytest.raises(Conflict, match="call choose"):
            unsure.fill()
        unsure.choose(PROD, confidence=0.3)
        unsure.validate()
        unsure.fill()
    assert (left.state, raised.state, unsure.state) == ("failed", "failed", "filled")
    assert intents.list() == []


@one_database
def test_a_run_tells_a_success_from_following_and_from_a_correction(intents):
    def play(choice=None):
        with intents.run("ship it") as run:
            started = run.state
            if choice:
                run.choose(choice)
            run.validate()
            run.fill()
        return started

    assert [play(PROD), play(PROD), play(PROD), play()] == ["clarifying"] * 3 + ["resolved"]
    play(STAGING)
    links = [(i.capability, i.count, i.followed, i.corrections) for i in intents.list()]
    assert links == [(STAGING, 1, 0, 0), (PROD, 0, 1, 1)]


@one_database
def test_a_run_can_be_awaited():
    async def main():
        async with AsyncMemory.open(embedding_model="none") as memory:
            async with memory.intents.run("ship it", run_id="a") as run:
                run.choose(PROD)
                run.validate()
                await run.fill()
            return run.state, run.answer.decision, await memory.intents.resolve("ship it")

    state, decision, later = asyncio.run(main())
    assert (state, decision, later.capability) == ("filled", "ask", PROD)
