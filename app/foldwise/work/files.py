"""Where an evaluation's files are."""


def folder_key(evaluation_id: str) -> str:
    return f"evaluations/{evaluation_id}"


def prediction_sample_key(evaluation_id: str) -> str:
    return f"{folder_key(evaluation_id)}/excerpt.npz"
