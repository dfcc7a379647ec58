"""Keeps recent plans and decoded tables in the fit process, since an evaluation's units tend to follow one another."""

from foldwise.core.data.table import Table
from foldwise.core.experiment.experiment import Experiment, digest
from foldwise.core.experiment.inputs import features_of
from foldwise.core.fitting.features import Features
from foldwise.predictions.store import EvaluationStore
from foldwise_client.schemas.requests import as_list

KEPT_EXPERIMENTS = 8
KEPT_TABLES = 2
# An experiment with this many rows is kept alone.
MANY_ROWS = 100_000
# Besides the table in use.
KEPT_FEATURE_BYTES = 64 * 1024**2


class RecentInputs:
    """Three caches. In each, the oldest entry comes first and goes first."""

    def __init__(self) -> None:
        self._experiments: dict[str, Experiment] = {}
        self._features: dict[str, Features] = {}
        self._small_tables: dict[str, Table] = {}

    def share_table(self, store: EvaluationStore) -> None:
        """Give the store the table of an earlier unit on the same dataset, with all that is known of it by now."""
        dataset_id = store.evaluation.request.dataset_id
        if dataset_id in self._small_tables:
            store.table = self._small_tables[dataset_id]
        elif store.table.is_small:
            if len(self._small_tables) == KEPT_TABLES:
                oldest = next(iter(self._small_tables))
                del self._small_tables[oldest]
            self._small_tables[dataset_id] = store.table

    def experiment(self, store: EvaluationStore) -> Experiment:
        plan_key = store.evaluation.plan_key
        experiment = self._experiments.pop(plan_key, None) or store.experiment

        capacity = KEPT_EXPERIMENTS if experiment.targets.size < MANY_ROWS else 1
        while len(self._experiments) >= capacity:
            oldest = next(iter(self._experiments))
            del self._experiments[oldest]

        self._experiments[plan_key] = experiment
        return experiment

    def features(self, store: EvaluationStore, experiment: Experiment) -> Features:
        request = experiment.request
        columns = [experiment.columns(framed=False), experiment.columns(framed=True), as_list(request.text)]
        key = digest(request.dataset_id, request.target, request.exposure, columns)
        if key not in self._features:
            self.make_room()
            self._features[key] = features_of(experiment, store.table)
        return self._features[key]

    def make_room(self) -> None:
        """Let go of decoded tables until few and small ones are left."""
        while len(self._features) >= KEPT_EXPERIMENTS or self._feature_bytes() > KEPT_FEATURE_BYTES:
            oldest = next(iter(self._features))
            del self._features[oldest]

    def _feature_bytes(self) -> int:
        return sum(features.bytes for features in self._features.values())
