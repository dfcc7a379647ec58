"""What a caller asks of an evaluation."""

import re
from itertools import chain
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, StrictBool, StrictFloat, StrictInt

from foldwise_client.schemas.common import Request

LONGEST_NAME = 100
TIME_OF_METRIC = re.compile(r"\(time=(\+?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\)")

Task = Literal["classification", "regression", "scores", "survival"]
Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]
Columns = str | Annotated[list[str], Field(min_length=1)]
Margin = Annotated[StrictFloat, Field(gt=0, le=1e100)]
Alpha = Annotated[StrictFloat, Field(ge=1e-6, lt=0.5)]
Time = Annotated[StrictFloat, Field(gt=0, le=1e100)]
Count = Annotated[StrictInt, Field(ge=-(10**9), le=10**9)]


def spell_label(value: Any) -> Any:
    """Spell a number or a boolean as a label. Whole numbers get no decimal point, and other values pass unchanged."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value) if isinstance(value, int | float) else value


Label = Annotated[str, BeforeValidator(spell_label, json_schema_input_type=str | float | bool)]


class Until(Request):
    """When to stop adding repeats."""

    margin: Margin
    """Add repeats until the primary metric's partition margin is this small, for every model and pair."""
    max_repeats: Count = Field(100, ge=2)


class CV(Request):
    """How the rows are cut into folds."""

    scheme: str | None = None
    folds: Count | None = Field(None, ge=1)
    repeats: Count | None = Field(None, ge=1)
    shuffle: StrictBool | None = None
    seed: StrictInt = Field(0, ge=0, lt=2**32)
    test_fraction: StrictFloat | None = Field(None, gt=0, lt=1)
    """`holdout`: the share of rows to test on."""
    gap: Count | None = Field(None, ge=0)
    """Distinct timestamps to skip: before each test block in `time_series`, and after it in `purged_kfold`."""
    horizon: Count | None = Field(None, ge=1)
    """`time_series`: how many distinct timestamps each fold tests."""
    step: Count | None = Field(None, ge=1)
    """`time_series`: distinct timestamps from one fold's origin to the next. Left out, it is the `horizon`."""
    end: str | None = None
    """`purged_kfold` and `time_series`: the column that says when each row's outcome is known."""
    window: Count | None = Field(None, ge=1)
    """`time_series`: train on this many distinct timestamps at most. Null expands the window."""
    column: str | None = None
    """`predefined`: the column that names each row's fold."""
    until: Until | None = None
    race: StrictBool = False
    """Models that can no longer come first get no more folds."""


class Step(Request):
    """A further transformer, after the default preprocessing."""

    transformer: str
    params: dict[str, Any] = Field(default_factory=dict)


class Preprocessing(Request):
    """Options of the default preprocessing. `GET /v1/catalog` lists the values of each."""

    impute: str | None = None
    scale: str | None = None
    encode: str | None = None
    dates: str = "days"
    target: str = "none"
    steps: list[Step] = Field(default_factory=list, max_length=10)
    order: dict[str, list[Label]] | None = None
    """Categories that become numbers, each with its levels from lowest to highest. Left out, `ordinal` encoding takes
    the order of each ordered categorical."""
    periods: dict[str, str] | None = None
    """Columns of months, quarters or weeks that `dates: parts` reads as dates, each with its format. Left out, they
    are found."""


class Range(Request):
    """An interval to draw from. Whole bounds draw whole numbers, unless the parameter takes only fractions."""

    low: Count | StrictFloat
    high: Count | StrictFloat
    log: StrictBool = False


Grid = Annotated[dict[str, Annotated[list[Any], Field(min_length=1)]], Field(min_length=1)]


ESTIMATORS_SCORE = "score"
ResponseMethod = Literal["predict", "predict_proba", "decision_function"]


class Scorer(Request):
    """The arguments of scikit-learn's `make_scorer`."""

    function: str
    """The name of a function in `sklearn.metrics`."""
    params: dict[str, Any] = Field(default_factory=dict)
    greater_is_better: StrictBool = True
    response_method: ResponseMethod | list[ResponseMethod] = "predict"


class Tune(Request):
    """A search for parameters, made afresh inside each fold's training rows."""

    grid: Grid | Annotated[list[Grid], Field(min_length=1)] | None = None
    """Every combination of these values, or those of several grids one after another."""
    random: dict[str, Range | Annotated[list[Any], Field(min_length=1)]] | None = Field(None, min_length=1)
    candidates: Count | None = Field(None, ge=1)
    """How many draws a random search makes; 20 if left out."""
    folds: Count = Field(5, ge=1)
    shuffle: StrictBool = True
    seed: StrictInt | None = Field(None, ge=0, lt=2**32)
    """Of the inner folds; `cv.seed` if left out."""
    stratify: StrictBool | None = None
    """Whether the inner folds are stratified; as the outer ones if left out."""
    metric: str | None = None
    """What chooses a candidate; the first of `metrics` if left out."""
    scoring: str | Scorer | None = None
    """In place of `metric`: a scorer of scikit-learn, which then chooses as in GridSearchCV. It is a scorer's name, the
    arguments of `make_scorer`, or `score` for the estimator's own method."""
    error_score: StrictFloat | Literal["raise"] | None = None
    """The score, higher being better, of a candidate whose inner fit fails. Left out, the candidate is passed over."""
    splitter: dict[str, Any] | None = None
    """A splitter of scikit-learn, as `{"class", "params"}`, for the inner folds. Groups and time overrule it."""
    inner: Literal["nested", "shared"] = "nested"
    """With `shared`, the inner folds are the repeat's other outer folds, so that one fit serves two of them."""
    race: StrictBool = False
    """Candidates that can no longer win get no more inner fits."""

    @property
    def spaces(self) -> list[dict[str, Any]]:
        """The grids, or the one space of a random search."""
        if isinstance(self.grid, list):
            return self.grid
        return [self.grid or self.random or {}]


class ChosenThreshold(Request):
    """A threshold that is chosen inside each fold's training rows."""

    metric: str
    """A metric of predicted labels, which the threshold makes as good as it can on inner folds."""
    at_least: dict[Name, StrictFloat] = Field(default_factory=dict, max_length=10)
    """Other such metrics, each with the lowest score that the threshold may give on the inner folds."""
    at_most: dict[Name, StrictFloat] = Field(default_factory=dict, max_length=10)
    """The same, with the highest score."""
    by_expected_cost: StrictBool | None = None
    """For the metric `cost`: use no threshold, and predict each row's label of least expected cost. That is the
    default with three or more classes, and with a cost from a column."""

    @property
    def bounded_metrics(self) -> list[str]:
        return list(self.at_least | self.at_most)

    @property
    def constraint(self) -> str | None:
        """The bounds in words, such as "recall at least 0.9"."""
        clauses = [f"{name} at least {bound:g}" for name, bound in self.at_least.items()]
        clauses += [f"{name} at most {bound:g}" for name, bound in self.at_most.items()]
        return " and ".join(clauses) or None


TimeAsText = Annotated[str, Field(pattern=r"^\d{1,20}(\.\d{1,20})?$")]


class PredictionColumns(Request):
    """The columns of the table that hold a model's predictions. One kind is enough."""

    prediction: str | None = None
    """The predicted label, number or risk. Left out, the label is the likeliest one."""
    probability: str | Annotated[dict[str, str], Field(min_length=1)] | None = None
    """The column of the positive label's probability, or a column for each label."""
    score: str | None = None
    """Two classes only: any number that rises toward the positive label."""
    survival: Annotated[dict[TimeAsText, str], Field(min_length=1, max_length=100)] | None = None
    """With `event`: for each time, the column of the probability of lasting beyond it, as in `{"365": "alive_1y"}`."""

    @property
    def survival_by_time(self) -> dict[float, str]:
        return {float(time): column for time, column in (self.survival or {}).items()}

    @property
    def names(self) -> list[str]:
        """Every column that is named."""
        probabilities = list(self.probability.values()) if isinstance(self.probability, dict) else [self.probability]
        names = (self.prediction, *probabilities, self.score, *self.survival_by_time.values())
        return [name for name in names if name is not None]


class Ensemble(Request):
    """A weighted mean of other models' predictions. The weights are chosen afresh inside each fold's training rows."""

    of: list[Name] | None = Field(None, min_length=2)
    """The names of its members. Left out, they are all the other models that the service fits."""
    metric: str | None = None
    """What the weights are chosen by. Left out, it is the first of `metrics` if that is a loss on each probability or
    number, and otherwise `log_loss` or `mse`."""


Periods = Annotated[list[Annotated[StrictInt, Field(ge=1, le=100_000)]], Field(max_length=400)]


class Lags(Request):
    """Features from the target's past, within each series. Beyond one step ahead they hold the model's forecasts."""

    steps: Periods = Field(default_factory=list)
    """The target this many periods earlier. Each becomes a column such as `lag_7`."""
    means: Periods = Field(default_factory=list)
    """The mean of the target over this many periods before the row. Each becomes a column such as `mean_7`."""


class PredictionInterval(Request):
    """A range round each prediction, from the model's errors on inner folds of the training rows."""

    coverage: StrictFloat = Field(0.9, gt=0, lt=1)
    """The share of new targets that should lie between `low` and `high`."""


class Model(Request):
    """One model to evaluate: an estimator, a pipeline, an ensemble, columns of the table, or uploaded predictions."""

    name: Name | None = None
    estimator: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    as_written: StrictBool = False
    """`estimator` and `params` describe an object: aliases, labels and an unset seed are as in its library."""
    pipeline: dict[str, Any] | None = None
    """In place of `estimator`: a tree of `{"class", "params"}`. It gets the features as a data frame, unprocessed."""
    features: list[str] | None = Field(None, min_length=1)
    exclude: list[str] = Field(default_factory=list)
    """Columns that this model does without."""
    lags: Lags | None = None
    preprocessing: Preprocessing | None = None
    tune: Tune | None = None
    threshold: Annotated[StrictFloat, Field(ge=0, le=1)] | ChosenThreshold | None = None
    """The positive label is predicted from this probability up. More than two classes take `{"metric": "cost"}`."""
    prediction_interval: PredictionInterval | None = Field(None, exclude_if=lambda interval: interval is None)
    """For regression: each prediction gains a `low` and a `high`."""
    external: StrictBool = False
    """The caller trains this model and uploads its out-of-fold predictions."""
    columns: PredictionColumns | None = None
    """Where the table already has this model's predictions. Nothing is trained, and every row is a test row."""
    ensemble: Ensemble | None = Field(None, exclude_if=lambda ensemble: ensemble is None)
    """In place of `estimator`: a weighted mean of other models of this request."""

    @property
    def needs_inner_predictions(self) -> bool:
        """Whether each split's training rows are predicted on inner folds for it."""
        return self.ensemble is not None or self.prediction_interval is not None

    @property
    def decides_by_cost(self) -> bool:
        """Whether it predicts each row's label of least expected cost. A resolved request knows this."""
        return isinstance(self.threshold, ChosenThreshold) and bool(self.threshold.by_expected_cost)

    @property
    def threshold_rule(self) -> ChosenThreshold | None:
        """The rule by which inner folds choose its threshold, if they do."""
        if isinstance(self.threshold, ChosenThreshold) and not self.decides_by_cost:
            return self.threshold
        return None

    @property
    def threshold_metric(self) -> str | None:
        """The metric by which inner folds choose its threshold, if they do."""
        return self.threshold_rule.metric if self.threshold_rule else None

    @property
    def threshold_metrics(self) -> list[str]:
        """Every metric that its `threshold` names."""
        if isinstance(self.threshold, ChosenThreshold):
            return [self.threshold.metric, *self.threshold.bounded_metrics]
        return []


Amount = Annotated[StrictFloat, Field(ge=-1e100, le=1e100)]


class ColumnCost(Request):
    """A cost that differs by row."""

    column: str
    times: Amount | None = None
    """Multiplies the column: 0.6 if that share of a loan is lost, or -1 for a gain."""


Cost = Amount | ColumnCost


class Costs(Request):
    """What each kind of outcome costs. Give the first two at least, or the matrix. A gain is a negative cost."""

    false_negative: Cost | None = None
    false_positive: Cost | None = None
    true_positive: Cost | None = None
    true_negative: Cost | None = None
    matrix: dict[str, dict[str, Cost]] | None = None
    """By actual and then predicted label. Every mistake needs a cost; a right answer is free unless it has one."""

    @property
    def columns(self) -> list[str]:
        """The columns that costs are taken from, sorted by name."""
        costs = [self.false_negative, self.false_positive, self.true_positive, self.true_negative]
        for costs_by_predicted in (self.matrix or {}).values():
            costs.extend(costs_by_predicted.values())
        return sorted({cost.column for cost in costs if isinstance(cost, ColumnCost)})


class Compare(Request):
    """How models are compared in pairs."""

    test: str | None = None
    baseline: str | None = None
    """Compare each model with this one only, in place of all pairs."""
    margin: Margin | None = None
    """Differences smaller than this, in the primary metric's units, do not matter."""
    alpha: Alpha = 0.05


class Rule(Request):
    """One condition that the challenger must meet."""

    metric: str
    require: Literal["better", "not_worse", "at_least", "at_most"]
    margin: Margin | None = None
    value: StrictFloat | None = None
    in_each: str | None = None
    """A column. The rule must hold in every one of its segments."""
    gap_between: str | None = None
    """A column, with `at_most`. The whole interval of the gap between its segments must be at or below `value`."""

    @property
    def segment_column(self) -> str | None:
        """The column by whose segments the rule is judged, if it has one."""
        return self.gap_between if self.in_each is None else self.in_each


class Gate(Request):
    """Rules that a challenger model must pass, usually against a champion."""

    champion: str | None = None
    """Needed by `better` and `not_worse`."""
    challenger: str
    rules: list[Rule] = Field(min_length=1, max_length=20)


class LearningCurve(Request):
    """Fit the models again on these fractions of the training rows."""

    fractions: list[Annotated[StrictFloat, Field(gt=0, le=1)]] = Field(
        [0.25, 0.5, 0.75, 1], min_length=1, max_length=20
    )


class PermutationTest(Request):
    """Fit the models again on shuffled targets, to see what luck alone can score."""

    permutations: StrictInt = Field(200, ge=1, le=10_000)


class SelectionBias(Request):
    """Estimate how much being chosen flatters the winner's score."""

    bootstraps: StrictInt = Field(1000, ge=10, le=10_000)


class Segments(Request):
    """Score and compare the models within each value of these columns."""

    columns: list[str | Annotated[list[str], Field(min_length=1, max_length=10)]] = Field(min_length=1, max_length=10)
    """A list among them is crossed: each combination of its columns' values is a segment."""
    metrics: list[str] | None = Field(None, min_length=1, max_length=20)
    """Each gets an interval in every segment, and a gap. The primary metric if left out."""

    @property
    def crossings(self) -> list[tuple[str, ...]]:
        """Each entry of `columns` once, as the columns that it crosses."""
        return list(dict.fromkeys(tuple(as_list(entry)) for entry in self.columns))


class Heterogeneity(Request):
    """Pool each metric across sites, such as hospitals, and say what to expect at a new one."""

    column: str
    """Each of its values is a site."""


class Importance(Request):
    """Measure how much worse each model scores without each column."""

    method: Literal["permutation", "drop"] = "permutation"
    repeats: StrictInt = Field(3, ge=1, le=1000)
    """How many of the plan's repeats to use."""


class FinalFit(Request):
    """Run one model's whole procedure once more, on all rows."""

    model: str | None = None
    """The winner if left out."""
    test_dataset_id: str | None = None
    """A table to predict, and to score on if it holds the target."""
    save: StrictBool = True
    """Keep the fitted model as a file to download. That takes one more fit, and counts towards the quota."""


class StepsAhead(Request):
    """Score forecasts by their distance from the training rows. It is on whenever `cv.horizon` is set."""


class Analyses(Request):
    """Optional further answers. Each one that is not null runs."""

    final_fit: FinalFit | None = None
    heterogeneity: Heterogeneity | None = None
    importance: Importance | None = None
    learning_curve: LearningCurve | None = None
    permutation_test: PermutationTest | None = None
    segments: Segments | None = None
    selection_bias: SelectionBias | None = None
    steps_ahead: StepsAhead | None = None

    @property
    def segment_metrics(self) -> list[str]:
        """The metrics that the segments name, if there are segments and they name any."""
        return (self.segments.metrics or []) if self.segments else []

    @property
    def final_fit_model(self) -> str | None:
        """The model that the final fit names, if there is a final fit and it names one."""
        return self.final_fit.model if self.final_fit else None

    @property
    def test_dataset_id(self) -> str | None:
        """The table that the final fit predicts, if there is a final fit and it has one."""
        return self.final_fit.test_dataset_id if self.final_fit else None


class Auto(Request):
    """Have the service choose the models and the folds, and weigh the models into one named `ensemble`."""

    seconds: Annotated[StrictFloat, Field(gt=0, le=1e9)]
    """The budget for all the work, in processor seconds on a reference core. The work may end sooner."""


class EvaluationRequest(Request):
    """A table, its target, and the models to cross-validate on it. What is left out is inferred or has a default."""

    dataset_id: str
    target: str
    task: Task | None = None
    """`scores` is for a long table with a row for each model and item. The others are inferred from the target."""
    model_column: str | None = None
    """`scores`: the column that names each row's model. `key` names its item, and `target` is the score."""
    positive_label: Label | None = None
    features: list[str] | None = None
    exclude: list[str] = Field(default_factory=list)
    text: Columns | None = None
    """Columns of free text. Default preprocessing learns TF-IDF features from each fold's training rows."""
    group: Columns | None = None
    """Rows that share these values stay on one side of every fold."""
    group_pattern: str | None = Field(None, min_length=1, max_length=200)
    """A regular expression for the part of the `group` column that names the group: `^[^_]+` gives 309 of 309_1."""
    group_duplicates: StrictBool = False
    """Rows with equal features stay on one side of every fold."""
    time: Columns | None = None
    """Orders the rows, so that no model trains on the future."""
    series: Columns | None = None
    """Tells series apart, such as stores. Each series has one row for each `time` at most."""
    frequency: str | None = Field(None, min_length=1, max_length=20)
    """A pandas frequency, such as `D`. Lags and seasons then follow the calendar, and not the distinct timestamps."""
    key: Columns | None = None
    """Identifies a row. Its fold then depends only on this and the seed, so that versions of a table share folds."""
    weight: str | None = None
    exposure: str | None = None
    """The target is a count or amount over this column, such as years insured. Models learn and predict the rate."""
    event: str | None = None
    """A column that is 1 or true where the event was seen, and 0 or false where the row is censored. The target is
    then the duration, and the task is survival."""
    survival_times: list[Time] | None = Field(None, min_length=1, max_length=100)
    """With `event`: the times at which models predict survival. `integrated_brier` averages over them, and
    `concordance_ipcw` ends at the last. Left out, they are round times that every fold can score."""
    cv: CV = Field(default_factory=CV)
    models: list[Model] | None = Field(None, min_length=1)
    auto: Auto | None = None
    """Any `models` join the chosen ones. The echoed request has those models and their `cv` in its place."""
    metrics: list[str] | None = Field(None, min_length=1)
    """The first one ranks, tunes and decides."""
    costs: Costs | None = None
    compare: Compare = Field(default_factory=Compare)
    gate: Gate | None = None
    analyses: Analyses = Field(default_factory=Analyses)
    reuse: StrictBool = True
    """Take identical fits from this project's earlier evaluations."""
    metadata: dict[Name, Any] = Field(default_factory=dict, max_length=50)

    def columns_that_describe_rows(self) -> dict[str, list[str]]:
        """List the columns that group, weigh or segment the rows, by the field that names them."""
        columns = {"group": as_list(self.group), "weight": as_list(self.weight)}
        if self.analyses.segments:
            columns["analyses.segments.columns"] = list(chain.from_iterable(self.analyses.segments.crossings))
        if self.analyses.heterogeneity:
            columns["analyses.heterogeneity.column"] = [self.analyses.heterogeneity.column]
        if self.gate:
            columns["gate.rules"] = [rule.segment_column for rule in self.gate.rules if rule.segment_column]
        return columns

    @property
    def is_forecast(self) -> bool:
        """Whether the rows are taken as series that go on.

        They are with `series`, a `frequency`, a model with `lags`, or prediction intervals over a horizon in time.
        """
        models = self.models or []
        has_horizon = self.time is not None and self.cv.horizon is not None
        if any(model.lags or (model.prediction_interval and has_horizon) for model in models):
            return True
        return self.series is not None or self.frequency is not None

    @property
    def models_kept_in_a_race(self) -> set[str]:
        """The models that the request needs on every split, however they do."""
        names = [self.compare.baseline, self.analyses.final_fit_model]
        if self.gate:
            names += [self.gate.champion, self.gate.challenger]
        return {name for name in names if name is not None}

    @property
    def weight_columns(self) -> list[str]:
        """The columns whose product is a row's weight."""
        return [*as_list(self.weight), *as_list(self.exposure)]

    @property
    def predicted_times(self) -> list[float]:
        """The times at which models predict survival: `survival_times`, and any that a metric names."""
        metrics = [*(self.metrics or []), *self.analyses.segment_metrics]
        metrics += [rule.metric for rule in self.gate.rules] if self.gate else []
        metrics += [model.tune.metric for model in self.models or [] if model.tune and model.tune.metric]
        named_times = TIME_OF_METRIC.findall("".join(metrics).replace(" ", ""))
        return sorted({*(self.survival_times or []), *map(float, named_times)})

    @property
    def cost_columns(self) -> list[str]:
        return self.costs.columns if self.costs else []


def as_list(columns: Columns | None) -> list[str]:
    """List the names in a field that takes one column, several, or none."""
    if isinstance(columns, str):
        return [columns]
    return list(columns or [])
