"""Declares the flags of `foldwise evaluate`. Nothing heavy is imported until the command runs."""

import argparse
import math
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import get_args

from foldwise_client.schemas.requests import Task

EXIT_CODES = "Exits with 0 on success, 1 when the gate fails, and 2 on an error."


def add_command(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser(
        "evaluate",
        help="cross-validate models on a table, or compare the predictions in it",
        description="Cross-validates models on a table, or compares the predictions in it, and prints the result.",
        epilog=EXIT_CODES,
        allow_abbrev=False,
    )
    parser.set_defaults(run=_run)
    parser.add_argument(
        "file", metavar="FILE", help="CSV, Parquet, Excel, JSON or ARFF; a folder of Parquet parts; s3://…"
    )
    parser.add_argument("--spec", type=Path, metavar="FILE", help="any request fields, as JSON; flags override them")
    parser.add_argument("--url", help="default: FOLDWISE_URL, or else a private service for this call")
    _add_table_flags(parser)
    _add_model_flags(parser)
    _add_forecast_flags(parser)
    _add_test_set_flags(parser)
    _add_gate_flags(parser)
    _add_decision_flags(parser)
    _add_segment_flags(parser)
    _add_output_flags(parser)


def _add_table_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the table").add_argument
    add("--target", metavar="COLUMN", help="what to predict; required unless the spec names it")
    add("--task", choices=get_args(Task), help="default: inferred from the target")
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
    add("--exposure", metavar="COLUMN", help="the target is a count or amount over this; models predict the rate")
    add("--event", metavar="COLUMN", help="1 where the event was seen, 0 where censored; the target is the duration")
    add(
        "--survival-time",
        dest="survival_times",
        action="append",
        type=float,
        metavar="TIME",
        help="with --event: a time at which to predict survival; may be repeated",
    )
    add("--read", action="append", type=_pair, metavar="NAME=VALUE", help="how to read the file, as in decimal=comma")


def _add_model_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("models and folds").add_argument
    add("--model", dest="models", action="append", metavar="[NAME=]ESTIMATOR", help="may be repeated")
    add("--auto", type=float, metavar="SECONDS", help="choose models and their ensemble, within this processor time")
    add("--ensemble", action="store_true", help="also score a weighted mean of the models, named ensemble")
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
    add("--test", help="the significance test; default: corrected_t, or paired_rows on one test set")
    add("--baseline", metavar="NAME", help="compare each model with this one only")
    add("--margin", type=float, metavar="DIFFERENCE", help="differences smaller than this do not matter")


def _add_forecast_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("forecasts, with --time and --horizon").add_argument
    add("--series", action="append", metavar="COLUMN", help="tells series apart, as the store does; may be repeated")
    add("--frequency", metavar="FREQUENCY", help="such as D, W or MS; lags and seasons then follow the calendar")
    add("--step", type=int, metavar="N", help="distinct timestamps between the folds' origins; default: the horizon")
    add("--lags", type=_counts, metavar="N,N", help="for every model: the target this many periods earlier")
    add("--lag-means", type=_counts, metavar="N,N", help="for every model: the target's mean over this many periods")


def _add_test_set_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("predictions that exist already").add_argument
    add_column = partial(add, action="append", type=_pair, metavar="NAME=COLUMN")
    add_column("--prediction", help="a model's predicted labels, numbers or risks; may be repeated")
    add_column("--probability", help="its probability of the positive label; may be repeated")
    add_column("--score", help="its ranking score, which rises toward the positive label; may be repeated")
    add_column("--survival", metavar="NAME=TIME:COLUMN", help="its probability of lasting beyond TIME; may be repeated")
    add("--model-column", metavar="COLUMN", help="with --task scores: names each row's model, as --key does its item")


def _add_gate_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the gate, which decides the exit code").add_argument
    add("--challenger", metavar="NAME", help="the model that must pass")
    add("--champion", metavar="NAME", help="the model that it is compared with")
    add(
        "--require",
        action="append",
        metavar="[METRIC:]RULE[@COLUMN]",
        help="better (the default), not_worse=MARGIN, at_least=VALUE or at_most=VALUE; with @COLUMN, in each of its "
        "segments, or gap=VALUE between them; may be repeated",
    )


def _add_decision_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("from a score to a decision").add_argument
    add("--cost", action="append", type=_pair, metavar="KIND=COST", help="as in false_negative=5; COST may be a column")
    add("--threshold", metavar="VALUE|METRIC", help="for every model: a probability, or a metric to choose one by")
    add("--at-least", action="append", type=_bound, metavar="METRIC=VALUE", help="bounds the chosen threshold")
    add("--at-most", action="append", type=_bound, metavar="METRIC=VALUE", help="bounds the chosen threshold")
    add(
        "--prediction-interval",
        type=float,
        metavar="COVERAGE",
        help="for every model of a regression: a range that holds this share of targets, such as 0.9",
    )
    add("--importance", nargs="?", const="permutation", choices=("permutation", "drop"), help="of each column")
    add("--final-fit", nargs="?", const="", metavar="MODEL", help="fit the winner, or this model, on all rows")
    add("--test-table", metavar="FILE", help="a table for the final fit to predict")


def _add_segment_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("subgroups and sites").add_argument
    add("--segment", action="append", metavar="COLUMN", help="score within each of its values; may be repeated")
    add("--cross", action="append", nargs=2, metavar="COLUMN", help="score within each pair of values of two columns")
    add("--segment-metric", action="append", metavar="METRIC", help="may be repeated; default: the first metric")
    add("--heterogeneity", metavar="COLUMN", help="pool the scores across the sites that it names")


def _add_output_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--report", type=Path, metavar="FILE", help="also write the HTML report")
    add("--script", type=Path, metavar="FILE", help="also write the script, whose final_model() is the model to ship")
    add("--predictions", type=Path, metavar="FILE", help="also write a CSV for --test-table, or of the next horizon")
    add("--save", type=Path, metavar="FILE", help="also write the final fit as a skops file; implies --final-fit")
    add("--out-of-fold", type=Path, metavar="FILE", help="also write the out-of-fold predictions, as CSV")
    add("--beside", action="append", metavar="COLUMN", help="a column to add to --out-of-fold; may be repeated")

    formats = parser.add_argument_group("in place of the table").add_mutually_exclusive_group()
    formats.add_argument("--markdown", action="store_true", help="print Markdown for a pull request")
    formats.add_argument("--json", action="store_true", help="print the evaluation object")


def _pair(text: str) -> tuple[str, str]:
    """Parse NAME=VALUE."""
    name, equals_sign, value = text.partition("=")
    if not equals_sign:
        raise argparse.ArgumentTypeError("must be NAME=VALUE")
    return name, value


def _counts(text: str) -> list[int]:
    try:
        return [int(count) for count in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError("must be whole numbers with commas between, as in 1,7") from None


def _bound(text: str) -> tuple[str, float]:
    """Parse METRIC=VALUE. The metric may hold an equals sign of its own."""
    metric, _, value = text.rpartition("=")
    with suppress(ValueError):
        if metric and math.isfinite(float(value)):
            return metric, float(value)
    raise argparse.ArgumentTypeError("must be METRIC=NUMBER, as in recall=0.9")


def _run(arguments: argparse.Namespace) -> int:
    from foldwise.cli.evaluate import evaluate

    return evaluate(arguments)
