"""Tokens, jobs, the journal's followers, and PostgreSQL's text index."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
BYTEWISE = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _tables()
    _partial("thoughts_by_thread", "thoughts", "thread project at key", "thread IS NOT NULL")
    op.create_index("passages_by_scope", "passages", ["scope", "key", "length"])
    _partial("passages_by_period", "passages", "scope last_day", "last_day > 0")
    if op.get_bind().dialect.name == "postgresql":
        _text_index()
        _keep_words_out_of_statistics()


def _text_index() -> None:
    """An inverted index that holds all that BM25 needs, so a search reads no table."""
    run = op.get_bind().exec_driver_sql
    run(
        """CREATE TABLE passage_terms (
            term bigint NOT NULL, passage_key bigint NOT NULL, length integer NOT NULL,
            PRIMARY KEY (term, passage_key) INCLUDE (length)
        ) WITH (autovacuum_vacuum_insert_scale_factor = 0.02)"""
    )
    run(
        """CREATE FUNCTION term_number(scope text, term text) RETURNS bigint
        LANGUAGE sql STABLE PARALLEL SAFE RETURN
        ('x' || left(encode(sha256(convert_to(scope || term, 'UTF8')), 'hex'), 16))
            ::bit(64)::bigint"""
    )
    run(
        """CREATE FUNCTION index_passage() RETURNS trigger LANGUAGE plpgsql
        SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
        BEGIN
            IF TG_OP = 'INSERT' THEN
                INSERT INTO passage_terms
                SELECT DISTINCT term_number(new.scope, t), new.key, new.length
                FROM unnest(string_to_array(new.terms, ' ')) t;
            ELSE
                DELETE FROM passage_terms WHERE passage_key = old.key AND term = ANY(ARRAY(
                    SELECT term_number(old.scope, t) FROM unnest(string_to_array(old.terms, ' ')) t
                ));
            END IF;
            RETURN NULL;
        END $$"""
    )
    run(
        """CREATE TRIGGER index_passage AFTER INSERT OR DELETE ON passages
        FOR EACH ROW EXECUTE FUNCTION index_passage()"""
    )


def _keep_words_out_of_statistics() -> None:
    """The planner's samples of a column would outlive an erase."""
    columns = "thoughts.content", "thoughts.source", "passages.terms", "changes.reason"
    for table, column in (name.split(".") for name in columns):
        op.execute(f"ALTER TABLE {table} ALTER {column} SET STATISTICS 0")


def _partial(name: str, table: str, columns: str, condition: str, unique: bool = False) -> None:
    where = sa.text(condition)
    op.create_index(
        name, table, columns.split(), unique=unique, sqlite_where=where, postgresql_where=where
    )


def _table(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name, sa.Column("key", KEY, primary_key=True), *columns, sqlite_autoincrement=True
    )


def _tables() -> None:
    _table(
        "tokens",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("rights", sa.Text(), nullable=False),
        sa.Column("projects", sa.JSON()),
        sa.Column("write_global", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("revoked_at", sa.BigInteger()),
    )
    op.create_index("tokens_by_digest", "tokens", ["digest"], unique=True)
    _table(
        "jobs",
        sa.Column("id", BYTEWISE, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.BigInteger(), nullable=False),
    )
    op.create_index("jobs_by_id", "jobs", ["id"], unique=True)
    _partial("jobs_pending", "jobs", "name", "status IN ('queued', 'running')", unique=True)
    _table(
        "job_runs",
        sa.Column("job_key", KEY, sa.ForeignKey("jobs.key", ondelete="CASCADE"), nullable=False),
        sa.Column("worker", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("finished_at", sa.BigInteger()),
        sa.Column("error", sa.Text()),
    )
    op.create_index("job_runs_by_job", "job_runs", ["job_key"])
    op.create_table(
        "schedules",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("driver", sa.Text(), nullable=False),
        sa.Column("last_at", sa.BigInteger(), nullable=False),
    )
    _table(
        "followers",
        sa.Column("alias", sa.Text(), nullable=False),
        sa.Column("model", sa.Text()),
        sa.Column("dimensions", sa.Integer()),
        sa.Column("serving", sa.Boolean(), nullable=False),
        sa.Column("edit_key", sa.BigInteger(), nullable=False),
        sa.Column("vector_key", sa.BigInteger(), nullable=False),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.Column("leased_until", sa.BigInteger(), nullable=False),
    )
