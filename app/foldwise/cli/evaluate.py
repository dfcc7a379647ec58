"""The flags of `foldwise evaluate`, and the request they spell. Nothing heavy is imported until it runs."""

import argparse
import json
from pathlib import Path
from typing import Any

from foldwise_client.errors import Invalid, quoted

EXIT_CODES = "Exits with 0 on success, 1 when the gate fails, and 2 on an error."
TOP_LEVEL = (
    "target",
    "task",
    "positive_label",
    "features",
    "exclude",
    "text",
    "key",
    "group",
    "group_pattern",
    "group_duplicates",
    "time",
    "weight",
    "metrics",
)
NESTED = {
    "cv": ("scheme", "folds", "repeats", "seed", "shuffle", "horizon", "gap", "end", "race"),
    "compare": ("test", "baseline", "margin"),
}


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "evaluate",
        help="cross-validate models on a table, and print the result",
        description="Uploads a table, cross-validates models on it and prints the result.",
        epilog=EXIT_CODES,
        allow_abbrev=False,
    )
    parser.set_defaults(run=_run)
    parser.add_argument("file", type=Path, metavar="FILE", help="CSV, Parquet, Excel, JSON or ARFF")
    parser.add_argument("--spec", type=Path, metavar="FILE", help="any request fields, as JSON; flags override them")
    parser.add_argument("--url", help="default: FOLDWISE_URL, or else a private service for this call")

    add = parser.add_argument_group("the table").add_argument
    add("--target", metavar="COLUMN", help="what to predict; required unless the spec names it")
    add("--task", choices=("classification", "regression"), help="default: inferred from the target")
    add("--positive-label", metavar="LABEL", help="default: yes, true or 1, or else the later of two labels")
    add("--feature", dest="features", action="append", metavar="COLUMN", help="use only these; may be repeated")
    add("--exclude", action="append", metavar="COLUMN", help="not a feature; may be repeated")
    add("--text", action="append", metavar="COLUMN", help="free text, for TF-IDF features; may be repeated")
    add("--key", action="append", metavar="COLUMN", help="identifies a row, so that versions of a table share folds")
    add("--group", action="append", metavar="COLUMN", help="rows that share its value stay in one fold")
    add("--group-pattern", metavar="REGEX", help="the part of the group column that names the group")
    add("--group-duplicates", action="store_const", const=True, help="rows with equal features stay in one fold")
    add("--time", action="append", metavar="COLUMN", help="train on the past and test on the future")
    add("--weight", metavar="COLUMN", help="sample weights")
    add("--read", action="append", type=_pair, metavar="NAME=VALUE", help="how to read the file, as in decimal=comma")

    add = parser.add_argument_group("models and folds").add_argument
    add("--model", dest="models", action="append", metavar="[NAME=]ESTIMATOR", help="may be repeated")
    add("--metric", dest="metrics", action="append", metavar="METRIC", help="may be repeated; the first one ranks")
    add("--scheme", help="default: stratified_kfold for classes, kfold for numbers, time_series with --time")
    add("--folds", type=int, metavar="K", help="default: 5")
    add("--repeats", type=int, metavar="N", help="default: 10")
    add("--horizon", type=int, metavar="N", help="how many distinct timestamps each forward fold tests")
    add("--gap", type=int, metavar="N", help="how many distinct timestamps to skip beside each test block")
    add("--end", metavar="COLUMN", help="when each row's outcome is known, for purging")
    add("--seed", type=int, metavar="N", help="default: 0")
    add("--no-shuffle", dest="shuffle", action="store_const", const=False, help="one repeat, in table order")
    add("--race", action="store_const", const=True, help="models that can no longer come first get no more folds")
    add("--test", help="the significance test; default: corrected_t")
    add("--baseline", metavar="NAME", help="compare each model with this one only")
    add("--margin", type=float, metavar="DIFFERENCE", help="differences smaller than this do not matter")

    add = parser.add_argument_group("from a score to a decision").add_argument
    add("--cost", action="append", type=_pair, metavar="KIND=COST", help="false_negative=5, and false_positive=1")
    add("--threshold", metavar="VALUE|METRIC", help="for every model: a probability, or a metric to choose one by")
    add("--importance", nargs="?", const="permutation", choices=("permutation", "drop"), help="of each column")
    add("--final-fit", nargs="?", const="", metavar="MODEL", help="fit the winner, or this model, on all rows")
    add("--test-table", type=Path, metavar="FILE", help="a table for the final fit to predict")

    add = parser.add_argument_group("output").add_argument
    add("--report", type=Path, metavar="FILE", help="also write the HTML report")
    add("--script", type=Path, metavar="FILE", help="also write the script, whose final_model() is the model to ship")
    add("--predictions", type=Path, metavar="FILE", help="also write the predictions for --test-table, as CSV")
    add = parser.add_argument_group("in place of the table").add_mutually_exclusive_group().add_argument
    add("--markdown", action="store_true", help="print Markdown for a pull request")
    add("--json", action="store_true", help="print the evaluation object")


def request_of(arguments: argparse.Namespace) -> dict[str, Any]:
    def given(names: tuple[str, ...]) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(arguments, name)) is not None}

    request = (_read_spec(arguments.spec) if arguments.spec else {}) | given(TOP_LEVEL)
    # A request echoed by an earlier evaluation is a valid spec, and FILE replaces its dataset.
    request.pop("dataset_id", None)
    for part, names in NESTED.items():
        if given(names) and isinstance(own := request.get(part) or {}, dict):
            request[part] = own | given(names)
    if arguments.models:
        named = (text.rpartition("=") for text in arguments.models)
        request["models"] = [{"name": name or None, "estimator": estimator} for name, _, estimator in named]
    if arguments.cost:
        request["costs"] = {kind: _number(cost) for kind, cost in arguments.cost}
    analyses = {"importance": {"method": arguments.importance}} if arguments.importance else {}
    if arguments.final_fit is not None:
        analyses["final_fit"] = {"model": arguments.final_fit or None}
    if analyses:
        request["analyses"] = (request.get("analyses") or {}) | analyses
    if arguments.predictions and not arguments.test_table:
        raise Invalid("missing_field", "There is no table to predict.", remedy="Name one with --test-table.")
    if not request.get("target"):
        raise Invalid("missing_field", "There is no target.", remedy="Name the column to predict with --target.")
    return request


def read_options_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """Repeated lists add up. Any other option may be given once."""
    options: dict[str, Any] = {}
    for name, value in arguments.read or []:
        if name in ("types", "missing_values"):
            options[name] = (*options.get(name, ()), value)
        elif options.setdefault(name, value) != value:
            raise Invalid("conflicting_fields", f"--read gives {quoted(name)} twice.", remedy="Give it once.")
    return options


def _read_spec(path: Path) -> dict[str, Any]:
    remedy = 'A spec is a JSON object of request fields, such as {"cv": {"folds": 10}}.'
    try:
        spec = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        message = f"Cannot read {quoted(str(path))}: {getattr(error, 'strerror', error)}."
        raise Invalid("invalid_spec", message, remedy=remedy) from None
    if not isinstance(spec, dict):
        raise Invalid("invalid_spec", f"{quoted(str(path))} holds no JSON object.", remedy=remedy)
    return spec


def _number(text: str) -> float | str:
    """Other text is left for the service to read or refuse."""
    try:
        return float(text)
    except ValueError:
        return text


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("must be NAME=VALUE")
    return name, value


def _run(arguments: argparse.Namespace) -> int:
    request = request_of(arguments)
    from foldwise.cli.evaluation import evaluate

    threshold = arguments.threshold and _number(arguments.threshold)
    arguments.threshold = {"metric": threshold} if isinstance(threshold, str) else threshold
    return evaluate(arguments, request, read_options_of(arguments))
