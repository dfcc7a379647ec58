"""Shared tables, named folds, thresholds, races, sessions, turns between projects, and what is kept on disk."""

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
    op.add_column("evaluations", sa.Column("predictions_deleted_at", sa.DateTime(timezone=True), nullable=True))
    op.add_column("models", sa.Column("dropped_after", sa.Integer(), nullable=True))
    op.add_column("units", sa.Column("step", sa.Integer(), nullable=True))
    op.add_column("units", sa.Column("instructions", sa.Text(), nullable=True))
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("key_id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["key_id"], ["api_keys.id"], name="fk_sessions_key_id"),
        sa.PrimaryKeyConstraint("digest", name="pk_sessions"),
    )
