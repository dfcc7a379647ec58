"""Questions about the steps of a pipeline: in which order they run, and what each of them is given."""

from collections.abc import Iterator
from dataclasses import replace

from foldwise.core.models.libraries.catalog import family_of
from foldwise.core.models.libraries.tree import Importable, Node, children
from foldwise_client.errors import Invalid

PIPELINE = Importable("sklearn.pipeline", "Pipeline")
SAMPLING_PIPELINE = Importable("imblearn.pipeline", "Pipeline", alias="SamplingPipeline")
FUNCTION_TRANSFORMER = Importable("sklearn.preprocessing", "FunctionTransformer")
# The parameters that list named steps, with the form of one step.
STEP_LISTS = {
    "steps": ("name", "step"),
    "transformer_list": ("name", "step"),
    "estimators": ("name", "step"),
    "transformers": ("name", "step", "columns"),
}
ENSEMBLES_THAT_NUMBER_CLASSES = ("numbering_ensemble", "binary_ensemble")


def malformed(message: str, where: str, remedy: str = 'Write it as {"class": NAME, "params": {...}}.') -> Invalid:
    return Invalid("invalid_pipeline", message, remedy=remedy, field=where)


def is_pipeline(node: Node) -> bool:
    return node.cls in (PIPELINE, SAMPLING_PIPELINE)


def is_sampler(step: object) -> bool:
    return family_of(step) == "sampler"


def listed_steps(node: Node, *parameters: str) -> list[Node]:
    """List the steps in these parameters of a node, without their names, and without `passthrough` and `drop`."""
    steps = []
    for parameter in parameters:
        steps += [step for _, step, *_ in node.params.get(parameter, ()) if isinstance(step, Node)]
    return steps


def flattened(root: Node) -> list[Node]:
    """List the steps that the rows pass through in turn. The last one predicts."""
    if not is_pipeline(root):
        return [root]

    _, last = root.params["steps"][-1]
    if not isinstance(last, Node):
        position = len(root.params["steps"]) - 1
        raise malformed("The last step must be a model.", f"{root.where}.params.steps.{position}")

    transformers = listed_steps(root, "steps")[:-1]
    steps = [*transformers, *flattened(last)]
    if root.gives_frames:
        return [_giving_frames(step) for step in steps]
    return steps


def _giving_frames(step: Node) -> Node:
    can_give_frames = hasattr(step.cls.load(), "set_output")
    return replace(step, gives_frames=True) if can_give_frames else step


def select(columns: str | list[str]) -> Node:
    """Make the step that picks from a data frame: one column for a name, or a table for a list of names."""
    # Calling an `Importable` runs nothing. It writes the call down as a node of the tree.
    pick_columns = Importable("operator", "itemgetter")(columns)
    return FUNCTION_TRANSFORMER(pick_columns)


def takes_one_text(node: Node) -> bool:
    """Say whether a model's input goes to text vectorizers only. They take a column of text, not a table."""
    if family_of(node) == "text_vectorizer":
        return True

    # The input goes to a pipeline's first step, and to every member of a union or an ensemble.
    first_step = listed_steps(node, "steps")[:1]
    members = listed_steps(node, "transformer_list", "estimators")
    receivers = first_step + members
    for parameter in ("estimator", "regressor"):
        if isinstance(node.params.get(parameter), Node):
            receivers.append(node.params[parameter])
    return bool(receivers) and all(takes_one_text(receiver) for receiver in receivers)


def given_the_labels(value: object) -> Iterator[Node]:
    """Yield the nodes that are fitted on the labels themselves, and not on class numbers that an ensemble made."""
    if isinstance(value, Node):
        yield value
    if family_of(value) not in ENSEMBLES_THAT_NUMBER_CLASSES:
        for child in children(value):
            yield from given_the_labels(child)
