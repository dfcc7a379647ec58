"""Each finding or refusal whose remedy names a field: do as it says, and the complaint goes away."""

import re
from ast import literal_eval

import numpy as np
import pandas as pd
import pytest

from foldwise.operations.catalog import build_catalog
from foldwise_client.schemas.limits import Limits
from tests.core.reading.saving import as_csv, as_parquet, as_xlsx, one_column
from tests.support.api import findings, model, refused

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


def upload(api, content, options):
    reply = api.post("/v1/datasets", content=content, params=options)
    return reply.json()["findings"] if reply.is_success else [refused(reply)]


@pytest.mark.parametrize("code", FILES)
def test_the_remedy_for_a_file_works(api, code):
    content, given = FILES[code]
    remedy = next(one["remedy"] for one in upload(api, content, {}) if one["code"] == code)
    spelled = dict(re.findall(r"(\w+)=(\S*[^\s.,])", remedy)[:1])

    after = api.upload(content.encode() if isinstance(content, str) else content, **spelled | given)

    assert spelled or all(name in remedy for name in given)
    assert code not in [one["code"] for one in after["findings"]]


ROW = np.arange(240)
NOISE = np.random.default_rng(0).normal(size=(4, 240))
CLASSES = pd.DataFrame({"x": NOISE[0], "z": NOISE[3], "y": (NOISE[0] + NOISE[1] > 0).astype(int)})
AMOUNTS = CLASSES.assign(y=NOISE[0] + NOISE[1])
RARE = CLASSES.assign(y=np.where(ROW < 4, 2, CLASSES.y))
DATED = AMOUNTS.assign(day=pd.date_range("2020-01-01", periods=240), hour=ROW % 24)
SUBJECTS = CLASSES.assign(id=[f"{309 + row // 15}_{row % 15 + 1}" for row in ROW], y=ROW // 15 % 3 // 2)
BAYES, LINEAR, RIDGE = model("GaussianNB"), model("LogisticRegression"), model("Ridge")
TREE, NEIGHBOURS = model("DecisionTreeClassifier", max_depth=2), model("KNeighborsClassifier")
PLAIN = {"scheme": "kfold"}
GATE = {"challenger": "GaussianNB", "rules": [{"metric": "accuracy", "require": "better"}]}
TWO = {"models": [BAYES, LINEAR]}

# The code, a table, a request, and the change that its remedy asks for. Each name in the change is in the remedy.
PREVIEWS = [
    (
        "search_could_be_faster",
        CLASSES,
        {"models": [model("RandomForestClassifier") | {"tune": {"grid": {"max_depth": list(range(2, 12))}}}]},
        {"models.0.tune.race": True},
    ),
    ("identifier_column", CLASSES.assign(n=ROW), {}, {"exclude": ["n"]}),
    ("constant_column", CLASSES.assign(c=1), {}, {"exclude": ["c"]}),
    ("nearly_empty_column", CLASSES.assign(c=CLASSES.x[:9]), {}, {"exclude": ["c"]}),
    ("many_levels", CLASSES.assign(c=[f"l{row % 60}" for row in ROW]), {}, {"exclude": ["c"]}),
    ("possible_leak", AMOUNTS.assign(w=NOISE[2], y=AMOUNTS.x + AMOUNTS.z), {}, {"exclude": ["x", "z"]}),
    ("possible_group", CLASSES.assign(patient=ROW % 40), {}, {"group": "patient"}),
    ("possible_group", SUBJECTS, {"exclude": ["id"]}, {"group": "id", "group_pattern": "^[^-_./: ]+"}),
    ("possible_time_order", DATED, {}, {"time": "day"}),
    ("possible_time_order", DATED[::-1], {"cv": {"scheme": "time_series"}}, {"time": "day"}),
    ("possible_time_order", AMOUNTS.assign(y=NOISE[2].cumsum()), {}, {"cv.scheme": "time_series"}),
    ("time_not_a_feature", DATED, {"time": ["day", "hour"]}, {"features": ["x", "hour"]}),
    ("duplicate_rows", pd.concat([CLASSES, CLASSES[:9]]).assign(z=np.nan), {}, {"group_duplicates": True}),
    (
        "duplicate_rows",
        pd.concat([CLASSES, CLASSES[:9]]).assign(g=np.arange(249) // 7),
        {"group": "g"},
        {"group_duplicates": True},
    ),
    (
        "positive_label_guessed",
        CLASSES.assign(y=CLASSES.y.map(["a", "b"].__getitem__)),
        {"metrics": ["f1"]},
        {"positive_label": "a"},
    ),
    ("codes_as_numbers", CLASSES.assign(y=ROW % 12 + 1), {}, {"task": "classification"}),
    ("numbers_as_classes", RARE, {}, {"task": "regression"}),
    (
        "tiny_differences",
        CLASSES.assign(x=CLASSES.x * 1e-9),
        {"models": [TREE]},
        {"models.0.preprocessing.scale": "standard"},
    ),
    (
        "parameter_ignored",
        CLASSES,
        {"models": [model("LGBMClassifier", subsample=0.5)]},
        {"models.0.params.subsample_freq": 1},
    ),
    ("text_as_category", CLASSES.assign(note=[f"this is note number {row}" for row in ROW]), {}, {"text": "note"}),
    ("date_feature", DATED, {"models": [RIDGE]}, {"models.0.preprocessing.dates": "parts"}),
    (
        "many_levels",
        CLASSES.assign(c=[f"l{row % 60}" for row in ROW]),
        {"models": [LINEAR]},
        {"models.0.preprocessing.encode": "target"},
    ),
    (
        "inner_splits_ignore_structure",
        CLASSES.assign(g=ROW % 20),
        {"group": "g", "models": [{"pipeline": {"class": "CalibratedClassifierCV"}}]},
        {"models.0.pipeline.params.cv": {"class": "GroupKFold"}},
    ),
    (
        "default_threshold",
        CLASSES.assign(y=ROW % 9 // 8),
        {"models": [BAYES], "metrics": ["f1"]},
        {"models.0.threshold": {"metric": "f1"}},
    ),
    ("rare_class", RARE, {}, {"cv.folds": 4}),
    ("imbalance_not_stratified", RARE, {"cv": PLAIN}, {"cv.scheme": "stratified_kfold"}),
    ("lopsided_folds", CLASSES.sort_values("y"), {"cv": PLAIN | {"shuffle": False}}, {"cv.shuffle": True}),
    ("uneven_folds", CLASSES.assign(g=np.maximum(ROW, 120)), {"group": "g"}, {"cv.folds": 2}),
    ("few_partitions", CLASSES.assign(g=ROW % 8), {"group": "g", "cv": {"folds": 8}}, {"cv.folds": 3}),
    ("single_split", CLASSES, {"cv": {"scheme": "holdout", "repeats": 1}}, {"cv.repeats": 10}),
    ("single_repeat", CLASSES, {"cv": {"repeats": 1}}, {"cv.repeats": 10}),
    ("liberal_test", CLASSES, {"models": [NEIGHBOURS, BAYES]}, {"compare.test": "half_sample_t"}),
    # Refusals.
    ("wrong_task", CLASSES, {"models": [RIDGE]}, {"task": "regression"}),
    ("scheme_leaks", DATED, {"time": "day", "cv": PLAIN}, {"cv.scheme": "time_series"}),
    ("missing_field", CLASSES.assign(part=ROW % 3), {"cv": {"scheme": "predefined"}}, {"cv.column": "part"}),
    ("too_many_folds", CLASSES.assign(g=ROW % 3), {"group": "g"}, {"cv.folds": 3}),
    ("too_few_folds", CLASSES, {"cv": {"folds": 1}}, {"cv.scheme": "holdout"}),
    ("conflicting_fields", CLASSES, {"cv": {"shuffle": False, "repeats": 3}}, {"cv.repeats": None}),
    ("conflicting_fields", SUBJECTS, {"group_pattern": "^[^_]+"}, {"group": "id"}),
    ("not_applicable", AMOUNTS, {"positive_label": "1"}, {"positive_label": None}),
    (
        "not_applicable",
        CLASSES,
        {"models": [LINEAR | {"preprocessing": {"impute": "none"}}]},
        {"models.0.preprocessing.impute": "median"},
    ),
    ("groups_overlap_in_time", DATED, {"time": "day", "group": "hour"}, {"group": None}),
    ("infinite_value", CLASSES.assign(z=np.inf), {}, {"exclude": ["z"]}),
    ("weights_not_supported", CLASSES.assign(w=1), {"weight": "w", "models": [NEIGHBOURS]}, {"weight": None}),
    ("invalid_rule", CLASSES, TWO | {"gate": GATE}, {"gate.champion": "LogisticRegression"}),
    ("test_not_valid", CLASSES, {"compare": {"test": "mcnemar"}}, {"compare.test": "corrected_t"}),
    ("metric_not_suited", RARE, {"metrics": ["f1"]}, {"metrics": ["f1_macro"]}),
]
CLOSE = {"models": [LINEAR, model("LogisticRegression", C=0.1)], "metrics": ["log_loss"]}
RESULTS = [
    (
        "undefined_scores",
        AMOUNTS.assign(y=AMOUNTS.y.round(1)),
        {"models": [RIDGE], "metrics": ["mape"]},
        {"metrics": ["mae"]},
    ),
    ("undefined_scores", CLASSES.assign(y=ROW // 237), {"models": [BAYES]}, {"cv.folds": 3}),
    ("not_converged", CLASSES, {"models": [model("LogisticRegression", max_iter=1)]}, {"models.0.params.max_iter": 99}),
    ("winner_inflated", CLASSES, CLOSE | {"metrics": ["accuracy"]}, {"analyses.selection_bias": {"bootstraps": 10}}),
    (
        "margin_not_reached",
        CLASSES,
        {"models": [BAYES], "cv": {"until": {"margin": 0.004, "max_repeats": 2}}},
        {"cv.until.max_repeats": 100},
    ),
    (
        "baseline_failed",
        CLASSES,
        {"models": [model("KNeighborsClassifier", "far", n_neighbors=999), BAYES], "compare": {"baseline": "far"}},
        {"compare.baseline": "GaussianNB"},
    ),
    (
        "sharper_test",
        CLASSES,
        {"models": [model(f"{kind}Classifier", n_estimators=5) for kind in ("RandomForest", "ExtraTrees")]},
        {"compare.test": "row_t"},
    ),
]
# Their remedies name no field to set: they say what to read, or what to check or change in the table.
NO_FIELD = {
    *("class_absent_from_training", "few_datasets", "few_groups", "five_by_two"),
    *(
        "gap_inside_resolution",
        "heavy_rows",
        "large_swing",
        "leave_one_out_large",
    ),
    *("many_challengers", "margin_reached", "model_failed", "models_left_out", "more_columns_than_rows"),
    *("no_better_than_baseline", "other_seeds", "pooled_differs", "pooled_ranks_biased", "repeated_header_skipped"),
    *("rows_without_target", "segment_reversal", "separators_skipped", "similar_column_names"),
    *("supplied_predictions", "tuning_unstable", "unstable_rows", "weights_skipped"),
    *("small_units", "totals_rows_skipped", "correlated_features", "test_columns_differ"),
    *("test_rows_in_training", "test_score_unexpected", "test_table_reused", "winner_not_fitted"),
    *("test_groups_missing", "test_table_read_differently"),
}
UPLOADED_AGAIN = {
    "extreme_values": CLASSES.assign(z=np.where(ROW == 7, 1.5e9, CLASSES.z)),
    "missing_value_as_class": CLASSES.assign(y=np.array(["no", "yes", "", "NA"])[ROW % 4]),
}


def changed(request, changes):
    request = literal_eval(repr(request))
    for path, value in changes.items():
        *parents, last = path.split(".")
        place = request
        for part in parents:
            place = place[int(part)] if part.isdigit() else place.setdefault(part, {})
        place[last] = value
    return request


def assert_followed(remedy, changes):
    for path, value in changes.items():
        assert path.split(".")[-1] in remedy.lower() or (value[0] if isinstance(value, list) else value) in remedy
        assert path != "group_pattern" or value in remedy


@pytest.mark.parametrize(("code", "table", "asked", "changes"), PREVIEWS, ids=[case[0] for case in PREVIEWS])
def test_the_remedy_for_a_request_works(api, code, table, asked, changes):
    reply = api.post("/v1/evaluations/preview", json={"dataset_id": api.upload(table)["id"], "target": "y", **asked})
    [complaint] = findings(reply.json(), code) if reply.is_success else [refused(reply)]

    assert complaint["code"] == code
    assert_followed(complaint["remedy"], changes)
    assert not findings(api.preview(table, "y", **changed(asked, changes)), code)


@pytest.mark.parametrize(("code", "table", "asked", "changes"), RESULTS, ids=[case[0] for case in RESULTS])
def test_the_remedy_for_a_result_works(api, code, table, asked, changes):
    [complaint] = findings(api.evaluate(table, "y", **asked), code)

    assert_followed(complaint["remedy"], changes)
    assert not findings(api.evaluate(table, "y", **changed(asked, changes)), code)


@pytest.mark.parametrize("code", UPLOADED_AGAIN)
def test_the_remedy_of_uploading_again_works(api, code):
    content = UPLOADED_AGAIN[code].to_parquet()
    [complaint] = findings(api.preview(content, "y"), code)

    again = api.upload(content, missing_values=complaint["remedy"].partition("missing_values=")[2].removesuffix("."))

    assert not findings(api.preview(again, "y"), code)


def test_an_undefined_metric_points_to_pooled_only_where_that_is_defined(api):
    remedies = [findings(api.evaluate(table, "y", **asked), code)[0]["remedy"] for code, table, asked, _ in RESULTS[:2]]

    assert ["pooled" in remedy for remedy in remedies] == [False, True]


def test_every_finding_is_followed_above_or_names_no_field():
    followed = {*FILES, *UPLOADED_AGAIN, *(case[0] for case in PREVIEWS + RESULTS)}

    assert {one.code for one in build_catalog(Limits()).findings} - followed == NO_FIELD
