"""Refuses a caller's search that would compare other candidates here than at home.

The service fits some objects that their library would refuse for the target's labels. At home a search passes over
such a candidate, so it could choose another.
"""

from foldwise.core.experiment.experiment import Experiment
from foldwise.core.models.calls import named_labels
from foldwise.core.models.libraries.tree import Node, nodes
from foldwise.core.models.spec import ModelSpec
from foldwise.core.models.target_form import Label, refuses_labels, uploaded_labels
from foldwise.core.models.training import Training
from foldwise_client.errors import Invalid


def check_own_searches(experiment: Experiment) -> None:
    targets = experiment.targets
    own_searches = [model for model in experiment.fitted_models if model.tune and model.tune.scoring]
    if not own_searches or not targets.task.predicts_classes:
        return

    labels = uploaded_labels(targets)
    for model in own_searches:
        candidates = experiment.candidates[model.name]
        step_by_candidate = [_refused_step(spec, labels) for spec in candidates]
        refused_steps = [step for step in step_by_candidate if step is not None]
        # A search that has no candidate left at home has no answer there to differ from.
        if 0 < len(refused_steps) < len(candidates):
            class_name = refused_steps[0].cls.name
            message = (
                f"In some candidates of {model.name}, {class_name} wants the classes as 0, 1, 2 and so on. "
                "Outside Foldwise the search may pass over those candidates, and here it would try them."
            )
            remedy = "Write the target as those numbers, and use them in any class_weight."
            field = f"models.{experiment.request.position(model.name)}.tune"
            raise Invalid("invalid_parameter", message, remedy=remedy, field=field)


def _refused_step(spec: ModelSpec, labels: tuple[Label, ...]) -> Node | None:
    """Find a step that its library would refuse to fit, because of these labels."""
    for step in spec.given_the_labels:
        if refuses_labels(step, labels):
            return step

    training = Training(0, [str(label) for label in labels], [], [])
    for step in nodes(spec.pipeline):
        for named, gets_class_numbers in named_labels(step.params):
            if gets_class_numbers and not training.are_class_numbers(named):
                return step
    return None
