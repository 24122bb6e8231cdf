"""Indexes that find all of one project's rows, and how long a project keeps its turns."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "retentions",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("turn_days", sa.Double(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("retentions_by_project", "retentions", ["project"], unique=True)
    op.add_column(
        "erased_origins", sa.Column("project", sa.Text(), nullable=False, server_default="")
    )
    op.add_column("pending_scrubs", sa.Column("of_project", sa.Boolean()))
    for table in (
        "erased_origins",
        "feed_cursors",
        "former_names",
        "phrase_vectors",
        "plugin_records",
    ):
        op.create_index(f"{table}_by_project", table, ["project"])
    op.create_index("derivations_by_thought", "derivations", ["thought_key"])
    _partial("edits_by_project", "edits", "thought_key project", "thought_key IS NULL")
    _partial("edits_by_row", "edits", "thought_key table_name row_key", "thought_key IS NULL")
    _partial("thoughts_turns", "thoughts", "project kind seen_at", "kind = 'turn'")


def _partial(name: str, table: str, columns: str, condition: str) -> None:
    where = sa.text(condition)
    op.create_index(name, table, columns.split(), sqlite_where=where, postgresql_where=where)
