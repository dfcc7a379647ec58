"""Ridge and least squares for many folds at once: a fold's training sums are the total less its test rows'.

Applies where `ridge` does, to numbers without missing values, scaled per fold or not at all, when each fold trains
on all the other rows. Steps aside where subtracting loses precision, as when a test fold holds most of a column's
variance.
"""

import numpy as np

from foldwise.core.data.arrays import Floats, Ints
from foldwise.core.fitting.numpy_preprocessing import scaling_of
from foldwise.core.fitting.shortcuts.ridge import MAX_COLUMNS, penalty_of, solve
from foldwise.core.fitting.split import FitContext
from foldwise.core.models.spec import ModelSpec
from foldwise.core.splitting.plan import Plan

MIN_VARIANCE_LEFT = 1e-3
# Beside a large offset, scikit-learn's own rounding decides what it finds.
MIN_RELATIVE_SPREAD = 1e-7
CELLS_AT_ONCE = 2_000_000


def across_folds(
    context: FitContext, candidates: list[ModelSpec], plan: Plan, start: int, stop: int, within: Ints | None = None
) -> Floats | None:
    """Each candidate's predictions for the tested rows, or None. `within` lists the rows that the plan covers."""
    first = candidates[0]
    alphas = [penalty_of(candidate) for candidate in candidates]
    if not context.shortcuts or None in alphas or any(spec.transformers != first.transformers for spec in candidates):
        return None
    if any(spec.takes_frame or spec.log_target for spec in candidates):
        return None
    features = context.features.only(first.features)
    scale = scaling_of(first, features)
    if plan.trains is not None or features.category_names or features.has_missing.any() or first.transformers[1:]:
        return None
    if scale is None or len(features.number_names) > MAX_COLUMNS:
        return None

    chosen = slice(None) if within is None else within
    joined = np.column_stack([np.ones(plan.rows), features.numbers[chosen], context.targets.y[chosen]])
    varies = (joined != joined[0]).any(axis=0)
    varies[[0, -1]] = True
    joined = joined if varies.all() else joined[:, varies]
    # A product with this is several times as fast as a mean down the columns.
    average = np.full(plan.rows, 1 / plan.rows)
    centre = average @ joined
    centre[0] = 0
    joined -= centre
    if joined.shape[1] == 2 or (average @ np.abs(joined) < MIN_RELATIVE_SPREAD * abs(centre))[1:-1].any():
        return None

    weight = None if context.targets.weight is None else context.targets.weight[chosen]
    weighted = joined if weight is None else joined * np.sqrt(weight)[:, None]
    plain_total = joined.T @ joined
    total = plain_total if weight is None else weighted.T @ weighted
    step = max(CELLS_AT_ONCE // (len(alphas) * total.size), 1)
    parts = []
    for begin in range(start, stop, step):
        rows, split = plan.tested(begin, min(begin + step, stop))
        tested = joined.take(rows, axis=0)
        plain_sums = plain_total - _test_products(tested, split)
        sums = plain_sums if weight is None else total - _test_products(weighted[rows], split)
        if not (_precise(sums, total) and _precise(plain_sums, plain_total)):
            return None
        variances = np.diagonal(_centred(plain_sums), axis1=1, axis2=2)[:, :-1] / plain_sums[:, :1, 0]
        units = variances if scale == "standard" else np.ones_like(variances)
        coefficients, trusted = solve(_centred(sums), units, np.array(alphas))
        if not trusted.all():
            return None
        means = sums[:, 0, 1:] / sums[:, :1, 0]
        intercepts = means[:, -1:] - np.einsum("sac,sc->sa", coefficients, means[:, :-1])
        parts.append(_predict(tested[:, :-1], np.dstack([intercepts, coefficients]), split))
    return np.asarray(np.hstack(parts) + centre[-1])


def _test_products(rows: Floats, split: Ints) -> Floats:
    if len(rows) == split[-1] + 1:
        return rows[:, :, None] * rows[:, None, :]
    return np.array([block.T @ block for block in np.split(rows, np.flatnonzero(np.diff(split)) + 1)])


def _predict(rows: Floats, coefficients: Floats, split: Ints) -> Floats:
    if len(rows) == len(coefficients):
        return np.asarray(np.einsum("sac,sc->as", coefficients, rows))
    blocks = np.split(rows, np.flatnonzero(np.diff(split)) + 1)
    return np.hstack([own @ block.T for own, block in zip(coefficients, blocks, strict=True)])


def _centred(sums: Floats) -> Floats:
    """Centres sums of products. The first column is all ones, so the first row holds the weight and the sums."""
    return np.asarray(sums[:, 1:, 1:] - sums[:, 1:, :1] * sums[:, :1, 1:] / sums[:, :1, :1])


def _precise(sums: Floats, total: Floats) -> bool:
    if not (sums[:, 0, 0] > MIN_VARIANCE_LEFT * total[0, 0]).all():
        return False
    left = np.diagonal(_centred(sums), axis1=1, axis2=2)
    return bool((left > MIN_VARIANCE_LEFT * np.diagonal(total)[1:]).all())
