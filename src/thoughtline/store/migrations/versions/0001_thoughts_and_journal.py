"""Thoughts, the journal, passages and vectors."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
BYTEWISE = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _tables()
    if op.get_bind().dialect.name == "sqlite":
        _text_index()


def _text_index() -> None:
    """Each term carries its project's digest, so a query reads no other project's entries."""
    run = op.get_bind().exec_driver_sql
    # The terms arrive analysed: only the space between them may split.
    run(
        r"""CREATE VIRTUAL TABLE passage_terms USING fts5(
            terms, content='', detail=none, columnsize=0,
            tokenize="ascii tokenchars '!#$%&()*+,-./:;<=>?@[\]^_`{|}~'")"""
    )
    scoped = "{0}.scope || '_' || replace({0}.terms, ' ', ' ' || {0}.scope || '_')"
    run(
        f"""CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN
            INSERT INTO passage_terms(rowid, terms) VALUES (new.key, {scoped.format("new")});
        END"""
    )
    run(
        f"""CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN
            INSERT INTO passage_terms(passage_terms, rowid, terms)
            VALUES ('delete', old.key, {scoped.format("old")});
        END"""
    )


def _tables() -> None:
    op.create_table(
        "changes",
        sa.Column("key", KEY, nullable=False),
        sa.Column("id", BYTEWISE, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("root_key", KEY),
        sa.ForeignKeyConstraint(
            ["root_key"],
            ["changes.key"],
        ),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("changes_by_id", "changes", ["id"], unique=True)
    op.create_index("changes_by_project", "changes", ["project", "key"])
    op.create_index(
        "changes_by_root_key",
        "changes",
        ["root_key"],
        sqlite_where=sa.text("root_key IS NOT NULL"),
        postgresql_where=sa.text("root_key IS NOT NULL"),
    )
    op.create_table(
        "erased_origins",
        sa.Column("origin", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("origin"),
    )
    op.create_table(
        "pending_scrubs",
        sa.Column("key", KEY, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "thoughts",
        sa.Column("key", KEY, nullable=False),
        sa.Column("id", BYTEWISE, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("author", sa.Text()),
        sa.Column("thread", sa.Text()),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.Column("sightings", sa.Integer(), nullable=False),
        sa.Column("valid_until", sa.BigInteger(), nullable=False),
        sa.Column("superseded_by", KEY),
        sa.Column("superseded_at", sa.BigInteger(), nullable=False),
        sa.Column("archived", sa.Boolean(), nullable=False),
        sa.Column("pinned", sa.Boolean(), nullable=False),
        sa.Column("salience", sa.Double(), nullable=False),
        sa.Column("confidence", sa.Double()),
        sa.Column("confidence_source", sa.Text()),
        sa.Column("outcome", sa.Text()),
        sa.Column("category_id", sa.Text()),
        sa.Column("category_confidence", sa.Double()),
        sa.Column("category_source", sa.Text()),
        sa.Column("taxonomy_version", sa.Integer()),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text()),
        sa.Column("source", sa.Text()),
        sa.Column("salience_reasons", sa.JSON(), nullable=False),
        sa.Column("masked", sa.JSON(), nullable=False),
        sa.Column("metadata", sa.JSON(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["superseded_by"], ["thoughts.key"], initially="DEFERRED", deferrable=True
        ),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "thoughts_by_category_id",
        "thoughts",
        ["category_id"],
        sqlite_where=sa.text("category_id IS NOT NULL"),
        postgresql_where=sa.text("category_id IS NOT NULL"),
    )
    op.create_index("thoughts_by_fingerprint", "thoughts", ["fingerprint"])
    op.create_index("thoughts_by_id", "thoughts", ["id"], unique=True)
    op.create_index(
        "thoughts_by_origin",
        "thoughts",
        ["origin"],
        sqlite_where=sa.text("origin IS NOT NULL"),
        postgresql_where=sa.text("origin IS NOT NULL"),
    )
    op.create_index("thoughts_by_project", "thoughts", ["project", "at"])
    op.create_index(
        "thoughts_by_superseded_by",
        "thoughts",
        ["superseded_by"],
        sqlite_where=sa.text("superseded_by IS NOT NULL"),
        postgresql_where=sa.text("superseded_by IS NOT NULL"),
    )
    op.create_table(
        "edits",
        sa.Column("key", KEY, nullable=False),
        sa.Column("change_key", KEY, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("table_name", sa.Text(), nullable=False),
        sa.Column("row_key", KEY, nullable=False),
        sa.Column("thought_key", KEY),
        sa.Column("other_key", KEY),
        sa.Column("before", sa.JSON()),
        sa.Column("after", sa.JSON()),
        sa.ForeignKeyConstraint(
            ["change_key"],
            ["changes.key"],
        ),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("edits_by_change", "edits", ["change_key", "key"])
    op.create_index(
        "edits_by_other_key",
        "edits",
        ["other_key"],
        sqlite_where=sa.text("other_key IS NOT NULL"),
        postgresql_where=sa.text("other_key IS NOT NULL"),
    )
    op.create_index("edits_by_thought", "edits", ["thought_key"])
    op.create_table(
        "links",
        sa.Column("key", KEY, nullable=False),
        sa.Column("thought_key", KEY, nullable=False),
        sa.Column("relation", sa.Text(), nullable=False),
        sa.Column("other_key", KEY, nullable=False),
        sa.ForeignKeyConstraint(
            ["other_key"],
            ["thoughts.key"],
        ),
        sa.ForeignKeyConstraint(
            ["thought_key"],
            ["thoughts.key"],
        ),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("links_by_other", "links", ["other_key"])
    op.create_index(
        "links_by_thought", "links", ["thought_key", "other_key", "relation"], unique=True
    )
    op.create_table(
        "passages",
        sa.Column("key", KEY, nullable=False),
        sa.Column("thought_key", KEY, nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("stop", sa.Integer(), nullable=False),
        sa.Column("length", sa.Integer(), nullable=False),
        sa.Column("asks", sa.Boolean(), nullable=False),
        sa.Column("first_day", sa.Integer(), nullable=False),
        sa.Column("last_day", sa.Integer(), nullable=False),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["thought_key"], ["thoughts.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("passages_by_thought", "passages", ["thought_key"])
    op.create_table(
        "sightings",
        sa.Column("key", KEY, nullable=False),
        sa.Column("thought_key", KEY, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text()),
        sa.ForeignKeyConstraint(
            ["thought_key"],
            ["thoughts.key"],
        ),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("sightings_by_thought", "sightings", ["thought_key", "at"])
    op.create_table(
        "thought_topics",
        sa.Column("key", KEY, nullable=False),
        sa.Column("thought_key", KEY, nullable=False),
        sa.Column("path", BYTEWISE, nullable=False),
        sa.Column("confidence", sa.Double()),
        sa.Column("source", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["thought_key"],
            ["thoughts.key"],
        ),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("thought_topics_by_path", "thought_topics", ["path", "thought_key"])
    op.create_index(
        "thought_topics_by_thought", "thought_topics", ["thought_key", "path"], unique=True
    )
    op.create_table(
        "embeddings",
        sa.Column("key", KEY, nullable=False),
        sa.Column("passage_key", KEY, nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("scale", sa.Double(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["passage_key"], ["passages.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("embeddings_by_passage", "embeddings", ["passage_key", "model"], unique=True)
