"""Compares the models of one evaluation in pairs: for its result, and for the rules of its gate."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.experiment.predictions import ModelSummary
from foldwise.core.inference.comparisons import TestOptions, compare_all, pairs_of
from foldwise.core.scoring.catalog import METRICS
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.requests import Gate, Rule

# When more models than this finish a race or share a test set, each is compared with the leader only.
MOST_PAIRED = 50

Pair = tuple[str, str]


@dataclass(frozen=True)
class ComparedPairs:
    """The pairs of models that an evaluation compares, and the test by which it does."""

    models: Mapping[str, ModelSummary]
    """The models that did not fail, by name."""
    pairs: list[Pair]
    options: TestOptions

    @classmethod
    def of(cls, experiment: Experiment, models: Mapping[str, ModelSummary], winner: str | None) -> "ComparedPairs":
        request = experiment.request
        all_pairs = pairs_of(list(models), request.compare.baseline)
        pairs = all_pairs
        may_be_many = request.cv.race or experiment.is_one_test_set
        if may_be_many and request.compare.baseline is None and winner is not None:
            pairs = _pairs_among_many(all_pairs, models, winner)

        options = TestOptions(
            metric=experiment.primary,
            resampling=experiment.resampling,
            test=request.compare.test or "corrected_t",
            alpha=request.compare.alpha,
            margin=request.compare.margin,
            target=experiment.target_margin,
            family=len(all_pairs) if request.cv.race or len(pairs) < len(all_pairs) else 0,
        )
        return cls(models, pairs, options)

    def compare(self) -> list[Comparison]:
        """Test every pair, and correct for their number."""
        metric = self.options.metric.name
        scores = {name: model.fold_scores[metric] for name, model in self.models.items()}
        return compare_all([(scores[a], scores[b]) for a, b in self.pairs], self.options)

    def for_rule(self, gate: Gate, rule: Rule) -> Comparison:
        """Compare the gate's two models on a rule's metric.

        They are tested among the same pairs as the reported comparisons, so that the two agree.
        """
        gate_models = [name for name in self.models if name in (gate.champion, gate.challenger)]
        (gate_pair,) = pairs_of(gate_models, None)
        pairs = self.pairs if gate_pair in self.pairs else [*self.pairs, gate_pair]

        comparisons = ComparedPairs(self.models, pairs, self.options_for_rule(rule)).compare()
        return comparisons[pairs.index(gate_pair)]

    def options_for_rule(self, rule: Rule) -> TestOptions:
        """Give the options with the rule's metric and margin."""
        margin = rule.margin
        if margin is None and rule.metric == self.options.metric.name:
            margin = self.options.margin
        return replace(self.options, metric=METRICS[rule.metric], margin=margin)


def _pairs_among_many(all_pairs: list[Pair], models: Mapping[str, ModelSummary], winner: str) -> list[Pair]:
    """Keep the pairs with the winner, and those among the models that no race dropped, unless they are too many."""
    finishers = {name for name, model in models.items() if not model.result.dropped_after}
    if len(finishers) > MOST_PAIRED:
        finishers = set()
    return [pair for pair in all_pairs if winner in pair or finishers.issuperset(pair)]
