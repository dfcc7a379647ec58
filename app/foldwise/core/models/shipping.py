"""A model as plain scikit-learn that its user can fit on a data frame, with the frame's own names and labels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

from foldwise.core.data.table import Table
from foldwise.core.models.libraries.tree import FromTraining, Name, Node, build
from foldwise.core.models.pipelines import SAMPLING_PIPELINE
from foldwise.core.models.preprocessing import PIPELINE
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.training import Training

_CODE = re.compile(r"-?\d+(\.\d*[1-9])?")
_FUNCTION = Name("sklearn.preprocessing", "FunctionTransformer")


@dataclass(frozen=True)
class _OwnLabels(Training):
    typed: Mapping[str, Any] = field(default_factory=dict)
    """What each label is in the user's own target."""

    def class_number(self, label: str) -> Any:
        return self.typed[label]

    def class_weight(self, by_label: dict[str, float]) -> dict[Any, float]:
        return {value: by_label.get(label, 1) for label, value in self.typed.items()}

    def by_class(self, by_label: dict[str, int]) -> dict[Any, int]:
        return {self.typed[label]: count for label, count in by_label.items()}


def shipped(
    spec: ModelSpec, written: Node | None, table: Table, *, text: Sequence[str], labels: Mapping[str, Any], seed: int
) -> Node:
    """`written` is the caller's own tree, which keeps its names and nesting."""
    kinds = {name: "text" if name in text else table.columns[name].type for name in spec.features}
    numbers, categories, texts, dates = (
        [name for name, kind in kinds.items() if kind in wanted]
        for wanted in (("number", "datetime"), ("category",), ("text",), ("datetime",) if spec.date_parts else ())
    )
    names = numbers + categories
    filled = [at for at, name in enumerate(numbers) if table.columns[name].distinct]
    text_places = range(len(names), len(names) + len(texts))
    date_places = list(range(text_places.stop, text_places.stop + len(dates)))
    category_places = list(range(len(numbers), len(names)))
    training = _OwnLabels(seed, list(labels), filled, category_places, text_places, date_places, names, typed=labels)

    adapter = spec.estimator.adapter
    model = spec.model.with_params(**adapter.as_params(build(dict(spec.fit_params), training)))
    if adapter.needs_class_numbers and list(labels.values()) != list(range(len(labels))):
        # A vote of one model, which numbers the classes for it.
        model, written = Name("sklearn.ensemble", "VotingClassifier")([("model", model)], voting="soft"), None
    root = replace(spec, model=model).pipeline
    steps = root.args[0]
    if written is not None:
        root, steps = (
            (written, written.params["steps"])
            if written.cls in (PIPELINE, SAMPLING_PIPELINE)
            else (PIPELINE(), [("model", written)])
        )
    if spec.takes_frame:
        first = _FUNCTION(Name("operator", "itemgetter")(list(spec.features)))
    else:
        kinds |= {name: "code" for name in categories if all(map(_CODE.fullmatch, table.values(name).levels))}
        first = _as_the_service_reads(
            [*((name, kinds[name]) for name in names + texts), *((name, "moment") for name in dates)]
        )
    own_name = next(name for number in range(len(steps) + 1) if (name := f"features{number or ''}") not in dict(steps))
    root = replace(root, params={}, args=([(own_name, first), *steps],))
    if spec.log_target:
        log, undo = Name("numpy", "log1p"), Name("numpy", "expm1")
        root = Name("sklearn.compose", "TransformedTargetRegressor")(root, func=log, inverse_func=undo)
    settled: Node = _settled(root, training)
    return settled


def with_threshold(model: Node, threshold: float, positive: Any) -> Node:
    fixed = Name("sklearn.model_selection", "FixedThresholdClassifier")
    return fixed(model, threshold=threshold, pos_label=positive, response_method="predict_proba")


def _method(name: str, *args: Any, **params: Any) -> tuple[str, Node]:
    return name, _FUNCTION(Name("operator", "methodcaller")(name, *args, **params))


def _as_the_service_reads(columns: list[tuple[str, str]]) -> Node:
    """Picks the columns by name, in the order and with the types that default preprocessing expects."""
    # Any other way to write a date would have to be guessed.
    moment = _method("apply", Name("pandas", "to_datetime"), utc=True, format="ISO8601")
    steps = {
        "number": [_method("replace", r"^\s*$", float("nan"), regex=True), _method("astype", "float64")],
        "category": [_method("astype", "str")],
        # One missing value makes pandas hold whole numbers as floats.
        "code": [_method("astype", "str"), _method("replace", r"\.0$", "", regex=True)],
        "text": [_method("astype", "str"), _method("fillna", "")],
        "moment": [moment],
        "datetime": [
            moment,
            _method("sub", Name("pandas", "Timestamp")(0, tz="UTC")),
            _method("div", Name("pandas", "Timedelta")(days=1)),
        ],
    }
    runs = [(kind, [name for name, _ in run]) for kind, run in groupby(columns, key=lambda column: column[1])]
    parts = [(f"{kind}_{at}", PIPELINE(steps[kind]), names) for at, (kind, names) in enumerate(runs)]
    return replace(Name("sklearn.compose", "ColumnTransformer")(parts), gives_frames=True)


def _settled(value: Any, training: Training) -> Any:
    """The tree with plain values for all that depended on the training rows."""
    match value:
        case FromTraining(name="folds_of", args=(splitter,)):
            return _settled(splitter, training)
        case FromTraining():
            return build(value, training)
        case Node():
            return replace(value, params=_settled(dict(value.params), training), args=_settled(value.args, training))
        case list() | tuple():
            return type(value)(_settled(item, training) for item in value)
        case dict():
            return {name: _settled(item, training) for name, item in value.items()}
    return value


def portable(value: Any) -> Any:
    """The tree as JSON that loses nothing, for the client to build."""
    match value:
        case Node():
            parts = {"args": portable(list(value.args)), "params": portable(dict(value.params))}
            return {"call": portable(value.cls), **parts, "gives_frames": value.gives_frames}
        case Name():
            return {"name": value.name, "module": value.module, "enabled_by": value.enabled_by}
        case list():
            return [portable(item) for item in value]
        case tuple():
            return {"tuple": portable(list(value))}
        case dict():
            return {"items": [[name, portable(item)] for name, item in value.items()]}
    return {"float": str(value)} if isinstance(value, float) and value - value != 0 else value
