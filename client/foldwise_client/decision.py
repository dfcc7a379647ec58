"""Says in sentences what to do with a result: which model to ship, when it predicts what, and what that costs."""

from dataclasses import dataclass

from foldwise_client.digits import Digits, figure
from foldwise_client.errors import quoted
from foldwise_client.schemas.analyses import FinalFitResult
from foldwise_client.schemas.evaluations import Evaluation
from foldwise_client.schemas.requests import ColumnCost, Cost, Costs, Model
from foldwise_client.schemas.results import ModelResult, Result

# A matrix with more costs than this is too long for a sentence.
MOST_COSTS_NAMED = 6


@dataclass(frozen=True)
class Decision:
    """How one model is to be used: the one of the final fit, or else the leader."""

    model: str
    is_fitted: bool
    """Whether it was fitted on all rows."""
    advice: str | None
    """The sentence that says to ship it. There is none if the result speaks against that."""
    sentences: list[str]
    threshold: float | None
    """The final fit's or a fixed one, or else the mean of those that the folds chose."""

    @property
    def lines(self) -> list[str]:
        return [self.advice, *self.sentences] if self.advice else self.sentences


def decision_of(evaluation: Evaluation) -> Decision | None:
    """Describe the decision. There is none without a final fit, costs or a threshold."""
    result = evaluation.result
    if result is None:
        return None
    final_fit = result.analyses.final_fit
    if final_fit is not None and final_fit.model is None:
        final_fit = None
    model = _model_to_use(result, final_fit)
    if model is None:
        return None

    asked = next(entry for entry in evaluation.request["models"] if entry["name"] == model.name)
    options = Model(threshold=asked.get("threshold"))

    advice = None
    sentences = []
    if final_fit is not None:
        objection = _objection(result, model)
        if objection:
            sentences.append(f"The final fit is of {model.name}, {objection}.")
        else:
            advice = _advice(result, model)
            sentences += _own_score(evaluation, model)

    sentences += _rule(evaluation, options, model, final_fit)
    sentences += _price(evaluation, options, model)
    if final_fit is not None:
        sentences += _on_test_table(evaluation, final_fit)
    if not advice and not sentences:
        return None
    return Decision(model.name, final_fit is not None, advice, sentences, _threshold(options, model, final_fit))


def _threshold(options: Model, model: ModelResult, final_fit: FinalFitResult | None) -> float | None:
    if isinstance(options.threshold, float):
        return options.threshold
    if final_fit is not None:
        return final_fit.threshold
    return model.threshold.mean if model.threshold else None


def _model_to_use(result: Result, final_fit: FinalFitResult | None) -> ModelResult | None:
    if final_fit is not None:
        return next(model for model in result.models if model.name == final_fit.model)
    return next((model for model in result.models if model.rank == 1), None)


def _advice(result: Result, model: ModelResult) -> str:
    """Recommend the model. A warning, such as of a leak, can undo that, so the same sentence points to it."""
    warnings = [finding for finding in result.findings if finding.severity == "warning"]
    if not warnings:
        return f"The model to ship is {model.name}."
    noun = "warning" if len(warnings) == 1 else "warnings"
    return f"The model to ship is {model.name}, but read the {noun} first."


def _objection(result: Result, model: ModelResult) -> str | None:
    """Give the clause that says why this model should not simply be shipped, if anything speaks against it."""
    gate = result.gate
    if gate and gate.challenger == model.name and not gate.passed:
        return "which failed the gate"
    if model.rank is None:
        return "which could not be ranked"
    if model.rank > 1 and model.could_be_best is False:
        return "although another model is shown to be better"
    return None


def _own_score(evaluation: Evaluation, model: ModelResult) -> list[str]:
    """State the score of the model to ship. The summary states the leader's already, and `_price` states a cost."""
    metric = evaluation.request["metrics"][0]
    score = model.scores[metric]
    if model.rank == 1 or metric == "cost" or score.mean is None:
        return []

    digits = Digits.of_scores([score])
    interval = digits.on_new_data(score)
    return [f"Its {metric} is {digits(score.mean)}{interval}. It does not rank first, but is not shown to be worse."]


def _rule(evaluation: Evaluation, options: Model, model: ModelResult, final_fit: FinalFitResult | None) -> list[str]:
    """Say how the model's probabilities become labels, if the request has a say in that."""
    label = quoted(evaluation.request["positive_label"])

    if options.decides_by_cost:
        return [f"{model.name} gives each row the label of least expected cost, so there is no one threshold."]
    if isinstance(options.threshold, float):
        return [f"{model.name} predicts {label} from a probability of {options.threshold:g}."]
    if final_fit is not None and final_fit.threshold is not None:
        return [f"Predict {label} from a probability of {figure(final_fit.threshold)}."]
    if model.threshold is not None:
        mean = figure(model.threshold.mean)
        return [
            f"{model.name} predicts {label} from a probability of about {mean}, the mean of the folds' choices. "
            "A final fit gives the threshold to ship."
        ]
    return []


def _price(evaluation: Evaluation, options: Model, model: ModelResult) -> list[str]:
    """Say what the model's labels cost, and at which costs."""
    score = model.scores.get("cost")
    if score is None or score.mean is None:
        return []

    digits = Digits.of_scores([score])
    subject = f"With no threshold set, {model.name}" if options.threshold is None else "That"
    amount = f"{subject} costs {digits(score.mean)} a row{digits.on_new_data(score)}"
    if score.mean < 0:
        amount += ", which is a gain"

    costs = Costs.model_validate(evaluation.request["costs"])
    return [f"{amount}.", costs_in_words(costs, evaluation.request["positive_label"])]


def costs_in_words(costs: Costs, positive_label: str | None) -> str:
    """Write a sentence that gives each outcome's cost."""
    outcomes: dict[str, Cost | None] = {}
    if costs.matrix is None:
        label = quoted(positive_label)
        outcomes[f"a missed {label}"] = costs.false_negative
        outcomes["a false alarm"] = costs.false_positive
        outcomes[f"a {label} that is caught"] = costs.true_positive
        outcomes["a row rightly left alone"] = costs.true_negative
    else:
        for actual, by_predicted in costs.matrix.items():
            for predicted, cost in by_predicted.items():
                outcomes[f"predicting {quoted(predicted)} for {quoted(actual)}"] = cost

    phrases = [f"{outcome} costs {_amount(cost)}" for outcome, cost in outcomes.items() if cost]
    if not phrases or len(phrases) > MOST_COSTS_NAMED:
        return "The costs are those of the request."
    return f"Here {'; '.join(phrases)}."


def _amount(cost: Cost) -> str:
    if not isinstance(cost, ColumnCost):
        return f"{cost:,.12g}"
    column = quoted(cost.column)
    return f"the row's {column}" if cost.times is None else f"{cost.times:,.12g} times {column}"


def _on_test_table(evaluation: Evaluation, final_fit: FinalFitResult) -> list[str]:
    metric = evaluation.request["metrics"][0]
    score = final_fit.scores.get(metric)
    if score is None or score.value is None:
        return []

    digits = Digits.of([score.value, *(score.interval or [])])
    interval = f" ({digits.span(score.interval)})" if score.interval else ""
    return [f"On the {final_fit.test_rows:,} rows of the test table, its {metric} is {digits(score.value)}{interval}."]
