"""Gate rules that are judged by segment."""

import pytest
from statsmodels.stats.proportion import proportion_confint

from tests.support import offline
from tests.support.api import model
from tests.support.subgroups import NEW, OLD, people

PEOPLE = people()
FITTED = [model("GaussianNB", name) | {"features": [name]} for name in ("old", "new")]


def gate_of(*rules, champion="old", challenger="new"):
    return {"champion": champion, "challenger": challenger, "rules": [{"metric": "accuracy"} | rule for rule in rules]}


def judged(*rules, table=PEOPLE, models=(OLD, NEW), **request):
    return offline.evaluate(table, models=list(models), gate=gate_of(*rules), **request).result.gate


def outcomes(rule):
    return {ruling.segment: ruling.outcome for ruling in rule.segments}


def test_a_bound_is_shown_to_hold_or_to_fail_by_each_segments_own_interval():
    women = PEOPLE[PEOPLE.sex == "f"]
    low, high = proportion_confint(((women.new > 0.5) == women.y).sum(), len(women), method="jeffreys")
    values = [low - 0.002, low + 0.002, high + 0.002]

    gate = judged(*({"require": "at_least", "value": value, "in_each": "sex"} for value in values))

    assert [outcomes(rule)["f"] for rule in gate.rules] == ["holds", "inconclusive", "fails"]
    assert [outcomes(rule)["m"] for rule in gate.rules] == ["holds"] * 3
    assert [(rule.passed, rule.lacking_evidence) for rule in gate.rules] == [(True, []), (False, ["f"]), (False, [])]
    assert "fails in 'f'" in gate.rules[2].summary and not gate.passed


@pytest.mark.parametrize("request_", [{}, {"models": FITTED, "cv": {"repeats": 2}}], ids=["one test set", "folds"])
def test_a_small_segment_fails_every_kind_of_rule_and_is_named(request_):
    rules = [
        {"require": "at_least", "value": 0.1, "in_each": "home"},
        {"require": "at_most", "value": 1.0, "in_each": "home"},
        {"require": "better", "in_each": "home"},
        {"require": "not_worse", "margin": 0.5, "in_each": "home"},
        {"require": "at_most", "value": 0.9, "gap_between": "home"},
    ]

    with_boats = judged(*rules, **request_)
    without = judged(*rules, table=PEOPLE[PEOPLE.home != "boat"], **request_)

    assert without.passed and len(with_boats.rules) == len(rules)
    for rule in with_boats.rules:
        assert (rule.passed, rule.lacking_evidence) == (False, ["boat"])
        assert "Evidence is lacking in 'boat'" in rule.summary


def test_a_win_overall_does_not_pass_where_one_segment_loses():
    is_owner = PEOPLE.home == "own"
    table = PEOPLE.assign(old=PEOPLE.old.mask(is_owner, PEOPLE.y * 0.8 + 0.1))[PEOPLE.home != "boat"]
    by_home = {"in_each": "home"}

    overall, better, not_worse = judged(
        {"require": "better"},
        {"require": "better"} | by_home,
        {"require": "not_worse", "margin": 0.02} | by_home,
        table=table,
    ).rules

    assert overall.passed and overall.segments is None
    assert outcomes(better) == outcomes(not_worse) == {"own": "fails", "rent": "holds"}
    assert not better.passed and not not_worse.passed


def test_a_segment_that_is_never_tested_or_has_no_value_is_not_overlooked():
    table = PEOPLE.assign(day=PEOPLE.index // 400, kind=["early"] * 100 + ["usual"] * 1095 + [None] * 5)
    rule = {"require": "at_least", "value": 0.5, "in_each": "kind"}

    [result] = judged(rule, table=table, models=FITTED, time="day", cv={"folds": 2}).rules

    assert [(ruling.segment, ruling.rows) for ruling in result.segments if not ruling.passed] == [
        ("early", 0),
        ("(missing)", 5),
    ]
    assert result.lacking_evidence == ["early", "(missing)"]


def test_many_rows_from_few_groups_are_no_evidence_unless_the_segment_is_the_group():
    rules = [{"require": "at_least", "value": 0.1, "in_each": column} for column in ("sex", "site")]

    by_sex, by_site = judged(*rules, table=PEOPLE[PEOPLE.site != "e"], group="site").rules

    assert by_sex.lacking_evidence == ["f", "m"] and "too few groups" in by_sex.segments[0].summary
    assert by_site.passed


def test_a_gap_passes_only_when_its_whole_interval_is_under_the_value():
    analyses = {"segments": {"columns": ["sex"], "metrics": ["accuracy"]}}
    [gap] = offline.evaluate(PEOPLE, models=[NEW], analyses=analyses).result.analyses.segments.gaps
    values = [gap.interval[1] + 0.001, gap.interval[1] - 0.001]

    wide, narrow = judged(*({"require": "at_most", "value": value, "gap_between": "sex"} for value in values)).rules

    assert (wide.passed, narrow.passed) == (True, False) and gap.difference < narrow.value
    assert wide.gap == gap and wide.gap_between == "sex"


def test_a_column_of_one_value_shows_no_small_gap():
    [rule] = judged({"require": "at_most", "value": 0.5, "gap_between": "sex"}, table=PEOPLE.assign(sex="f")).rules

    assert not rule.passed and "two segments" in rule.summary


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        ({"require": "better", "in_each": "sexx"}, "unknown_column"),
        ({"require": "at_most", "value": 0.1, "gap_between": "sexx"}, "unknown_column"),
        ({"require": "at_least", "value": 0.1, "gap_between": "sex"}, "invalid_rule"),
        ({"require": "at_most", "value": 0.0, "gap_between": "sex"}, "invalid_rule"),
        ({"require": "at_most", "value": 0.1, "gap_between": "sex", "in_each": "home"}, "invalid_rule"),
    ],
)
def test_a_rule_by_segment_that_cannot_be_applied_is_refused(rule, code):
    refusal = offline.refusal(PEOPLE, models=[OLD, NEW], gate=gate_of(rule))

    assert refusal.code == code and refusal.field.startswith("gate.rules.0")
