"""Checks and scores the final fit's test table."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from foldwise.core.data.arrays import Array, Ints, finite
from foldwise.core.data.conforming import FIELD, JoinedTable, conformed, open_test_table
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table, with_column
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.scoring.batch import Batch, Outputs
from foldwise.core.scoring.metrics import METRICS, Metric
from foldwise_client.digits import Digits
from foldwise_client.errors import Invalid, listed, quoted
from foldwise_client.schemas.analyses import FinalFitResult, HeldOutScore
from foldwise_client.schemas.common import Finding, Reason
from foldwise_client.schemas.requests import as_list
from foldwise_client.schemas.results import Score

# A large table gets fewer resamples, down to the second number.
RESAMPLES, FEWEST_RESAMPLES, RESAMPLED_ROWS = 1000, 200, 5_000_000
NO_INTERVAL = Reason(code="no_interval", message="The score is undefined on many resamples, or the same on all.")
NO_SCALE = Reason(code="not_applicable", message="This metric is not computed on a test table.")

surprise = finding_kind("test_score_unexpected", "warning", "The test score is far from the cross-validated one.")
overlap = finding_kind("test_rows_in_training", "warning", "Rows of the test table also occur in the training table.")
worn = finding_kind("test_table_reused", "warning", "The test table has been used before.")
unseen = finding_kind("test_columns_differ", "warning", "A test column is mostly new levels, or newly empty.")


def checked_test_table(experiment: Experiment, training: Table, test: Table) -> bytes:
    """The file that the final fit will read. Whatever is wrong with the table is refused now."""
    request = experiment.request
    is_scored = request.target in test.columns and test.columns[request.target].distinct > 0
    needed = [*experiment.features, *(as_list(request.weight) if is_scored else [])]
    file = conformed(test, training, needed, [request.target, *as_list(request.group)])
    _truth(experiment, open_test_table(pa.BufferReader(file)))
    return file


def scores_on_test(experiment: Experiment, test: Table, outputs: Outputs) -> dict[str, HeldOutScore]:
    rows, y, weight = _truth(experiment, test)
    if not rows.size:
        return {}
    targets, request = experiment.targets, experiment.request
    batch = Batch(
        y, outputs.take(rows), np.zeros_like(rows), 1, weight, targets.classes, targets.positive, costs=targets.costs
    )
    groups = [name for name in as_list(request.group) if name in test.columns and request.group_pattern is None]
    cluster = np.unique(_hashes(test, groups)[rows], return_inverse=True)[1] if groups else np.arange(len(rows))
    rng, clusters = np.random.default_rng([request.cv.seed, 6]), int(cluster.max()) + 1
    metrics = [METRICS[name] for name in request.metrics if not METRICS[name].needs_one_series]
    resampled = []
    for _ in range(np.clip(RESAMPLED_ROWS // len(rows), FEWEST_RESAMPLES, RESAMPLES)):
        times = np.bincount(rng.integers(clusters, size=clusters), minlength=clusters)[cluster]
        drawn = batch.take(np.repeat(np.arange(len(rows)), times))
        resampled.append([metric.score(drawn)[0] for metric in metrics])
    alpha = request.compare.alpha
    found = {
        one.name: _score(one, batch, own, alpha) for one, own in zip(metrics, np.transpose(resampled), strict=True)
    }
    return {
        name: found.get(name) or HeldOutScore(reasons=dict.fromkeys(("value", "interval"), NO_SCALE))
        for name in request.metrics
    }


def rows_in_training(experiment: Experiment, training: Table, test: Table) -> tuple[int, float]:
    """How many test rows have a training row's features, and the share of training rows that have another's."""
    hashes = _hashes(JoinedTable(training, test), experiment.features)
    own = hashes[experiment.targets.rows]
    counts = np.unique(own, return_counts=True)[1]
    return int(np.isin(hashes[training.rows :], own).sum()), float(counts[counts > 1].sum() / len(own))


def findings_on_test(
    experiment: Experiment, training: Table, test: Table, answer: FinalFitResult, expected: Score
) -> Iterator[Finding]:
    copies, usual = rows_in_training(experiment, training, test)
    # A table of few distinct rows repeats them by chance.
    if copies / test.rows > min(usual + 3 * np.sqrt(usual * (1 - usual) / test.rows), 1):
        message = (
            f"{copies:,} of the {test.rows:,} test rows also occur in the training table, which flatters the model."
        )
        yield overlap(message, remedy="Remove them from one of the two tables.", rows=copies)
    if answer.scores and (answer.times_tested or 0) > 1:
        message = f"This test table has now been used {answer.times_tested} times. Choosing by it flatters the choice."
        yield worn(message, remedy="Choose by cross-validation, and test once.", times_tested=answer.times_tested)
    if changed := [name for name in experiment.features if _differs(name, training, test, experiment)]:
        message = f"In the test table, these are empty, or mostly levels that training never saw: {listed(changed)}."
        yield unseen(message, remedy="Check that both tables write them alike.", columns=changed)
    metric = experiment.primary.name
    found = answer.scores.get(metric, HeldOutScore())
    if found.value is not None and found.interval and expected.mean is not None and expected.interval:
        # Each interval's reach toward the other score. Independent errors add in squares.
        side = int(found.value > expected.mean)
        reach = np.hypot(found.interval[1 - side] - found.value, expected.interval[side] - expected.mean)
        if abs(found.value - expected.mean) > reach:
            digits = Digits.of([found.value, *expected.interval])
            yield surprise(
                f"{answer.model}'s {metric} on the test table is {digits(found.value)}, where cross-validation led "
                f"one to expect {digits.span(expected.interval)}.",
                remedy="Look for drift between the tables, or for groups, time order or a leak that the folds ignore.",
                model=answer.model,
                value=found.value,
                expected=expected.interval,
            )


def _truth(experiment: Experiment, test: Table) -> tuple[Ints, Array, Array | None]:
    """The test rows that have a target, with that and their weight."""
    request, labels = experiment.request, experiment.targets.labels
    if request.target not in test.columns or (target := test.values(request.target)).missing.all():
        return np.zeros(0, dtype=int), np.zeros(0), None
    rows = np.flatnonzero(~target.missing)
    y = target.data[rows]
    if labels:
        distinct, codes = np.unique(y, return_inverse=True)
        if stray := [target.spell(one) for one in distinct if target.spell(one) not in labels]:
            message = f"The test table's {quoted(request.target)} holds {quoted(stray[0])}, which training never saw."
            raise Invalid("unknown_label", message, remedy=f"Use only {listed(labels)}.", field=FIELD)
        y = np.array([labels.index(target.spell(one)) for one in distinct])[codes]
    weight = None if request.weight is None else test.values(request.weight).data[rows]
    if weight is not None and not (weight >= 0).all():
        message = f"The test table's {quoted(request.weight)} is negative or missing in some rows."
        raise Invalid("invalid_weight", message, remedy="Give each row a weight of zero or more.", field=FIELD)
    return rows, y, weight


def _score(metric: Metric, batch: Batch, resampled: Array, alpha: float) -> HeldOutScore:
    if (value := finite((scores := metric.score(batch))[0])) is None:
        return HeldOutScore(reasons=dict.fromkeys(("value", "interval"), metric.explain(batch, scores)[0]))
    if np.isnan(resampled).mean() > alpha or np.nanmin(resampled) == np.nanmax(resampled):
        return HeldOutScore(value=value, reasons={"interval": NO_INTERVAL})
    return HeldOutScore(value=value, interval=np.nanquantile(resampled, [alpha / 2, 1 - alpha / 2]).tolist())


def _hashes(table: Table, names: list[str]) -> Array:
    hashes = np.zeros(table.rows, dtype=np.uint64)
    for name in names:
        hashes = with_column(hashes, np.nan_to_num(table.values(name).data, nan=np.inf))
    return hashes


def _differs(name: str, training: Table, test: Table, experiment: Experiment) -> bool:
    own, values = training.columns[name], test.values(name)
    if values.missing.all():
        return own.missing < training.rows / 2
    if own.type != "category" or own.distinct > training.rows / 10 or name in as_list(experiment.request.text):
        return False
    return bool(np.isin(values.levels, training.values(name).levels)[values.data[~values.missing]].mean() < 0.5)
