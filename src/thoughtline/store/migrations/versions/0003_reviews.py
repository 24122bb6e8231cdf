"""Reviews, how far consolidation has come, and which thoughts were written from which."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
BYTEWISE = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _table(
        "reviews",
        sa.Column("id", BYTEWISE, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("a_key", KEY, sa.ForeignKey("thoughts.key", ondelete="CASCADE"), nullable=False),
        sa.Column("b_key", KEY, sa.ForeignKey("thoughts.key", ondelete="CASCADE"), nullable=False),
        sa.Column("fingerprints", sa.Text(), nullable=False),
        sa.Column("similarity", sa.Double()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("judge", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text()),
        sa.Column("reason", sa.Text()),
        sa.Column("opened_at", sa.BigInteger(), nullable=False),
        sa.Column("change_id", sa.Text()),
        sa.Column("claimed_until", sa.BigInteger(), nullable=False),
    )
    op.create_index("reviews_by_id", "reviews", ["id"], unique=True)
    op.create_index("reviews_by_pair", "reviews", ["a_key", "b_key"], unique=True)
    op.create_index("reviews_by_b", "reviews", ["b_key"])
    op.create_index("reviews_by_project", "reviews", ["project", "status"])
    _table(
        "examined",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("edit_key", sa.BigInteger(), nullable=False),
    )
    op.create_index("examined_by_project", "examined", ["project", "model"], unique=True)
    _table(
        "derivations",
        sa.Column("thought_key", KEY, nullable=False),
        sa.Column("source_key", KEY, nullable=False),
    )
    op.create_index("derivations_by_source", "derivations", ["source_key"])
    if op.get_bind().dialect.name == "postgresql":
        # The planner's samples of a column would outlive an erase.
        op.execute("ALTER TABLE reviews ALTER reason SET STATISTICS 0")


def _table(name: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        name, sa.Column("key", KEY, primary_key=True), *columns, sqlite_autoincrement=True
    )
