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
    op.add_column("evaluations", sa.Column("served_until", sa.DateTime(timezone=True), nullable=True))
    for columns in (["project", "served_until"], ["predictions_deleted_at", "finished_at"]):
        op.create_index("_".join(["ix_evaluations", *columns]), "evaluations", columns)
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.Column("alive_until", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_workers"),
    )
    op.create_table(
        "folders",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("to_measure", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_folders"),
    )
    for column in ("project", "to_measure"):
        op.create_index(f"ix_folders_{column}", "folders", [column])
    for table in ("datasets", "evaluations"):
        op.execute(f"INSERT INTO folders SELECT '{table}/' || id, project, 0, TRUE FROM {table}")
