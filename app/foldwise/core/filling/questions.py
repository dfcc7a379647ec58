"""Checks what is asked of the scores: the comparison, the gate and the analyses."""

from foldwise.core.filling.roles import require_columns
from foldwise.core.inference.design import Design
from foldwise.core.inference.significance import TESTS
from foldwise.core.scoring.metrics import METRICS, Metric
from foldwise.core.setup import Setup
from foldwise.core.summary.segments import MAX_SEGMENTS
from foldwise.core.table import Table
from foldwise.errors import Invalid, quoted, unknown
from foldwise.schemas.filled import FilledRequest
from foldwise.schemas.requests import Analyses, Rule


def choose_test(name: str | None, design: Design, metric: Metric, *, field: str) -> str | None:
    """None when no test was named and the default is not valid here: the scores then come without a verdict."""
    valid = [test.name for test in TESTS.values() if test.is_valid(design, metric)]
    if name is None:
        return next((default for default in ("5x2_f", "corrected_t") if default in valid), None)
    if name not in TESTS:
        raise unknown("test", name, TESTS, field=field)
    if name not in valid:
        raise Invalid(
            "test_not_valid",
            f"The {name} test needs {TESTS[name].valid_on}.",
            remedy=f"With these folds and {metric.name}, use {' or '.join(valid)}."
            if valid
            else "Use repeated k-fold.",
            field=field,
        )
    return name


def check_names(table: Table, request: FilledRequest) -> None:
    """What needs no folds to check."""
    if request.compare.test not in (None, *TESTS):
        raise unknown("test", str(request.compare.test), TESTS, field="compare.test")
    named = {"compare.baseline": request.compare.baseline}
    if gate := request.gate:
        named |= {"gate.champion": gate.champion, "gate.challenger": gate.challenger}
    names = [model.name for model in request.models]
    for field, name in named.items():
        if name is not None and name not in names:
            raise unknown("model", name, names, field=field)
    _check_refits(request)
    _check_segments(table, request.analyses)


def check_questions(setup: Setup) -> None:
    for position, rule in enumerate(setup.request.gate.rules if setup.request.gate else []):
        _check_rule(rule, setup, f"gate.rules.{position}")
    _check_analyses(setup)


def _check_rule(rule: Rule, setup: Setup, field: str) -> None:
    gate = setup.request.gate
    assert gate is not None
    needs = {"better": None, "not_worse": "margin"}.get(rule.require, "value")
    for option in ("margin", "value"):
        if (getattr(rule, option) is None) == (option == needs):
            message = (
                f"A rule of {rule.require} takes {f'a {needs} and nothing else' if needs else 'no margin or value'}."
            )
            raise Invalid(
                "invalid_rule", message, remedy=f"{'Add' if option == needs else 'Remove'} {option}.", field=field
            )
    if needs == "value":
        return
    if gate.champion in (None, gate.challenger):
        message = f"A rule of {rule.require} compares the challenger with another model."
        raise Invalid("invalid_rule", message, remedy="Name that model as gate.champion.", field="gate.champion")
    test = choose_test(setup.request.compare.test or "corrected_t", setup.design, METRICS[rule.metric], field=field)
    if needs == "margin" and test in ("5x2_t", "5x2_f", "mcnemar"):
        message = f"The {test} test has no interval, so it cannot show that a model is not worse."
        raise Invalid("invalid_rule", message, remedy="Set compare.test to corrected_t.", field=field)


def _check_refits(request: FilledRequest) -> None:
    external = next((model.name for model in request.models if model.external), None)
    test = request.compare.test
    refits = {"cv.until": request.cv.until, "compare.test": test and TESTS[test].uses_halves}
    for field, asked in refits.items():
        if external and asked:
            message = (
                f"This {field} needs fits on further folds, which cannot be made for the external model {external}."
            )
            raise Invalid("conflicting_fields", message, remedy=f"Leave out {field}.", field=field)


def _check_analyses(setup: Setup) -> None:
    analyses = setup.request.analyses
    if analyses.permutation_test and setup.design.forward:
        message = "Shuffling the target destroys its order in time, so the test would find signal where there is none."
        raise Invalid(
            "test_not_valid", message, remedy="Compare with a dummy model.", field="analyses.permutation_test"
        )
    if analyses.selection_bias and len(setup.request.models) < 2:
        message = "With one model, nothing is selected."
        raise Invalid("not_applicable", message, remedy="Add models or leave it out.", field="analyses.selection_bias")
    if (analyses.learning_curve or analyses.permutation_test) and not setup.fitted_models:
        message = "These analyses refit the models, and all of these are external."
        raise Invalid("not_applicable", message, remedy="Leave them out.", field="analyses")


def _check_segments(table: Table, analyses: Analyses) -> None:
    field = "analyses.segments.columns"
    for name in analyses.segments.columns if analyses.segments else []:
        require_columns(table, [name], field=field)
        column = table.columns[name]
        if column.type == "category" and column.distinct > MAX_SEGMENTS:
            message = f"{quoted(name)} has {column.distinct:,} values, and a column may make {MAX_SEGMENTS} segments."
            raise Invalid("over_limit", message, remedy="Use a coarser column.", field=field)
