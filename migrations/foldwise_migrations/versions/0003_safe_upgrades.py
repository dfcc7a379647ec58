"""A fence against earlier releases, results' headlines, restarts, traces, and the bytes that evaluations store."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

FENCED_TABLES = (
    "api_keys",
    "comparisons",
    "datasets",
    "deliveries",
    "evaluation_tags",
    "evaluations",
    "folders",
    "folds",
    "garbage",
    "idempotency_keys",
    "models",
    "rankings",
    "scores",
    "sessions",
    "signing_keys",
    "tallies",
    "units",
    "webhooks",
    "workers",
)
# Earlier releases take this class of error for an outage, so their APIs answer 503 and callers try again.
REFUSE_EARLIER_RELEASES = """
CREATE FUNCTION refuse_earlier_releases() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'The database schema is newer than this release of Foldwise, which may change nothing.',
        HINT = 'Upgrade Foldwise. To change rows by hand, first SET foldwise.checks_schema = on.';
END
$$
"""


def upgrade() -> None:
    op.add_column("evaluations", sa.Column("headline", sa.JSON(none_as_null=True), nullable=True))
    op.add_column("evaluations", sa.Column("restarts", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("folders", sa.Column("written", sa.BigInteger(), nullable=True))
    op.add_column("evaluations", sa.Column("traceparent", sa.Text(), nullable=True))
    op.add_column("deliveries", sa.Column("traceparent", sa.Text(), nullable=True))
    _fill_headlines()

    if op.get_bind().dialect.name == "postgresql":
        _fence_postgres()
    else:
        _fence_sqlite()


def _fill_headlines() -> None:
    """Reads one result at a time, since each can be tens of megabytes."""
    connection = op.get_bind()
    evaluations = sa.table("evaluations", sa.column("id"), sa.column("result", sa.JSON), sa.column("headline", sa.JSON))
    with_result = sa.select(evaluations.c.id).where(evaluations.c.result.is_not(None))

    for evaluation_id in connection.scalars(with_result).all():
        is_this_one = evaluations.c.id == evaluation_id
        result = connection.execute(sa.select(evaluations.c.result).where(is_this_one)).scalar_one()
        gate = result.get("gate") or {}
        warnings = [finding for finding in result.get("findings", []) if finding["severity"] == "warning"]
        headline = {"summary": result.get("summary"), "gate_passed": gate.get("passed"), "warning_count": len(warnings)}
        connection.execute(sa.update(evaluations).where(is_this_one).values(headline=headline))


def _fence_postgres() -> None:
    op.execute(REFUSE_EARLIER_RELEASES)
    for table in FENCED_TABLES:
        op.execute(
            f"CREATE TRIGGER fence BEFORE INSERT OR UPDATE OR DELETE ON {table} FOR EACH STATEMENT "
            "WHEN (current_setting('foldwise.checks_schema', true) IS DISTINCT FROM 'on') "
            "EXECUTE FUNCTION refuse_earlier_releases()"
        )


def _fence_sqlite() -> None:
    """A connection that has not defined the function cannot even prepare a statement that would fire the trigger."""
    for table in FENCED_TABLES:
        for action in ("insert", "update", "delete"):
            op.execute(
                f"CREATE TRIGGER fence_{table}_{action} BEFORE {action} ON {table} "
                "WHEN 0 BEGIN SELECT foldwise_checks_schema(); END"
            )
