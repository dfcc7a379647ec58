"""The target of some training rows as one model is given it, and the way back from that model's labels to ours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.preprocessing import StandardScaler

from foldwise.core.data.arrays import Array, Ints
from foldwise.core.models.libraries.survival_estimators import survival_target
from foldwise.core.models.target_form import Label, TargetForm, uploaded_labels
from foldwise.core.tasks.outputs import Outputs
from foldwise.core.tasks.targets import Targets

LONGEST_SHORT_LABEL = 20


@dataclass(frozen=True)
class ModelTarget:
    targets: Targets
    train: Ints
    form: TargetForm

    @cached_property
    def classes(self) -> Ints:
        """The target's classes that the training rows hold, in the model's order. A regression has none."""
        if not self.targets.task.predicts_classes:
            return np.zeros(0, dtype=int)

        counts = np.bincount(self.targets.y[self.train], minlength=self.targets.classes)
        if self.form.class_order is None:
            return np.flatnonzero(counts)
        order = np.array(self.form.class_order)
        has_rows = counts[order] > 0
        return np.asarray(order[has_rows])

    @cached_property
    def known_as(self) -> Array:
        """What stands for each of `classes` in the model's `y`."""
        if self.form.labels is None:
            return np.arange(len(self.classes))
        return _as_array(self.form.labels)[self.classes]

    @cached_property
    def numbers(self) -> Array:
        """The training rows' target as numbers. A class is its position in `classes`."""
        if self.targets.task.predicts_survival:
            return np.asarray(self.targets.y[self.train])
        if not self.targets.task.predicts_classes:
            return self.given.astype(float, copy=False)

        position_of_class = np.zeros(self.targets.classes, dtype=np.int64)
        position_of_class[self.classes] = np.arange(len(self.classes))
        return position_of_class[self.targets.y[self.train]]

    @cached_property
    def given(self) -> Array:
        """The `y` that the model's `fit` is given."""
        if not self.targets.task.predicts_classes:
            return self.of_rows(self.train)
        if self.form.labels is None:
            return self.numbers
        return np.asarray(_quick_to_sort(self.form.labels)[self.targets.y[self.train]])

    def of_rows(self, rows: Ints) -> Array:
        """Give the target of any rows in the model's terms. A class that it has no number for becomes -1."""
        y = self.targets.y[rows]
        if self.targets.task.predicts_survival:
            return np.asarray(survival_target(y, self.targets.row_data.events[rows]))
        if not self.targets.task.predicts_classes:
            return self._in_model_units(y)
        if self.form.labels is not None:
            return np.asarray(_as_array(self.form.labels)[y])

        number_of_class = np.full(self.targets.classes, -1)
        number_of_class[self.classes] = self.known_as
        return np.asarray(number_of_class[y])

    @cached_property
    def _scaler(self) -> StandardScaler:
        return StandardScaler().fit(self.targets.y[self.train, np.newaxis])

    def _in_model_units(self, y: Array) -> Array:
        match self.form.scale:
            case "log1p":
                return np.asarray(np.log1p(y))
            case "arcsinh":
                return np.asarray(np.arcsinh(y))
            case "standard":
                return np.asarray((y - self._scaler.mean_) / self._scaler.scale_)
        return y.astype(self.form.dtype, copy=False)

    def in_target_units(self, outputs: Outputs) -> Outputs:
        """Undo the logarithm or the scaling, for a model that was fitted on a changed target."""
        match self.form.scale:
            case "log1p":
                return Outputs(np.expm1(outputs.prediction))
            case "arcsinh":
                return Outputs(np.sinh(outputs.prediction))
            case "standard":
                return Outputs(outputs.prediction * self._scaler.scale_ + self._scaler.mean_)
        return outputs

    def positions_of(self, model_labels: Array) -> Ints:
        """Find the position in `classes` of each label that the model has given."""
        model_labels = np.ravel(model_labels)
        if self.form.labels is None:
            return model_labels.astype(int)

        # CatBoost gives some labels back as text.
        labels = self.known_as.tolist()
        position_of = {str(label): position for position, label in enumerate(labels)}
        position_of |= {label: position for position, label in enumerate(labels)}
        return np.array([position_of[label] for label in model_labels.tolist()], dtype=int)

    @staticmethod
    def as_uploaded(targets: Targets, rows: Ints) -> Array:
        """Give the target of some rows as the caller has it."""
        y = targets.y[rows]
        if targets.task.predicts_classes:
            return labels_as_uploaded(targets, y)
        if targets.uploaded_type == "object":
            return y
        return y.astype(targets.uploaded_type)


def labels_as_uploaded(targets: Targets, classes: Ints) -> Array:
    """Turn classes of the target into the caller's own labels."""
    labels = _as_array(uploaded_labels(targets))
    return np.asarray(labels[classes])


def _quick_to_sort(labels: tuple[Label, ...]) -> Array:
    """Hold short labels in numpy's own strings. A fit sorts `y` several times, and objects sort ten times as slowly."""
    as_objects = _as_array(labels)
    if as_objects.dtype != object or max(map(len, as_objects)) > LONGEST_SHORT_LABEL:
        return as_objects

    as_strings = as_objects.astype(str)
    # These strings lose any null characters at their end.
    return as_strings if as_strings.tolist() == list(labels) else as_objects


def _as_array(labels: tuple[Label, ...]) -> Array:
    # As in a data frame, where text is held as objects.
    is_text = isinstance(labels[0], str)
    return np.array(labels, dtype=object if is_text else None)
