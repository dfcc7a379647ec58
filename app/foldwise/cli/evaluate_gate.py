"""Turns `--challenger`, `--champion` and `--require` into the request's gate."""

import re
from argparse import Namespace
from collections.abc import Callable
from typing import Any

from foldwise_client.errors import Invalid, quoted

RULE = re.compile(r"((?P<metric>.+):)?(?P<require>better|not_worse|at_least|at_most|gap)(=(?P<number>.+))?")
OPTION_OF_RULE = {"better": None, "not_worse": "margin", "at_least": "value", "at_most": "value", "gap": "value"}


def gate_of(arguments: Namespace, gate_of_spec: object) -> dict[str, Any] | None:
    """Give the spec's gate as the flags change it, or None if there is no such flag. A rule may lack its metric."""
    flags = {"champion": arguments.champion, "challenger": arguments.challenger}
    fields = {name: value for name, value in flags.items() if value is not None}
    if arguments.require:
        fields["rules"] = [_parse_rule(text) for text in arguments.require]
    if not fields:
        return None

    gate = {"rules": [{"require": "better"}]}
    if isinstance(gate_of_spec, dict):
        gate |= gate_of_spec
    gate |= fields
    if "challenger" not in gate:
        raise Invalid("missing_field", "The gate has no challenger.", remedy="Name that model with --challenger.")
    return gate


def fill_in_metrics(gate: dict[str, Any], primary_metric: Callable[[], str]) -> None:
    """Give the primary metric to each rule that names none."""
    rules = gate["rules"]
    # Whatever else a spec holds here is left for the service to refuse.
    for rule in rules if isinstance(rules, list) else []:
        if isinstance(rule, dict) and "metric" not in rule:
            rule["metric"] = primary_metric()


def _parse_rule(text: str) -> dict[str, Any]:
    """Parse [METRIC:]RULE[=NUMBER][@COLUMN]."""
    remedy = (
        "Write better, not_worse=MARGIN, at_least=VALUE, at_most=VALUE or gap=VALUE@COLUMN. "
        "METRIC: may come before it, and @COLUMN after it."
    )
    refusal = Invalid("invalid_rule", f"--require cannot read {quoted(text)}.", remedy=remedy)
    plain_rule, at_sign, column = text.partition("@")
    match = RULE.fullmatch(plain_rule)
    if match is None:
        raise refusal

    rule: dict[str, Any] = {"require": match["require"]}
    if match["metric"]:
        rule["metric"] = match["metric"]
    if match["require"] == "gap":
        if not column:
            raise refusal
        rule |= {"require": "at_most", "gap_between": column}
    elif at_sign:
        rule["in_each"] = column

    option = OPTION_OF_RULE[match["require"]]
    if (option is None) != (match["number"] is None):
        raise refusal
    if option is not None:
        try:
            rule[option] = float(match["number"])
        except ValueError:
            raise refusal from None
    return rule
