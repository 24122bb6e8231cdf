"""Categories and topics that nobody stated: by rules, the local model and an LLM."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from llm import ChatServer
from support import AWS_KEY, eventually, fill, found, store_bytes

from thoughtline import Memory
from thoughtline.classification import provisional

everywhere = pytest.mark.on("sqlite", "postgresql", "typesense")
one_database = pytest.mark.on("sqlite")

EXAMPLES = {
    "database:postgresql": [
        "Add an index to speed up the slow query on orders.",
        "Vacuum reclaims the space of deleted rows in a table.",
        "EXPLAIN shows the plan of a SQL query.",
    ],
    "cooking": [
        "Let the bread dough rise overnight in the fridge.",
        "Roast the vegetables with olive oil and salt.",
        "Simmer the tomato sauce for an hour.",
    ],
}
ABOUT_SQL, ABOUT_FOOD = "The query on the orders table needs an index.", "Salt the bread dough."


def teach(memory):
    for path, texts in EXAMPLES.items():
        fill(memory, texts, topics=[path])


def filing(memory, thought):
    thought = memory.get(thought.id)
    topics = [(topic.path, topic.source) for topic in thought.topics]
    return thought.category_id, thought.category_source, topics


def test_the_category_comes_from_the_caller_a_rule_the_model_or_the_fallback(memory):
    memory.taxonomy.define("customers", category="people")
    items = [
        ({"content": "Restart the server", "topics": ["customers"], "category": "projects"}),
        ({"content": "Restart the queue", "topics": ["customers:acme"]}),
        ({"content": "Short replies", "kind": "preference"}),
        ({"content": "The nightly backup job is restarted by the on-call engineer."}),
        ({"content": "Her brother got married in Porto."}),
    ]
    thoughts = memory.capture_many(items)
    assert [each.category_id for each in thoughts] == ["projects", None, None, None, None]
    history = memory.history()
    assert memory.maintain().filing.filed == 5 and memory.history() == history
    assert [filing(memory, each)[:2] for each in thoughts] == [
        ("projects", "user"),
        ("people-relationships", "rule"),
        ("preferences", "rule"),
        ("operations", "model"),
        ("people-relationships", "model"),
    ]
    for each in memory.browse():
        assert 0 < each.category_confidence <= 1 and each.taxonomy_version == 1
    assert memory.maintain().filing.filed == 0


@one_database
def test_what_is_like_no_example_gets_the_fallback(plain):
    note, decision = plain.capture("Zwölf Boxkämpfer"), plain.capture("Sylt", kind="decision")
    plain.maintain()
    assert filing(plain, note) == ("projects", "fallback", [])
    assert filing(plain, decision) == ("system-architecture", "fallback", [])


@everywhere
def test_topics_are_learned_and_filter_recall(either):
    teach(either)
    sql, food = fill(either, [ABOUT_SQL, ABOUT_FOOD])
    assert ABOUT_SQL not in found(either, "index", topic="database")
    assert "maintain" in either.recall("index", category="projects").notice
    either.maintain()
    category, _, topics = filing(either, sql)
    assert topics == [("database:postgresql", "model")]
    assert filing(either, food)[2] == [("cooking", "model")]
    assert ABOUT_SQL in found(either, "index", topic="database")
    assert ABOUT_SQL in found(either, "index", category=category)
    assert ABOUT_SQL not in found(either, "index", topic="cooking")

    either.revise(sql.id, category="preferences")
    assert found(either, "index", category="preferences")[0] == ABOUT_SQL
    assert ABOUT_SQL not in found(either, "index", category=category)
    assert ABOUT_SQL in found(either, "index")


@one_database
def test_a_thought_on_a_new_subject_is_not_forced_under_an_old_topic(either):
    teach(either)
    thought = either.capture("Her brother got married in Porto.")
    either.maintain()
    assert filing(either, thought)[2] == []


@one_database
def test_a_text_is_filed_under_a_concept_that_it_names_but_not_by_an_everyday_word(plain):
    plain.taxonomy.define("languages:go", alt_labels=["golang"])
    named, lunch = fill(plain, ["The proxy is in Golang.", "We go to lunch at noon."])
    plain.maintain()
    assert [filing(plain, each)[2] for each in (named, lunch)] == [[("languages:go", "label")], []]


def test_a_revision_is_filed_again_and_a_correction_stays(plain):
    teach(plain)
    revised, corrected, emptied = fill(plain, [ABOUT_SQL, f"{ABOUT_SQL} Soon.", ABOUT_FOOD])
    plain.maintain()
    plain.revise(revised.id, content="Roast the tomato with olive oil.")
    plain.revise(corrected.id, topics=["backlog"], category="projects")
    plain.revise(emptied.id, topics=[])
    plain.taxonomy.refile("all")
    assert filing(plain, revised)[2] == [("cooking", "model")]
    assert filing(plain, corrected) == ("projects", "user", [("backlog", "user")])
    assert filing(plain, emptied)[2] == []
    plain.undo(plain.history()[0].id)
    plain.maintain()
    assert filing(plain, emptied)[2] == [("cooking", "model")]


def test_filing_never_blocks_an_undo(plain):
    teach(plain)
    plain.capture(ABOUT_SQL)
    plain.maintain()
    for change in plain.history():
        plain.undo(change.id)
    assert (plain.stats().total, plain.taxonomy.tree()) == (0, [])


def test_one_import_gives_a_tree_from_its_headings(plain, tmp_path):
    section = "## {0}\n- First point on it.\n- Second {0} point.\n- A third one on {0}.\n"
    text = "# Handbook\n" + "".join(map(section.format, ["1. Code Style", "Testing (unit)"]))
    (tmp_path / "CLAUDE.md").write_text(f"{text}## Licence\nMIT, as ever.")
    plain.import_file("CLAUDE.md")
    assert [(node.path, node.total, node.status) for node in plain.taxonomy.tree()] == [
        ("handbook", 7, "candidate"),
        ("handbook:code-style", 3, "candidate"),
        ("handbook:testing", 3, "candidate"),
    ]
    assert plain.taxonomy.health().coverage == 1


@one_database
def test_thoughts_without_headings_are_grouped_and_named(either):
    about = {
        "Redis": ["holds the sessions", "evicts old keys", "listens on 6379", "is replicated"],
        "Sourdough": ["needs a starter", "rises slowly", "tastes tangy", "bakes in a pot"],
    }
    fill(either, [f"{name} {fact}." for name, facts in about.items() for fact in facts])
    either.maintain()
    assert [(n.path, n.total) for n in either.taxonomy.tree()] == [("redis", 4), ("sourdough", 4)]


def test_an_erased_thoughts_topic_leaves_with_it(plain, db):
    teach(plain)
    secret = plain.capture("The merger talks resume in spring.", topics=["zanzibar"])
    other = plain.capture("The merger talks resume after lunch.")
    plain.maintain()
    assert filing(plain, other)[2] == [("zanzibar", "model")]
    plain.erase(secret.id)
    assert b"zanzibar" not in store_bytes(db) and b"in spring" not in store_bytes(db)


def test_projects_learn_nothing_from_each_other(plain):
    teach(plain)
    blog = plain.using(project="blog")
    thought = blog.capture(ABOUT_SQL)
    plain.maintain()
    assert filing(blog, thought)[2] == [] == blog.taxonomy.suggest(thought.id)


@one_database
def test_the_nearest_existing_topics_are_suggested(either):
    teach(either)
    assert either.taxonomy.suggest(either.capture(ABOUT_SQL).id)[0] == "database:postgresql"
    misspelled = either.capture("Buy more flour.", topics=["cookings"])
    assert either.taxonomy.suggest(misspelled.id)[0] == "cooking"


def test_a_worker_files_what_is_captured(plain):
    thought = plain.capture("Never commit to main.")
    plain.warm_up()
    assert eventually(lambda: plain.get(thought.id).category_id) == "rules-conventions"


@one_database
def test_without_its_model_filing_goes_by_words_and_catches_up(endpoint):
    with Memory.open(**endpoint.settings) as memory:
        thought = memory.capture("Never commit to main.")
        endpoint.status = 401
        assert "by words alone" in memory.taxonomy.refile().notice
        assert memory.get(thought.id).category_id == "rules-conventions"
        endpoint.status = 200
        assert memory.taxonomy.refile().notice is None


@pytest.fixture
def llm():
    with ChatServer() as server:
        yield server


@pytest.fixture
def asking(llm):
    with Memory.open(embedding_model="none", **llm.settings) as opened:
        yield opened


def answer(*topics, category="operations", count=1):
    entries = ({"number": n + 1, "category": category, "topics": topics} for n in range(count))
    return {"notes": [*entries]}


def test_the_llm_is_shown_the_tree_and_its_invalid_paths_are_dropped(asking, llm, caplog):
    fill(asking, EXAMPLES["cooking"], topics=["cooking:bread"], category="projects")
    thought = asking.capture(f"Zwölf Brote {AWS_KEY}")
    assert llm.requests == []
    llm.answer = answer("Cooking: Rye", "a:b:c:d:e:f", "::", "<b>x</b>", AWS_KEY, "bakery")
    assert asking.maintain().filing.llm_calls == 1
    (request,) = llm.requests
    sent = json.loads(request["messages"][-1]["content"])
    assert request["temperature"] == 0 and "cooking" in sent["topics"]
    assert sent["notes"] == [{"number": 1, "text": thought.content}]
    expected = "operations", "llm", [("cooking:rye", "llm"), ("bakery", "llm")]
    assert filing(asking, thought) == expected
    assert caplog.text.count("Dropped an invalid topic") == 4 and AWS_KEY not in caplog.text
    assert asking.taxonomy.get("bakery").status == "candidate"

    asking.capture("One more example", topics=["cooking"], category="projects")
    asking.maintain()
    assert (filing(asking, thought), len(llm.requests)) == (expected, 1)
    asking.revise(thought.id, content="Dreizehn Brote")
    llm.answer = answer("bakery")
    asking.maintain()
    assert filing(asking, thought)[2] == [("bakery", "llm")]


@one_database
def test_the_llm_is_asked_in_batches_up_to_its_cap(llm):
    llm.answer = answer("numbers", count=8)
    with Memory.open(embedding_model="none", llm_max_calls=2, **llm.settings) as memory:
        fill(memory, [f"Zahl {n}" for n in range(20)])
        first, second = memory.taxonomy.refile(), memory.taxonomy.refile()
        assert [(run.llm_calls, run.waiting) for run in (first, second)] == [(2, 4), (1, 0)]
        assert memory.facets().topics == {"numbers": 20}


@one_database
@pytest.mark.parametrize("failure", [401, "no JSON", {"notes": []}, {"notes": [{"number": "x"}]}])
def test_a_failing_llm_is_tried_again_and_then_on_demand(asking, llm, failure):
    thought = asking.capture("Never commit to main.")
    llm.answer = failure
    runs = [asking.taxonomy.refile() for _ in range(6)]
    assert [(run.waiting, run.failed) for run in runs] == [(1, 0)] * 4 + [(0, 1)] * 2
    assert runs[0].notice and filing(asking, thought)[0] == "rules-conventions"
    assert "refile failed" in asking.taxonomy.health().warnings[0]
    llm.answer = answer("git")
    assert asking.taxonomy.refile("failed").failed == 0
    assert filing(asking, thought) == ("rules-conventions", "model", [("git", "llm")])


def test_a_correction_made_while_the_llm_thinks_stays(asking, llm):
    thought = asking.capture("Zwölf Brote")
    llm.answer = answer("bakery")
    llm.answering.clear()
    asking.warm_up()
    assert llm.asked.wait(60)
    asking.revise(thought.id, topics=["mine"], category="preferences")
    llm.answering.set()
    eventually(lambda: any(r.name == "file" and r.finished_at for r in asking.jobs.report().runs))
    assert filing(asking, thought) == ("preferences", "user", [("mine", "user")])


@one_database
def test_the_llm_can_be_kept_out_of_filing(llm):
    with Memory.open(embedding_model="none", llm_filing=False, **llm.settings) as memory:
        memory.capture("Zwölf Brote")
        assert (memory.maintain().filing.filed, llm.requests) == (1, [])


@one_database
def test_what_a_system_is_made_of_is_architecture_and_a_root_topic_is_only_a_hint(memory):
    expected = {
        ("We use Stripe for payments", None): "system-architecture",
        ("Redis holds sessions", None): "system-architecture",
        ("The image worker leaks 50 MB an hour until it crashes", "memory:leaks"): "operations",
        ("I prefer short answers, and I hate emojis", "projects:atlas"): "preferences",
        ("The blue one is the spare", "ops:hosts"): "operations",
    }
    thoughts = [memory.capture(text, topics=topic and [topic]) for text, topic in expected]
    memory.taxonomy.refile()
    assert [memory.get(each.id).category_id for each in thoughts] == [*expected.values()]


@everywhere
def test_the_reply_to_a_capture_has_its_category_and_the_job_adds_topics(either):
    teach(either)
    reply = either.with_suggestions(either.capture("Her sister salts the bread dough."))
    assert reply.category_id and reply.category_source == "model"
    assert either.get(reply.id).category_id == reply.category_id
    result = either.recall("dough", category=reply.category_id)
    assert [hit.thought.id for hit in result.hits] == [reply.id] and "maintain" in result.notice
    either.maintain()
    assert filing(either, reply) == (reply.category_id, "model", [("cooking", "model")])


@pytest.mark.on("sqlite")
def test_captures_that_arrive_together_train_one_categorizer(plain, monkeypatch):
    trained, train = [], provisional.categorizer_of

    def slowly(*arguments):
        trained.append(time.sleep(0.2))
        return train(*arguments)

    monkeypatch.setattr(provisional, "categorizer_of", slowly)
    thoughts = [plain.capture(f"Server {n} is restarted every night") for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert all(each.category_id for each in pool.map(plain.with_suggestions, thoughts))
    assert len(trained) == 1
