"""Scorers for the entry point `foldwise.metrics`, sound and broken, and a way to install them."""

import shutil

import numpy as np
from sklearn.metrics import d2_absolute_error_score, f1_score, make_scorer, roc_auc_score


def missed_share(y, predicted):
    """It takes no weights."""
    return np.mean((y == 1) & (predicted == 0))


def only_on_few_rows(y, predicted):
    if len(y) > 60:
        raise SystemExit(1)
    return 0.0


partial_auc = make_scorer(roc_auc_score, response_method=("decision_function", "predict_proba"), max_fpr=0.3)
d2_absolute = make_scorer(d2_absolute_error_score)
our_f1 = make_scorer(f1_score)
misses = make_scorer(missed_share, greater_is_better=False)
fragile = make_scorer(only_on_few_rows)

ENTRIES = {
    **{name: f"operator_scorers:{name}" for name in ("partial_auc", "d2_absolute", "our_f1", "misses", "fragile")},
    "accuracy": "operator_scorers:misses",
    "not_a_scorer": "operator_scorers:missed_share",
    "not_there": "no_such_module:scorer",
}


def install(folder, version="1"):
    """Make a package in this folder, which must then be put on the path."""
    info = folder / "operator_scorers-1.dist-info"
    info.mkdir(exist_ok=True)
    shutil.copy(__file__, folder)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: operator_scorers\nVersion: {version}\n")
    lines = [f"{name} = {value}" for name, value in ENTRIES.items()]
    (info / "entry_points.txt").write_text("\n".join(["[foldwise.metrics]", *lines]))
