"""Features that give the target away. These checks read a sample of all rows, and never change what is fitted."""

from collections.abc import Iterator, Mapping

import numpy as np

from foldwise.core.data.arrays import Array, Bools, Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Values
from foldwise.core.results.findings.association import correlation, errors_removed, variance_explained
from foldwise.core.results.findings.determination import CLASSES_DETERMINED, Predictor, determining_set
from foldwise.core.tasks.targets import Targets
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Finding

FEWEST_ROWS = 20
MOST_ROWS, MOST_CELLS, ROWS_PER_CLASS = 2000, 2_000_000, 50
LEAK_CORRELATION, EXACT = 0.94, 0.9999

leak = finding_kind(
    "possible_leak",
    "warning",
    "One or a few features, or their missing values, give the target away.",
    voids_scores=True,
)


def rows_to_examine(targets: Targets, features: int) -> Ints:
    """A random draw, with enough rows of a rare class added for it to be judged."""
    order = np.random.default_rng(0).permutation(targets.size)
    chosen = [order[: min(MOST_ROWS, MOST_CELLS // max(features, 1))]]
    if 0 < targets.classes <= 10:
        chosen += [order[targets.y[order] == label][:ROWS_PER_CLASS] for label in range(targets.classes)]
    return np.unique(np.concatenate(chosen))


def leak_findings(features: Mapping[str, Values], target: Array, classes: int, distinct: Ints) -> Iterator[Finding]:
    """`distinct` leaves out repeated rows, which any column would predict from their copies."""
    if len(target) < FEWEST_ROWS:
        return
    alone = {name: found for name, values in features.items() if (found := _alone(name, values, target, classes))}
    predictors = [one for name, values in features.items() for one in _predictors(name, values.take(distinct))]
    together, strength = determining_set(predictors, target[distinct], classes)
    names = list(dict.fromkeys(one.column for one in together))
    # Beside a column that is suspect by itself, others are named only if they complete an exact formula.
    if not alone.keys() >= set(names) and (alone.keys().isdisjoint(names) or strength > EXACT):
        alone = {name: finding for name, finding in alone.items() if name not in names}
        parts = [
            f"whether {quoted(one.column)} is missing" if one.is_missingness else quoted(one.column) for one in together
        ]
        message = (
            f"The target follows almost exactly from {', '.join(parts[:-1])}{' and ' * (len(parts) > 1)}{parts[-1]}."
        )
        yield _leak(message, names, strength)
    yield from alone.values()


def _leak(message: str, names: list[str], strength: float) -> Finding:
    remedy = f"Add {listed(names, 12)} to `exclude`, unless really known before the target is."
    return leak(message, remedy=remedy, column=names[0], columns=names, strength=float(strength))


def _predictors(name: str, values: Values) -> Iterator[Predictor]:
    present = values.data[~values.missing]
    if present.size and present.min() < present.max():
        yield Predictor(name, values.data.astype(float), values.type == "category")
    if 0 < present.size < len(values.data):
        yield Predictor(name, values.missing.astype(float), is_category=True, is_missingness=True)


def _alone(name: str, values: Values, target: Array, classes: int) -> Finding | None:
    """One column need not determine the target exactly to be suspect."""
    data, is_category = values.data, values.type == "category"
    if classes:
        strength = errors_removed(data, target, is_category)
        strong, text = strength >= CLASSES_DETERMINED, f"alone removes {strength:.0%} of a guess's errors"
    elif is_category:
        strength = np.sqrt(max(variance_explained(data + 1, target), 0))
        strong, text = strength >= 0.99, f"alone explains {strength**2:.0%} of the target's variance"
    else:
        strength = abs(correlation(data[~values.missing], target[~values.missing]))
        strong, text = strength >= LEAK_CORRELATION, f"has a correlation of {strength:.3f} with the target"
    if strong:
        return _leak(f"{quoted(name)} {text}.", [name], strength)
    blank = values.missing | (data == 0 if values.levels[:1] == ("",) else False)
    patterns = [(~blank, "filled", 0.25), (blank, "missing", 0.9)] if blank.any() else []
    distinct, counts = np.unique(data[~blank], return_counts=True)
    # Where one value stands in most rows beside several others, it is what that table writes for nothing.
    if len(distinct) > 3 and counts.max() > 0.3 * len(data) and counts.max() > 2 * np.sort(counts)[-2]:
        usual = distinct[counts.argmax()]
        patterns.append((~blank & (data != usual), f"other than {quoted(values.spell(usual))}", 0.5))
    for rows, state, least in patterns:
        if (share := _share_given_away(rows, target)) > least:
            return _leak(
                f"{quoted(name)} is {state} only for one kind of target, so it gives that away.", [name], share
            )
    return None


def _share_given_away(rows: Bools, target: Array) -> float:
    """If these rows all have, or all lack, one common target, and not by chance: their share of the rows that do."""
    values, counts = np.unique(target, return_counts=True)
    for value in values[counts > max(0.1 * len(target), 2)] if len(values) > 20 else values:
        for side in (target == value, target != value):
            unlikely = side.mean() ** rows.sum() < 1e-9 and side.mean() < 0.7
            if unlikely and side[rows].mean() >= 0.99:
                return float(rows[side].mean())
    return 0.0
