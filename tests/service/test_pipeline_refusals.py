"""A tree that is malformed, oversized or unsafe gets a 422 with the path to the step."""

import pytest

from tests.support.api import refused
from tests.support.tables import mixed_table


def node(name, **params):
    return {"class": name, "params": params}


def pipeline(*steps):
    return node("Pipeline", steps=[[f"s{at}", step] for at, step in enumerate(steps)])


def nested(levels):
    return pipeline(nested(levels - 1)) if levels else MODEL


MODEL, FIRST = node("LogisticRegression"), "pipeline.params.steps.0.1"
FOREST = node("RandomForestClassifier", n_estimators=500)


@pytest.fixture(scope="module")
def dataset(embedded):
    return embedded.api.upload(mixed_table(gaps=False).drop(columns="colour").assign(w=1))


@pytest.mark.parametrize(
    ("tree", "code", "path"),
    [
        (pipeline(node("subprocess.Popen"), MODEL), "unknown_estimator", f"{FIRST}.class"),
        (
            pipeline(node("FunctionTransformer", func={"function": "eval"}), MODEL),
            "unknown_function",
            f"{FIRST}.params.func",
        ),
        (pipeline(node("FunctionTransformer", func="eval"), MODEL), "invalid_parameter", FIRST),
        (
            pipeline(node("FunctionTransformer", kw_args={"out": 1}), MODEL),
            "unknown_argument",
            f"{FIRST}.params.kw_args",
        ),
        (pipeline(node("TfidfVectorizer", input="filename"), MODEL), "unknown_parameter", f"{FIRST}.params.input"),
        (node("Pipeline", steps=[["m", MODEL]], memory="cache"), "unknown_parameter", "pipeline.params.memory"),
        (pipeline(node("XGBClassifier", device="cuda")), "invalid_parameter", f"{FIRST}.params.device"),
        (
            pipeline(node("LGBMClassifier", forcedsplits_filename="a")),
            "unknown_parameter",
            f"{FIRST}.params.forcedsplits_filename",
        ),
        (pipeline(node("CatBoostClassifier", train_dir="a")), "unknown_parameter", f"{FIRST}.params.train_dir"),
        (node("LGBMClassifier", eta=0.1, learning_rate=0.2), "conflicting_fields", "pipeline.params.learning_rate"),
        (node("LGBMClassifier", num_trees=10**6), "over_limit", "pipeline.params.n_estimators"),
        (
            node("BaggingClassifier", estimator=FOREST, n_estimators=50),
            "over_limit",
            "pipeline.params.estimator.params.n_estimators",
        ),
        (pipeline(*[node("StandardScaler")] * 500, MODEL), "over_limit", "pipeline"),
        (nested(30), "too_deep", "pipeline" + ".params.steps.0.1" * 25),
        (pipeline(MODEL, MODEL), "invalid_pipeline", FIRST),
        (pipeline(node("PCA")), "invalid_pipeline", FIRST),
        (pipeline(node("Ridge")), "wrong_task", FIRST),
        (pipeline(node("PCA", n_components=-2), MODEL), "invalid_parameter", FIRST),
        (node("Pipeline", steps=[MODEL]), "invalid_pipeline", "pipeline.params.steps.0"),
        (
            pipeline(node("ColumnTransformer", transformers=[["n", "drop", ["cuont"]]]), MODEL),
            "unknown_column",
            f"{FIRST}.params.transformers.0.2",
        ),
        (node("SVC", class_weight={"maybe": 2}), "unknown_label", "pipeline.params"),
        (node("CalibratedClassifierCV", cv=node("GroupKFold")), "invalid_pipeline", "pipeline.params.cv"),
    ],
)
def test_a_refusal_gives_the_path(api, dataset, tree, code, path):
    problem = refused(api.submit(dataset, "y", models=[{"pipeline": tree}]))
    assert (problem["code"], problem["errors"][0]["field"]) == (code, f"models.0.{path}")


def test_a_tree_may_nest_deeper_than_other_json(api, dataset):
    evaluation = api.evaluate(dataset, "y", models=[{"pipeline": nested(20)}, {"pipeline": MODEL}], cv={"repeats": 1})

    assert api.scores(evaluation) == api.scores(evaluation, model="LogisticRegression_2")
    assert refused(api.submit(dataset, "y", metadata={"tree": nested(20)}))["code"] == "too_deep"


@pytest.mark.parametrize(
    ("grid", "code", "remedy"),
    [
        ({"s1__c": [1]}, "unknown_parameter", "'C'"),
        ({"s2__C": [1]}, "unknown_parameter", "s1"),
        ({"s1__C": [1, -1]}, "invalid_parameter", "Correct"),
        ({"s0": [node("os")]}, "unknown_estimator", "External"),
        ({"s1": [FOREST], "s1__n_estimators": [10**6]}, "over_limit", "MAX_ESTIMATORS"),
    ],
)
def test_every_candidate_of_a_search_is_checked(api, dataset, grid, code, remedy):
    problem = refused(
        api.submit(dataset, "y", models=[{"pipeline": pipeline(node("PCA"), MODEL), "tune": {"grid": grid}}])
    )
    assert problem["code"] == code and remedy in problem["remedy"]


@pytest.mark.parametrize(
    "tree", [pipeline(node("SMOTE"), MODEL), node("CalibratedClassifierCV", estimator=node("KNeighborsClassifier"))]
)
def test_weights_that_a_step_would_lose_are_refused(api, dataset, tree):
    assert refused(api.submit(dataset, "y", models=[{"pipeline": tree}], weight="w"))["code"] == "weights_not_supported"
