"""The client's methods for reading and comparing results."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack, overload

from foldwise_client.display import Evaluation, ReportPage
from foldwise_client.errors import Conflict, Invalid
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.datasets import BriefDataset, Dataset
from foldwise_client.schemas.evaluations import BriefEvaluation, Status
from foldwise_client.schemas.leaderboards import Leaderboard
from foldwise_client.schemas.links import Link
from foldwise_client.schemas.rankings import Ranking
from foldwise_client.session import Session, id_of
from foldwise_client.shipping import built
from foldwise_client.tracking import log_evaluation

SCORE_FIELDS = {"mean", "fold_sd", "weighted_mean", "pooled", "resolution_single_run", "resolution_this_run"}


class Filters(TypedDict, total=False):
    status: Status | None
    dataset: Dataset | BriefDataset | str | None
    name: str | None
    search: str | None
    metadata: Mapping[str, Any] | None


class Results(Session):
    def evaluation(self, evaluation: Evaluation | str) -> Evaluation:
        return self._evaluation("GET", id_of(evaluation))

    @overload
    def evaluations(self, *, brief: Literal[False] = False, **filters: Unpack[Filters]) -> Iterator[Evaluation]: ...

    @overload
    def evaluations(self, *, brief: Literal[True], **filters: Unpack[Filters]) -> Iterator[BriefEvaluation]: ...

    def evaluations(
        self,
        *,
        brief: bool = False,
        status: Status | None = None,
        dataset: Dataset | BriefDataset | str | None = None,
        name: str | None = None,
        search: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Iterator[Evaluation | BriefEvaluation]:
        """Lists evaluations, newest first. Pages are fetched as they are needed. `name` is part of a dataset's."""
        tags = {
            f"metadata.{name}": value if isinstance(value, str) else json.dumps(value, sort_keys=True)
            for name, value in (metadata or {}).items()
        }
        asked = {"status": status, "dataset_id": dataset and id_of(dataset), "name": name, "search": search}
        found = self._connection.pages("evaluations", view="brief" if brief else None, **asked, **tags)
        return map((BriefEvaluation if brief else Evaluation).model_validate, found)

    def scores(self, evaluation: Evaluation | str) -> Any:
        """A frame with a row for each model and metric."""
        result = self.evaluation(evaluation).result
        return self._frames.from_records(
            [
                {"model": model.name, "rank": model.rank, "metric": metric}
                | score.model_dump(include=SCORE_FIELDS)
                | dict(zip(("low", "high"), score.interval or (None, None), strict=True))
                for model in (result.models if result else [])
                for metric, score in model.scores.items()
            ]
        )

    def folds(self, evaluation: Evaluation | str, *, model: str | None = None) -> Any:
        """A frame with a row for each model and fold, and a column for each metric."""
        return self._frames.from_records(
            [
                {name: fold[name] for name in ("model", "repeat", "fold", "status", "train_size", "test_size")}
                | fold["scores"]
                | {f"share_{label}": share for label, share in (fold["class_shares"] or {}).items()}
                | {"best_params": fold["best_params"] and json.dumps(fold["best_params"])}
                | {"fit_seconds": fold["fit_seconds"]}
                | {name: fold[name] for name in ("name", "threshold") if fold.get(name) is not None}
                for fold in self._connection.pages("evaluations", id_of(evaluation), "folds", model=model)
            ]
        )

    def splits(
        self, evaluation: Evaluation | str, *, train: bool = False, inner: bool = False, model: str | None = None
    ) -> Any:
        return self._frame("evaluations", id_of(evaluation), "splits", train=train, inner=inner, model=model)

    def predictions(self, evaluation: Evaluation | str, *, model: str | None = None) -> Any:
        return self._frame("evaluations", id_of(evaluation), "predictions", model=model)

    def compare(
        self,
        a: tuple[Evaluation | str, str],
        b: tuple[Evaluation | str, str],
        *,
        metric: str | None = None,
        test: str | None = None,
        margin: float | None = None,
        alpha: float = 0.05,
    ) -> Comparison:
        """Compares two stored models without fitting. `a` and `b` are each an evaluation and a model's name."""
        sides = {side: {"evaluation_id": id_of(one), "model": name} for side, (one, name) in (("a", a), ("b", b))}
        body = sides | {"metric": metric, "test": test, "margin": margin, "alpha": alpha}
        return Comparison.model_validate(self._connection.json("POST", "comparisons", json=body))

    def rank(
        self, evaluations: Sequence[Evaluation | str], *, metric: str | None = None, alpha: float = 0.05
    ) -> Ranking:
        body = {"evaluation_ids": list(map(id_of, evaluations)), "metric": metric, "alpha": alpha}
        return Ranking.model_validate(self._connection.json("POST", "rankings", json=body))

    def leaderboards(self, dataset: Dataset | str, *, metric: str | None = None) -> Iterator[Leaderboard]:
        """Lists a leaderboard for each plan that was used on the dataset."""
        found = self._connection.pages("datasets", id_of(dataset), "leaderboard", metric=metric)
        return map(Leaderboard.model_validate, found)

    @overload
    def report(
        self, subject: Evaluation | Ranking | str, *, format: Literal["html"] = "html", full: bool = False
    ) -> ReportPage: ...

    @overload
    def report(self, subject: Evaluation | str, *, format: Literal["markdown"]) -> str: ...

    def report(
        self, subject: Evaluation | Ranking | str, *, format: Literal["html", "markdown"] = "html", full: bool = False
    ) -> str:
        """The HTML page, as a string that a notebook displays; or an evaluation as Markdown for a pull request."""
        if format != "html" and _reported(subject)[0] == "rankings":
            raise Invalid("not_applicable", "A ranking has only an HTML report.", remedy="Leave `format` out.")
        text = self._connection.send("GET", *_reported(subject), "report", params={"format": format, "full": full}).text
        return ReportPage(text) if format == "html" else text

    def log_to_mlflow(self, evaluation: Evaluation | str, *, prefix: str = "") -> None:
        """Logs parameters, fold scores, intervals, the verdict and the report into MLflow's active run.

        `prefix` goes before every key and file, so that one run can hold several evaluations.
        """
        found = self.evaluation(evaluation)
        if found.status != "succeeded":
            raise Conflict("evaluation_not_succeeded", found.summary, remedy="Log an evaluation that has succeeded.")
        files = {"report.html": self.report(found), "report.md": self.report(found, format="markdown")}
        log_evaluation(found, self._connection.pages("evaluations", found.id, "folds"), files, prefix)

    def report_link(self, subject: Evaluation | Ranking | str, *, expires_in: int = 86_400) -> Link:
        """A URL that opens the report without a key, for `expires_in` seconds."""
        found = self._connection.json("POST", *_reported(subject), "report", "link", json={"expires_in": expires_in})
        # Behind a proxy, the service may not know the address that reaches it.
        return Link.model_validate(found | {"url": self._connection.url + found["path"]})

    def pipeline(self, evaluation: Evaluation | str, model: str | None = None) -> Any:
        """The model as an unfitted, plain scikit-learn object, with the final fit's parameters and threshold.

        By default it is the final fit's model, or else the best one. Fit it on a data frame of the table.
        """
        found = self._connection.json("GET", "evaluations", id_of(evaluation), "pipeline", params={"model": model})
        catalog = self._connection.json("GET", "catalog")
        return built(found["tree"], {*catalog["classes"].items(), *catalog["functions"].items()})

    def final_predictions(self, evaluation: Evaluation | str) -> Any:
        """A frame of the final fit's predictions for the test dataset."""
        return self._frame("evaluations", id_of(evaluation), "final", "predictions")

    def final_predictions_csv(self, evaluation: Evaluation | str) -> str:
        """The same as CSV text, which needs no frame library."""
        return self._connection.send("GET", "evaluations", id_of(evaluation), "final", "predictions").text

    def script(self, evaluation: Evaluation | str) -> str:
        return self._connection.send("GET", "evaluations", id_of(evaluation), "script").text


def _reported(subject: Evaluation | Ranking | str) -> tuple[str, str]:
    return "rankings" if id_of(subject).startswith("rk_") else "evaluations", id_of(subject)
