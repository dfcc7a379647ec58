"""Reuse of fits, stored comparisons, and the record of attempts. Each test has a table of its own."""

from dataclasses import replace

import numpy as np
import pytest

from foldwise.core.data.request import ResolvedCV
from foldwise.core.experiment import identity
from tests.support.api import findings, model, ok, refused, score
from tests.support.offline import experiment_of
from tests.support.tables import mixed_table

FOREST, BAYES = model("RandomForestClassifier", "forest", n_estimators=5), model("GaussianNB", "bayes")
BASE = {"models": [FOREST], "cv": {"folds": 3, "repeats": 2}}


def reused(evaluation):
    return evaluation["progress"]["fits_reused"], evaluation["progress"]["fits_done"]


def outcome(api, evaluation):
    return api.frame(evaluation, "predictions").drop(columns="score").to_dict("list"), evaluation["result"]["models"]


def test_only_what_is_new_is_fitted_and_the_result_is_the_same(both):
    table = mixed_table(100)
    both.evaluate(table, "y", **BASE)

    new_metric = both.evaluate(table, "y", **BASE, metrics=["brier", "f1"])
    challenged = both.evaluate(table, "y", **BASE | {"models": [BAYES, FOREST | {"name": "champion"}]})
    longer = BASE | {"cv": {"folds": 3, "repeats": 5}}
    extended, fresh = (both.evaluate(table, "y", **longer, reuse=reuse) for reuse in (True, False))

    assert list(map(reused, (new_metric, challenged, extended, fresh))) == [(6, 6), (6, 12), (6, 15), (0, 15)]
    assert [fold["reused"] for fold in both.folds(extended)] == [True] * 6 + [False] * 9
    assert outcome(both, extended) == outcome(both, fresh)


def test_deleting_the_donor_damages_nothing(both):
    table = mixed_table(101)
    donor, heir = (both.evaluate(table, "y", **BASE) for _ in range(2))
    before = outcome(both, donor)

    both.delete(f"/v1/evaluations/{donor['id']}")

    third = both.evaluate(table, "y", **BASE)
    assert reused(heir) == reused(third) == (6, 6)
    assert outcome(both, both.wait(heir)) == outcome(both, third) == before


TABLE = mixed_table(102).assign(
    w=np.arange(120) % 3 + 1, g=np.arange(120) // 4, other=lambda table: table.y[::-1].to_numpy()
)
ROLES = BASE | {"features": ["a", "b", "colour"]}
INGREDIENTS = {
    "one cell": {"table": TABLE.assign(a=TABLE.a.mask(TABLE.index == 7, 0))},
    "target": {"target": "other"},
    "features": {"features": ["a", "b"]},
    "own features": {"models": [FOREST | {"features": ["a"]}]},
    "weight": {"weight": "w"},
    "group": {"group": "g"},
    "folds": {"cv": {"folds": 4, "repeats": 2}},
    "scheme": {"cv": BASE["cv"] | {"scheme": "kfold"}},
    "seed": {"cv": BASE["cv"] | {"seed": 1}},
    "estimator": {"models": [FOREST | {"estimator": "ExtraTreesClassifier"}]},
    "parameter": {"models": [FOREST | {"params": {"n_estimators": 6}}]},
    "whole against fraction": {"models": [FOREST | {"params": {"n_estimators": 5, "max_features": 1.0}}]},
    "preprocessing": {"models": [FOREST | {"preprocessing": {"impute": "mean"}}]},
    "tuning": {"models": [FOREST | {"tune": {"grid": {"max_depth": [1]}, "folds": 2}}]},
}


@pytest.mark.parametrize("ingredient", INGREDIENTS)
@pytest.mark.full
def test_changing_an_ingredient_prevents_reuse(api, ingredient):
    api.evaluate(TABLE, "y", **ROLES)
    api.evaluate(TABLE, "y", **ROLES | {"models": [FOREST | {"params": {"n_estimators": 5, "max_features": 1}}]})

    assert reused(api.evaluate(**{"table": TABLE, "target": "y"} | ROLES | INGREDIENTS[ingredient]))[0] == 0
    assert reused(api.evaluate(TABLE, "y", **ROLES)) == (6, 6)


def test_a_library_version_is_an_ingredient(monkeypatch):
    experiment = experiment_of(TABLE, **ROLES)[1]
    before = identity.identity_of("content", experiment, experiment.request.models[0])

    monkeypatch.setattr(identity, "_version", lambda library: "9.0")

    after = identity.identity_of("content", experiment, experiment.request.models[0])
    assert after.fit_key != before.fit_key and after.lineage == before.lineage


def test_an_identity_survives_a_new_field_and_a_default_that_is_spelled_out():
    class Later(ResolvedCV):
        novelty: bool = False

    def identities(experiment, **more):
        request = experiment.request.model_copy(
            update={"cv": Later(**experiment.request.cv.model_dump(), **more)} if more else {}
        )
        return identity.identity_of("content", replace(experiment, request=request), request.models[0])

    plain, spelled = (experiment_of(TABLE, models=[model("LogisticRegression", **one)])[1] for one in ({}, {"C": 1.0}))

    assert (
        identities(plain) == identities(spelled) == identities(plain, novelty=False) != identities(plain, novelty=True)
    )


def test_a_tuned_model_is_refitted_only_when_the_metric_that_selects_changes(api):
    tuned = BASE | {"models": [BAYES | {"tune": {"grid": {"var_smoothing": [1e-9, 1e-2]}, "folds": 2}}]}

    runs = [
        api.evaluate(mixed_table(103), "y", **tuned, metrics=one) for one in (["f1"], ["f1", "brier"], ["brier", "f1"])
    ]

    assert [reused(run)[0] for run in runs] == [0, 6, 0]
    assert runs[0]["result"]["models"][0]["tuning"] == runs[1]["result"]["models"][0]["tuning"]


def test_the_fits_on_halves_are_reused_too(api):
    strict = {"models": [BAYES], "cv": {"folds": 2, "repeats": 1}, "compare": {"test": "half_sample_t"}}

    first, second = (api.evaluate(mixed_table(104), "y", **strict, metrics=one) for one in (["f1"], ["brier", "f1"]))

    assert reused(second) == (42, 42) and score(first) == score(second, "f1")


def test_models_of_two_evaluations_compare_as_they_would_in_one(both):
    table = mixed_table(105)
    forest, bayes = (both.evaluate(table, "y", **BASE | {"models": [one]}) for one in (FOREST, BAYES))
    (together,) = both.evaluate(table, "y", **BASE | {"models": [FOREST, BAYES]}, metrics=["brier"])["result"][
        "comparisons"
    ]

    def compare(other):
        sides = {
            "a": {"evaluation_id": forest["id"], "model": "forest"},
            "b": {"evaluation_id": other["id"], "model": "bayes"},
        }
        return both.post("/v1/comparisons", json=sides | {"metric": "brier"})

    stored = ok(compare(bayes), 201)
    assert all(stored[name] == together[name] for name in ("difference", "interval", "p_value", "verdict"))
    assert ok(both.get(f"/v1/comparisons/{stored['id']}")) == stored
    assert ok(both.get("/v1/comparisons", params={"evaluation_id": bayes["id"]}))["data"] == [stored]
    for data, change in [
        (table, {"cv": BASE["cv"] | {"seed": 1}}),
        (table.assign(y=table.y.to_numpy()[::-1]), {}),
        (table, {"positive_label": "no"}),
    ]:
        other = both.evaluate(data, "y", **BASE | {"models": [BAYES]} | change)
        assert refused(compare(other), 409)["code"] == "plans_differ"


def test_reruns_under_other_seeds_are_listed_and_pooled(both):
    def run(seed):
        return both.evaluate(mixed_table(106), "y", models=[FOREST, BAYES], cv={"repeats": 1, "seed": seed})

    first, again, second, third = run(1), run(1), run(2), run(3)

    assert not findings(first, "other_seeds") and not findings(again, "other_seeds")
    evidence, runs = findings(third, "other_seeds")[0]["evidence"], (first, second, third)
    assert sorted(one["seed"] for one in evidence["runs"]) == [1, 2]
    gaps = np.concatenate(
        [np.subtract(both.scores(one, model="forest"), both.scores(one, model="bayes")) for one in runs]
    )
    leads = gaps.reshape(3, 5).mean(axis=1) * np.sign(gaps[10:].mean())
    assert evidence["place"] == 1 + (leads > leads[2]).sum()
    reach = 2.144786688 * np.sqrt(gaps.var(ddof=1) * (1 / 15 + 1 / 4))
    assert evidence["comparisons"][0]["interval"] == pytest.approx([gaps.mean() - reach, gaps.mean() + reach])


def test_many_challengers_are_counted_and_ranked_with_their_ties(both):
    dataset = both.upload(mixed_table(107, rows=300))
    challengers = [model("LogisticRegression", f"C={c}", C=c) for c in (1, 0.1)]
    challengers += [model("LogisticRegression", "twin", C=1, max_iter=500), model("DummyClassifier", "guess"), BAYES]

    runs = [both.evaluate(dataset, "y", models=[one], cv={"repeats": 2}) for one in [challengers[0], *challengers]]
    both.evaluate(dataset, "y", models=[BAYES], cv={"repeats": 1})

    assert [bool(findings(run, "many_challengers")) for run in runs] == [False] * 5 + [True]
    evidence = findings(runs[-1], "many_challengers")[0]["evidence"]
    assert evidence["models"] == 5 and 0 < evidence["expected_inflation"] < 0.05
    boards = {one["fingerprint"]: one for one in both.everything(f"/v1/datasets/{dataset['id']}/leaderboard", limit=1)}
    entries = {entry["model"]: entry for entry in boards[runs[0]["plan"]["fingerprint"]]["entries"]}
    assert len(boards) == 2 and len(entries) == 5
    assert entries["C=1"]["rank"] == entries["twin"]["rank"] and entries["C=1"]["runs"] == 2
    assert (entries["guess"]["rank"], entries["guess"]["tied_with_best"], entries["C=0.1"]["tied_with_best"]) == (
        5,
        False,
        True,
    )


def test_repeats_that_until_added_are_reused_and_a_role_may_be_spelled_as_a_list(api):
    table = mixed_table(108).assign(g=np.arange(120) // 3)
    request = {"models": [BAYES], "cv": {"folds": 2, "until": {"margin": 1e-9, "max_repeats": 13}}}

    first, second = (api.evaluate(table, "y", group=group, **request) for group in ("g", ["g"]))

    assert reused(second) == (26, 26) and first["plan"] == second["plan"]
