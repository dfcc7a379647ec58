"""What `row_t` does about skewed losses and small counts, and the finding for a loss that a few rows carry."""

import numpy as np
import pandas as pd
import pytest

from tests.support import offline
from tests.support.api import findings, model, score

NOISE = np.random.default_rng(0).normal(size=(2, 200))
LINE = pd.DataFrame({"x": NOISE[0], "shop": np.arange(200) // 5, "y": NOISE[0] + NOISE[1]})
OUTLIERS = LINE.assign(y=LINE.y + 12 * LINE.index.isin([3, 50, 120]))
RIDGE = {"features": ["x"], "models": [model("Ridge")], "cv": {"repeats": 2}}
ROW_T = {"compare": {"test": "row_t"}}


@pytest.mark.parametrize(("metric", "long_side"), [("mse", 1), ("r2", 0)])
def test_the_interval_reaches_further_toward_a_worse_score(metric, long_side):
    summary = score(offline.evaluate(OUTLIERS, metrics=[metric], **RIDGE, **ROW_T))

    reaches = np.abs(np.subtract(summary["interval"], summary["mean"]))
    assert reaches[long_side] > 1.3 * reaches[1 - long_side]


def test_a_rare_class_that_is_always_found_still_gets_a_wide_interval():
    is_rare = np.arange(200) < 10
    table = pd.DataFrame({"x": NOISE[0] + 20 * is_rare, "y": is_rare.astype(int)})
    request = {"models": [model("GaussianNB")], "metrics": ["recall"], "cv": {"repeats": 2}}

    summary = score(offline.evaluate(table, **request, **ROW_T))

    # Wilson's interval for 10 of 10 starts at 0.722.
    assert summary["mean"] == 1
    assert summary["interval"] == pytest.approx([0.722, 1], abs=0.01)


def test_a_loss_that_three_rows_carry_is_named_with_a_sturdier_metric():
    (finding,) = findings(offline.evaluate(OUTLIERS, metrics=["rmse"], **RIDGE), "heavy_tail")

    assert sorted(finding["evidence"]["rows"]) == [3, 50, 120]
    assert finding["evidence"]["sturdier_metric"] == "mae"
    assert not findings(offline.evaluate(LINE, metrics=["rmse"], **RIDGE), "heavy_tail")


def test_one_group_can_carry_a_loss_that_no_row_does():
    table = LINE.assign(shop=np.arange(200) // 10)
    table["y"] += 4 * (table.shop == 7)

    (finding,) = findings(offline.evaluate(table, metrics=["mse"], group="shop", **RIDGE), "heavy_tail")

    assert finding["evidence"]["rows"][0] == 70
    assert not findings(offline.evaluate(table, metrics=["mse"], **RIDGE), "heavy_tail")
