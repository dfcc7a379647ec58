"""Predictions that exist already, through the service: every route, the report, the client and the command line."""

import json
import re

import pytest

from foldwise import FoldwiseError
from foldwise.cli.main import main
from tests.support.api import ok, refused
from tests.support.predictions_tables import OLD_AND_NEW, SCORES, from_columns, long_table, wide_table

pytestmark = pytest.mark.full

WIDE = wide_table()
LONG = long_table({"small": -1.5, "medium": 0.0, "large": 1.5})
LACKING = LONG[(LONG.model != "medium") | (LONG.number < 45)]
SCORE_FLAGS = ("--target", "y", "--task", "scores", "--model-column", "model", "--key", "question")


@pytest.fixture(scope="module")
def wide(client):
    return client.evaluate(WIDE, "y", models=[*OLD_AND_NEW, from_columns("ranker", score="old")], group="speaker")


@pytest.fixture(scope="module")
def long(client):
    return client.evaluate(LACKING, "y", **SCORES)


@pytest.fixture
def run(embedded, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOLDWISE_URL", embedded.url)
    WIDE.assign(label=(WIDE.old > 0.5).astype(int)).to_csv("wide.csv", index=False)
    LONG.to_json("long.jsonl", orient="records", lines=True)
    return lambda *arguments: (main(["evaluate", *arguments]), *capsys.readouterr())


@pytest.mark.parametrize(("name", "size"), [("wide", "400 items in 40 groups"), ("long", "120 items")])
def test_every_way_to_read_it_speaks_of_items_and_not_of_folds(client, request, name, size):
    evaluation = request.getfixturevalue(name)
    html = client.report(evaluation)
    page = re.sub(r"<(style|pre|svg)\b.*?</\1>|<[^>]*>", " ", html, flags=re.DOTALL)

    for text in (" ".join(page.split()), client.report(evaluation, format="markdown"), str(evaluation)):
        assert "items" in text and not re.findall(r"\b(?:folds?|repeats?|spread|fits)\b", text, re.IGNORECASE)
    assert size in " ".join(page.split()) and "could" in re.search("<h1>(.*)</h1>", html)[1]


def test_the_downloads_hold_the_predictions_and_nulls_for_lacking_items(client, wide, long):
    medium = client.predictions(long, model="medium", typed=True)
    expected = LACKING[LACKING.model == "medium"].y

    assert medium.score[:45].tolist() == expected.tolist() and medium.score[45:].isna().all() and len(medium) == 120
    assert client.predictions(wide, model="new").probability_1.tolist() == WIDE.new.tolist()
    assert client.predictions(wide, model="ranker", typed=True).prediction.isna().all()
    assert client.splits(wide, train=True).role.tolist() == ["test"] * 400
    assert client.folds(wide).train_size.tolist() == [0, 0, 0]


def test_stored_models_are_compared_across_evaluations_on_shared_items(client, long):
    later = client.evaluate(LONG[LONG.number >= 20], "y", models=["large"], **SCORES)

    comparison = client.compare((long, "medium"), (later, "large"))

    items = LONG[LONG.number.between(20, 44)].groupby("model").y.mean()
    assert (comparison.test, comparison.rows_compared) == ("paired_rows", 25)
    assert comparison.difference == pytest.approx(items.medium - items.large)
    assert comparison.summary.count("This compares") == 1


def test_a_ranking_score_cannot_be_compared_by_its_labels_afterwards(client, wide):
    with pytest.raises(FoldwiseError, match="needs predicted labels"):
        client.compare((wide, "ranker"), (wide, "new"), metric="accuracy")


def test_a_leaderboard_keeps_the_verdicts_and_leaves_out_a_model_that_lacks_items(client, long):
    [board] = client.leaderboards(long.request["dataset_id"])

    assert [(entry.model, entry.tied_with_best) for entry in board.entries] == [("large", True), ("small", False)]
    assert board.unranked == 1


def test_a_ranking_across_benchmarks_leaves_out_a_model_that_lacks_items(client, long):
    ranking = client.rank([long, client.evaluate(LONG, "y", **SCORES)])

    assert {model.name for model in ranking.models} == {"small", "large"}


def test_the_routes_that_need_a_trained_model_say_so(api, wide):
    path = f"/v1/evaluations/{wide.id}"

    assert refused(api.get(f"{path}/script"), 409)["code"] == "not_exportable"
    assert refused(api.get(f"{path}/pipeline"), 409)["code"] == "not_exportable"
    assert "trained nothing" in refused(api.get(f"{path}/final/predictions"), 409)["detail"]
    assert refused(api.get(f"{path}/splits?inner=true"))["code"] == "no_inner_folds"
    assert refused(api.put(f"{path}/models/new/predictions", content=b"row\n0\n"), 409)["code"] == "model_not_external"
    assert ok(api.get(path))["awaiting"] == []


@pytest.mark.parametrize(
    ("gate", "code"),
    [
        ("--champion small --challenger large", 0),
        ("--champion large --challenger small --require not_worse=0.05", 1),
        ("--challenger large --require at_least=0.5 --require mean_score:at_least=0.99", 1),
    ],
)
def test_one_command_goes_from_a_results_file_to_an_exit_code(run, gate, code):
    found, out, _ = run("long.jsonl", *SCORE_FLAGS, "--model", "small", "--model", "large", *gate.split())

    assert found == code and "medium" not in out and out.startswith(f"The gate {'failed' if code else 'passed'}")


def test_flags_give_models_from_columns(run):
    flags = ("--prediction", "old=label", "--probability", "new=new", "--score", "old=old", "--threshold", "0.4")

    code, out, _ = run("wide.csv", "--target", "y", *flags, "--json")

    old, new = json.loads(out)["request"]["models"]
    assert code == 0 and old["columns"] == {
        "prediction": "label",
        "probability": None,
        "score": "old",
        "survival": None,
    }
    assert (old["threshold"], new["threshold"], new["columns"]["probability"]) == (None, 0.4, "new")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--probability new=w", "Column 'w' holds a probability outside 0 to 1 in rows"),
        ("--probability new=new --probability new=old", "gives 'new' twice"),
        ("--probability new=new --script out.py", "Leave out --script."),
        ("--probability new=new --champion new", "--challenger"),
        ("--probability new=new --challenger new --require at_least", "at_least=VALUE"),
    ],
)
def test_a_mistake_on_the_command_line_exits_with_two(run, flags, words):
    code, out, err = run("wide.csv", "--target", "y", *flags.split())

    assert (code, out) == (2, "") and words in err
