"""The catalogue's entries for the metrics of survival."""

from collections.abc import Callable
from functools import partial
from typing import Any

from foldwise.core.data.parameters import number
from foldwise.core.scoring import survival
from foldwise.core.scoring.metric import Metric, Undefined
from foldwise.core.scoring.survival import Pairs, of_pairs

# A time has no default, since only the caller knows the unit of the durations.
TIME = {"time": number(0, above=True)}
NOT_FOLLOWED = Undefined("not_followed", "No test row, or no training row, was followed beyond the time to be scored.")


def _of_ranking(make_pairs: Callable[..., Pairs], **traits: Any) -> Metric:
    return Metric(
        kinds=("survival",),
        compute=of_pairs(make_pairs, Pairs.share_in_order),
        derivative=of_pairs(make_pairs, Pairs.derivative),
        pair_sides=of_pairs(make_pairs, Pairs.sides),
        orders_rows=True,
        score_of_guessing=0.5,
        **traits,
    )


_of_probabilities = partial(
    Metric, kinds=("survival",), needs="survival", higher_is_better=False, uses_censoring=True, undefined=NOT_FOLLOWED
)

SURVIVAL_METRICS = [
    _of_ranking(
        survival.harrell_pairs,
        name="concordance",
        description="How often, of two rows, the one whose event came first had the higher risk (Harrell's C).",
        formula_template="concordance(y, out, w)",
        undefined=Undefined("no_events", "No test row had an event that another test row outlasted."),
    ),
    _of_ranking(
        survival.uno_pairs,
        name="concordance_ipcw",
        description="`concordance` up to the last of `survival_times`, corrected for censoring (Uno's C).",
        formula_template="concordance_ipcw(y, out, w)",
        uses_censoring=True,
        needs_early_event=True,
        undefined=Undefined(
            "no_events", "No test row had an event before the last of `survival_times` that another one outlasted."
        ),
    ),
    _of_ranking(
        survival.pairs_at,
        name="auc_at",
        description="ROC AUC for having the event by a time, corrected for censoring: `auc_at(time=365)`.",
        formula_template="auc_at(y, out, w, {time})",
        arguments=TIME,
        uses_censoring=True,
        needs_early_event=True,
        undefined=Undefined("no_events", "No test row had the event by this time, or none was followed beyond it."),
    ),
    _of_probabilities(
        name="brier_at",
        description="Squared error of the probability of lasting beyond a time: `brier_at(time=365)`.",
        compute=survival.brier_at,
        per_row=survival.brier_loss,
        formula_template="brier_at(y, out, w, {time})",
        arguments=TIME,
    ),
    _of_probabilities(
        name="integrated_brier",
        description="The mean of `brier_at` from the first to the last of `survival_times`.",
        compute=survival.integrated_brier,
        per_row=survival.integrated_brier_loss,
        formula_template="integrated_brier(y, out, w)",
    ),
]
