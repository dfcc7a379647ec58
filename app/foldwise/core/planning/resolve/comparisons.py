"""Checks what a request asks of the scores: the significance test, the baseline and the gate."""

from foldwise.core.data.request import ResolvedRequest
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.significance import TESTS
from foldwise.core.models.sources import source_of
from foldwise.core.results.advice import folds as advice
from foldwise.core.results.advice.usable_tests import PAIRED_RULES, can_use_test, usable_tests
from foldwise.core.results.segments.cutting import check_segment_columns
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise_client.errors import Invalid, unknown
from foldwise_client.schemas.requests import Gate, Rule

# The default is the first of these that is valid.
DEFAULT_TESTS = ("5x2_f", "corrected_t", "paired_rows")
# On real tables, row_t about held its level on 30 groups, and not on 15.
FEWEST_UNITS_TO_PREFER_ROW_T = 30
# The option that each kind of rule takes.
RULE_OPTIONS = {"better": None, "not_worse": "margin", "at_least": "value", "at_most": "value"}


def check_names(request: ResolvedRequest) -> None:
    """Check the names of the test and of the models that the comparison and the gate refer to."""
    test = request.compare.test
    if test is not None and test not in TESTS:
        raise unknown("test", test, TESTS, field="compare.test")

    references = {"compare.baseline": request.compare.baseline}
    if request.gate:
        references["gate.champion"] = request.gate.champion
        references["gate.challenger"] = request.gate.challenger

    models = [model.name for model in request.models]
    for field, name in references.items():
        if name is not None and name not in models:
            raise unknown("model", name, models, field=field)

    if request.cv.until:
        _require_fitted_models(request, field="cv.until")
    if test is not None and TESTS[test].uses_halves:
        _require_fitted_models(request, field="compare.test")


def resolve_test(experiment: Experiment, *, is_auto: bool) -> str | None:
    """Check the request's test, or pick the default. None means that no default is valid, so there is no verdict."""
    name = experiment.request.compare.test
    if name is not None:
        _require_valid(experiment, name, experiment.primary, field="compare.test")
        return name

    default = _default_test(experiment.resampling, experiment.primary)
    # A budget often buys only three fold scores. From so few, corrected_t can hardly tell a model from guessing.
    if is_auto and default == "corrected_t" and _can_rely_on_row_t(experiment):
        return "row_t"
    return default


def _can_rely_on_row_t(experiment: Experiment) -> bool:
    has_enough_units = experiment.resampling.units_tested >= FEWEST_UNITS_TO_PREFER_ROW_T
    return has_enough_units and can_use_test(experiment, "row_t")


def choose_test(name: str | None, resampling: Resampling, metric: Metric, *, field: str) -> str | None:
    """Do as `resolve_test` does for models that are already fitted, whose folds cannot change."""
    if name is None:
        return _default_test(resampling, metric)
    if name not in TESTS:
        raise unknown("test", name, TESTS, field=field)
    if TESTS[name].is_valid(resampling, metric):
        return name

    # The tests on halves need fits that these models may lack.
    others = [test.name for test in TESTS.values() if test.can_decide(resampling, metric) and not test.uses_halves]
    remedy = f"No test suits {metric.name} on these folds. Evaluate the models on other folds, or leave out {field}."
    if others:
        remedy = f"With these folds and {metric.name}, use {' or '.join(others)}."
    raise _not_valid(name, remedy, field=field)


def check_gate(experiment: Experiment, table: Table) -> None:
    gate = experiment.request.gate
    if gate is None:
        return

    for position, rule in enumerate(gate.rules):
        field = f"gate.rules.{position}"
        _check_options(rule, field)
        _check_segments(experiment, table, rule, field)
        if rule.require in PAIRED_RULES:
            _check_paired_rule(experiment, gate, rule, field)


def _require_fitted_models(request: ResolvedRequest, *, field: str) -> None:
    for model in request.models:
        if not source_of(model).can_fit:
            raise Invalid(
                "conflicting_fields",
                f"This {field} needs fits on further folds, which cannot be made for the external model {model.name}.",
                remedy=f"Leave out {field}.",
                field=field,
            )


def _default_test(resampling: Resampling, metric: Metric) -> str | None:
    for name in DEFAULT_TESTS:
        if TESTS[name].is_valid(resampling, metric):
            return name
    return None


def _require_valid(experiment: Experiment, name: str, metric: Metric, *, field: str) -> None:
    if not TESTS[name].is_valid(experiment.resampling, metric):
        raise _not_valid(name, _way_to_a_test(experiment), field=field)


def _not_valid(name: str, remedy: str, *, field: str) -> Invalid:
    return Invalid("test_not_valid", f"The {name} test needs {TESTS[name].valid_on}.", remedy=remedy, field=field)


def _way_to_a_test(experiment: Experiment) -> str:
    """Write a remedy that names the tests that the request could use, or else folds on which there is one."""
    tests = usable_tests(experiment)
    if tests:
        return f"Set compare.test to {' or '.join(tests)}."

    change = advice.with_several_splits(experiment) if experiment.plan.size == 1 else advice.as_k_fold(experiment)
    if change:
        return change.sentence
    return "No test suits these folds. Give two or more folds of several rows each, or ask for no test."


def _check_options(rule: Rule, field: str) -> None:
    """Require the one option that the rule takes, and refuse the other."""
    needed = RULE_OPTIONS[rule.require]
    takes = f"a {needed} and nothing else" if needed else "no margin or value"
    message = f"A rule of {rule.require} takes {takes}."

    for option, value in {"margin": rule.margin, "value": rule.value}.items():
        if option == needed and value is None:
            raise Invalid("invalid_rule", message, remedy=f"Add {option}.", field=field)
        if option != needed and value is not None:
            raise Invalid("invalid_rule", message, remedy=f"Remove {option}.", field=field)


def _check_segments(experiment: Experiment, table: Table, rule: Rule, field: str) -> None:
    rows = experiment.targets.rows
    if rule.in_each is not None and rule.gap_between is not None:
        message = "A rule takes in_each or gap_between, and not both."
        raise Invalid("invalid_rule", message, remedy="Make two rules of it.", field=field)
    if rule.in_each is not None:
        check_segment_columns(table, rows, [rule.in_each], field=f"{field}.in_each")
    if rule.gap_between is None:
        return

    if rule.require != "at_most" or rule.value is None or rule.value <= 0:
        message = "A rule with gap_between gives the largest gap that is allowed."
        raise Invalid("invalid_rule", message, remedy="Make it a rule of at_most, with a value above 0.", field=field)
    check_segment_columns(table, rows, [rule.gap_between], field=f"{field}.gap_between")


def _check_paired_rule(experiment: Experiment, gate: Gate, rule: Rule, field: str) -> None:
    if gate.champion in (None, gate.challenger):
        message = f"A rule of {rule.require} compares the challenger with another model."
        raise Invalid("invalid_rule", message, remedy="Name that model as gate.champion.", field="gate.champion")

    remedy = "Bound it with a rule of at_least or at_most."
    METRICS[rule.metric].require_direction("say which model is better", remedy=remedy, field=field)

    test = experiment.request.compare.test or "corrected_t"
    _require_valid(experiment, test, METRICS[rule.metric], field=field)
    if rule.require == "not_worse" and not TESTS[test].has_interval:
        message = f"The {test} test has no interval, so it cannot show that a model is not worse."
        raise Invalid("invalid_rule", message, remedy=_way_to_a_test(experiment), field=field)
