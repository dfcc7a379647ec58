"""Columns for shared tables, named folds, thresholds, test tables, races and searches that are spread."""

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
    op.add_column("evaluations", sa.Column("fits_run", sa.Integer(), nullable=True))
    op.add_column("models", sa.Column("dropped_after", sa.Integer(), nullable=True))
    op.add_column("units", sa.Column("step", sa.Integer(), nullable=True))
    op.add_column("units", sa.Column("instructions", sa.Text(), nullable=True))
