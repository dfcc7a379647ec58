"""Says which significance tests a request could use, so that a remedy names no other."""

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.inference.significance import TESTS
from foldwise.core.models.sources import source_of
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.splitting.halves import half_plan
from foldwise_client.errors import Invalid

# The rules of a gate that compare two models, and so need a test.
PAIRED_RULES = ("better", "not_worse")


def usable_tests(experiment: Experiment) -> list[str]:
    return [name for name in TESTS if can_use_test(experiment, name)]


def can_use_test(experiment: Experiment, name: str) -> bool:
    """Tell whether the request would be accepted with this test, and get a verdict for its ranking and its gate."""
    test = TESTS[name]
    gate = experiment.request.gate
    rules = [rule for rule in gate.rules if rule.require in PAIRED_RULES] if gate else []

    metrics = [experiment.primary, *(METRICS[rule.metric] for rule in rules)]
    if not all(test.can_decide(experiment.resampling, metric) for metric in metrics):
        return False
    if not test.has_interval and any(rule.require == "not_worse" for rule in rules):
        return False
    return not test.uses_halves or _can_fit_on_halves(experiment)


def _can_fit_on_halves(experiment: Experiment) -> bool:
    if not all(source_of(model).can_fit for model in experiment.request.models):
        return False

    targets = experiment.targets
    try:
        # Every cut leaves as many rows or groups in its two halves, so the first one speaks for all.
        for half in (0, 1):
            plan = half_plan(targets, experiment.request.cv, half)
            if not (plan.test_sizes.all() and plan.train_sizes.all()):
                return False
    except Invalid:
        return False
    return True
