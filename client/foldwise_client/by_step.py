"""Lays out a forecast's scores by steps ahead, in few enough cells for a terminal or a pull request."""

from foldwise_client.digits import Digits
from foldwise_client.schemas.results import Result

MOST_MODELS = 4
MOST_STEPS = 5


def steps_table(result: Result) -> list[list[str]] | None:
    """Give the headings, and a row for each of the best models. The first heading is the metric.

    The steps run evenly from the nearest to the furthest. None means that there is no more than one.
    """
    answer = result.analyses.model_dump(include={"steps_ahead"}).get("steps_ahead")
    if not answer or len(answer["steps"]) < 2:
        return None

    last = len(answer["steps"]) - 1
    places = sorted({round(last * part / (MOST_STEPS - 1)) for part in range(MOST_STEPS)})
    steps = [answer["steps"][place] for place in places]
    ranks = {model.name: model.rank for model in result.models if model.rank and model.name in steps[0]["scores"]}
    names = sorted(ranks, key=lambda name: ranks[name])[:MOST_MODELS]

    scores = {name: [step["scores"][name] for step in steps] for name in names}
    digits = Digits.of([score for own_scores in scores.values() for score in own_scores])
    headings = [answer["metric"], *(_label(step["step"], step["last_step"]) for step in steps)]
    return [headings, *([name, *map(digits, scores[name])] for name in names)]


def _label(first: int, last: int) -> str:
    return f"step {first}" if first == last else f"steps {first} to {last}"
