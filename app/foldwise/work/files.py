"""Names the keys under which an evaluation's files are stored."""


def folder_key(evaluation_id: str) -> str:
    return f"evaluations/{evaluation_id}"


def prediction_sample_key(evaluation_id: str) -> str:
    return f"{folder_key(evaluation_id)}/excerpt.npz"


def key_of_test_table(evaluation_id: str) -> str:
    """Name the final fit's copy of its test table. It has one so that the test dataset may be deleted."""
    return f"{folder_key(evaluation_id)}/test.parquet"


def fitted_model_key(unit_key: str) -> str:
    """Name the fitted model's file, which lies beside the arrays of the unit that saved it."""
    return f"{unit_key}.skops"


def search_folder_key(evaluation_id: str) -> str:
    """Name the folder for the inner fits and steps of searches, which are not needed once the evaluation has ended."""
    return f"{folder_key(evaluation_id)}/search"
