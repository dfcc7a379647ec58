"""Where an evaluation's files are."""


def folder_key(evaluation_id: str) -> str:
    return f"evaluations/{evaluation_id}"


def prediction_sample_key(evaluation_id: str) -> str:
    return f"{folder_key(evaluation_id)}/excerpt.npz"


def key_of_test_table(evaluation_id: str) -> str:
    """The final fit's own copy, so that the test dataset may be deleted."""
    return f"{folder_key(evaluation_id)}/test.parquet"


def search_folder_key(evaluation_id: str) -> str:
    """For inner fits and the planner's instructions, which are not needed once the evaluation has ended."""
    return f"{folder_key(evaluation_id)}/search"
