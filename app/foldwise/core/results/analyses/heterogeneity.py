"""Pools each score across sites, such as hospitals, says what to expect at a new one, and names one that is far off."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldwise.core.data.arrays import Ints
from foldwise.core.data.finding_kinds import finding_kind
from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment
from foldwise.core.inference.pooling import FEWEST_TO_POOL, FEWEST_TO_PREDICT, far_off_site, pool
from foldwise.core.inference.segment_intervals import SegmentEstimates
from foldwise.core.results.advice.folds import with_groups
from foldwise.core.results.analyses.analysis import Analysis, Outcome, Section
from foldwise.core.results.analyses.segment_sections import sites_section
from foldwise.core.results.segments.cutting import Segmentation
from foldwise.core.results.segments.scores import OVERFLOW, ScoredSegments, SegmentedPredictions
from foldwise.core.scoring.catalog import METRICS
from foldwise_client.by_segment import digits_of, with_interval
from foldwise_client.errors import Invalid, quoted
from foldwise_client.schemas.analyses import HeterogeneityResult, PooledScore, SiteScore
from foldwise_client.schemas.common import Finding, Reason
from foldwise_client.schemas.requests import Heterogeneity

FIELD = "analyses.heterogeneity.column"
MAX_SITES = 200

POOLED_FIELDS = ("pooled", "interval", "prediction_interval", "i_squared")
TOO_FEW_TO_POOL = Reason(code="too_few_sites", message="Pooling needs two sites whose scores have intervals.")
TOO_FEW_TO_PREDICT = Reason(
    code="too_few_sites", message="An interval for a new site needs three sites whose scores have intervals."
)
DEPENDS_ON_SIZE = Reason(
    code="depends_on_size", message="Noise raises this metric most at the smallest sites, so pooling would mislead."
)

site_far_off = finding_kind(
    "site_far_off", "warning", "A model scores very differently at one site than at the others.", topic="site"
)
sites_in_training = finding_kind(
    "sites_in_training", "warning", "The models trained on the sites that test them, so a new site may do worse."
)


class HeterogeneityAnalysis(Analysis[Heterogeneity, HeterogeneityResult]):
    name = "heterogeneity"
    options_type = Heterogeneity
    answer_type = HeterogeneityResult

    def check(self, experiment: Experiment, table: Table) -> None:
        name = self.options(experiment).column
        table.require([name], field=FIELD)

        sites = table.columns[name].distinct
        if sites > MAX_SITES:
            message = f"{quoted(name)} has {sites:,} values, and the limit is {MAX_SITES} sites."
            raise Invalid("over_limit", message, remedy="Use a coarser column.", field=FIELD)
        if sites < FEWEST_TO_POOL:
            message = f"{quoted(name)} has fewer than two values, so there are no sites to pool."
            raise Invalid("not_applicable", message, remedy="Name a column that tells the sites apart.", field=FIELD)

    def answer(self, experiment: Experiment, outcome: Outcome) -> HeterogeneityResult:
        segmented = SegmentedPredictions(outcome.predictions, self._sites(outcome))
        metrics = [METRICS[name] for name in experiment.request.metrics]
        scores_examined = len(outcome.positions) * len(metrics)

        pooled_scores = []
        for model in outcome.positions:
            for metric in metrics:
                pooled_scores.append(_pooled_score(segmented, segmented.score(model, metric), scores_examined))
        return HeterogeneityResult(column=segmented.segmentation.column, models=pooled_scores)

    def findings(self, answer: HeterogeneityResult, outcome: Outcome) -> Iterator[Finding]:
        experiment = outcome.predictions.experiment
        by_model_and_site: dict[tuple[str, str], list[PooledScore]] = {}
        for pooled in answer.models:
            if pooled.far_off is not None and not experiment.ignores_features(pooled.model):
                by_model_and_site.setdefault((pooled.model, pooled.far_off), []).append(pooled)
        for (model, site), pooled_scores in by_model_and_site.items():
            yield _far_off_finding(answer.column, model, site, pooled_scores)

        if _trains_on_tested_sites(experiment, self._sites(outcome)):
            yield _in_training_finding(experiment, outcome.table, answer.column)

    def section(self, answer: HeterogeneityResult, leaders: Sequence[str]) -> Section:
        return sites_section(answer, leaders)

    def _sites(self, outcome: Outcome) -> Segmentation:
        experiment = outcome.predictions.experiment
        column = self.options(experiment).column
        return Segmentation.of(outcome.table, experiment.targets.rows, [column], in_ranges=False)


ANALYSIS = HeterogeneityAnalysis()


def _pooled_score(segmented: SegmentedPredictions, scored: ScoredSegments, scores_examined: int) -> PooledScore:
    """Pool one model's scores on one metric. Rows without a site belong to none."""
    segmentation = segmented.segmentation
    sites = [site for site in segmented.tested_segments if segmentation.values[site] != (None,)]
    result = PooledScore(model=scored.model, metric=scored.metric.name)
    for site in sites:
        score = scored.scores[site]
        result.sites.append(SiteScore(site=segmentation.name(site), rows=int(segmented.rows[site]), **dict(score)))

    among = np.array([site for site in sites if scored.scores[site].interval], dtype=np.int64)
    if scored.metric.noise_bias is not None:
        result.reasons = dict.fromkeys(POOLED_FIELDS, DEPENDS_ON_SIZE)
    elif len(among) < FEWEST_TO_POOL:
        result.reasons = dict.fromkeys(POOLED_FIELDS, TOO_FEW_TO_POOL)
    else:
        alpha = segmented.experiment.request.compare.alpha
        _add_pooled(result, scored.estimates, among, alpha)
        # The chance of naming any site by luck is shared among all models and metrics.
        far_off = far_off_site(scored.estimates, among, alpha / scores_examined)
        result.far_off = None if far_off is None else segmentation.name(far_off)

    result.summary = _describe(result, pooled_sites=len(among))
    return result


def _add_pooled(result: PooledScore, estimates: SegmentEstimates, among: Ints, alpha: float) -> None:
    """Pool on the scale where the errors are about normal, and turn the answers back into scores."""
    positions, variances = estimates.on_normal_scale
    pooled = pool(positions[among], variances[among])
    result.pooled = float(estimates.from_normal_scale(np.array(pooled.mean)))
    result.i_squared = pooled.i_squared

    intervals = {"interval": pooled.interval(alpha)}
    if pooled.sites >= FEWEST_TO_PREDICT:
        intervals["prediction_interval"] = pooled.prediction_interval(alpha)
    else:
        result.reasons["prediction_interval"] = TOO_FEW_TO_PREDICT

    for field, interval in intervals.items():
        ends = estimates.from_normal_scale(np.array(interval))
        if np.isfinite(ends).all():
            setattr(result, field, ends.tolist())
        else:
            result.reasons[field] = OVERFLOW


def _describe(result: PooledScore, *, pooled_sites: int) -> str:
    subject = f"The {result.metric} of {result.model}"
    if result.pooled is None:
        return f"{subject} is not pooled. {result.reasons['pooled'].message}"

    digits = digits_of(result.sites)
    sites = f"{pooled_sites} sites"
    if pooled_sites < len(result.sites):
        sites = f"{pooled_sites} of the {len(result.sites)} sites"
    text = f"{subject}, pooled over {sites}, is {with_interval(digits, result.pooled, result.interval)}."
    if result.prediction_interval:
        text += f" At a new site, expect {digits.span(result.prediction_interval)}."
    return text


def _far_off_finding(column: str, model: str, site: str, pooled_scores: list[PooledScore]) -> Finding:
    phrases = []
    values = {}
    for pooled in pooled_scores:
        [score] = [score for score in pooled.sites if score.site == site]
        other_sites = [other for other in pooled.sites if other.site != site and other.interval]
        others = [other.value for other in other_sites if other.value is not None]
        digits = digits_of(pooled.sites)
        here = with_interval(digits, score.value, score.interval)
        phrases.append(f"its {pooled.metric} is {here}, against {digits.span([min(others), max(others)])} elsewhere")
        values[pooled.metric] = score.value

    return site_far_off(
        f"Where {quoted(column)} is {quoted(site)}, {model} is far off: {'; '.join(phrases)}.",
        remedy="Find out how that site's rows or records differ before relying on the model there.",
        model=model,
        column=column,
        site=site,
        scores=values,
    )


def _trains_on_tested_sites(experiment: Experiment, sites: Segmentation) -> bool:
    """Say whether, in the first repeat, some split has rows of one site on both sides."""
    is_site = np.array([values != (None,) for values in sites.values])
    for split in range(experiment.plan.folds):
        train_rows, test_rows = experiment.plan.split(split)
        shared_sites = np.intersect1d(sites.segment_of_row[train_rows], sites.segment_of_row[test_rows])
        if is_site[shared_sites].any():
            return True
    return False


def _in_training_finding(experiment: Experiment, table: Table, column: str) -> Finding:
    change = with_groups(table, experiment, column, pattern=None, groups=table.columns[column].distinct)
    remedy = "These sites cannot make the folds that this request needs. Expect lower scores at an unseen one."
    if change:
        remedy = f"To test on unseen sites, {change.clause}."
    return sites_in_training(
        f"The models were trained on the same sites of {quoted(column)} that test them. The interval for a new site "
        "then holds for one that adds its own training rows. An unseen site may do worse.",
        remedy=remedy,
        change=change,
        column=column,
    )
