"""Segments, sites and columns beside predictions, through the client, the report and the command line."""

import io

import pandas as pd
import pytest

from foldwise.cli.main import main
from foldwise_client.errors import Invalid
from tests.support.subgroups import NEW, OLD, people

MARKUP = "=<img src=x>|*"
PEOPLE = people(400).replace({"site": {"a": MARKUP}})
PEOPLE = PEOPLE.assign(
    y=(PEOPLE.y == 1).astype("boolean").mask(PEOPLE.index < 3),
    model=PEOPLE.index * 2,
    home=pd.Categorical(PEOPLE.home, categories=["rent", "own", "boat"], ordered=True),
)
RULE = {"metric": "roc_auc", "require": "at_least", "value": 0.5, "in_each": "home"}


@pytest.fixture(scope="module")
def evaluation(client):
    return client.evaluate(
        client.upload(PEOPLE),
        "y",
        models=[OLD, NEW],
        metrics=["roc_auc"],
        gate={"challenger": "new", "rules": [RULE]},
        analyses={"segments": {"columns": [["sex", "site"]]}, "heterogeneity": {"column": "site"}},
    )


def test_columns_come_beside_each_prediction_in_their_own_types(client, evaluation):
    frame = client.predictions(evaluation, columns=["home", "model", "home"], typed=True)

    rows = PEOPLE.loc[frame.row].reset_index(drop=True)
    assert list(frame.columns[-2:]) == ["home", "model.1"] and set(frame.model) == {"old", "new"}
    assert frame.row.min() == 3 and frame.actual.equals(rows.y)
    pd.testing.assert_series_equal(frame.home, rows.home)
    assert frame["model.1"].tolist() == rows.model.tolist()


def test_a_column_in_the_csv_stays_text_and_an_unknown_one_is_refused(client, evaluation):
    frame = pd.read_csv(io.StringIO(client.predictions_csv(evaluation, model="new", columns="site")))

    assert frame.site.tolist() == PEOPLE.site[3:].replace(MARKUP, f"'{MARKUP}").tolist()
    with pytest.raises(Invalid, match="no column 'hom'"):
        client.predictions(evaluation, columns=["hom"])


def test_a_long_table_gives_only_columns_that_describe_the_item(client):
    table = pd.DataFrame({"model": list("aabb"), "item": [1, 2, 2, 1], "topic": list("xyyx"), "y": [1, 0, 1, 0]})
    scored = client.evaluate(client.upload(table), "y", task="scores", model_column="model", key="item")

    assert client.predictions(scored, model="b", columns=["topic"]).topic.tolist() == ["x", "y"]
    with pytest.raises(Invalid) as refusal:
        client.predictions(scored, columns=["y"])
    assert refusal.value.code == "varies_within_item"
    with pytest.raises(Invalid, match=r"analyses\.segments"):
        client.segments(scored)


def test_the_client_gives_frames_of_segments_and_sites(client, evaluation):
    segments = client.segments(evaluation).query("model == 'new'")
    sites = client.sites(evaluation).query("model == 'new'")

    assert segments.rows.tolist() == PEOPLE[3:].groupby(["sex", "site"]).size().tolist()
    assert dict(zip(sites.site, sites.rows, strict=True)) == PEOPLE[3:].site.value_counts().to_dict()
    assert (sites.low < sites.value).all() and (sites.value < sites.high).all()


def test_the_report_and_the_markdown_show_them_and_keep_values_as_text(client, evaluation):
    page = client.report(evaluation)
    markdown = client.report(evaluation, format="markdown")
    plain = client.evaluate(evaluation.request["dataset_id"], "y", models=[NEW], metrics=["roc_auc"])

    assert page.count('aria-label="Forest plot of the roc_auc of new') == 2 and "Forest" not in client.report(plain)
    for text in (page, markdown):
        assert "<img src=x" not in text and "&lt;img src=x" in text and "fair" not in text
        assert "a gap of" in text and "t a new site" in text and "Evidence is lacking in" in text


def test_the_command_line_asks_for_them_and_writes_the_predictions(embedded, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    people(400).to_csv("people.csv", index=False)
    command = f"evaluate people.csv --url {embedded.url} --target y --probability new=new --metric brier"
    flags = "--segment sex --cross sex home --segment-metric recall --heterogeneity site --out-of-fold rows.csv"

    gate = "--challenger new --require at_most=0.5@sex --require recall:gap=0.9@sex"

    code = main(f"{command} {flags} {gate} --beside home".split())

    printed = " ".join(capsys.readouterr().out.split())
    assert code == 0 and "By 'sex', the recall of new runs from" in printed and "pooled over 5 sites" in printed
    assert "In each segment of 'sex', the brier of new must be at most 0.5" in printed
    assert "The gap's interval is wholly at or below 0.9" in printed
    assert "By 'sex \N{MULTIPLICATION SIGN} home'" in printed
    assert pd.read_csv("rows.csv").home.tolist() == people(400).home.tolist()
    assert main(f"{command} {flags} --beside hom".split()) == 2
