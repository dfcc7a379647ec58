"""Applies a gate's rules by segment. A segment without enough evidence fails its rule, and the result names it."""

from dataclasses import replace

from foldwise.core.data.table import Table
from foldwise.core.experiment.predictions import Predictions
from foldwise.core.inference.gate import Ruling, is_within_bound, not_judged, rule_by_comparison
from foldwise.core.results.comparing import ComparedPairs
from foldwise.core.results.segments.comparing import compare_in_segments, gather_evidence
from foldwise.core.results.segments.cutting import Segmentation
from foldwise.core.results.segments.gaps import gap_of
from foldwise.core.results.segments.scores import ScoredSegments, SegmentedPredictions
from foldwise.core.scoring.catalog import METRICS
from foldwise_client.errors import listed, quoted
from foldwise_client.schemas.common import Reason
from foldwise_client.schemas.requests import Gate, Rule
from foldwise_client.schemas.results import RuleResult, SegmentRuling

# How the summary of a rule introduces the segments of each outcome, worst first.
OUTCOME_PHRASES = {
    "fails": "It fails in {}.",
    "not_judged": "Evidence is lacking in {}, where it cannot be judged.",
    "inconclusive": "Evidence is lacking in {}, where it may or may not hold.",
    "holds": "It holds in {}.",
}
LACKS_EVIDENCE = ("not_judged", "inconclusive")


def judge_by_segment(
    predictions: Predictions, table: Table, pairs: ComparedPairs, gate: Gate, rule: Rule
) -> RuleResult:
    """Apply a rule that has `in_each` or `gap_between`."""
    assert rule.segment_column is not None
    segmentation = Segmentation.of(table, predictions.experiment.targets.rows, [rule.segment_column])
    segmented = SegmentedPredictions(predictions, segmentation)
    if rule.gap_between is not None:
        return _judge_gap(segmented, gate, rule)

    if rule.value is None:
        rulings = _compare_in_each(segmented, pairs, gate, rule)
    else:
        rulings = _bound_in_each(segmented, gate, rule)
    return _result_in_each(segmented, rulings, gate, rule)


def _compare_in_each(segmented: SegmentedPredictions, pairs: ComparedPairs, gate: Gate, rule: Rule) -> list[Ruling]:
    """Test each segment by itself. The rule needs a pass in all, so their number adds no chance of a false pass."""
    assert gate.champion is not None
    pair = (gate.champion, gate.challenger)
    options = pairs.options_for_rule(rule)
    # As overall, a win must allow for every pair of models that the evaluation compares.
    options = replace(options, target=None, family=max(options.family, len(pairs.pairs)))

    rulings = []
    for evidence in gather_evidence(segmented, pair, options.metric):
        if evidence.not_judged:
            rulings.append(not_judged(evidence.not_judged))
        else:
            [[comparison]] = compare_in_segments([evidence], [pair], options)
            rulings.append(rule_by_comparison(rule, comparison, gate.challenger))
    return rulings


def _bound_in_each(segmented: SegmentedPredictions, gate: Gate, rule: Rule) -> list[Ruling]:
    scored = segmented.score(gate.challenger, METRICS[rule.metric])
    rulings = []
    for segment, score in enumerate(scored.scores):
        reason = _why_not_judged(segmented, scored, segment)
        if reason:
            rulings.append(not_judged(reason))
        else:
            assert score.interval is not None
            rulings.append(is_within_bound(rule, score.interval, gate.challenger))
    return rulings


def _why_not_judged(segmented: SegmentedPredictions, scored: ScoredSegments, segment: int) -> Reason | None:
    too_small = segmented.why_too_small(segment, rows=int(scored.estimates.rows[segment]))
    return too_small or scored.scores[segment].reasons.get("interval")


def _result_in_each(segmented: SegmentedPredictions, rulings: list[Ruling], gate: Gate, rule: Rule) -> RuleResult:
    segments = []
    for segment, ruling in enumerate(rulings):
        in_segment = SegmentRuling(
            segment=segmented.segmentation.name(segment),
            rows=int(segmented.rows[segment]),
            passed=ruling.passed,
            outcome=ruling.outcome,
            summary=ruling.explanation,
        )
        segments.append(in_segment)

    sentences = [f"In each segment of {quoted(rule.in_each)}, {_demand(gate, rule)}."]
    for outcome, phrase in OUTCOME_PHRASES.items():
        names = [segment.segment for segment in segments if segment.outcome == outcome]
        if names:
            sentences.append(phrase.format(listed(names)))

    result = RuleResult.of(rule, all(segment.passed for segment in segments), " ".join(sentences))
    result.segments = segments
    result.lacking_evidence = [segment.segment for segment in segments if segment.outcome in LACKS_EVIDENCE]
    return result


def _demand(gate: Gate, rule: Rule) -> str:
    """Say what the rule asks for."""
    if rule.require == "better":
        return f"{gate.challenger} must beat {gate.champion} in {rule.metric}"
    if rule.require == "not_worse":
        return f"{gate.challenger} must be no more than {rule.margin:g} worse than {gate.champion} in {rule.metric}"
    side = "at least" if rule.require == "at_least" else "at most"
    return f"the {rule.metric} of {gate.challenger} must be {side} {rule.value:g}"


def _judge_gap(segmented: SegmentedPredictions, gate: Gate, rule: Rule) -> RuleResult:
    assert rule.value is not None
    segmentation = segmented.segmentation
    scored = segmented.score(gate.challenger, METRICS[rule.metric])
    gap = gap_of(segmented, scored)

    lacking_evidence = []
    for segment in range(segmentation.size):
        if _why_not_judged(segmented, scored, segment):
            lacking_evidence.append(segmentation.name(segment))

    sentences = [gap.summary]
    is_under_bound = gap.interval is not None and gap.interval[1] <= rule.value
    if gap.interval is not None:
        verb = "is" if is_under_bound else "is not"
        sentences.append(f"The gap's interval {verb} wholly at or below {rule.value:g}.")
    if lacking_evidence:
        sentences.append(OUTCOME_PHRASES["not_judged"].format(listed(lacking_evidence)))

    result = RuleResult.of(rule, is_under_bound and not lacking_evidence, " ".join(sentences))
    result.gap = gap
    result.lacking_evidence = lacking_evidence
    return result
