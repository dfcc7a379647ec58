"""The pieces from which each metric writes its formula for the exported script, in scikit-learn's terms.

In a formula, `y` is the truth, `out` is what the model said and `w` holds the weights. Other names, such as POSITIVE,
are defined by the script. A metric's argument stands in braces.
"""

PREDICTIONS = "y, out.prediction"
PROBABILITIES = "y, probabilities(out), labels=range(len(LABELS))"
RANKING = "y == POSITIVE, ranking(out)"

TARGET_VARIES = "len(set(y)) > 1"
ALL_CLASSES_OCCUR = "len(set(y)) == len(LABELS)"


def call(function: str, arguments: str = PREDICTIONS, *, only_if: str | None = None) -> str:
    """Write a call to a function of `sklearn.metrics`.

    Unless `only_if` holds, the formula gives NaN. That is for where the service gives null, and scikit-learn would
    give a stand-in such as 0.
    """
    formula = f"metrics.{function}({arguments}, sample_weight=w)"
    if only_if is None:
        return formula
    return f"{formula} if {only_if} else np.nan"
