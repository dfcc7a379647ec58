"""A search on one split, as a pure function of the inner fits so far. So it ends alike wherever they were made."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Floats
from foldwise.core.fitting.models import Decision, InnerFits, ModelToFit
from foldwise.core.fitting.thresholds import THRESHOLDS, best_threshold, scores_by_threshold
from foldwise.core.inference.racing import behind
from foldwise.core.scoring.metric import Metric
from foldwise.core.tasks.targets import Targets


class Wanted(NamedTuple):
    fold: int
    candidates: list[int]


def order_of(folds: int, *, forward: bool = False, outer: int | None = None) -> list[int]:
    """The order in which a race visits the inner folds. `outer` is the outer fold, if they are shared.

    Forward folds begin with the latest, which trains on the most rows. Shared folds pair off with their neighbours,
    so that the first fits, which every candidate gets, serve two outer folds each.
    """
    if outer is None:
        return list(range(folds))[:: -1 if forward else 1]
    side = -1 if outer % 2 else 1
    steps = (side * step * turn for step in range(1, folds + 1) for turn in (1, -1))
    return [other - (other > outer) for other in dict.fromkeys((outer + step) % (folds + 1) for step in steps)]


@dataclass(frozen=True)
class Search:
    model: ModelToFit
    targets: Targets
    order: list[int]
    fits: InnerFits

    def advance(self) -> Decision | list[Wanted]:
        """The decision, or else the fits that it needs next. A race looks after 1, 2, 4 and so on inner folds."""
        alive, seen, size = list(range(len(self.model.candidates))), 0, len(self.order)
        while True:
            look = min(max(2 * seen, 1), size) if self.model.race and len(alive) > 1 else size
            missing = (
                Wanted(fold, [one for one in alive if (fold, one) not in self.fits]) for fold in self.order[seen:look]
            )
            if wanted := [one for one in missing if one.candidates]:
                return wanted
            folds, seen = sorted(self.order[:look]), look
            if seen < size:
                alive = self._survivors(alive, folds)
            # A threshold is still chosen on all the folds.
            if seen == size or (len(alive) == 1 and not isinstance(self.model.threshold, Metric)):
                return self._decision(alive, folds)

    def _survivors(self, alive: list[int], folds: list[int]) -> list[int]:
        assert self.model.metric is not None
        scores = self._scores(alive, folds)
        defined = ~np.isnan(scores).all(axis=0)
        if not (folds := np.array(folds)[defined].tolist()):
            return alive
        influences = np.array([np.concatenate([self.fits[fold, one].influence for fold in folds]) for one in alive])
        complete = all(len(self.fits[fold, alive[0]].influence) for fold in folds)
        lost = behind(self.model.metric.sign * scores[:, defined], influences if complete else influences[:, :0])
        return [one for one, is_lost in zip(alive, lost, strict=True) if not is_lost]

    def _decision(self, alive: list[int], folds: list[int]) -> Decision:
        """The candidate with the best mean, the first among equals."""
        choice, inner_score, threshold = 0, None, self.model.fixed_threshold
        if metric := self.model.metric:
            scores = self._scores(alive, folds)
            # An inner fold that is undefined for every candidate, as AUC is on one class, tells none apart.
            scores = np.ascontiguousarray(scores[:, ~np.isnan(scores).all(axis=0)])
            if not scores.size or np.isnan(means := scores.mean(axis=1)).all():
                raise ValueError(f"{metric.name} is undefined on the inner folds, so no candidate can be chosen.")
            best = int(np.nanargmax(metric.sign * means))
            choice, inner_score = alive[best], float(means[best])
        if isinstance(self.model.threshold, Metric):
            threshold = float(THRESHOLDS[self._threshold(choice, folds)])
        return Decision(choice, inner_score, threshold, sum(one.seconds for one in self.fits.values()))

    def _scores(self, alive: list[int], folds: list[int]) -> Floats:
        """By candidate and fold."""
        if not (self.model.metric and self.model.is_scored_at_own_threshold):
            return np.array([[self.fits[fold, one].score for fold in folds] for one in alive])
        places = {one: self._threshold(one, folds) for one in alive}
        return np.array(
            [[self._curve(one, [fold], self.model.metric)[at] for fold in folds] for one, at in places.items()]
        )

    def _threshold(self, candidate: int, folds: list[int]) -> int:
        assert isinstance(self.model.threshold, Metric)
        return best_threshold(self._curve(candidate, folds, self.model.threshold), self.model.threshold)

    def _curve(self, candidate: int, folds: list[int], metric: Metric) -> Floats:
        counts = np.sum([self.fits[fold, candidate].counts for fold in folds], axis=0).reshape(-1, 2)
        return scores_by_threshold(counts, metric, self.targets.task)
