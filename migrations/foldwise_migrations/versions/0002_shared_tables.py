"""Datasets may share a stored table, a fold may have a name and a threshold, and an evaluation a test table."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("datasets", sa.Column("table_id", sa.Text(), nullable=True))
    op.add_column("datasets", sa.Column("table_hash", sa.Text(), nullable=True))
    op.add_column("folds", sa.Column("name", sa.Text(), nullable=True))
    op.add_column("folds", sa.Column("threshold", sa.Double(), nullable=True))
    op.add_column("evaluations", sa.Column("test_content", sa.Text(), nullable=True))
