"""A finding's `change`, and the client's method that runs it."""

import numpy as np
import pandas as pd
import pytest

from foldwise_client.errors import FoldwiseError
from foldwise_client.merge_patch import patched
from tests.support import offline
from tests.support.api import findings, model

NOISE = np.random.default_rng(0).normal(size=(3, 120))
TABLE = pd.DataFrame({"x": NOISE[0], "z": NOISE[1], "y": np.where(NOISE[0] + NOISE[2] > 0, "b", "a")})
QUICK = {"folds": 2, "repeats": 1}


@pytest.mark.parametrize(
    ("document", "patch", "expected"),
    [
        ({"a": 1, "b": 2}, {"a": None}, {"b": 2}),
        ({"a": {"b": 1, "c": 2}}, {"a": {"b": 3}}, {"a": {"b": 3, "c": 2}}),
        ({"a": None}, {"a": {"b": {}, "c": None}}, {"a": {"b": {}}}),
        ({"a": [{"b": 1}]}, {"a": [{"c": None}]}, {"a": [{"c": None}]}),
    ],
)
def test_a_patch_merges_objects_and_replaces_lists(document, patch, expected):
    assert patched(document, patch) == expected


def test_a_rerun_drops_the_leak_and_still_says_what_was_guessed(client):
    table = TABLE.assign(refund=(TABLE.y == "b") * 30)
    leaky = client.evaluate(table, "y", models=[model("GaussianNB")], metrics=["f1"], cv=QUICK)

    honest = client.rerun(leaky, "possible_leak")

    codes = [finding.code for finding in honest.result.findings]
    assert honest.request["features"] == ["x", "z"]
    assert "possible_leak" not in codes and "positive_label_guessed" in codes
    with pytest.raises(FoldwiseError, match="no finding"):
        client.rerun(honest, "possible_leak")
    with pytest.raises(FoldwiseError, match="no change"):
        client.rerun(honest, honest.result.findings[0].model_copy(update={"change": None}))


def test_a_change_gives_the_same_from_the_request_as_sent_and_as_echoed():
    dataset = offline.upload(TABLE.assign(patient=np.arange(120) % 30))
    sent = {"target": "y", "models": [model("GaussianNB")], "metrics": ["accuracy"], "cv": {"scheme": "leave_one_out"}}
    preview = offline.preview(dataset, **sent)
    [finding] = findings(preview, "possible_group")

    from_sent = offline.preview(dataset, **patched(sent, finding["change"]))
    from_echo = offline.preview(dataset, **patched(preview["request"], finding["change"]))

    assert from_sent["request"] == from_echo["request"]
    assert (from_echo["request"]["features"], from_echo["plan"]["folds"]) == (["x", "z"], 30)


def test_a_finding_about_several_models_changes_them_all_and_no_other():
    models = [model("SVC", degree=2), model("GaussianNB"), model("SVC", "other", degree=4)]

    [finding] = findings(offline.preview(TABLE, models=models), "parameter_ignored")

    kernels = [entry.get("params", {}).get("kernel") for entry in finding["change"]["models"]]
    assert kernels == ["poly", None, "poly"]
