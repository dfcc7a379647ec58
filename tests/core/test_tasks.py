"""Each task answers for itself, and no other module works out which task it has."""

import ast
from pathlib import Path

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor

import foldwise
import foldwise_workers
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.tasks.outputs import Outputs
from tests.support.predicted import task_with

NAMES_OF_CLASSES = {"classes", "labels"}
# The tasks may ask. The reader's "labels" are the values of any category column.
EXEMPT_FOLDERS = ("core/tasks/", "core/reading/")


def is_classes(node):
    """Whether it is `classes` or `labels`, alone or as an attribute, or the length of one."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name in NAMES_OF_CLASSES
        case ast.Call(func=ast.Name(id="len"), args=[inner]):
            return is_classes(inner)
    return False


def operands_checked_for_emptiness(node):
    """The operands that this node takes as true or false, or compares with zero."""
    match node:
        case ast.If(test=test) | ast.IfExp(test=test) | ast.While(test=test) | ast.Assert(test=test):
            return [test]
        case ast.UnaryOp(op=ast.Not(), operand=operand) | ast.Call(func=ast.Name(id="bool"), args=[operand]):
            return [operand]
        case ast.comprehension(ifs=conditions):
            return conditions
        case ast.BoolOp(op=ast.And(), values=values):
            return values
        case ast.BoolOp(values=[*_, ast.Constant(value=None) | ast.List() | ast.Tuple()]):
            # `labels or None` changes only how emptiness is written.
            return []
        case ast.BoolOp(values=values):
            return values
        case ast.Compare(left=left, comparators=others):
            operands = [left, *others]
            has_zero = any(isinstance(operand, ast.Constant) and operand.value == 0 for operand in operands)
            return operands if has_zero else []
    return []


def lines_that_ask(source):
    # Parsing is slow, and most files need none.
    if not any(name in source for name in NAMES_OF_CLASSES):
        return []
    operands = [operand for node in ast.walk(ast.parse(source)) for operand in operands_checked_for_emptiness(node)]
    return sorted({operand.lineno for operand in operands if is_classes(operand)})


@pytest.mark.parametrize(
    ("source", "asks"),
    [
        ("if targets.classes: pass", True),
        ("x = a if not labels else b", True),
        ("x = classes or 1", True),
        ("x = 0 < targets.classes <= 10", True),
        ("x = len(split.classes) == 0", True),
        ("x = np.zeros((rows, targets.classes))", False),
        ("x = len(split.classes) == 1", False),
        ("x = plan.labels or []", False),
    ],
)
def test_the_search_tells_a_test_of_the_task_from_a_count_of_classes(source, asks):
    assert bool(lines_that_ask(source)) == asks


def test_no_module_outside_the_tasks_asks_which_task_it_has_by_testing_classes():
    asking = []
    for package in (foldwise, foldwise_workers):
        root = Path(package.__file__).parent
        for path in root.rglob("*.py"):
            name = path.relative_to(root).as_posix()
            if not name.startswith(EXEMPT_FOLDERS):
                asking += [f"{name}:{line}" for line in lines_that_ask(path.read_text())]

    assert not asking, " ".join(asking)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_task_has_default_metrics_that_suit_it(classes):
    task = task_with(classes)

    assert all(task.kind in METRICS[name].kinds for name in task.default_metrics)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_baseline_guesses_as_the_dummy_of_scikit_learn_does(classes):
    rng = np.random.default_rng(classes)
    y = rng.integers(classes, size=50) if classes else rng.normal(size=50)
    weight = rng.uniform(0, 2, 50)
    features = np.zeros((50, 1))
    dummy = (DummyClassifier() if classes else DummyRegressor()).fit(features, y, sample_weight=weight)
    task = task_with(classes)

    guess = task.baseline_outputs(task.baseline_sums(y, weight, np.zeros(50, dtype=int), 1))

    assert guess.prediction == pytest.approx(dummy.predict(features[:1]))
    if classes:
        assert guess.probability == pytest.approx(dummy.predict_proba(features[:1]))


def test_an_output_that_a_new_task_names_is_cut_and_joined_with_the_prediction():
    first = Outputs(np.array([1.0, 2.0]), curve=np.array([[9, 8], [7, 6]]), risk=np.array([5, 4]))
    second = Outputs(np.array([3.0]), curve=np.array([[3, 2]]), risk=None)

    chosen = Outputs.join([first, second]).take(np.array([2, 0]))

    assert chosen.prediction.tolist() == [3, 1]
    assert chosen.get("curve").tolist() == [[3, 2], [9, 8]]
    assert chosen.get("risk") is None
