"""Checks what is asked of the scores: the comparison and the gate."""

from foldwise.core.data.request import ResolvedRequest
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.inference.resampling import Resampling
from foldwise.core.inference.significance import TESTS
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.scoring.metric import Metric
from foldwise_client.errors import Invalid, unknown
from foldwise_client.schemas.requests import Rule


def choose_test(name: str | None, design: Resampling, metric: Metric, *, field: str) -> str | None:
    """Checks the named test, or picks the default. None if that is not valid here, and there is then no verdict."""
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


def check_names(request: ResolvedRequest) -> None:
    """Checks the names of the test and of the models that the comparison and the gate refer to."""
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


def check_gate(experiment: Experiment) -> None:
    for position, rule in enumerate(experiment.request.gate.rules if experiment.request.gate else []):
        _check_rule(rule, experiment, f"gate.rules.{position}")


def _check_rule(rule: Rule, experiment: Experiment, field: str) -> None:
    gate = experiment.request.gate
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
    test = choose_test(
        experiment.request.compare.test or "corrected_t", experiment.resampling, METRICS[rule.metric], field=field
    )
    if needs == "margin" and not TESTS[str(test)].has_interval:
        message = f"The {test} test has no interval, so it cannot show that a model is not worse."
        raise Invalid("invalid_rule", message, remedy="Set compare.test to corrected_t.", field=field)


def _check_refits(request: ResolvedRequest) -> None:
    external = next((model.name for model in request.models if model.external), None)
    test = request.compare.test
    refits = {"cv.until": request.cv.until, "compare.test": test and TESTS[test].uses_halves}
    for field, asked in refits.items():
        if external and asked:
            message = (
                f"This {field} needs fits on further folds, which cannot be made for the external model {external}."
            )
            raise Invalid("conflicting_fields", message, remedy=f"Leave out {field}.", field=field)
