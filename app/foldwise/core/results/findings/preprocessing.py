"""Findings about default preprocessing: what it did to a caller's object, and columns that it makes poor use of."""

import json
import re
from collections.abc import Iterator

import numpy as np

from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.request import ResolvedModel
from foldwise.core.data.table import Table, Values
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.models.preprocessing import MAX_ONE_HOT_LEVELS
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.training import Training
from foldwise.core.results.advice.changes import in_models
from foldwise_client.errors import in_words, quoted
from foldwise_client.schemas.common import Finding
from foldwise_client.schemas.requests import as_list
from foldwise_client.text_columns import taken_as_text

FEWEST_WORDS = 5
SAMPLED_LEVELS = 500
# In a script without spaces, two characters count as a word.
WORD = re.compile(rf"[{Training.UNSPACED}]{{1,2}}|[^\s{Training.UNSPACED}]+")

default_preprocessing = finding_kind(
    "default_preprocessing", "info", "A bare estimator got other columns than its caller's own call would give it."
)
strings_parsed_for_pipeline = finding_kind(
    "strings_parsed_for_pipeline", "warning", "A pipeline gets numbers or dates where the uploaded table had strings."
)
text_as_category = finding_kind("text_as_category", "warning", "A column of free text is treated as a category.")
periods_as_category = finding_kind(
    "periods_as_category", "warning", "A column of months, quarters or weeks is treated as a category."
)


def preprocessing_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    """Say once, for all the caller's bare estimators, how default preprocessing changed their columns."""
    changes_by_model = {}
    for model in experiment.fitted_models:
        changes = _changes(table, experiment, model) if model.as_written else []
        if changes:
            changes_by_model[model.name] = changes
    if not changes_by_model:
        return

    models_by_changes: dict[str, list[str]] = {}
    for name, changes in changes_by_model.items():
        models_by_changes.setdefault(in_words(changes), []).append(name)
    sentences = [f"For {in_words(names)}, it {changes}." for changes, names in models_by_changes.items()]
    yield default_preprocessing(
        "A bare estimator gets default preprocessing, so it scores otherwise than on the columns as they are. "
        + " ".join(sentences),
        remedy="To choose the steps yourself, make the model a Pipeline. That gets the columns as they are.",
        models=list(changes_by_model),
        changes=changes_by_model,
    )


def parsed_string_findings(table: Table, experiment: Experiment) -> Iterator[Finding]:
    """Warn where a pipeline would treat a column as text at home, and the reader has made numbers or dates of it."""
    for model in experiment.fitted_models:
        as_text = taken_as_text(model.pipeline, experiment.request.features_of(model))
        parsed = [name for name in as_text if name in table.read_as.parsed_strings]
        if parsed:
            types = json.dumps(dict.fromkeys(parsed, "category"), ensure_ascii=False)
            yield strings_parsed_for_pipeline(
                f"The strings in {in_words([quoted(name) for name in parsed])} were read as numbers or dates. "
                f"{model.name} would treat them as text outside Foldwise, so it may score otherwise there.",
                remedy=f"To keep the strings, upload the table again with types={types}.",
                model=model.name,
                columns=parsed,
            )


def _changes(table: Table, experiment: Experiment, model: ResolvedModel) -> list[str]:
    spec = experiment.candidates[model.name][0]
    options = model.preprocessing
    if options is None or spec.estimator.adapter.ignores_features:
        return []

    texts = as_list(experiment.request.text)
    columns = [table.columns[name] for name in spec.features if name not in texts]
    numbers = [column for column in columns if column.type != "category"]
    applies = {
        "filled in missing numbers": options.impute != "none" and any(column.missing for column in numbers),
        "scaled the numbers": options.scale != "none" and bool(numbers),
        "turned dates into numbers": any(column.type == "datetime" for column in columns),
        "encoded the categories": len(numbers) < len(columns),
        "turned text into TF-IDF features": len(columns) < len(spec.features),
    }
    return [change for change, is_made in applies.items() if is_made]


def words_of_free_text(values: Values) -> float | None:
    """Give a row's usual words, if a category's levels are nearly all different and each of several words."""
    if len(values.levels) <= min(MAX_ONE_HOT_LEVELS, len(values.data) / 2):
        return None

    stride = len(values.levels) // SAMPLED_LEVELS + 1
    sampled_levels = values.levels[::stride]
    word_counts = [len(WORD.findall(level)) for level in sampled_levels]
    words = float(np.median(word_counts))
    return words if words >= FEWEST_WORDS else None


def as_free_text(name: str, values: Values, experiment: Experiment) -> Finding | None:
    """Warn of a category that holds free text."""
    words = words_of_free_text(values)
    if words is None:
        return None

    texts = [*as_list(experiment.request.text), name]
    # Native categories cannot stand beside text, so those models get their default encoding afresh.
    native = [model.name for model in experiment.fitted_models if _encodes_natively(model)]
    return text_as_category(
        f"{quoted(name)} holds free text, of about {words:.0f} words a row. Default preprocessing takes each text "
        "for a category of its own, so models learn nothing from the words.",
        remedy=f"Set text to {quoted(texts if len(texts) > 1 else name)}.",
        change=in_models(experiment, native, {"preprocessing.encode": None}) | {"text": [*texts]},
        column=name,
    )


def _encodes_natively(model: ResolvedModel) -> bool:
    return model.preprocessing is not None and model.preprocessing.encode == "native"


def as_periods(name: str, values: Values, experiment: Experiment) -> Iterator[Finding]:
    """Warn of a column of periods that stays a category, where test rows have periods that no training row has."""
    is_mostly_distinct = len(values.levels) > len(values.data) / 2
    has_unseen_periods = experiment.resampling.forward or is_mostly_distinct
    models = []
    for model, specs in experiment.candidates.items():
        spec = specs[0]
        is_encoded = name in spec.features and not spec.takes_frame and spec.transformers
        is_recoded = any(_recodes(candidate, name) for candidate in specs)
        if is_encoded and not is_recoded and not spec.estimator.adapter.ignores_features:
            models.append(model)

    if has_unseen_periods and models:
        yield periods_as_category(
            f"{quoted(name)} holds periods, such as {quoted(values.levels[0])}. Each is a category of its own for "
            f"{in_words(models)}, so nothing is learned about a period that is not among the training rows.",
            remedy='To learn the trend and the season, set preprocessing.dates to "parts".',
            change=in_models(experiment, models, {"preprocessing.dates": "parts"}),
            models=models,
            column=name,
        )


def _recodes(spec: ModelSpec, column: str) -> bool:
    return any(recoding.column == column for recoding in spec.recodings)
