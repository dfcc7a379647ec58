"""Where a dataset's files are."""


def folder_key(dataset_id: str) -> str:
    return f"datasets/{dataset_id}"


def table_key(dataset_id: str) -> str:
    return f"{folder_key(dataset_id)}/table.parquet"


def original_folder_key(dataset_id: str) -> str:
    """A folder apart from the table's, since other datasets may share that one."""
    return f"{folder_key(dataset_id)}-original"


def upload_key(dataset_id: str) -> str:
    """The bytes as they came, kept only until a background read has ended."""
    return f"{folder_key(dataset_id)}/upload"
