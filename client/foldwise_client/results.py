"""The client's methods for reading and comparing results."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

from foldwise_client.by_segment import segment_records, site_records
from foldwise_client.display import Evaluation, ReportPage
from foldwise_client.errors import Conflict, Invalid
from foldwise_client.fitted_models import load_fitted_model
from foldwise_client.labels import read_with_typed_labels
from foldwise_client.schemas.analyses import AnalysisResults
from foldwise_client.schemas.comparisons import Comparison
from foldwise_client.schemas.datasets import BriefDataset, Dataset
from foldwise_client.schemas.evaluations import BriefEvaluation, Status
from foldwise_client.schemas.leaderboards import Leaderboard
from foldwise_client.schemas.links import Link
from foldwise_client.schemas.rankings import Ranking
from foldwise_client.schemas.results import ModelResult
from foldwise_client.session import Session, id_of
from foldwise_client.shipping import built
from foldwise_client.tracking import log_evaluation

SCORE_COLUMNS = {"mean", "fold_sd", "weighted_mean", "pooled", "resolution_single_run", "resolution_this_run"}
FOLD_COLUMNS = ("model", "repeat", "fold", "status", "train_size", "test_size")
OPTIONAL_FOLD_COLUMNS = ("name", "threshold")


class Filters(TypedDict, total=False):
    """The keyword arguments that narrow a list of evaluations."""

    status: Status | None
    dataset: Dataset | BriefDataset | str | None
    name: str | None
    search: str | None
    metadata: Mapping[str, Any] | None


class Results(Session):
    """The part of `Client` that reads what evaluations found."""

    def evaluation(self, evaluation: Evaluation | str) -> Evaluation:
        """Fetch the evaluation as it now stands."""
        return self._request_evaluation("GET", id_of(evaluation))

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
        """List evaluations, newest first. `name` is part of a dataset's name. Pages are fetched as they are needed."""
        dataset_id = None if dataset is None else id_of(dataset)
        query = {"status": status, "dataset_id": dataset_id, "name": name, "search": search}
        for key, value in (metadata or {}).items():
            query[f"metadata.{key}"] = value if isinstance(value, str) else json.dumps(value, sort_keys=True)

        if brief:
            return map(BriefEvaluation.model_validate, self._connection.pages("evaluations", view="brief", **query))
        return map(Evaluation.model_validate, self._connection.pages("evaluations", **query))

    def scores(self, evaluation: Evaluation | str) -> Any:
        """Give a frame with a row for each model and metric."""
        result = self.evaluation(evaluation).result
        models = result.models if result else []
        records = []
        for model in models:
            records += [_score_record(model, metric) for metric in model.scores]
        return self._frames.from_records(records)

    def folds(self, evaluation: Evaluation | str, *, model: str | None = None) -> Any:
        """Give a frame with a row for each model and fold, and a column for each metric."""
        folds = self._connection.pages("evaluations", id_of(evaluation), "folds", model=model)
        records = [_fold_record(fold) for fold in folds]
        return self._frames.from_records(records)

    def splits(
        self, evaluation: Evaluation | str, *, train: bool = False, inner: bool = False, model: str | None = None
    ) -> Any:
        """Give a frame of each split's test rows. `train` adds its training rows, and `inner` their inner folds."""
        return self._download_frame("evaluations", id_of(evaluation), "splits", train=train, inner=inner, model=model)

    def segments(self, evaluation: Evaluation | str) -> Any:
        """Give a frame with a row for each segment, model and metric, which holds the score and its interval."""
        answer = self._analyses(evaluation).segments
        if answer is None:
            raise _not_asked_for("segments")
        return self._frames.from_records(segment_records(answer))

    def sites(self, evaluation: Evaluation | str) -> Any:
        """Give a frame with a row for each model, metric and site of `analyses.heterogeneity`."""
        answer = self._analyses(evaluation).heterogeneity
        if answer is None:
            raise _not_asked_for("heterogeneity")
        return self._frames.from_records(site_records(answer))

    def predictions(
        self,
        evaluation: Evaluation | str,
        *,
        model: str | None = None,
        columns: str | Sequence[str] = (),
        typed: bool = False,
    ) -> Any:
        """Give a frame of the out-of-fold predictions, with the table's `columns` beside each.

        Class labels are strings, such as "1" and "true". With `typed`, they have the type of the uploaded target.
        """
        query = _predictions_query(model, columns)
        parquet = self._download_parquet("evaluations", id_of(evaluation), "predictions", **query)
        return self._read_predictions(parquet, evaluation, typed=typed)

    def predictions_csv(
        self, evaluation: Evaluation | str, *, model: str | None = None, columns: str | Sequence[str] = ()
    ) -> str:
        """Give the out-of-fold predictions as CSV text, which needs no frame library."""
        query = _predictions_query(model, columns)
        return self._connection.send("GET", "evaluations", id_of(evaluation), "predictions", params=query).text

    def final_predictions(self, evaluation: Evaluation | str, *, typed: bool = False) -> Any:
        """Give a frame of the final fit's predictions for the test dataset. `typed` is as in `predictions`.

        A forecast with no test dataset gives the next steps of each series.
        """
        parquet = self._download_parquet("evaluations", id_of(evaluation), "final", "predictions")
        return self._read_predictions(parquet, evaluation, typed=typed)

    def final_predictions_csv(self, evaluation: Evaluation | str) -> str:
        """Give the final fit's predictions as CSV text, which needs no frame library."""
        return self._connection.send("GET", "evaluations", id_of(evaluation), "final", "predictions").text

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
        """Compare two stored models without fitting. `a` and `b` are each an evaluation and a model's name."""
        body = {
            "a": _model_reference(*a),
            "b": _model_reference(*b),
            "metric": metric,
            "test": test,
            "margin": margin,
            "alpha": alpha,
        }
        reply = self._connection.json("POST", "comparisons", json=body)
        return Comparison.model_validate(reply)

    def rank(
        self, evaluations: Sequence[Evaluation | str], *, metric: str | None = None, alpha: float = 0.05
    ) -> Ranking:
        """Rank models across datasets. Give one evaluation for each dataset; models are matched by name."""
        evaluation_ids = [id_of(evaluation) for evaluation in evaluations]
        body = {"evaluation_ids": evaluation_ids, "metric": metric, "alpha": alpha}
        reply = self._connection.json("POST", "rankings", json=body)
        return Ranking.model_validate(reply)

    def leaderboards(self, dataset: Dataset | str, *, metric: str | None = None) -> Iterator[Leaderboard]:
        """List a leaderboard for each plan that was used on the dataset."""
        leaderboards = self._connection.pages("datasets", id_of(dataset), "leaderboard", metric=metric)
        return map(Leaderboard.model_validate, leaderboards)

    @overload
    def report(
        self, subject: Evaluation | Ranking | str, *, format: Literal["html"] = "html", full: bool = False
    ) -> ReportPage: ...

    @overload
    def report(self, subject: Evaluation | str, *, format: Literal["markdown"]) -> str: ...

    def report(
        self, subject: Evaluation | Ranking | str, *, format: Literal["html", "markdown"] = "html", full: bool = False
    ) -> str:
        """Fetch the report: the HTML page, which a notebook displays, or an evaluation's Markdown."""
        collection = _collection_of(subject)
        if format != "html" and collection == "rankings":
            raise Invalid("not_applicable", "A ranking has only an HTML report.", remedy="Leave `format` out.")

        params = {"format": format, "full": full}
        reply = self._connection.send("GET", collection, id_of(subject), "report", params=params)
        return ReportPage(reply.text) if format == "html" else reply.text

    def report_link(self, subject: Evaluation | Ranking | str, *, expires_in: int = 86_400) -> Link:
        """Make a URL that opens the report without a key, for `expires_in` seconds."""
        body = {"expires_in": expires_in}
        link = self._connection.json("POST", _collection_of(subject), id_of(subject), "report", "link", json=body)
        # Behind a proxy, the service may not know the address that reaches it.
        link["url"] = self._connection.url + link["path"]
        return Link.model_validate(link)

    def log_to_mlflow(self, evaluation: Evaluation | str, *, prefix: str = "") -> None:
        """Log parameters, fold scores, intervals, the verdict and the report into MLflow's active run.

        `prefix` goes before every key and file, so that one run can hold several evaluations.
        """
        evaluation = self.evaluation(evaluation)
        if evaluation.status != "succeeded":
            remedy = "Log an evaluation that has succeeded."
            raise Conflict("evaluation_not_succeeded", evaluation.summary, remedy=remedy)

        reports = {
            "report.html": self.report(evaluation),
            "report.md": self.report(evaluation, format="markdown"),
        }
        folds = self._connection.pages("evaluations", evaluation.id, "folds")
        log_evaluation(evaluation, folds=folds, reports=reports, prefix=prefix)

    def pipeline(self, evaluation: Evaluation | str, model: str | None = None) -> Any:
        """Build the model as an unfitted, plain scikit-learn object, with the final fit's parameters and threshold.

        By default it is the final fit's model, or else the best one. Fit it on a data frame of the table. With an
        `exposure`, fit it to the target over the exposure, with the exposure as the sample weight. An ensemble is a
        VotingClassifier or VotingRegressor, whose sample weights must go to each member: see docs/best-model.md.
        """
        shipped = self._connection.json("GET", "evaluations", id_of(evaluation), "pipeline", params={"model": model})
        catalog = self._connection.json("GET", "catalog")
        allowed_names = {*catalog["classes"].items(), *catalog["functions"].items()}
        return built(shipped["tree"], allowed_names)

    def fitted_model(self, evaluation: Evaluation | str) -> Any:
        """Download the final fit's model, which is ready to predict a data frame. It needs skops."""
        content = self._fitted_model_file(evaluation)
        catalog = self._connection.json("GET", "catalog")
        return load_fitted_model(content, set(catalog["classes"].values()))

    def save_model(self, evaluation: Evaluation | str, path: str | Path) -> None:
        """Write the final fit's model to a skops file, without loading it."""
        Path(path).write_bytes(self._fitted_model_file(evaluation))

    def script(self, evaluation: Evaluation | str) -> str:
        """Fetch a Python script that repeats the evaluation without Foldwise."""
        return self._connection.send("GET", "evaluations", id_of(evaluation), "script").text

    def _fitted_model_file(self, evaluation: Evaluation | str) -> bytes:
        return self._connection.send("GET", "evaluations", id_of(evaluation), "final", "model").content

    def _analyses(self, evaluation: Evaluation | str) -> AnalysisResults:
        fetched = self.evaluation(evaluation)
        if fetched.result is None:
            raise Conflict("evaluation_not_succeeded", fetched.summary, remedy="Use an evaluation that has succeeded.")
        return fetched.result.analyses

    def _read_predictions(self, parquet: bytes, evaluation: Evaluation | str, *, typed: bool) -> Any:
        if not typed:
            return self._frames.from_parquet(parquet)

        request = self.evaluation(evaluation).request
        dataset = self._connection.json("GET", "datasets", request["dataset_id"])
        column_names = [column["name"] for column in dataset["columns"]]
        # By position, since the download puts `row` first and renames any other column of that name.
        target_position = column_names.index(request["target"]) + 1
        empty_table = self._download_parquet("datasets", dataset["id"], "data", limit=0)
        return read_with_typed_labels(parquet, table=empty_table, target_position=target_position, frames=self._frames)


def _predictions_query(model: str | None, columns: str | Sequence[str]) -> dict[str, Any]:
    return {"model": model, "columns": [columns] if isinstance(columns, str) else list(columns)}


def _not_asked_for(analysis: str) -> Invalid:
    remedy = f"Submit it again with analyses.{analysis}. Its fits are reused."
    return Invalid("not_applicable", f"This evaluation has no analyses.{analysis}.", remedy=remedy)


def _score_record(model: ModelResult, metric: str) -> dict[str, Any]:
    score = model.scores[metric]
    low, high = score.interval or (None, None)
    figures = score.model_dump(include=SCORE_COLUMNS)
    return {"model": model.name, "rank": model.rank, "metric": metric, **figures, "low": low, "high": high}


def _fold_record(fold: dict[str, Any]) -> dict[str, Any]:
    """Flatten a fold of the API into one row of a frame."""
    record = {column: fold[column] for column in FOLD_COLUMNS}
    record.update(fold["scores"])

    class_shares = fold["class_shares"] or {}
    for label, share in class_shares.items():
        record[f"share_{label}"] = share

    best_params = fold["best_params"]
    record["best_params"] = json.dumps(best_params) if best_params else best_params
    record["fit_seconds"] = fold["fit_seconds"]
    for column in OPTIONAL_FOLD_COLUMNS:
        if fold.get(column) is not None:
            record[column] = fold[column]
    return record


def _model_reference(evaluation: Evaluation | str, model: str) -> dict[str, str]:
    return {"evaluation_id": id_of(evaluation), "model": model}


def _collection_of(subject: Evaluation | Ranking | str) -> str:
    """Give the first part of the subject's path. Its id tells which kind it is."""
    return "rankings" if id_of(subject).startswith("rk_") else "evaluations"
