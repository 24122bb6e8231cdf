"""The schema. A change here needs a migration; a test proves that the two agree.

Times are microseconds since 1970 in UTC, with `NEVER` for "not set". So every value of a row is
plain JSON, and the journal can hold rows as they are.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

GLOBAL = ""
"""The `project` of rows in the global scope."""
CONTRADICTS = "contradicts"
"""The one relation of a link that recall and consolidation read."""

metadata = MetaData()

# SQLite numbers rows by itself only for a key of type INTEGER, which has 64 bits there.
Key = BigInteger().with_variant(Integer, "sqlite")
Json = JSON(none_as_null=True)
# Compared byte by byte on every database, so that a prefix is a range.
Bytewise = Text().with_variant(Text(collation="C"), "postgresql")


def keyed_table(name: str, *parts: Any) -> Table:
    """Define a table with an integer `key` that is never reused, so undo can restore a row."""
    key = Column("key", Key, primary_key=True)
    return Table(name, metadata, key, *parts, sqlite_autoincrement=True)


def thought_column(name: str = "thought_key", **options: Any) -> Column[int]:
    return Column(name, Key, ForeignKey("thoughts.key", **options), nullable=False)


def project_column() -> Column[str]:
    return Column("project", Text, nullable=False)


def sparse_index(table: str, *columns: str) -> Index:
    """An index that leaves out the many rows whose first column is NULL.

    Migrations give PostgreSQL the same condition. Naming its dialect here would import it.
    """
    where = text(f"{columns[0]} IS NOT NULL")
    return Index(f"{table}_by_{columns[0]}", *columns, sqlite_where=where)


# Journalled tables: what users have stated. They are written only through the journal.

IS_RULE = text("kind IN ('rule', 'preference')")
IS_TURN = text("kind = 'turn'")

thoughts = keyed_table(
    "thoughts",
    Column("id", Bytewise, nullable=False),
    project_column(),
    Column("kind", Text, nullable=False),
    Column("author", Text),
    Column("thread", Text),
    Column("at", BigInteger, nullable=False),
    Column("seen_at", BigInteger, nullable=False),
    Column("sightings", Integer, nullable=False),
    Column("valid_until", BigInteger, nullable=False),
    Column("superseded_by", Key, ForeignKey("thoughts.key", deferrable=True, initially="DEFERRED")),
    Column("superseded_at", BigInteger, nullable=False),
    Column("archived", Boolean, nullable=False),
    Column("pinned", Boolean, nullable=False),
    Column("salience", Double, nullable=False),
    Column("confidence", Double),
    Column("confidence_source", Text),
    Column("outcome", Text),
    Column("category_id", Text),
    Column("category_confidence", Double),
    Column("category_source", Text),
    Column("taxonomy_version", Integer),
    # A digest of project, author, thread and text: finds a thought that is said again.
    Column("fingerprint", Text, nullable=False),
    # See origins.py for this and `document`, and stages.py for `stage`.
    Column("origin", Text),
    Column("source", Text),
    Column("salience_reasons", Json, nullable=False),
    Column("masked", Json, nullable=False),
    Column("metadata", Json, nullable=False),
    Column("content", Text, nullable=False),
    # Set when a caller has taken all topics away, so that automatic filing gives it none either.
    Column("no_topics", Boolean),
    Column("document", Text),
    Column("stage", Text),
    Index("thoughts_by_id", "id", unique=True),
    Index("thoughts_by_project", "project", "at"),
    Index("thoughts_by_fingerprint", "fingerprint"),
    Index("thoughts_rules", "project", "key", sqlite_where=IS_RULE),
    Index("thoughts_turns", "project", "kind", "seen_at", sqlite_where=IS_TURN),
    sparse_index("thoughts", "superseded_by"),
    sparse_index("thoughts", "origin"),
    sparse_index("thoughts", "document"),
    sparse_index("thoughts", "stage", "project"),
    sparse_index("thoughts", "category_id"),
    sparse_index("thoughts", "thread", "project", "at", "key"),
)

topics = keyed_table(
    "thought_topics",
    thought_column(),
    Column("path", Bytewise, nullable=False),
    Column("confidence", Double),
    Column("source", Text, nullable=False),
    Index("thought_topics_by_thought", "thought_key", "path", unique=True),
    Index("thought_topics_by_path", "path", "thought_key"),
)

# Each time that a thought was said, but for the earliest, which is the thought's `at`.
sightings = keyed_table(
    "sightings",
    thought_column(),
    Column("at", BigInteger, nullable=False),
    Column("source", Text),
    Index("sightings_by_thought", "thought_key", "at"),
)

links = keyed_table(
    "links",
    thought_column(),
    Column("relation", Text, nullable=False),
    thought_column("other_key"),
    Index("links_by_thought", "thought_key", "other_key", "relation", unique=True),
    Index("links_by_other", "other_key"),
)

# A pair of thoughts in the order of their keys. `review_edits.py` writes it. An open review that
# has a `change_id` had that change's verdict undone, so the LLM is not asked about it again.
reviews = keyed_table(
    "reviews",
    Column("id", Bytewise, nullable=False),
    project_column(),
    Column("kind", Text, nullable=False),
    thought_column("a_key", ondelete="CASCADE"),
    thought_column("b_key", ondelete="CASCADE"),
    # Identifies both thoughts as they were judged. The pair is judged again only if they change.
    Column("fingerprints", Text, nullable=False),
    Column("similarity", Double),
    Column("status", Text, nullable=False),
    Column("judge", Text, nullable=False),
    Column("verdict", Text),
    Column("reason", Text),
    Column("opened_at", BigInteger, nullable=False),
    Column("change_id", Text),
    # While a worker asks the LLM, the end of its claim. After that, when it last asked.
    Column("claimed_until", BigInteger, nullable=False),
    Index("reviews_by_id", "id", unique=True),
    Index("reviews_by_pair", "a_key", "b_key", unique=True),
    Index("reviews_by_b", "b_key"),
    Index("reviews_by_project", "project", "opened_at", "key"),
    Index("reviews_by_status", "project", "status", "opened_at", "key"),
)

# A topic that someone has defined, edited or imported. Other topics in use have no row.
concepts = keyed_table(
    "concepts",
    project_column(),
    Column("id", Bytewise, nullable=False),
    Column("path", Bytewise, nullable=False),
    Column("status", Text, nullable=False),
    # The URI of an imported concept.
    Column("uri", Text),
    Column("category_id", Text),
    # The id of the concept that it was merged into.
    Column("successor", Text),
    Column("taxonomy_version", Integer, nullable=False),
    # Labels and notes as [SKOS property, text, "@language" or "^^datatype" or ""].
    Column("texts", Json, nullable=False),
    # [SKOS property, id], in the direction in which each was stated.
    Column("links", Json, nullable=False),
    Column("former_paths", Json, nullable=False),
    Index("concepts_by_path", "project", "path"),
)

# What else an imported vocabulary says of a subject. It is kept for the export alone.
statements = keyed_table(
    "statements",
    project_column(),
    Column("subject", Text, nullable=False),
    Column("triples", Json, nullable=False),
    Index("statements_by_project", "project"),
)

# A scope without a row is at version 1.
taxonomy_versions = keyed_table(
    "taxonomy_versions",
    project_column(),
    Column("version", Integer, nullable=False),
    Index("taxonomy_versions_by_project", "project", unique=True),
)

# One thing that a run or a user has taught about a phrase. Weights are worked out from these.
intent_events = keyed_table(
    "intent_events",
    project_column(),
    # The event's id, which is the same in every store that the event is shared with.
    Column("id", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("phrase", Text, nullable=False),
    Column("normalized", Text, nullable=False),
    Column("capability", Text, nullable=False),
    Column("actor", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("run_id", Text),
    Column("pruned", Boolean, nullable=False),
    Index("intent_events_by_project", "project", "key"),
    sparse_index("intent_events", "run_id", "project"),
)

capabilities = keyed_table(
    "capabilities",
    project_column(),
    Column("id", Text, nullable=False),
    # Whether the capability was ever registered.
    Column("registered", Boolean, nullable=False),
    Column("removed", Boolean, nullable=False),
    Index("capabilities_by_project", "project"),
)

# All plugins' records. `collection` is "plugin.table", and `version` says how far that table's
# migrations had come when `data` was written. `other_key` is a thought that the record is about.
plugin_records = keyed_table(
    "plugin_records",
    Column("id", Bytewise, nullable=False),
    project_column(),
    Column("collection", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("data", Json, nullable=False),
    Column("parent_id", Text),
    Column("other_key", Key, ForeignKey("thoughts.key")),
    Index("plugin_records_by_id", "id", "project", unique=True),
    Index("plugin_records_by_collection", "collection", "project", "key"),
    Index("plugin_records_by_project", "project"),
    sparse_index("plugin_records", "parent_id"),
    sparse_index("plugin_records", "other_key"),
)

# A name that `project` had before a rename or a merge.
former_names = keyed_table(
    "former_names",
    project_column(),
    Column("name", Text, nullable=False),
    Index("former_names_by_name", "name", unique=True),
    Index("former_names_by_project", "project"),
)

# For how many days a project keeps its turns. A project without a row keeps them for good.
retentions = keyed_table(
    "retentions",
    project_column(),
    Column("turn_days", Double, nullable=False),
    Index("retentions_by_project", "project", unique=True),
)


# The journal, and the records that stop undone and erased items from being imported again.

changes = keyed_table(
    "changes",
    Column("id", Bytewise, nullable=False),
    project_column(),
    Column("at", BigInteger, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("reason", Text),
    # Set on an undo: the change that began its chain of undo, redo, undo.
    Column("root_key", Key, ForeignKey("changes.key")),
    Index("changes_by_id", "id", unique=True),
    Index("changes_by_project", "project", "key"),
    Index("changes_by_actor", "project", "actor", "key"),
    Index("changes_by_action", "project", "action", "key"),
    sparse_index("changes", "root_key"),
)

NO_THOUGHT = text("thought_key IS NULL")

# One row that a change inserted (no `before`), deleted (no `after`) or updated (the columns that
# differ). `thought_key` is the thought that the row belongs to, `other_key` one that it points at.
edits = keyed_table(
    "edits",
    Column("change_key", Key, ForeignKey("changes.key"), nullable=False),
    project_column(),
    Column("table_name", Text, nullable=False),
    Column("row_key", Key, nullable=False),
    Column("thought_key", Key),
    Column("other_key", Key),
    Column("before", Json),
    Column("after", Json),
    Index("edits_by_change", "change_key", "key"),
    Index("edits_by_thought", "thought_key"),
    sparse_index("edits", "other_key"),
    # These two begin with `thought_key`, or SQLite would prefer `edits_by_thought` to them.
    Index("edits_by_project", "thought_key", "project", sqlite_where=NO_THOUGHT),
    Index("edits_by_row", "thought_key", "table_name", "row_key", sqlite_where=NO_THOUGHT),
)

# Digests of erased thoughts' text and source ids (see `origins`), so no import brings them back.
# `project` is the name that the thought's project had then, or `GLOBAL` if it was not recorded.
erased_origins = Table(
    "erased_origins",
    metadata,
    Column("origin", Text, primary_key=True),
    Column("project", Text, nullable=False, server_default=GLOBAL),
    Index("erased_origins_by_project", "project"),
)

# A thought that was written from another, and is erased with it. Either may be in the journal only.
derivations = keyed_table(
    "derivations",
    Column("thought_key", Key, nullable=False),
    Column("source_key", Key, nullable=False),
    Index("derivations_by_source", "source_key"),
    Index("derivations_by_thought", "thought_key"),
)

# Unfinished imports: the journal change that each has begun, by path and project.
unfinished_imports = Table(
    "unfinished_imports",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("change_key", Key, nullable=False),
)

# The turns that reflection has read. An undo leaves them here, so what it removed stays away.
reflected_turns = keyed_table(
    "reflected_turns",
    thought_column(ondelete="CASCADE"),
    # Which edition of the local reader was current then. NULL is before the first.
    Column("edition", Integer),
    # NULL unless the turn is still due for the LLM. Then, how many of its answers were unusable.
    Column("llm_attempts", Integer),
    Index("reflected_turns_by_thought", "thought_key", unique=True),
    Index("reflected_turns_due", "llm_attempts"),
)

# Erasures, of a thought or of a whole project, whose bytes may still lie in the database's files.
pending_scrubs = keyed_table(
    "pending_scrubs", Column("at", BigInteger, nullable=False), Column("of_project", Boolean)
)


# Derived tables. `thoughtline.registry` says how each is checked and rebuilt.

passages = keyed_table(
    "passages",
    thought_column(ondelete="CASCADE"),
    # A short digest of the project, with which the text index keeps projects apart.
    Column("scope", Text, nullable=False),
    Column("start", Integer, nullable=False),
    Column("stop", Integer, nullable=False),
    Column("length", Integer, nullable=False),
    Column("asks", Boolean, nullable=False),
    # The period that the passage speaks of, in days since the year 1; zeros if there is none.
    Column("first_day", Integer, nullable=False),
    Column("last_day", Integer, nullable=False),
    Column("terms", Text, nullable=False),
    Index("passages_by_thought", "thought_key"),
    Index("passages_by_scope", "scope", "key", "length"),
    Index("passages_by_period", "scope", "last_day", sqlite_where=text("last_day > 0")),
)

embeddings = keyed_table(
    "embeddings",
    Column("passage_key", Key, ForeignKey("passages.key", ondelete="CASCADE"), nullable=False),
    Column("model", Text, nullable=False),
    # Signed bytes; times `scale` they make a vector of length one.
    Column("scale", Double, nullable=False),
    Column("vector", LargeBinary, nullable=False),
    Index("embeddings_by_passage", "passage_key", "model", unique=True),
)

# A thought's automatic classification. Its category applies if the thought states none.
filings = keyed_table(
    "filings",
    project_column(),
    thought_column(ondelete="CASCADE"),
    Column("category_id", Text, nullable=False),
    Column("category_confidence", Double, nullable=False),
    Column("category_source", Text, nullable=False),
    Column("taxonomy_version", Integer, nullable=False),
    Column("state", Text, nullable=False),
    # Whether the LLM's opinion is `wanted`, was `given` or has `failed`, after how many attempts.
    Column("llm", Text),
    Column("attempts", Integer, nullable=False),
    Index("filings_by_thought", "thought_key", unique=True),
    Index("filings_by_category", "category_id", "thought_key"),
    Index("filings_by_state", "project", "state"),
    sparse_index("filings", "llm", "project"),
)

# Automatic topics. `path` is where the registry now sends the one that was `proposed`.
filed_topics = keyed_table(
    "filed_topics",
    project_column(),
    thought_column(ondelete="CASCADE"),
    Column("path", Bytewise, nullable=False),
    Column("proposed", Bytewise, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("source", Text, nullable=False),
    Index("filed_topics_by_thought", "thought_key"),
    Index("filed_topics_by_path", "path", "thought_key"),
    Index("filed_topics_by_source", "project", "source"),
)

# The classifier's training state when it last classified a whole scope.
lessons = Table(
    "lessons",
    metadata,
    Column("project", Text, primary_key=True),
    Column("examples", BigInteger, nullable=False),
    Column("edition", Text, nullable=False),
)

# The int8 vectors of intent phrases, keyed by a digest of the normalised phrase.
phrase_vectors = keyed_table(
    "phrase_vectors",
    project_column(),
    Column("model", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("vector", LargeBinary, nullable=False),
    Index("phrase_vectors_by_digest", "digest", "project", "model", unique=True),
    Index("phrase_vectors_by_project", "project"),
)

# Weekly summaries. `week` is its Monday, in days since the year 1. A quote is [passage key, start,
# stop] and no text, so that a summary loses whatever is revised or erased.
digests = keyed_table(
    "digests",
    project_column(),
    Column("week", Integer, nullable=False),
    Column("category_id", Text, nullable=False),
    Column("counts", Json, nullable=False),
    Column("quotes", Json, nullable=False),
    Index("digests_by_week", "project", "week", "category_id", unique=True),
)

health_snapshots = keyed_table(
    "health_snapshots",
    project_column(),
    Column("day", Integer, nullable=False),
    Column("report", Json, nullable=False),
    Index("health_snapshots_by_day", "project", "day", unique=True),
)

# A Typesense collection, with its position in the feed. One is `serving` recall, and another may be
# being built. Only the process that holds the lease and the latest `turn` may write to it.
followers = keyed_table(
    "followers",
    Column("alias", Text, nullable=False),
    Column("model", Text),
    Column("dimensions", Integer),
    Column("serving", Boolean, nullable=False),
    Column("turn", BigInteger, nullable=False),
    Column("leased_until", BigInteger, nullable=False),
    Column("position", BigInteger, nullable=False, server_default="0"),
)

# The change feed. See `store.feed`.
VERSIONED = text("kind IN ('taxonomy', 'intents')")
feed = keyed_table(
    "feed",
    project_column(),
    Column("kind", Text, nullable=False),
    Column("keys", Json, nullable=False),
    Index("feed_by_project", "project", "key"),
    Index("feed_versions", "kind", "project", "key", sqlite_where=VERSIONED),
)

# How far a follower has read one project's entries, or those of the whole store if that is NULL.
feed_cursors = keyed_table(
    "feed_cursors",
    Column("follower", Text, nullable=False),
    Column("project", Text),
    Column("position", BigInteger, nullable=False),
    Index("feed_cursors_by_follower", "follower", "project"),
    Index("feed_cursors_by_project", "project"),
)


# Operational tables. The journal notes what people do to these, but cannot undo it.

tokens = keyed_table(
    "tokens",
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("rights", Text, nullable=False),
    Column("projects", Json),
    Column("write_global", Boolean, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("revoked_at", BigInteger),
    Index("tokens_by_digest", "digest", unique=True),
)

# Stands in for a token in a browser, until it expires or the token is revoked.
tickets = Table(
    "tickets",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("token_key", Key, ForeignKey("tokens.key"), nullable=False),
    Column("expires_at", BigInteger, nullable=False),
)

# How many of a minute's requests the servers have reserved. See `store.request_counts`.
request_counts = Table(
    "request_counts",
    metadata,
    Column("project_digest", Text, primary_key=True),
    Column("caller_digest", Text, primary_key=True),
    Column("reserved", BigInteger, nullable=False),
    Column("ends_at", BigInteger, nullable=False),
)

PENDING = text("status IN ('queued', 'running')")

jobs = keyed_table(
    "jobs",
    Column("id", Bytewise, nullable=False),
    Column("name", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    # When a worker may take it: a queued job's start, or the end of a running one's lease.
    Column("due_at", BigInteger, nullable=False),
    Index("jobs_by_id", "id", unique=True),
    Index("jobs_pending", "name", unique=True, sqlite_where=PENDING),
)

job_runs = keyed_table(
    "job_runs",
    Column("job_key", Key, ForeignKey("jobs.key", ondelete="CASCADE"), nullable=False),
    Column("worker", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("started_at", BigInteger, nullable=False),
    Column("finished_at", BigInteger),
    Column("error", Text),
    # How many thoughts were still waiting for this task when it had succeeded.
    Column("backlog", BigInteger),
    Index("job_runs_by_job", "job_key"),
)

schedules = Table(
    "schedules",
    metadata,
    Column("name", Text, primary_key=True),
    Column("driver", Text, nullable=False),
    Column("last_at", BigInteger, nullable=False),
)
