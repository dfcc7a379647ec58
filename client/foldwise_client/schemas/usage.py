"""What a project keeps on disk."""

from foldwise_client.schemas.common import Reply


class Stored(Reply):
    count: int
    bytes: int


class Usage(Reply):
    project: str
    bytes: int
    """Of stored files. An evaluation that has not ended counts at the size that it is expected to reach."""
    datasets: Stored
    evaluations: Stored
    quota_bytes: int | None
    """Null if there is no quota."""
    retention_days: float | None
    """Null if predictions are kept for ever."""
