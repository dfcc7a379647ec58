"""A test table is read as its training table was."""

from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest

from foldwise.core.data.conforming import open_test_table
from foldwise.core.reading.as_training.table import read_as_training
from foldwise_client.errors import Invalid
from tests.core.reading.saving import as_parquet, one_column
from tests.support import offline
from tests.support.api import findings


def upload(cells, *, delimiter=";", **options):
    content = cells if isinstance(cells, bytes) else one_column(*cells, delimiter=delimiter).encode()
    return offline.upload(content, **options).table


def reread(training, test):
    """The values of column x, and the options that warnings name."""
    table = open_test_table(pa.BufferReader(read_as_training(test, training, needed=["x"], optional=[])))
    return table.cells("x").to_pylist(), [finding.evidence["option"] for finding in table.findings]


def as_earlier_release(table):
    table.read_as = table.read_as.model_copy(update={"text_kept": None, "date_orders": {}, "decimal_shown": None})
    return table


MARCH = [datetime(2024, 3, 1), datetime(2024, 3, 10)]
MESSAGES = ["Call me when you get home", "Are we still on for lunch?", "I will be late again", "ok"]
# The training column and its options, the test column, and what that must become.
CASES = {
    "month first": (["01/25/2024"], {}, ["03/01/2024", "03/10/2024"], MARCH),
    "stated order": (["01/02/2024"], {"date_order": "mdy"}, ["03/01/2024", "03/10/2024"], MARCH),
    "year first": (["24-01-31", "99-02-28"], {}, ["24-03-01", "24-03-10"], MARCH),
    "mixed forms": (["01/25/2024"], {}, ["03/01/2024", "2024-03-10"], MARCH),
    "dates only if stated": (["1.25.24"], {"date_order": "mdy"}, ["3.1.24", "3.10.24"], MARCH),
    "century": (["25/01/50"], {"latest_year": 2020}, ["25/01/55"], [datetime(1955, 1, 25)]),
    "marked date": (["2024-01-01"], {"missing_values": "1900-01-01"}, ["1900-01-01", "2024-03-01"], [None, MARCH[0]]),
    "thousands point": (["0,5", "1.300"], {}, ["1.200", "500", "1.000"], [1200, 500, 1000]),
    "thousands comma": (["0.5", "1,300"], {}, ["1,200", "500"], [1200, 500]),
    "own mark shown": (["0,5", "1.300"], {}, ["1.200", "0.5"], [1.2, 0.5]),
    "numeric marker": (["1", "-999"], {"missing_values": "-999"}, ["-999.0", "2"], [None, 2]),
    "word marker": (["1", "n/k"], {"missing_values": "n/k"}, ["n/k", "2"], [None, 2]),
    "marker among labels": (["a", "unknown"], {"missing_values": "unknown"}, ["unknown", "a"], [None, "a"]),
    "Namibia": (["NA", "DE"], {"missing_values": ""}, ["NA", "", "DE"], ["NA", None, "DE"]),
    "only Namibia": (["NA", "DE"], {"missing_values": ""}, ["NA", "NA"], ["NA", "NA"]),
    "dash as a label": (["-", "1", "many"], {}, ["-", "1"], ["-", "1"]),
    "merged spellings": (["New York", "New York", "NewYork"], {}, ["NEWYORK", "new york."], ["New York"] * 2),
    "genotypes": (["AA", "Aa", "aa"], {"merge_labels": False}, ["AA", "AA", "Aa"], ["AA", "AA", "Aa"]),
    "new genotype": (["AA", "BB"], {"merge_labels": False}, ["Aa", "BB"], ["Aa", "BB"]),
    "free text": (MESSAGES, {}, ["OK.", "Ok", "Ok"], ["OK.", "Ok", "Ok"]),
    "leading zeros": (["007", "120"], {}, ["7", "120", "130"], ["007", "120", "130"]),
    "only new codes": (["007", "120"], {}, ["130", "140"], ["130", "140"]),
    "long codes": (["12345678901234567891"], {}, ["12345678901234567892"], ["12345678901234567892"]),
    "trailing zeros": (["250.10", "V45"], {}, ["250.10"], ["250.10"]),
    "labels with commas": (["1,5", "2", "none"], {}, ["1,5", "2"], ["1,5", "2"]),
    "stated number": (["007", "120"], {"types": "x:number"}, ["008", "120"], [8, 120]),
    "dates as labels": (["25/01/2024"], {"types": "x:category"}, ["25/01/2024"], ["25/01/2024"]),
    "booleans": (["true", "0", "1"], {}, ["true", "false"], [1, 0]),
}


@pytest.mark.parametrize("case", CASES)
def test_a_guess_about_the_test_table_gives_way_to_the_training_table(case):
    training_cells, options, test_cells, expected = CASES[case]

    assert reread(upload(training_cells, **options), upload(test_cells)) == (expected, [])


def test_text_is_kept_all_through_a_long_file():
    test = upload(["NA", "DE", ""] * 20_000)

    assert reread(upload(["NA", "DE"], missing_values=""), test)[0] == ["NA", "DE", None] * 20_000


def test_a_typed_test_table_takes_the_training_tables_markers():
    assert reread(upload(["a", "NA"]), upload(as_parquet({"x": ["NA", "", "a"]}))) == ([None, None, "a"], [])


def test_an_option_that_is_stated_for_the_test_table_wins():
    test = upload(["01/03/2024", "10/03/2024"], date_order="dmy")

    assert reread(upload(["01/25/2024"]), test) == (MARCH, [])


def test_a_test_table_that_proves_another_order_keeps_it_with_a_warning():
    test = upload(["01/03/2024", "25/03/2024"])

    assert reread(upload(["01/25/2024"]), test) == ([MARCH[0], datetime(2024, 3, 25)], ["date_order"])


def test_a_guess_that_the_training_table_cannot_settle_is_named():
    assert reread(upload(["2024-01-25"]), upload(["01/03/2024"])) == (MARCH[:1], ["date_order"])
    assert reread(upload(["5", "6"]), upload(["1,200"])) == ([1.2], ["decimal"])


def test_what_cannot_be_read_again_is_named():
    russian = one_column("да", "нет").encode("cp1251")

    assert reread(upload(russian, encoding="cp1251"), upload(russian))[1] == ["encoding"]
    assert reread(upload(["250.1", "250.10", "V45"]), upload(["250.10"]))[1] == ["types"]


def test_text_among_numbers_is_still_refused():
    with pytest.raises(Invalid, match="'x' is a number in the training table"):
        reread(upload(["1", "2"]), upload(["1", "n/k"]))


def test_a_training_table_of_an_earlier_release_settles_the_order():
    assert reread(as_earlier_release(upload(["01/25/2024"])), upload(["03/01/2024", "03/10/2024"])) == (MARCH, [])


@pytest.mark.parametrize(
    ("case", "option"),
    [
        ("thousands point", "decimal"),
        ("Namibia", "missing_values"),
        ("genotypes", "merge_labels"),
        ("century", "latest_year"),
    ],
)
def test_a_test_table_of_an_earlier_release_gets_a_warning_where_its_text_is_lost(case, option):
    training_cells, options, test_cells, _ = CASES[case]

    assert reread(upload(training_cells, **options), as_earlier_release(upload(test_cells)))[1] == [option]


def test_a_test_table_of_an_earlier_release_has_day_and_month_swapped():
    test = as_earlier_release(upload(["03/01/2024", "03/10/2024"]))

    assert reread(upload(["01/25/2024"]), test) == (MARCH, ["date_order"])


def test_ten_days_of_march_are_predicted_from_a_month_first_table():
    days = pd.date_range("2023-09-01", "2024-03-10")
    table = pd.DataFrame({"day": days.strftime("%m/%d/%Y"), "y": [float(number) for number in range(len(days))]})
    final_fit = {"test_dataset_id": offline.upload(table[-10:])["id"]}

    evaluation = offline.evaluate(
        table[:-10],
        task="regression",
        models=[{"estimator": "LinearRegression"}],
        metrics=["mae"],
        cv={"folds": 3, "repeats": 1},
        analyses={"final_fit": final_fit},
    )

    assert evaluation["result"]["analyses"]["final_fit"]["scores"]["mae"]["value"] == pytest.approx(0, abs=1e-3)
    assert not findings(evaluation, "test_table_read_differently")


def test_warnings_about_the_test_table_reach_the_result():
    days = pd.date_range("2023-09-01", periods=40)
    training = pd.DataFrame({"day": days, "shop": list("abcdefgh") * 5, "y": range(40)})
    test = offline.upload({"day": ["03/01/2024", "03/10/2024"], "y": [1, 2]})

    evaluation = offline.evaluate(
        training,
        task="regression",
        group="shop",
        models=[{"estimator": "Ridge"}],
        analyses={"final_fit": {"test_dataset_id": test["id"]}},
    )

    assert findings(evaluation, "test_table_read_differently")[0]["evidence"]["column"] == "day"
    assert findings(evaluation, "test_groups_missing")[0]["evidence"]["columns"] == ["shop"]
