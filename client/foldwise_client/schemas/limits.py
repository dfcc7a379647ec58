"""What one request may ask for. Each limit is also a setting: FOLDWISE_ and its name in capitals."""

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt


class Limits(BaseModel):
    """The most that the service takes. The operator can change each limit."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    max_upload_bytes: PositiveInt = 2 * 1024**3
    """Size of an upload, before and after it is expanded."""
    max_columns: PositiveInt = 10_000
    """Columns in a table."""
    max_classes: PositiveInt = 200
    """Distinct labels in a classification target."""
    max_models: PositiveInt = 50
    """Models in an evaluation."""
    max_raced_models: PositiveInt = 500
    """Models in an evaluation with `cv.race`."""
    max_fits: PositiveInt = 200_000
    """Fits in an evaluation, counting tuning, analyses and every repeat that `cv.until` may add."""
    max_predictions: PositiveInt = 200_000_000
    """Rows times repeats times models: the out-of-fold predictions that an evaluation keeps."""
    max_grouped_repeats: PositiveInt = 500
    """Repeats when `group` is set, since each takes a search to balance."""
    max_candidates: PositiveInt = 1000
    """Candidates in one model's search."""
    max_estimators: PositiveInt = 10_000
    """Trees or boosting rounds in one model. Those of nested ensembles multiply."""
    max_nested_estimators: PositiveInt = 400_000
    """The same, counting also the rounds that XGBoost and CatBoost run when `n_estimators` is left out."""
    max_iterations: PositiveInt = 1_000_000
    """A solver's `max_iter`."""
    max_hidden_units: PositiveInt = 10_000
    """Units in all hidden layers of a neural network."""
    max_pipeline_steps: PositiveInt = 500
    """Classes in one pipeline, at every depth together."""
    max_pipeline_depth: int = Field(100, gt=0, le=150)
    """Nesting of a pipeline, in levels of JSON. A Pipeline inside another adds four."""
    max_json_bytes: PositiveInt = 1024**2
    """Size of a JSON request."""
    max_json_depth: PositiveInt = 20
    """Nesting of a JSON request, outside its pipelines."""
    max_page_bytes: PositiveInt = 4 * 1024**2
    """Size at which a page of a list ends early, with its cursor. A page always holds at least one item."""
    max_result_bytes: PositiveInt = 32 * 1024**2
    """Size of an evaluation's result, as JSON. A larger one fails the evaluation, and no worker or API loads it."""
    max_queued_evaluations: PositiveInt = 1000
    """Queued and running evaluations in one project."""
    max_webhooks: PositiveInt = 100
    """Webhooks in one project."""
    max_wait_seconds: PositiveInt = 300
    """How long `Prefer: wait` or an event stream holds a connection."""
    max_fit_seconds: PositiveFloat = 3600
    """Time for one model on one fold, with its tuning. Also for reading an upload, and for planning."""
    max_fit_memory_bytes: PositiveInt = 8 * 1024**3
    """Resident memory of one process that fits, reads an upload or plans."""
    max_awaiting_seconds: PositiveFloat = 7 * 24 * 3600
    """How long an evaluation waits for an external model's predictions."""
