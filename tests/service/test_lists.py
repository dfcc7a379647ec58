"""Lists that can be filtered, and whose replies stay small."""

import pytest
from sqlalchemy import Engine, event

from foldwise import Client
from tests.support.api import model, ok, refused
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

CV = {"folds": 2, "repeats": 2}


def test_lists_are_filtered_by_name_and_searched(both):
    for name, own in (("Q3 100%_sales.csv", "alpaca"), ("Q3 1000 sales.csv", "badger")):
        both.evaluate(
            both.upload(mixed_table(), name=name),
            "y",
            models=[model("GaussianNB", own)],
            cv=CV,
            metadata={"by": own[::-1]},
        )

    def names(**filters):
        return [one["dataset_name"] for one in both.everything("/v1/evaluations", view="brief", **filters)]

    assert [one["name"] for one in both.everything("/v1/datasets", name="q3 100%_")] == ["Q3 100%_sales.csv"]
    assert names(name="q3 100") == ["Q3 1000 sales.csv", "Q3 100%_sales.csv"]
    assert names(search="SALES badger succeeded") == names(search="regdab") == ["Q3 1000 sales.csv"]
    assert names(search="alpaca badger") == []


@pytest.mark.full
def test_a_full_page_ends_at_the_size_limit_and_a_brief_one_does_not_grow_with_the_models(tmp_path):
    with in_process(tmp_path, max_page_bytes=40_000) as service, Client(service.url, api_key="") as client:
        dataset = client.upload(mixed_table())
        ids = [client.submit(dataset, "y", models=["GaussianNB"] * 50).id for _ in range(7)][::-1]

        full, brief = (service.api.get("/v1/evaluations", params={"view": view}) for view in ("full", "brief"))

        assert len(full.content) < 40_100 and ok(full)["next"] == ok(full)["data"][-1]["id"]
        assert [one.id for one in client.evaluations()] == [one.id for one in client.evaluations(brief=True)] == ids
        assert len(brief.content) < 7 * 600 and ok(brief)["data"][0]["model_count"] == 50
        assert [one.column_count for one in client.datasets(brief=True)] == [mixed_table().shape[1]]


@pytest.fixture(scope="module")
def dataset_with_two_plans(embedded):
    dataset = embedded.api.upload(mixed_table(31, classes=0))
    models = [model("Ridge", alpha=10**step) for step in range(3)]
    for seed in (0, 1):
        embedded.api.evaluate(dataset, "y", models=models, cv=CV | {"seed": seed})
    return dataset


@pytest.mark.parametrize("limit", [1, 2, 7])
def test_a_leaderboard_page_holds_at_most_the_limit_and_the_pages_add_up(api, dataset_with_two_plans, limit):
    path = f"/v1/datasets/{dataset_with_two_plans['id']}/leaderboard"

    def entries(boards):
        return [(board["fingerprint"], entry) for board in boards for entry in board["entries"]]

    whole = ok(api.get(path))["data"]
    one = {"limit": limit, "fingerprint": whole[0]["fingerprint"]}
    assert len(entries(ok(api.get(path, params=one))["data"])) == min(limit, 3)
    assert entries(api.everything(path, **one)) == entries(whole[:1])
    assert api.everything(path, limit=limit) == whole and len(whole) == 2
    assert refused(api.get(path, params={"after": "a.b"}))["code"] == "invalid_cursor"


def test_lists_read_no_result_that_they_do_not_show(tmp_path):
    statements = []

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    def results_read(path):
        statements.clear()
        assert service.api.get(path).is_success
        # Inside a function's brackets, only a part of it is taken.
        return sum(" evaluations.result" in statement for statement in statements)

    with in_process(tmp_path, workers=1) as service:
        dataset = service.api.upload(mixed_table())
        for _ in range(3):
            evaluation = service.api.evaluate(dataset, "y", models=[model("GaussianNB")], cv={"repeats": 1})
        event.listen(Engine, "before_cursor_execute", note)
        try:
            leaderboard = f"/v1/datasets/{dataset['id']}/leaderboard"
            for path in ("/", f"/datasets/{dataset['id']}", "/v1/evaluations?view=brief", leaderboard):
                assert results_read(path) == 0, path
            assert results_read("/v1/evaluations?limit=2") == 2
        finally:
            event.remove(Engine, "before_cursor_execute", note)

        newest = service.api.everything("/v1/evaluations", view="brief")[0]
        assert newest["summary"] == evaluation["result"]["summary"]
