"""Puts models that were scored on different items on equal terms, so that skipping the hard items wins no rank."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from foldwise.core.data.arrays import Bools, Floats


def comparable_models(weights: Floats) -> Bools:
    """Mark the models (rows) that shared items (columns) link, directly or through other models.

    If they fall into several such sets, the one with the most scores is marked.
    """
    has_item = (weights > 0).astype(float)
    _, set_of_model = connected_components(has_item @ has_item.T, directed=False)
    scores_in_set = np.bincount(set_of_model, weights=has_item.sum(axis=1))
    return np.asarray(set_of_model == scores_in_set.argmax())


def adjusted_means(scores: Floats, weights: Floats) -> Floats:
    """Estimate the mean that each model (rows) would have on all items (columns). An item it lacks has weight 0.

    Each score is fitted as the model's effect plus the item's, by weighted least squares. If no item is lacking, that
    gives the plain means. For two models, it gives their difference on the items that they share.
    """
    weighted_scores = np.where(weights > 0, scores * weights, 0)
    plain_means = weighted_scores.sum(axis=1) / weights.sum(axis=1)

    item_weights = weights.sum(axis=0)
    shares_of_item = np.divide(weights, item_weights, out=np.zeros_like(weights), where=item_weights > 0)

    # These are the normal equations of the models' effects, once the items' effects are eliminated.
    overlap = np.diag(weights.sum(axis=1)) - shares_of_item @ weights.T
    leads_over_items = weighted_scores.sum(axis=1) - shares_of_item @ weighted_scores.sum(axis=0)

    # They settle only the differences between models. The smallest correction leaves their average as it is.
    corrections, *_ = np.linalg.lstsq(overlap, leads_over_items - overlap @ plain_means, rcond=1e-10)
    return np.asarray(plain_means + corrections)
