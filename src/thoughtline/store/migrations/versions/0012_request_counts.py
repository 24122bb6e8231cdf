"""The counters through which servers share one rate limit."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "request_counts",
        sa.Column("project_digest", sa.Text(), primary_key=True),
        sa.Column("caller_digest", sa.Text(), primary_key=True),
        sa.Column("reserved", sa.BigInteger(), nullable=False),
        sa.Column("ends_at", sa.BigInteger(), nullable=False),
    )
