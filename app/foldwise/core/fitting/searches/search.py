"""A search on one split, as a pure function of the inner fits so far. So it ends alike wherever they were made."""

from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from foldwise.core.data.arrays import Bools, Floats
from foldwise.core.fitting.models import Decision, Failed, InnerFits, ModelToFit
from foldwise.core.fitting.searches.inner_fits import inner_fold_number
from foldwise.core.fitting.thresholds import THRESHOLDS, NoThreshold, ThresholdChoice, scores_by_threshold
from foldwise.core.inference.racing import behind
from foldwise.core.scoring.metric import Metric
from foldwise.core.tasks.targets import Targets


class Wanted(NamedTuple):
    """Candidates that have yet to be fitted on one inner fold."""

    fold: int
    candidates: list[int]


class EveryCandidateFailed(ValueError):
    """No candidate is left to choose, because their fits raised errors."""


def order_of(folds: int, *, forward: bool = False, outer: int | None = None) -> list[int]:
    """Give the order in which a race visits the inner folds. `outer` is the outer fold, if the folds are shared.

    Forward folds begin with the latest, which trains on the most rows. Shared folds pair off with their neighbours,
    so that the first fits, which every candidate gets, serve two outer folds each.
    """
    if outer is None:
        in_order = list(range(folds))
        return in_order[::-1] if forward else in_order

    outer_folds = folds + 1
    toward_partner = -1 if outer % 2 else 1
    other_folds = []
    for distance in range(1, outer_folds):
        for direction in (toward_partner, -toward_partner):
            neighbour = (outer + direction * distance) % outer_folds
            other_folds.append(neighbour)
    return [inner_fold_number(other, outer) for other in dict.fromkeys(other_folds)]


@dataclass(frozen=True)
class Search:
    """Works out from the inner fits so far which candidate wins, or which fits are still needed."""

    model: ModelToFit
    targets: Targets
    order: list[int]
    """The inner folds, in the order in which they are visited."""
    fits: InnerFits

    def advance(self) -> Decision | list[Wanted]:
        """Give the decision, or else the fits that it needs next. A race looks after 1, 2, 4 and so on inner folds."""
        alive = list(range(len(self.model.candidates)))
        folds_seen = 0
        while True:
            is_racing = self.model.race and len(alive) > 1
            next_look = max(2 * folds_seen, 1) if is_racing else len(self.order)
            wanted = self._missing(alive, self.order[folds_seen:next_look])
            if wanted:
                return wanted

            folds = sorted(self.order[:next_look])
            folds_seen = len(folds)
            if self.model.chooses_threshold:
                alive = self._with_every_fit(alive, folds)
            if folds_seen == len(self.order):
                return self._decision(alive, folds)

            alive = self._survivors(alive, folds)
            # A threshold is still chosen on all the folds.
            if len(alive) == 1 and not self.model.chooses_threshold:
                return self._decision(alive, folds)

    def _missing(self, candidates: list[int], folds: list[int]) -> list[Wanted]:
        wanted = []
        for fold in folds:
            unfitted = [candidate for candidate in candidates if (fold, candidate) not in self.fits]
            if unfitted:
                wanted.append(Wanted(fold, unfitted))
        return wanted

    def _with_every_fit(self, candidates: list[int], folds: list[int]) -> list[int]:
        """Leave out the candidates that failed on any of these folds, since no threshold can be chosen for them."""
        has_failed = self._failed(candidates, folds, Failed.FIT).any(axis=1)
        if has_failed.all():
            raise EveryCandidateFailed("Every candidate failed on some inner fold.")
        return list(compress(candidates, np.ravel(~has_failed)))

    def _survivors(self, alive: list[int], folds: list[int]) -> list[int]:
        """Drop the candidates that can no longer win."""
        merits = self._merits(alive, folds)
        tells_apart = ~np.isnan(merits).all(axis=0)
        if not tells_apart.any():
            return alive

        # A candidate that lacks a score which others have will never have a mean.
        merits = merits[:, tells_apart]
        has_scores = ~np.isnan(merits).any(axis=1)
        if not has_scores.any():
            return alive
        alive = list(compress(alive, np.ravel(has_scores)))

        telling_folds = list(compress(folds, np.ravel(tells_apart)))
        influences = self._influences(alive, telling_folds)
        is_behind = behind(merits[has_scores], influences)
        return list(compress(alive, np.logical_not(is_behind)))

    def _influences(self, candidates: list[int], folds: list[int]) -> Floats:
        """Give a row for each candidate. The rows are empty unless every one of their fits has its influence."""
        rows = []
        for candidate in candidates:
            by_fold = [self.fits[fold, candidate].influence for fold in folds]
            if not all(len(influence) for influence in by_fold):
                return np.zeros((len(candidates), 0))
            rows.append(np.concatenate(by_fold))
        return np.array(rows)

    def _decision(self, alive: list[int], folds: list[int]) -> Decision:
        choice = 0
        inner_score = None
        if self.model.has_search:
            eligible = self._with_a_threshold(alive, folds)
            choice, inner_score = self._best(eligible, folds)

        threshold = self.model.fixed_threshold
        if self.model.chooses_threshold:
            threshold = float(THRESHOLDS[self._best_threshold(choice, folds)])

        seconds = sum(fit.seconds for fit in self.fits.values())
        return Decision(choice, inner_score, threshold, seconds, self._failed_candidates())

    def _failed_candidates(self) -> tuple[int, ...]:
        """List the candidates that could not be fitted or scored on some inner fold."""
        failed = set()
        for (_, candidate), fit in self.fits.items():
            # A scorer of scikit-learn may give NaN where it cannot score, as `roc_auc` does on one class.
            scorer_gave_nan = self.model.scorer is not None and np.isnan(fit.score)
            if fit.failed != Failed.NOTHING or scorer_gave_nan:
                failed.add(candidate)
        return tuple(sorted(failed))

    def _best(self, alive: list[int], folds: list[int]) -> tuple[int, float | None]:
        """Find the candidate with the best mean, the first among equals. Give its mean too."""
        # A caller's own search goes on as at home, where an error in predicting only costs the score.
        if self.model.scorer is None and self._failed(alive, folds, Failed.FIT).all():
            raise EveryCandidateFailed("Every candidate failed on every inner fold.")

        merits = self._merits(alive, folds)
        if self.model.scorer is None:
            # An inner fold that is undefined for every candidate, as AUC is on one class, tells none apart.
            tells_apart = ~np.isnan(merits).all(axis=0)
            merits = np.ascontiguousarray(merits[:, tells_apart])
        means = merits.mean(axis=1) if merits.size else np.full(len(alive), np.nan)
        if not np.isnan(means).all():
            best = int(np.nanargmax(means))
            return alive[best], float(self.model.sign * means[best])

        if self.model.scorer is not None:
            # scikit-learn takes the first candidate when none has a score. A finding says so.
            return alive[0], None
        assert self.model.metric is not None
        raise ValueError(f"{self.model.metric.name} is undefined on the inner folds, so no candidate can be chosen.")

    def _merits(self, candidates: list[int], folds: list[int]) -> Floats:
        """Give the inner scores, with higher being better, by candidate (rows) and fold (columns)."""
        scores = [self._scores(candidate, folds) for candidate in candidates]
        merits: Floats = self.model.sign * np.array(scores)

        metric = self.model.metric
        if self.model.scorer is None and metric is not None and is_zero_where_undefined(metric, self.targets):
            others_have_score = ~np.isnan(merits).all(axis=0)
            merits[np.isnan(merits) & others_have_score] = 0

        has_failed = self._failed(candidates, folds, Failed.FIT, Failed.SCORE)
        if has_failed.any():
            merits[has_failed] = self.model.error_score
        return merits

    def _failed(self, candidates: list[int], folds: list[int], *steps: Failed) -> Bools:
        """Mark the fits that failed in one of these steps, by candidate (rows) and fold (columns)."""
        rows = []
        for candidate in candidates:
            rows.append([self.fits[fold, candidate].failed in steps for fold in folds])
        return np.array(rows)

    def _scores(self, candidate: int, folds: list[int]) -> list[float]:
        if not self.model.is_scored_at_own_threshold:
            return [self.fits[fold, candidate].score for fold in folds]

        assert self.model.metric is not None
        try:
            threshold = self._best_threshold(candidate, folds)
        except NoThreshold:
            return [np.nan] * len(folds)

        scores = []
        for fold in folds:
            by_threshold = scores_by_threshold(self._counts(candidate, [fold]), self.model.metric, self.targets.task)
            scores.append(by_threshold[threshold])
        return scores

    def _with_a_threshold(self, candidates: list[int], folds: list[int]) -> list[int]:
        """Keep the candidates that can meet the threshold's constraints."""
        choice = self.model.threshold
        if not isinstance(choice, ThresholdChoice):
            return candidates

        eligible = []
        for candidate in candidates:
            counts = self._counts(candidate, folds)
            if choice.is_possible(counts, self.targets.task):
                eligible.append(candidate)
        if not eligible:
            raise choice.unmet()
        return eligible

    def _best_threshold(self, candidate: int, folds: list[int]) -> int:
        choice = self.model.threshold
        assert isinstance(choice, ThresholdChoice)
        return choice.best(self._counts(candidate, folds), self.targets.task)

    def _counts(self, candidate: int, folds: list[int]) -> Floats:
        """Sum up a candidate's rows between thresholds, for these folds together."""
        by_fold = [self.fits[fold, candidate].counts for fold in folds]
        return np.asarray(np.sum(by_fold, axis=0))


def is_zero_where_undefined(metric: Metric, targets: Targets) -> bool:
    """Say whether a candidate can make the metric undefined, as it does precision by predicting no positive.

    scikit-learn scores that 0, so the candidate can still win on the other folds.
    """
    is_of_labels = targets.task.predicts_classes and metric.needs == "prediction"
    return is_of_labels and metric.higher_is_better and metric.per_row is None
