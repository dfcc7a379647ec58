"""What a project keeps on disk."""

from foldwise_client.schemas.common import Reply


class Stored(Reply):
    """How many objects of one kind a project has, and their size."""

    count: int
    bytes: int


class Usage(Reply):
    """What a project keeps on disk, and what it may keep."""

    project: str
    bytes: int
    """The size of its stored files. An evaluation that has not ended counts at the size it is expected to reach."""
    datasets: Stored
    evaluations: Stored
    quota_bytes: int | None
    """Null if there is no quota."""
    retention_days: float | None
    """Null if predictions are kept for ever."""
