"""Checks that the table and the folds suit a request's `series`, its `lags` and its seasonal forecasts."""

from foldwise.core.data.arrays import Ints
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.future import future_steps
from foldwise.core.models.lags import LagSpec
from foldwise.core.splitting.inner import InnerFolds, inner_plan_of
from foldwise.core.tasks.targets import Targets, timeline_by
from foldwise_client.errors import Invalid, in_words, quoted
from foldwise_client.schemas.requests import EvaluationRequest, Lags, Model, as_list

MOST_FUTURE_ROWS = 5_000_000


def check_time_roles(request: EvaluationRequest) -> None:
    """Refuse `series` or `frequency` without a `time`, or with a column of it."""
    for field in ("series", "frequency"):
        if getattr(request, field) is not None and request.time is None:
            message = f"`{field}` needs the column that says when each row happened."
            raise Invalid("missing_field", message, remedy=f"Set `time`, or leave out `{field}`.", field="time")

    for name in as_list(request.series):
        if name in as_list(request.time):
            message = f"{quoted(name)} is the time, so it cannot also tell series apart."
            raise Invalid("conflicting_fields", message, remedy="Take it out of `series`.", field="series")


def resolve_lags(
    model: Model, request: EvaluationRequest, targets: Targets, features: list[str], field: str
) -> Lags | None:
    """Check a model's `lags`, and put them in order."""
    if model.lags is None:
        return None

    field = f"{field}.lags"
    if not model.lags.steps and not model.lags.means:
        remedy = 'Give `steps`, `means` or both, such as {"steps": [1, 7], "means": [7]}.'
        raise Invalid("missing_field", "`lags` names no lag.", remedy=remedy, field=field)
    if not targets.task.predicts_numbers:
        message = f"Lags are for a target of amounts, but the task is {targets.task.name}."
        raise Invalid("wrong_task", message, remedy="Leave out `lags`.", field=field)
    if request.time is None:
        message = "Lags need the column that says when each row happened."
        raise Invalid("missing_field", message, remedy="Set `time`.", field="time")

    lags = Lags(steps=sorted(set(model.lags.steps)), means=sorted(set(model.lags.means)))
    for name in LagSpec(tuple(lags.steps), tuple(lags.means)).names:
        if name in features:
            message = f"`lags` makes a column {quoted(name)}, and the table has a feature of that name."
            remedy = f"Add {quoted(name)} to the model's `exclude`, or rename it."
            raise Invalid("conflicting_fields", message, remedy=remedy, field=field)
    return lags


def check_series(table: Table, experiment: Experiment) -> None:
    """Forecasts need rows in time order, and one row for each timestamp of a series."""
    request = experiment.request
    if request.series is not None or any(model.lags for model in request.models):
        require_one_row_each(table, request, experiment.targets)

    if experiment.forecasts and request.analyses.final_fit and not request.analyses.test_dataset_id:
        _check_size_of_future(experiment)

    for name, specs in experiment.candidates.items():
        field = f"models.{request.position(name)}"
        if specs[0].lags is not None:
            _check_lags(experiment, name, specs[0].lags, f"{field}.lags")
        series_columns = {spec.features for spec in specs if spec.estimator.adapter.takes_time}
        for columns in series_columns:
            _check_seasonal_forecast(table, experiment, name, columns, field)


def require_one_row_each(table: Table, request: EvaluationRequest, targets: Targets) -> None:
    """Refuse two rows for one series and time, and name them."""
    assert targets.timeline is not None
    pair = targets.timeline.repeated_pair()
    if pair is None:
        return

    first, second = targets.rows[pair]
    shared = []
    for name in [*as_list(request.series), *as_list(request.time)]:
        values = table.values(name)
        shared.append(f"{quoted(name)} = {quoted(values.spell(values.data[first]))}")
    message = f"Rows {first} and {second} both have {in_words(shared)}, and a series has one row for each time."

    remedy = "Set `series` to the columns that tell series apart, such as the store."
    if request.series is not None:
        remedy = "Add a column that tells them apart to `series`."
    remedy += " If they belong to one series, add them up or remove one."
    raise Invalid("several_series", message, remedy=remedy, field="series")


def _check_size_of_future(experiment: Experiment) -> None:
    assert experiment.targets.timeline is not None
    rows = (int(experiment.targets.timeline.series.max()) + 1) * future_steps(experiment)
    if rows > MOST_FUTURE_ROWS:
        message = f"The final fit would forecast {rows:,} rows, and the limit is {MOST_FUTURE_ROWS:,}."
        remedy = "Set a shorter cv.horizon, or give a test dataset with the rows to forecast."
        raise Invalid("over_limit", message, remedy=remedy, field="analyses.final_fit")


def _check_seasonal_forecast(
    table: Table, experiment: Experiment, name: str, columns: tuple[str, ...], field: str
) -> None:
    table.require(columns, field=f"{field}.params.series")
    if not experiment.resampling.forward:
        raise Invalid("not_applicable", f"{name} needs rows in time order.", remedy="Set `time`.", field=field)

    timeline = timeline_by(table, experiment.targets, columns)
    if experiment.request.target in columns or timeline.repeated_pair() is not None:
        message = f"{name} needs one row for each timestamp of a series."
        remedy = "Set its parameter `series` to the columns that tell series apart, such as the store."
        raise Invalid("several_series", message, remedy=remedy, field=f"{field}.params.series")


def _check_lags(experiment: Experiment, name: str, lags: LagSpec, field: str) -> None:
    plan = experiment.plan
    model = experiment.request.models[experiment.request.position(name)]
    if experiment.candidates[name][0].estimator.adapter.takes_time:
        message = f"{name} repeats past values, and is not fitted on lags."
        raise Invalid("not_applicable", message, remedy="Leave out its `lags`.", field=field)
    if experiment.request.analyses.learning_curve is not None:
        message = f"A learning curve drops training rows at random, which would put holes in the lags of {name}."
        remedy = "Leave out analyses.learning_curve. To see what more history gains, vary cv.window."
        raise Invalid("not_applicable", message, remedy=remedy, field="analyses.learning_curve")
    if plan.is_purged:
        message = "purged_kfold trains on rows after the test rows, whose lags would hold the test rows' targets."
        raise Invalid("scheme_leaks", message, remedy="Set cv.scheme to time_series.", field="cv.scheme")

    for index in range(plan.size):
        train, _ = plan.split(index)
        require_history(experiment.targets, train, lags, place=f"Fold {index}", field=field)

    inner_folds = InnerFolds.of(model)
    # `check_shared_folds` refuses shared ones.
    if inner_folds is None or inner_folds.shared:
        return
    try:
        inner_plan = inner_plan_of(experiment.targets, experiment.request.cv, inner_folds, plan, 0)
    except Invalid:
        # `check_derived_plans` refuses it.
        return
    train, _ = plan.split(0)
    inner_train, _ = inner_plan.split(0)
    require_history(experiment.targets, train[inner_train], lags, place="The first inner fold of tuning", field=field)


def require_history(targets: Targets, train: Ints, lags: LagSpec, *, place: str, field: str) -> None:
    assert targets.timeline is not None
    history = targets.timeline.take(train).longest_span()
    if history > lags.longest:
        return
    message = f"{place} trains on {history} periods at most, so no row has the {lags.longest} before it that lags need."
    remedy = "Leave more of the past to train on: use fewer folds, a shorter horizon or a wider window."
    if history > 1:
        remedy = f"Use lags and means below {history}. Or l{remedy[1:]}"
    raise Invalid("history_too_short", message, remedy=remedy, field=field)
