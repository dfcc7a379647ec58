"""A whole evaluation as one function, with no server, process or database. Read this file first.

    request -> resolve -> experiment -> plan -> units -> fit and score -> predictions -> infer -> result

The service takes the same steps with the same functions. It keeps the units in a queue, so that many workers can
run them, and the predictions in stored files.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain

from foldwise.core.data.table import Table
from foldwise.core.experiment.columns import read_columns
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.history import History
from foldwise.core.experiment.inputs import features_of, prepare_test_table
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.experiment.scoring import FoldResult, score_supplied
from foldwise.core.experiment.store import MemoryStore
from foldwise.core.experiment.units import SuppliedUnit
from foldwise.core.models.sources import source_of
from foldwise.core.planning.planner import next_stage
from foldwise.core.planning.resolve.evaluation import resolve
from foldwise.core.results.result import summarise
from foldwise.core.run_unit import RunOptions, UnitInputs, run_unit
from foldwise.core.tasks.outputs import Outputs
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import EvaluationRequest
from foldwise_client.schemas.results import Result

Supplier = Callable[[Experiment], Outputs]
"""Gives an external model's predictions once the folds are known, in the order of `Plan.tested`."""


@dataclass(frozen=True)
class Evaluated:
    """The result of an evaluation, with all that it was derived from."""

    result: Result
    predictions: Predictions
    folds: list[FoldResult]


def evaluate(
    table: Table,
    request: EvaluationRequest,
    *,
    test_table: Table | None = None,
    suppliers: Mapping[str, Supplier] | None = None,
    history: History | None = None,
    limits: Limits | None = None,
    shortcuts: bool = True,
) -> Evaluated:
    """Cross-validate the request's models on the table, and compare them.

    `test_table` is the table that the final fit predicts, and `suppliers` has an entry for each external model.
    A request that cannot be answered raises `Invalid` before any fit. A model that fails is part of the result.
    """
    if bool(request.analyses.test_dataset_id) != (test_table is not None):
        raise ValueError("Give `test_table` if the request has a `test_dataset_id`, and only then.")

    # Resolve: fill in every default, check the request against the table, and draw the folds.
    experiment = resolve(table, request, limits or Limits())
    store = MemoryStore(table, prepare_test_table(experiment, table, test_table))
    folds = _store_supplied(experiment, store, suppliers or {})

    features = features_of(experiment, table)
    failures: dict[int, Reason] = {}
    predictions = Predictions(experiment, store)

    while True:
        # Plan: decide what to fit next, from the predictions so far.
        stage = next_stage(predictions, failures)
        if stage is None:
            break

        # Fit and score: each unit leaves its predictions and scores in the store.
        for unit in stage.units:
            excluded = [*failures, *stage.dropped]
            inputs = UnitInputs(stage.experiment, features, store, excluded, stage.search_step)
            fitted = run_unit(unit, inputs, RunOptions(shortcuts=shortcuts))

            store.add(unit, fitted.positions, fitted.arrays)
            store.fitted_model = fitted.fitted_model or store.fitted_model
            failures.update(fitted.failures)
            folds.extend(fitted.folds)

        predictions = Predictions(stage.experiment, store, stage.dropped)

    # Infer: intervals, comparisons, the gate, analyses and findings all come from the stored predictions.
    result = summarise(predictions, table, failures, history or History())
    return Evaluated(result, predictions, folds)


def _store_supplied(experiment: Experiment, store: MemoryStore, suppliers: Mapping[str, Supplier]) -> list[FoldResult]:
    """Score and store the predictions that need no fit here: columns of the table, and those of external models."""
    folds = []
    for position, outputs in chain(read_columns(store.table, experiment), _ask_suppliers(experiment, suppliers)):
        scored = score_supplied(experiment, position, outputs)
        store.add(SuppliedUnit(experiment.plan.size), [position], scored.arrays)
        folds.extend(scored.folds)
    return folds


def _ask_suppliers(experiment: Experiment, suppliers: Mapping[str, Supplier]) -> Iterator[tuple[int, Outputs]]:
    for position, model in enumerate(experiment.request.models):
        if not source_of(model).is_supplied:
            continue
        if model.name not in suppliers:
            message = f"No predictions were given for the external model {quoted(model.name)}."
            raise Invalid("invalid_predictions", message, remedy="Add it to `suppliers`.")

        yield position, suppliers[model.name](experiment)
