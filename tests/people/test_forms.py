"""What the pages' forms send and store, without a browser."""

import re
import unicodedata

import numpy as np
import pytest

from foldwise.pages.setup import Setup
from foldwise.report.changes import change_in_words
from foldwise_client.errors import Invalid
from tests.support import offline
from tests.support.api import findings, ok
from tests.support.tables import mixed_table

CSV = b"x,y\n" + b"".join(b"%d,%d\n" % (row * 7 % 11, row % 2) for row in range(30))


@pytest.fixture
def owner(service_with_keys, tmp_path):
    """Of a new project. Its evaluations stay queued."""
    return service_with_keys.caller(tmp_path.name)


def fields_of(setup):
    return setup.request("ds").model_dump(exclude_defaults=True, exclude={"dataset_id"})


@pytest.mark.parametrize(
    ("inputs", "fields"),
    [
        ({"group": "", "exclude": "a"}, {"exclude": ["a"]}),
        ({"auto": "120", "models": "SVC"}, {"auto": {"seconds": 120}, "models": [{"estimator": "SVC"}]}),
        ({"event": "died", "weight": "w"}, {"event": "died", "weight": "w"}),
        ({"series": "shop", "time": "day", "horizon": "7"}, {"series": ["shop"], "time": "day", "cv": {"horizon": 7}}),
        ({"probability": "p"}, {"models": [{"columns": {"probability": "p"}}]}),
        ({"model_column": "m", "key": "k"}, {"task": "scores", "model_column": "m", "key": "k"}),
        ({"horizon": "7", "more": '{"cv": {"folds": 2}}'}, {"cv": {"horizon": 7, "folds": 2}}),
    ],
)
def test_the_form_starts_each_kind_of_job(inputs, fields):
    assert fields_of(Setup.of([("target", "y"), *inputs.items()])) == {"target": "y"} | fields


def test_a_season_gives_the_models_the_targets_past_and_a_naive_rival():
    table = mixed_table(classes=0).assign(day=np.arange(120) // 2, shop=np.arange(120) % 2)
    inputs = {"target": "y", "time": "day", "series": "shop", "horizon": "2", "season": "7", "models": "Lasso"}

    naive, lasso = offline.preview(table, **fields_of(Setup.of(inputs.items())))["request"]["models"]

    assert (naive["params"]["season_length"], lasso["lags"]) == (7, {"steps": [1, 7], "means": [7]})


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [({"more": "{"}, "not valid JSON"), ({"more": "[]"}, "not a JSON object"), ({"horizon": "soon"}, "whole number")],
)
def test_a_bad_value_is_refused_in_words(inputs, cause):
    with pytest.raises(Invalid, match=cause):
        Setup.of([("target", "y"), *inputs.items()]).request("ds")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("possible_time_order", "time: day; cv.scheme: time_series"),
        ("date_feature", "preprocessing.dates: parts for Ridge"),
    ],
)
def test_a_change_that_no_input_can_hold_is_still_made(code, words):
    days = np.datetime64("2020-01-01") + np.arange(120)
    dataset = offline.upload(mixed_table(classes=0).assign(day=days))
    setup = Setup.of([("target", "y"), ("models", "Ridge")])
    preview = offline.preview(dataset, **fields_of(setup))
    [finding] = findings(preview, code)

    after = offline.preview(dataset, **fields_of(setup.with_change(finding["change"])))

    assert change_in_words(finding["change"], preview["request"]) == words
    assert not findings(after, code) and len(after["request"]["models"]) == 1


def test_a_change_to_the_models_that_auto_chose_keeps_their_number_and_their_folds():
    dataset = offline.upload(mixed_table().assign(y=np.arange(120) % 6 // 5))
    setup = Setup.of([("target", "y"), ("auto", "30"), ("metrics", "f1")])
    before = offline.preview(dataset, **fields_of(setup))
    [finding] = findings(before, "default_threshold")

    after = offline.preview(dataset, **fields_of(setup.with_change(finding["change"])))

    assert not findings(after, "default_threshold")
    assert (after["fits_total"], after["request"]["cv"]) == (before["fits_total"], before["request"]["cv"])


def test_the_same_form_sent_twice_does_its_work_once_and_a_changed_one_does_it_again(owner):
    def send(token, content=CSV):
        return owner.post("/datasets", files={"file": content}, data={"target": "y", "token": token}).headers[
            "location"
        ]

    first = send("a")
    assert send("a") == first and len({first, send("b"), send("a", CSV + b"1,1\n")}) == 3
    assert len(owner.everything("/v1/datasets")) == len(owner.everything("/v1/evaluations")) == 3

    evaluation = first.removeprefix("/v1").removesuffix("/report")
    for action in ("again", "delete"):
        replies = [owner.post(f"{evaluation}/{action}", data={"token": "c"}) for _ in range(2)]
        assert replies[0].headers["location"] == replies[1].headers["location"]
    assert len(owner.everything("/v1/evaluations")) == 3


def test_reading_again_replaces_only_an_unused_dataset_and_deleting_frees_the_kept_file(owner):
    def read_again(path, **options):
        return owner.post(f"{path}/read", data={"token": "a"} | options).headers["location"]

    first = owner.post("/datasets", files={"file": CSV}).headers["location"]
    second = read_again(first, header="false")
    assert read_again(first, header="false") == second
    assert [dataset["rows"] for dataset in owner.everything("/v1/datasets")] == [31]

    third = read_again(second, header="true")
    owner.post(f"{third}/evaluate", data={"target": "y"})
    fourth = read_again(third, delimiter=",")
    assert len(owner.everything("/v1/datasets")) == 2

    # The person confirmed before that evaluation was there.
    assert owner.post(f"{third}/delete").headers["location"] == f"{third}/delete"
    newest = re.search(r'name="newest" value="(\w+)"', owner.get(f"{third}/delete").text)[1]
    owner.post(f"{third}/delete", data={"newest": newest})
    owner.post(f"{fourth}/delete")
    usage = ok(owner.get("/v1/usage"))
    assert (usage["bytes"], usage["datasets"]["count"], usage["evaluations"]["count"]) == (0, 0, 0)


def test_a_search_takes_words_in_any_order_case_and_accents(both):
    decomposed = unicodedata.normalize("NFD", "Überblick Łódź 한글.csv")
    names = ["Données été (1+1).csv", decomposed, "ΕΛΛΆΔΑ.csv"]
    datasets = [both.upload(CSV, name=name)["id"] for name in names]

    def found(search):
        text = both.get("/", params={"q": search}).text
        return [position for position, dataset in enumerate(datasets) if dataset in text]

    assert found("ete DONNEES") == found("(1+1) ÉTÉ") == [0]
    assert found("lodz überblick 한글") == [1]
    assert found("ελλαδα") == [2]
    assert found("ete lodz") == found("d.nnees") == found("[a-z]* \\") == []
