"""The registry: labels, candidates, and the changes that migrate thoughts."""

import pytest
from support import AWS_KEY, fill, found, store_bytes

from thoughtline import Conflict, Forbidden, InvalidInput, NotFound, ThoughtlineError, UndoBlocked

everywhere = pytest.mark.on("sqlite", "postgresql", "typesense")
one_database = pytest.mark.on("sqlite")

FILED = {
    "Partial indexes keep the orders table fast.": "db:postgres:indexes",
    "Vacuum runs every night.": "db:postgres",
    "The cache holds sessions for a day.": "db:redis",
    "Dashboards are read from a replica.": "storage:replicas",
}


@pytest.fixture
def filed(plain):
    plain.capture_many({"content": text, "topics": [path]} for text, path in FILED.items())
    return plain


def paths(memory):
    return [topic.path for each in memory.browse()[::-1] for topic in each.topics]


def state(memory):
    return paths(memory), memory.taxonomy.list(), memory.taxonomy.tree()


@one_database
def test_a_category_has_one_id_however_it_is_spelled(plain):
    plain.capture("Recall is hybrid.", category="Memory")
    assert len(plain.taxonomy.list()) == 7
    for label in ("memory", "Memory System", "jc:memory-system", " MEMORY_SYSTEM "):
        recall = plain.recall("hybrid", category=label)
        assert (recall.category, len(recall.hits)) == ("memory-system", 1)
        assert plain.taxonomy.resolve(label).id == "memory-system"


@one_database
def test_an_unknown_label_gets_the_nearest_matches(filed):
    assert filed.taxonomy.resolve("postgress") is None
    assert filed.taxonomy.nearest("postgress")[0].path == "db:postgres"
    assert "Did you mean db:postgres " in filed.recall("vacuum", topic="db:postgress").notice
    filed.capture("The queue is in Redis too.", topics=["queues:redis"])
    for ask in (filed.taxonomy.get, filed.taxonomy.tree, filed.taxonomy.relationships):
        with pytest.raises(NotFound, match="Did you mean db:postgres"):
            ask("postgress")
        with pytest.raises(ThoughtlineError, match="could be db:redis or queues:redis"):
            ask("redis")
    with pytest.raises(InvalidInput, match="Did you mean operations"):
        filed.recall("vacuum", category="operatons")


@one_database
@pytest.mark.parametrize(
    ("typed", "path"),
    [
        ("Database: Query Plans", "database:query-plans"),
        ("Database > query_plans", "database:query-plans"),
        ("#ops", "ops"),
        ("ci/cd", "ci/cd"),
        ("数据库：索引", "数据库:索引"),
        ("Базы Данных", "базы-данных"),
    ],
)
def test_what_people_type_becomes_a_path(plain, typed, path):
    assert plain.capture("A note", topics=[typed]).topics[0].path == path
    assert found(plain, "note", topic=typed) == ["A note"]


def test_a_concept_is_described_and_a_capture_makes_only_candidates(filed):
    taxonomy = filed.taxonomy
    before = taxonomy.get("postgres")
    assert (before.status, before.path) == ("candidate", "db:postgres")
    assert filed.browse(topic="db:postgres")[0].concept_ids == (before.id,)
    concept = taxonomy.define(
        "db:postgres",
        alt_labels=["PG"],
        scope_note="The main store.",
        broader=["storage"],
        related=["redis"],
    ).concept
    assert (concept.id, concept.status, concept.alt_labels) == (before.id, "canonical", ("PG",))
    assert concept.broader == (taxonomy.get("db").id, taxonomy.get("storage").id)
    assert concept.narrower == (taxonomy.get("indexes").id,)
    assert taxonomy.get("redis").related == (concept.id,)
    assert (concept.scope_note, concept.taxonomy_version) == ("The main store.", 1)
    assert filed.capture("Backups are hourly.", topics=["pg"]).topics[0].path == "db:postgres"
    assert len(filed.browse(topic="storage")) == 4
    assert taxonomy.define("db:postgres").change_id is None


@everywhere
def test_only_a_canonical_concept_lifts_its_thoughts(either):
    first = either.capture("The limit is forty.", topics=["billing"])
    either.capture("The limit is sixty, as of now.", topics=["search"])

    def lifted():
        hits = either.recall("billing limit").hits
        return [hit.thought.id for hit in hits if "concept" in hit.why.signals]

    assert lifted() == []
    change = either.taxonomy.promote("billing")
    assert lifted() == [first.id] == [either.recall("billing limit").hits[0].thought.id]
    assert either.undo(change.change_id).action == "undo" and lifted() == []


CHANGES = {
    "rename": (
        lambda t: t.rename("postgres", "PostgreSQL"),
        ["db:postgresql:indexes", "db:postgresql", "db:redis", "storage:replicas"],
    ),
    "move": (
        lambda t: t.move("db:postgres", "storage"),
        ["storage:postgres:indexes", "storage:postgres", "db:redis", "storage:replicas"],
    ),
    "merge": (
        lambda t: t.merge("db", "storage"),
        ["storage:postgres:indexes", "storage:postgres", "storage:redis", "storage:replicas"],
    ),
    "version": (
        lambda t: t.new_version({"db:postgres": "sql", "db:redis": "storage:replicas"}),
        ["sql:indexes", "sql", "storage:replicas", "storage:replicas"],
    ),
}


@everywhere
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_migrates_keeps_the_old_name_and_can_be_undone(filed, name):
    change, expected = CHANGES[name]
    before = state(filed)
    assert len(found(filed, "vacuum indexes", topic="db:postgres")) == 2
    result = change(filed.taxonomy)
    assert paths(filed) == expected
    assert result.migrated == sum(a != b for a, b in zip(expected, before[0], strict=True))
    assert result.taxonomy_version == (2 if name == "version" else 1)
    assert filed.taxonomy.resolve("db:postgres").path == expected[1]
    for label in ("db:postgres", expected[1]):
        assert len(found(filed, "vacuum indexes", topic=label)) == 2
    after = state(filed)

    undo = filed.undo(result.change_id)
    assert state(filed) == before
    assert len(found(filed, "vacuum indexes", topic="db:postgres")) == 2
    filed.undo(undo.id)
    assert state(filed) == after
    late = filed.capture("An agent still uses the old name.", topics=["db:postgres:locks"])
    assert late.topics[0].path == f"{expected[1]}:locks"


def test_automatic_topics_and_versions_follow_a_change_and_its_undo(filed):
    guessed = filed.capture("Partial indexes keep the invoices table fast.")
    filed.maintain()

    def filing():
        thought = filed.get(guessed.id)
        return thought.topics[0].path, thought.topics[0].source, thought.taxonomy_version

    assert filing() == ("db:postgres:indexes", "model", 1)
    change = filed.taxonomy.new_version({"db": "data"})
    assert filing() == ("data:postgres:indexes", "model", 2)
    filed.maintain()
    filed.undo(change.change_id)
    assert filing() == ("db:postgres:indexes", "model", 1)


def test_a_merge_leaves_a_thought_with_both_topics_one(plain):
    plain.capture("Pods restart nightly.", topics=["k8s", "kubernetes", "ops"])
    change = plain.taxonomy.merge("k8s", "kubernetes")
    assert paths(plain) == ["kubernetes", "ops"] and change.concept.alt_labels == ("k8s",)
    plain.undo(change.change_id)
    assert paths(plain) == ["k8s", "kubernetes", "ops"]


def test_changes_to_one_concept_are_undone_in_order(filed):
    first, second = filed.taxonomy.rename("redis", "cache"), filed.taxonomy.rename("cache", "kv")
    assert filed.taxonomy.resolve("db:redis").path == "db:kv"
    with pytest.raises(UndoBlocked):
        filed.undo(first.change_id)
    filed.undo(second.change_id)
    filed.undo(first.change_id)
    assert paths(filed) == [*FILED.values()]


@one_database
@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        (lambda t: t.move("db", "db:postgres"), InvalidInput, "lies below it"),
        (lambda t: t.merge("db", "db:redis"), InvalidInput, "lies below it"),
        (lambda t: t.define("db", broader=["indexes"]), InvalidInput, "lies below it"),
        (lambda t: t.move("db", "a:b:c"), InvalidInput, "more than 5 levels"),
        (lambda t: t.rename("postgres", "redis"), Conflict, "Merge the two"),
        (lambda t: t.define("db", alt_labels=["Storage"]), Conflict, "Merge the two"),
        (lambda t: t.define("db:redis", alt_labels=["postgres"]), Conflict, "Merge the two"),
        (lambda t: t.new_version({"db": "storage", "storage": "db"}), InvalidInput, "final path"),
        (lambda t: t.rename("projects", "plans"), InvalidInput, "is a category"),
        (lambda t: t.promote("reddis"), NotFound, "Did you mean db:redis"),
        (lambda t: t.new_version({"db": "data", "nothing": "x"}), NotFound, "no topic"),
        (lambda t: t.define("x", category="misc"), InvalidInput, "no category"),
    ],
)
def test_a_bad_change_names_its_cause_and_changes_nothing(filed, change, error, cause):
    before = state(filed), filed.history()
    with pytest.raises(error, match=cause):
        change(filed.taxonomy)
    assert (state(filed), filed.history()) == before


def test_a_registry_belongs_to_its_project_unless_it_is_global(filed):
    blog = filed.using(project="blog")
    blog.capture("Drafts are cached.", topics=["db:redis"])
    filed.taxonomy.rename("redis", "cache")
    assert paths(blog) == ["db:redis"]
    filed.taxonomy.define("kubernetes", alt_labels=["k8s"], scope="global")
    assert blog.capture("Pods restart.", topics=["K8s"]).topics[0].path == "kubernetes"
    with pytest.raises(Conflict, match="global scope"):
        blog.taxonomy.rename("kubernetes", "cluster")


@one_database
def test_governing_needs_admin_rights_and_files_need_the_store(filed):
    writer, admin = (
        filed.sign_in(filed.tokens.create(rights, rights=rights).secret).taxonomy
        for rights in ("write", "admin")
    )
    assert admin.promote("redis").concept.status == "canonical"
    for refused in (
        lambda: writer.promote("db"),
        lambda: writer.refile("all"),
        lambda: admin.define("shared", scope="global"),
        lambda: admin.export_skos("out.ttl"),
        lambda: admin.import_skos("in.ttl"),
    ):
        with pytest.raises(Forbidden):
            refused()


@one_database
def test_a_secret_in_a_label_is_masked(plain, db):
    plain.taxonomy.define("keys", alt_labels=[AWS_KEY], scope_note=f"Such as {AWS_KEY}")
    assert AWS_KEY.lower().encode() not in store_bytes(db).lower()


def test_maintenance_promotes_what_is_established_and_respects_an_undo(plain):
    for day in range(5):
        plain.capture(f"Invoice run {day}", topics=["billing"], at=f"2026-03-0{1 + day % 3}")
    fill(plain, [f"Burst {n}" for n in range(5)], topics=["burst"])
    assert plain.maintain().promoted == 1
    change = plain.history()[0]
    assert (change.action, change.actor) == ("promote_topic", "maintenance") and change.reason
    assert [each.path for each in plain.taxonomy.list(status="canonical")[7:]] == ["billing"]
    plain.undo(change.id)
    assert plain.maintain().promoted == 0


def test_a_global_thought_keeps_its_path_and_is_counted_under_the_new_one(plain):
    plain.capture("Buttons are round.", topics=["frontend", "design"])
    plain.capture("Grids have gaps.", topics=["frontend:css", "design"])
    plain.capture("Links are underlined.", topics=["frontend:css", "design"], scope="global")
    change = plain.taxonomy.rename("frontend", "web")
    assert change.migrated == 2 and "1 global thought keeps the path frontend:css" in change.notice
    counts = [(node.path, node.count, node.total) for node in plain.taxonomy.tree()]
    assert counts == [("design", 3, 3), ("web", 1, 3), ("web:css", 2, 2)]
    assert len(plain.browse(topic="web")) == plain.taxonomy.tree("frontend")[0].total == 3
    assert [each.path for each in plain.taxonomy.list()[7:]] == ["design", "web", "web:css"]
    assert [(p.a, p.b, p.shared) for p in plain.taxonomy.relationships()] == [
        ("design", "web:css", 2)
    ]
    assert plain.taxonomy.refine().merges == []
    assert paths(plain.using(project="blog")) == ["frontend:css", "design"]

    plain.undo(change.change_id)
    everywhere = plain.taxonomy.rename("frontend", "web", scope="global")
    assert (everywhere.migrated, everywhere.notice) == (3, None)


@one_database
def test_a_suggested_merge_keeps_the_topic_that_every_project_shares(plain):
    plain.taxonomy.define("invoices", scope="global")
    plain.taxonomy.define("invoice")
    fill(plain, ["One", "Two"], topics=["invoice"])
    plain.capture("Three", topics=["invoices"])
    (merge,) = plain.taxonomy.refine().merges
    assert plain.taxonomy.merge(merge.topic, merge.into).migrated == 2


def test_every_name_of_a_merged_topic_files_under_the_survivor(filed):
    filed.taxonomy.define("db:postgres", alt_labels=["PG"])
    filed.capture("The server is version 17.", topics=["db:postgresql"])
    filed.taxonomy.merge("db:postgres", "db:postgresql")
    for name in ("pg", "postgres", "PostgreSQL"):
        assert filed.capture(f"On {name}", topics=[name]).topics[0].path == "db:postgresql"
    assert len(filed.browse(topic="pg")) == len(filed.browse(topic="postgres")) == 6
    assert filed.taxonomy.define("db:postgresql", drop_labels=["pg"]).concept.alt_labels == (
        "postgres",
    )


@one_database
def test_a_bare_name_stays_a_root_if_it_is_one_already_or_only_a_candidate_has_it(filed):
    assert filed.capture("Keys expire.", topics=["redis"]).topics[0].path == "redis"
    filed.taxonomy.promote("db:redis")
    assert filed.capture("Keys are short.", topics=["redis"]).topics[0].path == "redis"


@one_database
def test_aliases_add_up_until_they_are_dropped(filed):
    def aliases(**given):
        return filed.taxonomy.define("db:postgres", **given).concept.alt_labels

    assert aliases(alt_labels=["PG"]) == ("PG",)
    assert aliases(alt_labels=["psql", "pg"]) == ("PG", "psql")
    assert aliases(drop_labels=["pg"]) == aliases(scope_note="The main store.") == ("psql",)
    with pytest.raises(NotFound, match="Choose from psql"):
        aliases(drop_labels=["pg"])
    assert aliases(alt_labels=[]) == ()


def test_a_category_gains_an_alias(plain):
    change = plain.taxonomy.define("operations", alt_labels=["Infra"])
    assert (change.concept.path, change.concept.alt_labels) == (None, ("ops", "Infra"))
    assert plain.capture("Disks fill up.", category="infra").category_id == "operations"
    assert found(plain, "disks", category="INFRA") == ["Disks fill up."]
    assert plain.taxonomy.get("infra").id == "operations" and len(plain.taxonomy.list()) == 7
    with pytest.raises(Conflict, match="already names the category operations"):
        plain.taxonomy.define("projects", alt_labels=["infra"])

    blog = plain.using(project="blog")
    assert blog.taxonomy.resolve("infra") is None
    blog.taxonomy.import_skos(plain.taxonomy.export_skos("topics.ttl").path)
    assert blog.taxonomy.get("infra").id == "operations"
    plain.undo(change.change_id)
    with pytest.raises(InvalidInput, match="no category"):
        plain.browse(category="infra")


@one_database
def test_a_topic_with_the_name_of_a_category_keeps_its_own_aliases(plain):
    plain.capture("Disks fill up.", topics=["operations"])
    change = plain.taxonomy.define("operations", alt_labels=["running"])
    assert change.concept.path == "operations"
    uri = change.notice.split()[-1].rstrip(".")
    assert plain.taxonomy.define(uri, alt_labels=["infra"]).concept.alt_labels == ("ops", "infra")


@one_database
def test_a_new_parent_is_announced_or_refused(filed):
    with pytest.raises(NotFound, match="Did you mean storage"):
        filed.taxonomy.move("redis", "storge", create_parent=False)
    assert "new topic. If you meant storage" in filed.taxonomy.move("redis", "storge").notice


@one_database
def test_topics_with_a_comma_between_them_are_several(plain):
    plain.capture("Assets are cached.", topics=["ops:cdn, web:cache"])
    assert paths(plain) == ["ops:cdn", "web:cache"]
