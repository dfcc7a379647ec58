"""The catalogue's entries for the metrics that suit both two classes and amounts."""

from foldwise.core.data.parameters import number
from foldwise.core.scoring import concentration
from foldwise.core.scoring.metric import Metric, Undefined
from foldwise.core.scoring.ranges import MINUS_ONE_TO_ONE, Range
from foldwise.core.tasks.task import Task


def _range_of_lift(task: Task, *, share: float) -> Range:
    return Range(0, 1 / share)


CONCENTRATION_METRICS = [
    Metric(
        name="gini",
        description="Area under the Lorenz curve above chance, over a perfect order's. For two classes, 2·AUC - 1.",
        kinds=("binary", "regression"),
        compute=concentration.gini,
        derivative=concentration.derivative_of_gini,
        formula_template="gini(amounts(y), ranking(out), w)",
        orders_rows=True,
        needs="ranking",
        possible_scores=MINUS_ONE_TO_ONE,
        score_of_guessing=0.0,
        picture="lorenz",
        undefined=Undefined("constant_target", "The target does not vary among the test rows."),
    ),
    Metric(
        name="lift_at",
        description="The mean target in the top rows, over that of all rows: `lift_at(share=0.1)`.",
        kinds=("binary", "regression"),
        compute=concentration.lift_at,
        derivative=concentration.derivative_of_lift,
        formula_template="lift_at(amounts(y), ranking(out), w, {share})",
        orders_rows=True,
        needs="ranking",
        uses_positive_label=True,
        arguments={"share": number(0, 1, above=True)},
        possible_scores=_range_of_lift,
        score_of_guessing=1.0,
        picture="lift",
        undefined=Undefined("outside_domain", "Lift needs a positive test row, and no target below zero."),
    ).with_arguments({"share": 0.1}),
]
