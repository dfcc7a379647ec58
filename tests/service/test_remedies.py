"""Every remedy is followed on the request that got it. The changed request is accepted, and the complaint goes away.

To add a finding, add a `Case` to BEFORE_FITS or AFTER_FITS, or a file to FILES. A finding's `change` is followed
wherever it has one. Any further "set FIELD to VALUE" is followed by its own words (see `tests/support/remedies.py`).
For any other remedy, the case says what to do.
"""

import re
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pytest

from foldwise.core.experiment.history import History, Rerun
from foldwise.core.inference.rankings import rank_models
from foldwise.core.inference.significance import TESTS
from foldwise.core.planning.resolve.evaluation import resolve
from foldwise.core.scoring.catalog import METRICS
from foldwise.core.splitting.schemes import SCHEMES
from foldwise.core.tasks.outputs import Outputs
from foldwise.operations.catalog import build_catalog
from foldwise_client.errors import FoldwiseError
from foldwise_client.schemas.limits import Limits
from foldwise_client.schemas.requests import Analyses, EvaluationRequest
from tests.core.reading.saving import as_csv, as_parquet, as_xlsx, one_column
from tests.support import offline
from tests.support.api import findings, model, ok
from tests.support.remedies import changed, ways_to_follow, with_change_of
from tests.support.survival import patients

BODY = "".join(f"{n * 7 % 31},{n % 3}.5,x\n" for n in range(30))
TABLE = "a,b,c\n" + BODY
# A file, and the values to give to the options that its remedy names without one.
FILES = {
    "ambiguous_date_order": (one_column("01/02/24", "03/04/24"), {}),
    "ambiguous_decimal": (one_column("12", "1,197"), {}),
    "ambiguous_encoding": ("a,b\n1,Привет\n".encode("cp1251"), {"encoding": "cp1251"}),
    "ambiguous_header": ("0,1,2\n" + BODY.replace("x", "4"), {}),
    "column_renamed": ("a,a,b\n" + BODY, {"skip_rows": 1}),
    "digits_read_as_category": (one_column("007", "120"), {}),
    "footer_skipped": (TABLE + "9,9,Total\n", {"skip_totals": False}),
    "index_column_dropped": (",a\n0,5\n1,7\n2,4\n", {}),
    "labels_merged": (one_column("AA", "Aa"), {}),
    "marker_read_as_gap": (one_column("1", "-"), {}),
    "mixed_column": (one_column(*map(str, range(9)), "soon"), {}),
    "no_header": (BODY, {}),
    "other_sheets": (as_xlsx(A=[["a"], [1]], B=[["b"], [2]]), {"sheet": "B"}),
    "possible_index_column": ("".join(f"{n + 1},{n * 7 % 5}\n" for n in range(20)), {}),
    "possible_missing_value": (TABLE + "-999,1,x\n", {}),
    "possible_totals_row": (TABLE + "9,9,Subtotal\n", {}),
    "similar_labels": (as_parquet({"x": ["AA", "Aa"]}), {}),
    "spellings_merged": (one_column("250.1", "250.10"), {}),
    "symbol_removed": (one_column("$1", "$2"), {}),
    "title_skipped": ("Sales\n" + TABLE, {"skip_rows": 1}),
    "units_row_skipped": ("a,b,c\n(kg),(m),(name)\n" + BODY, {}),
    "year_in_future": (one_column("03/15/60", "07/22/85"), {}),
    # Refusals.
    "no_delimiter": ("a b\nx y\nz w\n", {}),
    "ragged_row": (TABLE + "Exported on Monday\n", {"skip_footer": 1}),
    "unclosed_quote": ('a,b\n1,"x\n2,y\n', {}),
    "binary_file": (TABLE.encode("utf-16-le"), {"encoding": "utf-16-le"}),
    "no_rows": (as_csv([["a", "b"]]), {"header": False}),
}


ARFF = "@relation r\n@attribute a numeric\n@attribute b numeric\n@data\n1,2\n3,4"
# Their remedies are to edit the file, or to do nothing: a file with its options, and the file as it should be.
EDITED_FILES = {
    "repeated_header_skipped": (TABLE + TABLE, {}, TABLE + BODY),
    "separators_skipped": (TABLE + ";;;\n" + BODY, {}, TABLE + BODY),
    "similar_column_names": ("a,A,c\n" + BODY, {}, TABLE),
    "totals_rows_skipped": (TABLE + "9,9,Subtotal\n" + BODY, {"skip_totals": True}, TABLE + BODY),
    "weights_skipped": (ARFF + ",{2}\n", {}, ARFF),
}


def complaints_about(content, options):
    """The remedies of an upload's findings, or of its refusal, by code."""
    try:
        dataset = offline.upload(content.encode() if isinstance(content, str) else content, **options)
    except FoldwiseError as refusal:
        return {refusal.code: refusal.remedy, "refused": refusal.message}
    return {finding["code"]: finding["remedy"] for finding in dataset["findings"]}


@pytest.mark.parametrize("code", FILES)
def test_the_remedy_for_a_file_works(code):
    content, given = FILES[code]
    remedy = complaints_about(content, {})[code]
    spelled = dict(re.findall(r"(\w+)=(\S*[^\s.,])", remedy)[:1])

    assert spelled or all(name in remedy for name in given)
    assert complaints_about(content, spelled | given).keys().isdisjoint([code, "refused"])


@pytest.mark.parametrize("code", EDITED_FILES)
def test_the_remedy_of_editing_a_file_works(code):
    content, options, edited = EDITED_FILES[code]

    assert complaints_about(content, options)[code]
    assert complaints_about(edited, options).keys().isdisjoint([code, "refused"])


@dataclass(frozen=True)
class Case:
    """A request that gets a finding or a refusal. Its target is `y`."""

    code: str
    table: pd.DataFrame
    request: dict = field(default_factory=dict)
    then: dict | None = None
    """The change that the remedy describes without spelling it out. The remedy must name each field or value."""
    new_table: pd.DataFrame | None = None
    """The table as the remedy would have it."""
    stays: bool = False
    """The remedy only eases the fault, so the finding may stay."""
    only_to_read: bool = False
    """The remedy says what to read or check, and names no option."""
    test_table: pd.DataFrame | None = None
    new_test_table: pd.DataFrame | None = None

    @property
    def is_spelled_out(self):
        return not self.only_to_read and self.then is None and self.new_table is None


ROW = np.arange(240)
NOISE = np.random.default_rng(0).normal(size=(4, 240))
CLASSES = pd.DataFrame({"x": NOISE[0], "z": NOISE[3], "y": (NOISE[0] + NOISE[1] > 0).astype(int)})
AMOUNTS = CLASSES.assign(y=NOISE[0] + NOISE[1])
PATIENTS = patients(240)
# Most of the test rows are censored at 3.
IS_CUT_SHORT = (ROW >= 120) & (ROW % 5 > 0) & (PATIENTS.y > 3)
ENROLLED_LATE = PATIENTS.assign(
    y=PATIENTS.y.mask(IS_CUT_SHORT, 3),
    event=PATIENTS.event.mask(IS_CUT_SHORT, 0),
    part=np.where(ROW < 120, "train", "test"),
)
BY_ENROLMENT = {"event": "event", "models": [model("KaplanMeier")], "cv": {"scheme": "predefined", "column": "part"}}
RARE = CLASSES.assign(y=np.where(ROW < 4, 2, CLASSES.y))
DATED = AMOUNTS.assign(day=pd.date_range("2020-01-01", periods=240), hour=ROW % 24)
WIDENING = AMOUNTS.assign(day=ROW, y=NOISE[0] + NOISE[1] * 1.02**ROW)
GROWING = pd.DataFrame({"x": np.linspace(0, 4, 1200)}).assign(y=lambda rows: 100 * np.exp(rows.x + np.sin(rows.index)))
RIDGE_WITH_INTERVAL = model("Ridge") | {"prediction_interval": {"coverage": 0.9}}
SUBJECTS = CLASSES.assign(id=[f"{309 + row // 15}_{row % 15 + 1}" for row in ROW], y=ROW // 15 % 3 // 2)
COPIES = pd.concat([CLASSES, CLASSES[:9]])
MANY_LEVELS = CLASSES.assign(c=[f"l{row % 60}" for row in ROW])
LARGE = pd.DataFrame({"x": np.sin(np.arange(1200)), "y": np.cos(np.arange(1200) ** 2)})
WIDE = pd.DataFrame(np.random.default_rng(1).normal(size=(40, 21))).add_prefix("c").rename(columns={"c0": "y"})
PLANTED = np.isin(ROW, [3, 50, 120])
UNSEEN = AMOUNTS.assign(x=NOISE[2], y=NOISE[2] + NOISE[1])
MONTHLY = AMOUNTS.assign(month=pd.period_range("2000-01", periods=240, freq="M").astype(str))
KINDS = np.array(["p", "q"])[ROW % 2]

BAYES = model("GaussianNB")
LINEAR = model("LogisticRegression")
RIDGE = model("Ridge")
TREE = model("DecisionTreeClassifier", max_depth=2)
NEIGHBOURS = model("KNeighborsClassifier")
TOO_MANY_NEIGHBOURS = model("KNeighborsClassifier", "far", n_neighbors=999)
FOREST_SEARCH = model("RandomForestClassifier") | {"tune": {"grid": {"max_depth": list(range(2, 12))}}}
WEIGHS_CLASS_ONE = {"models": [model("XGBClassifier", n_estimators=2, scale_pos_weight=3) | {"as_written": True}]}
PLAIN = {"scheme": "kfold"}
ONE_HOLDOUT = {"scheme": "holdout", "repeats": 1}
TWO = {"models": [BAYES, LINEAR]}
CLOSE = {"models": [BAYES, model("GaussianNB", "simpler") | {"features": ["x"]}], "metrics": ["accuracy"]}
ONE_RIDGE = {"models": [RIDGE], "metrics": ["mse"]}
FINAL = ONE_RIDGE | {"analyses": {"final_fit": {}}}
ON_LAGS = {"time": "day", "cv": {"horizon": 7}, "models": [RIDGE | {"lags": {"steps": [1, 7]}}]}
YEARLY = model("SeasonalNaive", season_length=365)
NUMBERED_WITH_BLANKS = DATED.assign(day=ROW, y=DATED.y.where(ROW % 7 > 0))
LONG = pd.DataFrame({"name": KINDS, "item": ROW // 2, "y": CLASSES.y})
SCORES = {"task": "scores", "model_column": "name", "key": "item", "models": None}
PREDICTED = CLASSES.assign(p=1 / (1 + np.exp(-CLASSES.x)))
FROM_COLUMNS = {"models": [{"name": "new", "columns": {"probability": "p"}}], "cv": {"scheme": "test_set"}}


def gate(metric="accuracy", require="better", champion="LogisticRegression", **options):
    rule = {"metric": metric, "require": require, **options}
    return TWO | {"gate": {"challenger": "GaussianNB", "champion": champion, "rules": [rule]}}


BEFORE_FITS = [
    Case("chosen_by_auto", CLASSES, {"auto": {"seconds": 2}}, then={"auto": {"seconds": 3}}, stays=True),
    # Columns
    Case("identifier_column", CLASSES.assign(n=ROW)),
    Case("constant_column", CLASSES.assign(c=1)),
    Case("nearly_empty_column", CLASSES.assign(c=CLASSES.x[:9])),
    Case("many_levels", MANY_LEVELS, {"models": [LINEAR]}),
    Case("date_feature", DATED, {"models": [RIDGE]}),
    Case("text_as_category", CLASSES.assign(note=[f"this is note number {row}" for row in ROW])),
    Case("tiny_differences", CLASSES.assign(x=CLASSES.x * 1e-9), {"models": [TREE]}),
    Case("more_columns_than_rows", WIDE[:20], only_to_read=True),
    Case("possible_leak", AMOUNTS.assign(w=NOISE[2], y=AMOUNTS.x + AMOUNTS.z)),
    Case("possible_leak", AMOUNTS[["x"]].assign(y=AMOUNTS.x * 2), new_table=AMOUNTS),
    # The target
    Case("rows_without_target", AMOUNTS.assign(y=AMOUNTS.y[1:]), only_to_read=True),
    Case("small_units", AMOUNTS.assign(y=AMOUNTS.y / 1e6), new_table=AMOUNTS),
    Case("small_units", AMOUNTS.assign(t=1e6), {"exposure": "t"}, new_table=AMOUNTS.assign(t=1)),
    Case("small_units", AMOUNTS.assign(t=1e-3), {"exposure": "t"}, new_table=AMOUNTS.assign(t=1)),
    Case("rows_without_exposure", AMOUNTS.assign(t=ROW), {"exposure": "t"}, new_table=AMOUNTS.assign(t=ROW)[1:]),
    Case(
        "cost_reveals_target",
        CLASSES.assign(loss=CLASSES.y * ROW),
        {
            "models": [BAYES | {"threshold": {"metric": "cost"}}],
            "costs": {"false_negative": {"column": "loss"}, "false_positive": 9},
            "exclude": ["loss"],
        },
        new_table=CLASSES.assign(loss=ROW),
    ),
    Case(
        "label_order_assumed",
        CLASSES.assign(y=np.array(["low", "medium", "high"])[ROW % 3]),
        {"metrics": ["quadratic_kappa"]},
        new_table=CLASSES.assign(y=ROW % 3),
    ),
    Case("positive_label_guessed", CLASSES.assign(y=np.where(CLASSES.y, "b", "a")), {"metrics": ["f1"]}),
    Case("codes_as_numbers", CLASSES.assign(y=ROW % 12 + 1), {"models": None}),
    Case("numbers_as_classes", RARE, {"models": None}),
    Case("censored_target", PATIENTS.assign(days=PATIENTS.y, y=NOISE[0]), {"target": "days"}),
    Case("censoring_differs", ENROLLED_LATE, BY_ENROLMENT, then={"survival_times": [1, 2]}),
    # Predictions that exist already
    Case("positive_label_guessed", PREDICTED.assign(y=np.where(CLASSES.y, "b", "a")), FROM_COLUMNS),
    Case("default_threshold", PREDICTED, FROM_COLUMNS | {"costs": {"false_negative": 5, "false_positive": 1}}),
    Case("missing_items", LONG[3:], SCORES, new_table=LONG),
    Case("blank_scores", LONG.assign(y=LONG.y[2:]), SCORES, new_table=LONG),
    Case("repeated_tries", LONG.assign(item=ROW // 4, part=ROW // 2 % 2), SCORES, then={"key": ["item", "part"]}),
    # Rows that depend on each other
    Case("possible_group", CLASSES.assign(patient=ROW % 40)),
    Case(
        "possible_group",
        AMOUNTS.assign(patient=ROW // 30, y=AMOUNTS.y + 3 * NOISE[2][ROW // 30]),
        {"cv": {"folds": 10}},
    ),
    Case("possible_group", CLASSES.assign(patient=ROW % 40)[["patient", "y"]]),
    Case("possible_group", SUBJECTS, {"exclude": ["id"]}),
    Case(
        "possible_group",
        CLASSES.assign(patient=[f"p{row % 40}" if row else None for row in ROW]),
        only_to_read=True,
    ),
    Case("possible_time_order", DATED),
    Case("possible_time_order", DATED[["day", "y"]], {"cv": {"scheme": "5x2"}}),
    Case("possible_time_order", AMOUNTS.assign(year=2000 + ROW // 48)),
    Case("possible_time_order", DATED[::-1], {"cv": {"scheme": "time_series"}}),
    Case("possible_time_order", AMOUNTS.assign(y=NOISE[2].cumsum())),
    Case("time_not_a_feature", DATED, {"time": ["day", "hour"]}, then={"features": ["x", "day", "hour"]}),
    Case("uneven_timestamps", DATED[ROW % 7 > 0], ON_LAGS),
    Case("uneven_timestamps", DATED.assign(day=ROW)[ROW % 7 > 0], ON_LAGS, new_table=NUMBERED_WITH_BLANKS),
    Case("past_not_used", DATED, ON_LAGS | {"models": [RIDGE]}, then={"lags": {"steps": [1, 2]}}),
    Case("season_too_long", DATED, ON_LAGS | {"models": [YEARLY]}, then={"season_length": 205}),
    Case("short_series", DATED.assign(shop=ROW // 230), ON_LAGS | {"series": "shop"}, new_table=DATED.assign(shop=0)),
    Case("lag_inside_horizon", DATED.assign(before=DATED.y.shift(2)), ON_LAGS),
    Case("duplicate_rows", COPIES.assign(z=np.nan)),
    Case("duplicate_rows", COPIES.assign(g=np.arange(249) // 7), {"group": "g"}),
    # Folds
    Case("rare_class", RARE),
    Case("class_absent_from_training", CLASSES.assign(y=np.where(ROW, CLASSES.y, 2)), new_table=CLASSES),
    Case("imbalance_not_stratified", RARE, {"cv": PLAIN}),
    Case("lopsided_folds", CLASSES.sort_values("y"), {"cv": PLAIN | {"shuffle": False, "repeats": None}}),
    Case("lopsided_folds", AMOUNTS.sort_values("y"), {"cv": ONE_HOLDOUT | {"shuffle": False}}),
    Case("uneven_folds", CLASSES.assign(g=np.maximum(ROW, 120)), {"group": "g"}),
    Case("few_groups", CLASSES.assign(g=ROW % 8), {"group": "g"}, new_table=CLASSES.assign(g=ROW % 10)),
    Case("few_partitions", CLASSES.assign(g=ROW % 8), {"group": "g", "cv": {"folds": 8}}),
    Case("single_split", CLASSES, {"cv": ONE_HOLDOUT}),
    Case("single_split", CLASSES, {"cv": ONE_HOLDOUT, "compare": {"test": "delong"}}),
    Case("single_split", DATED, {"time": "day", "cv": {"folds": 1}}),
    Case("single_repeat", CLASSES, {"cv": {"repeats": 1}}),
    Case("single_repeat", CLASSES, {"cv": {"shuffle": False, "repeats": None}}),
    Case("five_by_two", CLASSES, {"cv": {"scheme": "5x2", "repeats": None}, "compare": {"test": "5x2_t"}}),
    Case("leave_one_out_large", LARGE, {"cv": {"scheme": "leave_one_out", "repeats": None}}),
    # Models
    Case("liberal_test", CLASSES, {"models": [NEIGHBOURS, BAYES]}),
    Case("liberal_test", CLASSES.assign(g=ROW % 6), {"models": [NEIGHBOURS, BAYES], "group": "g"}, only_to_read=True),
    Case("search_could_be_faster", CLASSES, {"models": [FOREST_SEARCH]}),
    Case("default_threshold", CLASSES.assign(y=ROW % 9 // 8), {"models": [BAYES], "metrics": ["f1"]}),
    Case("parameter_ignored", CLASSES, {"models": [model("LGBMClassifier", subsample=0.5)]}),
    Case(
        "inner_splits_ignore_structure",
        CLASSES.assign(g=ROW % 20),
        {"group": "g", "models": [{"pipeline": {"class": "CalibratedClassifierCV"}}]},
        then={"pipeline.params.cv": {"class": "GroupKFold"}},
    ),
    Case(
        "default_preprocessing",
        CLASSES,
        {"models": [LINEAR | {"as_written": True}]},
        then={"models": [{"pipeline": {"class": "Pipeline", "params": {"steps": [["m", {"class": "SVC"}]]}}}]},
    ),
    Case("acts_on_other_label", CLASSES, WEIGHS_CLASS_ONE | {"positive_label": "0"}),
    Case("periods_as_category", MONTHLY, {"models": [RIDGE]}),
]

AFTER_FITS = [
    # Scores
    Case("undefined_scores", AMOUNTS.assign(y=AMOUNTS.y.round(1)), {"metrics": ["mape"]}, then={"metrics": ["mae"]}),
    Case("undefined_scores", CLASSES.assign(y=ROW // 237)),
    Case("pooled_ranks_biased", CLASSES[:40]),
    Case(
        "pooled_differs",
        AMOUNTS.assign(y=AMOUNTS.y + 15 * PLANTED),
        {"metrics": ["rmse"], "cv": {"folds": 20}},
        only_to_read=True,
    ),
    Case("no_better_than_baseline", AMOUNTS[["z", "y"]], new_table=AMOUNTS),
    Case("heavy_tail", AMOUNTS.assign(y=AMOUNTS.y + 12 * PLANTED), ONE_RIDGE | {"metrics": ["mse"]}),
    Case("heavy_tail", AMOUNTS.assign(y=AMOUNTS.y + 500 * PLANTED), ONE_RIDGE | {"metrics": ["mae"]}),
    Case("errors_in_groups", LONG.assign(speaker=ROW // 12, y=ROW // 12 % 2), SCORES | {"cv": {"scheme": "test_set"}}),
    Case("heavy_rows", AMOUNTS.assign(y=AMOUNTS.y + 15 * PLANTED), ONE_RIDGE, new_table=AMOUNTS),
    Case(
        "unstable_rows",
        AMOUNTS.assign(y=AMOUNTS.y + 40 * PLANTED),
        ONE_RIDGE | {"cv": {"repeats": 10}},
        only_to_read=True,
    ),
    Case(
        "large_swing",
        AMOUNTS,
        {"models": [model("DecisionTreeRegressor")], "metrics": ["mse"], "cv": {"repeats": 5}},
        stays=True,
    ),
    Case("swing_unknown", AMOUNTS, {"models": [model("DecisionTreeRegressor", max_depth=6)], "metrics": ["mse"]}),
    Case("margin_reached", CLASSES, {"cv": {"until": {"margin": 0.5, "max_repeats": 3}}}, only_to_read=True),
    Case(
        "margin_not_reached",
        CLASSES,
        {"cv": {"until": {"margin": 0.004, "max_repeats": 2}}},
        then={"cv.until.max_repeats": 100},
    ),
    # Models
    Case("not_converged", CLASSES, {"models": [model("LogisticRegression", max_iter=1)]}, then={"params.max_iter": 99}),
    Case("model_failed", CLASSES, {"models": [TOO_MANY_NEIGHBOURS, BAYES]}, then={"models": [NEIGHBOURS, BAYES]}),
    Case("coverage_too_low", WIDENING, {"time": "day", "models": [RIDGE_WITH_INTERVAL]}, only_to_read=True),
    Case("uneven_coverage", GROWING, {"models": [RIDGE_WITH_INTERVAL]}),
    Case("member_left_out", CLASSES, {"models": [TOO_MANY_NEIGHBOURS, BAYES, TREE, {"ensemble": {}}]}),
    Case(
        "candidates_failed",
        CLASSES,
        {"models": [NEIGHBOURS | {"tune": {"grid": {"n_neighbors": [3, 5, 999]}}}]},
        then={"models": [NEIGHBOURS | {"tune": {"grid": {"n_neighbors": [3, 5]}}}]},
    ),
    Case(
        "baseline_failed",
        CLASSES,
        {"models": [TOO_MANY_NEIGHBOURS, BAYES], "compare": {"baseline": "far"}},
        then={"compare.baseline": "GaussianNB"},
    ),
    Case("supplied_predictions", AMOUNTS, {"models": [RIDGE, {"name": "theirs", "external": True}]}, only_to_read=True),
    Case(
        "tuning_unstable",
        AMOUNTS,
        {"models": [RIDGE | {"tune": {"grid": {"alpha": [*range(1, 9)]}}}]},
        only_to_read=True,
    ),
    # Rankings
    Case("winner_inflated", CLASSES, CLOSE),
    Case("gap_inside_resolution", CLASSES, CLOSE | {"cv": {"repeats": 4}}, stays=True),
    Case(
        "sharper_test",
        CLASSES,
        {"models": [model(f"{kind}Classifier", n_estimators=5) for kind in ("RandomForest", "ExtraTrees")]},
    ),
    Case("other_seeds", CLASSES, {"history": lambda folds: {"reruns": [rerun(folds)]}}, only_to_read=True),
    Case("many_challengers", CLASSES, CLOSE | {"history": lambda folds: {"rivals": [[0.6] * folds] * 4}}, stays=True),
    # Analyses
    Case(
        "segment_reversal",
        CLASSES.assign(south=(ROW < 70) * 1, y=(np.where(ROW < 70, CLASSES.z, CLASSES.x) > 0) * 1),
        {
            "models": [model("GaussianNB", name) | {"features": [name]} for name in "xz"],
            "analyses": {"segments": {"columns": ["south"]}},
        },
        only_to_read=True,
    ),
    Case(
        "site_far_off",
        CLASSES.assign(site=ROW % 4, y=((CLASSES.x > 0) != (ROW % 4 == 0)) * 1),
        {"group": "site", "cv": {"folds": 4}, "analyses": {"heterogeneity": {"column": "site"}}},
        only_to_read=True,
    ),
    Case("sites_in_training", CLASSES.assign(site=ROW % 4), {"analyses": {"heterogeneity": {"column": "site"}}}),
    Case(
        "correlated_features",
        AMOUNTS.assign(twin=AMOUNTS.x + NOISE[2] / 9),
        {"analyses": {"importance": {}}},
        then={"models": [RIDGE, model("Ridge", "without") | {"exclude": ["x", "twin"]}]},
        stays=True,
    ),
    # The final fit
    Case(
        "winner_not_fitted",
        DATED.assign(y=ROW // 3),
        FINAL | {"time": "day", "features": ["x"], "models": [RIDGE, model("SeasonalNaive")]},
        only_to_read=True,
    ),
    Case("future_unknown", DATED, FINAL | ON_LAGS),
    Case("test_rows_in_training", AMOUNTS, FINAL, test_table=AMOUNTS, new_test_table=UNSEEN),
    Case("test_score_unexpected", AMOUNTS, FINAL, test_table=UNSEEN.assign(y=UNSEEN.y + 9), new_test_table=UNSEEN),
    Case(
        "test_table_reused",
        AMOUNTS,
        FINAL | {"history": lambda folds: {"times_tested": 1}},
        test_table=UNSEEN,
        only_to_read=True,
    ),
    Case(
        "test_columns_differ",
        AMOUNTS.assign(kind=KINDS),
        FINAL,
        test_table=UNSEEN.assign(kind="other"),
        new_test_table=UNSEEN.assign(kind=KINDS),
    ),
    Case(
        "test_table_read_differently",
        DATED,
        FINAL,
        test_table=DATED[:2].assign(day=["03/01/2021", "03/10/2021"]),
        new_test_table=DATED[:2].assign(day=["2021-03-01", "2021-03-10"]),
    ),
    Case(
        "test_groups_missing",
        AMOUNTS.assign(g=ROW % 20),
        FINAL | {"group": "g"},
        test_table=UNSEEN,
        new_test_table=UNSEEN.assign(g=ROW % 20),
    ),
]

MONTHS = CLASSES.assign(month=ROW // 80)
REFUSALS = [
    Case("wrong_task", CLASSES, {"models": [RIDGE]}, then={"task": "regression"}),
    Case("scheme_leaks", DATED, {"time": "day", "cv": PLAIN}, then={"cv.scheme": "time_series"}),
    Case("missing_field", CLASSES.assign(part=ROW % 3), {"cv": {"scheme": "predefined"}}, then={"cv.column": "part"}),
    Case("too_many_folds", CLASSES.assign(g=ROW % 3), {"group": "g"}, then={"cv.folds": 3}),
    Case("too_few_folds", CLASSES, {"cv": {"folds": 1}}, then={"cv.scheme": "holdout"}),
    Case("conflicting_fields", CLASSES, {"cv": {"shuffle": False, "repeats": 3}}, then={"cv.repeats": None}),
    Case("conflicting_fields", SUBJECTS, {"group_pattern": "^[^_]+"}, then={"group": "id"}),
    Case("not_applicable", AMOUNTS, {"positive_label": "1"}, then={"positive_label": None}),
    Case(
        "not_applicable",
        CLASSES,
        {"models": [LINEAR | {"preprocessing": {"impute": "none"}}]},
        then={"preprocessing.impute": "median"},
    ),
    Case("not_applicable", CLASSES, TWO | {"cv": {"race": True}, "analyses": {"selection_bias": {}}}),
    Case("not_applicable", AMOUNTS, {"cv": {"repeats": 2}, "analyses": {"steps_ahead": {}}}),
    Case("groups_overlap_in_time", DATED, {"time": "day", "group": "hour"}, then={"group": None}),
    Case("infinite_value", CLASSES.assign(z=np.inf), then={"exclude": ["z"]}),
    Case("weights_not_supported", CLASSES.assign(w=1), {"weight": "w", "models": [NEIGHBOURS]}, then={"weight": None}),
    Case("metric_not_suited", RARE, {"metrics": ["f1"]}, then={"metrics": ["f1_macro"]}),
    Case("invalid_rule", CLASSES, gate(champion=None), then={"gate.champion": "LogisticRegression"}),
    Case("invalid_rule", CLASSES, gate(require="not_worse", margin=0.1) | {"cv": {"scheme": "5x2"}}),
    Case(
        "invalid_rule",
        CLASSES,
        gate(require="not_worse", margin=0.1)
        | {"cv": ONE_HOLDOUT, "metrics": ["accuracy"], "compare": {"test": "mcnemar"}},
    ),
    Case("not_applicable", PREDICTED, FROM_COLUMNS | {"cv": {"scheme": "kfold"}}),
    Case("not_applicable", PREDICTED, FROM_COLUMNS | {"analyses": {"final_fit": {}}}),
    Case("not_applicable", LONG, SCORES | {"analyses": {"importance": {}}}),
    Case("test_not_valid", PREDICTED, FROM_COLUMNS | {"compare": {"test": "corrected_t"}}),
    Case("test_not_valid", CLASSES, {"compare": {"test": "mcnemar"}}),
    Case("test_not_valid", CLASSES, {"compare": {"test": "5x2_f"}, "models": [BAYES, {"name": "a", "external": True}]}),
    Case("test_not_valid", CLASSES.assign(g=ROW % 6), {"compare": {"test": "5x2_f"}, "group": "g"}),
    Case("test_not_valid", CLASSES, gate() | {"cv": ONE_HOLDOUT, "compare": {"test": "corrected_t"}}),
    Case("test_not_valid", CLASSES, {"compare": {"test": "paired_rows"}}),
    Case("test_not_valid", CLASSES[:60], gate("roc_auc") | {"cv": {"scheme": "leave_one_out"}}),
    Case(
        "test_not_valid",
        MONTHS,
        gate()
        | {"time": "month", "cv": {"scheme": "holdout", "test_fraction": 0.3}, "compare": {"test": "corrected_t"}},
    ),
]

# Their remedies give an option for the upload.
UPLOADED_AGAIN = {
    "extreme_values": CLASSES.assign(z=np.where(ROW == 7, 1.5e9, CLASSES.z)),
    "missing_value_as_class": CLASSES.assign(y=np.array(["no", "yes", "", "NA"])[ROW % 4]),
}
# Each has a test of its own below.
OF_RANKINGS = {"few_datasets", "models_left_out"}


@dataclass(frozen=True)
class Setting:
    """Something more that a request may hold, and that rules out some advice."""

    request: dict
    columns: dict = field(default_factory=dict)
    with_fits: bool = True


SETTINGS = {
    "two repeats": Setting({"cv": {"repeats": 2}}),
    "a race": Setting({"cv": {"race": True, "repeats": 2}}),
    "groups": Setting({"group": "site", "cv": {"repeats": 2}}, {"site": lambda frame: np.arange(len(frame)) % 7}),
    "time": Setting({"time": "stamp", "cv": {"repeats": None}}, {"stamp": lambda frame: np.arange(len(frame)) // 4}),
    "5x2": Setting({"cv": {"scheme": "5x2", "repeats": None}}),
    "a key": Setting({"key": "serial"}, {"serial": lambda frame: np.arange(len(frame))}, with_fits=False),
    "given folds": Setting(
        {"cv": {"scheme": "predefined", "column": "part", "repeats": None}},
        {"part": lambda frame: np.arange(len(frame)) * 5 // len(frame)},
        with_fits=False,
    ),
    "a strict test": Setting({"compare": {"test": "half_sample_t"}}, with_fits=False),
    "named features": Setting({"features": lambda frame: list(frame.columns.drop("y"))}, with_fits=False),
    "an external model": Setting({"models": {"name": "outside", "external": True}}, with_fits=False),
    "shared inner folds": Setting(
        {"models": {"tune": {"inner": "shared", "grid": {"preprocessing.scale": ["none"]}}}}, with_fits=False
    ),
}
# What a remedy may name only in a form that this file can follow.
OPTIONS = re.compile(rf"\b({'|'.join([*TESTS, *SCHEMES, *Analyses.model_fields, 'shuffle', 'group_duplicates'])})\b")


def rerun(folds):
    return Rerun(evaluation_id="earlier", seed=1, scores={"GaussianNB": np.linspace(0.7, 0.8, folds).tolist()})


def with_one_quick_model(case):
    """The case's request. Unless it says otherwise, it has one model in place of the default four."""
    is_regression = case.table.y.nunique() > 10
    request = {"models": [RIDGE if is_regression else BAYES]} | case.request
    return {name: value for name, value in request.items() if value is not None}


def in_setting(case, setting):
    """The case with the setting's fields too. Where both give one, the case's stands."""
    request = with_one_quick_model(case)
    for name, value in setting.request.items():
        if name == "models" and "models" in request:
            first, *others = request["models"]
            request["models"] = [first, *others, value] if "name" in value else [value | first, *others]
        elif name in ("cv", "compare"):
            request[name] = value | request.get(name, {})
        elif name != "models":
            request.setdefault(name, value(case.table) if callable(value) else value)
    return replace(
        case, table=case.table.assign(**setting.columns), request=request | {"models": request.get("models")}
    )


def dataset_of(frame):
    """Skip the reader, which would take most of the time here."""
    dataset = offline.Dataset(id="")
    dataset.table = offline.table_of(frame)
    dataset.content = ""
    return dataset


def submit(dataset, request, *, fits, test_table=None):
    """Preview or evaluate the request."""
    request = dict(request)
    history = request.pop("history", None)
    if test_table is not None:
        request = changed(request, {"analyses.final_fit.test_dataset_id": offline.upload(test_table)["id"]})
    if not fits:
        return offline.preview(dataset, **request)

    if history:
        history = History(**history(len(offline.preview(dataset, **request)["folds"])))
    suppliers = {"theirs": lambda experiment: Outputs(np.zeros(experiment.plan.test_sizes.sum()))}
    return offline.evaluate(dataset, status=None, history=history, suppliers=suppliers, **request)


def accept(dataset, request):
    """Resolve the request as a submission does, which raises any refusal."""
    fields = {name: value for name, value in request.items() if name != "history"}
    resolve(dataset.table, EvaluationRequest(dataset_id="", **{"target": "y"} | fields), Limits())


def by_hand(case, remedy, request):
    """The request with the change that the case gives, once the remedy is seen to ask for it."""
    for path, value in case.then.items():
        first_value = value[0] if isinstance(value, list) else value
        assert path.split(".")[-1].removesuffix("s") in remedy.lower() or first_value in remedy
    return changed(request, case.then)


def quickly(case):
    """Two repeats are enough, unless the case needs other folds."""
    cv = case.request.get("cv", {})
    if "time" in case.request or cv.keys() & {"scheme", "repeats", "until"}:
        return case
    return replace(case, request=case.request | {"cv": cv | {"repeats": 2}})


def codes_of(cases):
    return [case.code for case in cases]


@pytest.mark.parametrize(
    ("case", "fits"),
    [(case, False) for case in BEFORE_FITS] + [(quickly(case), True) for case in AFTER_FITS],
    ids=codes_of(BEFORE_FITS + AFTER_FITS),
)
def test_the_remedy_of_a_finding_ends_it(case, fits):
    dataset = dataset_of(case.table) if case.test_table is None else offline.upload(case.table)
    request = with_one_quick_model(case)
    answer = submit(dataset, request, fits=fits, test_table=case.test_table)
    finding = findings(answer, case.code)[0]
    remedy = finding["remedy"]

    requests = ways_to_follow(remedy, request, answer["request"]["cv"])
    if case.then:
        requests.append(by_hand(case, remedy, request))
    if finding["change"]:
        # It stands for the first way that the remedy offers.
        requests[:1] = [with_change_of(finding, answer)]
    assert finding["change"] or not case.is_spelled_out or case.stays or case.new_test_table is not None, remedy
    if case.new_table is not None or case.new_test_table is not None:
        dataset = dataset if case.new_table is None else dataset_of(case.new_table)
        requests = [request]

    assert bool(requests) != case.only_to_read, remedy
    assert not (case.only_to_read and OPTIONS.search(remedy)), remedy
    for followed in requests:
        after = submit(dataset, followed, fits=fits and not case.stays, test_table=case.new_test_table)
        assert case.stays or not findings(after, case.code), remedy


@pytest.mark.parametrize("name", SETTINGS)
def test_no_remedy_leads_to_a_refusal_whatever_else_the_request_holds(name):
    setting = SETTINGS[name]
    cases = [(case, False) for case in BEFORE_FITS]
    if setting.with_fits:
        cases += [(case, True) for case in AFTER_FITS if case.test_table is None]
    cases = [(case, fits) for case, fits in cases if case.is_spelled_out]

    followed_codes = set()
    dead_ends = []
    for plain_case, fits in cases:
        case = in_setting(plain_case, setting)
        dataset = dataset_of(case.table)
        request = with_one_quick_model(case)
        try:
            answer = submit(dataset, request, fits=fits)
        except FoldwiseError:
            # The case and the setting conflict, as a shuffled scheme and `time` do.
            continue

        for finding in findings(answer, case.code):
            remedy = finding["remedy"]
            requests = ways_to_follow(remedy, request, answer["request"]["cv"])
            if finding["change"]:
                requests[:1] = [with_change_of(finding, answer)]
            if not requests and OPTIONS.search(remedy):
                dead_ends.append((remedy, "It names an option without saying how to set it."))
            for followed in requests:
                followed_codes.add(case.code)
                try:
                    accept(dataset, followed)
                except FoldwiseError as refusal:
                    dead_ends.append((remedy, refusal.message))

    assert dead_ends == []
    assert len(followed_codes) >= 10


@pytest.mark.parametrize("case", REFUSALS, ids=codes_of(REFUSALS))
def test_the_remedy_of_a_refusal_gets_the_request_accepted(case):
    dataset = dataset_of(case.table)
    request = with_one_quick_model(case)
    refusal = offline.refusal(dataset, **request)

    requests = [by_hand(case, refusal.remedy, request)] if case.then else ways_to_follow(refusal.remedy, request)

    assert refusal.code == case.code and requests, refusal.remedy
    for followed in requests:
        accept(dataset, followed)


@pytest.mark.parametrize("code", UPLOADED_AGAIN)
def test_the_remedy_of_uploading_again_works(code):
    content = UPLOADED_AGAIN[code].to_parquet()
    [complaint] = findings(offline.preview(content), code)

    markers = complaint["remedy"].partition("missing_values=")[2].removesuffix(".")
    again = offline.upload(content, missing_values=markers)

    assert not findings(offline.preview(again), code)


def test_a_ranking_of_as_many_datasets_as_its_remedy_asks_for_has_enough():
    def remedies(datasets):
        scores = np.tile([0.9, 0.8, 0.7], (datasets, 1))
        return [finding.remedy for finding in rank_models(list("abc"), scores, METRICS["accuracy"], 0.05).findings]

    [remedy] = remedies(3)
    needed = int(re.search(r"\d+", remedy)[0])

    assert (remedies(needed - 1), remedies(needed)) == ([remedy], [])


def test_a_ranking_leaves_out_no_model_once_every_dataset_has_it(api):
    def evaluated(table, *models):
        return api.evaluate(table, "y", models=list(models), cv={"repeats": 1})["id"]

    def codes(*evaluations):
        ranking = ok(api.post("/v1/rankings", json={"evaluation_ids": evaluations}), 200, 201)
        return [finding["code"] for finding in ranking.get("result", ranking)["findings"]]

    whole = evaluated(CLASSES[:120], BAYES, LINEAR, TREE)

    assert "models_left_out" in codes(whole, evaluated(CLASSES[120:], BAYES, LINEAR))
    assert "models_left_out" not in codes(whole, evaluated(CLASSES[120:], BAYES, LINEAR, TREE))


def test_an_undefined_metric_points_to_pooled_only_where_that_is_defined():
    cases = [quickly(case) for case in AFTER_FITS if case.code == "undefined_scores"]

    answers = [offline.evaluate(case.table, **with_one_quick_model(case)) for case in cases]

    assert ["pooled" in findings(answer, "undefined_scores")[0]["remedy"] for answer in answers] == [False, True]


def test_the_remedy_for_strings_that_a_pipeline_lost_keeps_them():
    table = CLASSES.assign(code=(ROW % 3).astype(str))[["code", "y"]]
    steps = [["encode", {"class": "OneHotEncoder"}], ["model", {"class": "LogisticRegression"}]]
    models = [{"pipeline": {"class": "Pipeline", "params": {"steps": steps}}}]

    [finding] = findings(offline.preview(table, typed=True, models=models), "strings_parsed_for_pipeline")
    again = offline.upload(table, typed=True, types=re.search(r"types=(.*)\.$", finding["remedy"])[1])

    assert not findings(offline.preview(again, models=models), "strings_parsed_for_pipeline")


def test_every_finding_has_a_case():
    followed = {*FILES, *EDITED_FILES, *UPLOADED_AGAIN, *OF_RANKINGS, *codes_of(BEFORE_FITS + AFTER_FITS)}
    followed.add("strings_parsed_for_pipeline")

    assert {finding.code for finding in build_catalog(Limits()).findings} - followed == set()
