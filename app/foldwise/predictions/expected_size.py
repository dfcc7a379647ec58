"""Estimates the room that an evaluation's files will take, so that a quota can refuse it before it starts.

The estimate errs on the high side, since some predictions shrink when they are stored and there is no telling which.
"""

import math
from dataclasses import dataclass

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.fitting.fits import RECORD
from foldwise.core.planning import workload
from foldwise.core.results.prediction_sample import sample_size
from foldwise.work.records import SHORTEST_UNIT_SECONDS

BYTES_PER_NUMBER = 8
# The names and headers of one model's arrays in one file.
HEADER_BYTES = 1400
# The queue cuts even a quick unit once.
FEWEST_FILES_PER_VARIANT = 2


@dataclass(frozen=True)
class ExpectedSize:
    """In bytes."""

    fits: int
    """The files of the units, which are counted again as they are stored."""
    other_files: int

    @property
    def total(self) -> int:
        return self.fits + self.other_files


def expected_size(experiment: Experiment, stored_so_far: int) -> ExpectedSize:
    """`stored_so_far` is the size of the plan, the test table, and the predictions that came from columns."""
    return ExpectedSize(_size_of_fits(experiment), stored_so_far + _size_of_sample(experiment))


def _size_of_fits(experiment: Experiment) -> int:
    variants = workload.variants(experiment)
    splits = sum(variants.values())
    record_bytes = RECORD.itemsize + BYTES_PER_NUMBER * len(experiment.request.metrics)

    predictions = 0
    for variant, split_count in variants.items():
        if workload.VARIANT_KINDS[variant.kind].keeps_predictions:
            predictions += math.ceil(split_count * experiment.plan.test_sizes.mean())

    timed_files = math.ceil(workload.estimated_seconds(experiment) / SHORTEST_UNIT_SECONDS)
    files = min(FEWEST_FILES_PER_VARIANT * len(variants) + timed_files, splits)

    bytes_per_model = predictions * _bytes_per_prediction(experiment) + splits * record_bytes + files * HEADER_BYTES
    return bytes_per_model * _models_still_to_come(experiment)


def _size_of_sample(experiment: Experiment) -> int:
    """The sample for the report's pictures holds each row's target, and each model's outputs with nothing left out."""
    models = len(experiment.request.models)
    bytes_per_model = _bytes_per_prediction(experiment) + BYTES_PER_NUMBER
    bytes_per_row = BYTES_PER_NUMBER + models * bytes_per_model
    return sample_size(experiment) * bytes_per_row + models * HEADER_BYTES


def _bytes_per_prediction(experiment: Experiment) -> int:
    targets = experiment.targets
    if targets.task.predicts_classes:
        # A label takes one byte, and comes with a probability for each class.
        return 1 + targets.classes * BYTES_PER_NUMBER
    numbers = 1 + len(targets.task.predicted_times)
    if any(model.prediction_interval for model in experiment.request.models):
        # Its two ends.
        numbers += 2
    return numbers * BYTES_PER_NUMBER


def _models_still_to_come(experiment: Experiment) -> int:
    return sum(model.columns is None for model in experiment.request.models)
