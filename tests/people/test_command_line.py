"""`foldwise evaluate`, called as its entry point calls it."""

import json
import socket

import pytest

from foldwise.cli.main import main
from foldwise_client import connection
from tests.support.inprocess import in_process
from tests.support.tables import mixed_table

QUICK = ("--target", "y", "--folds", "3", "--repeats", "2")


@pytest.fixture
def run(embedded, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOLDWISE_URL", embedded.url)
    monkeypatch.setattr(connection, "FIRST_PAUSE_SECONDS", 0)
    mixed_table(rows=200).to_csv("table.csv", index=False)
    return lambda *arguments, file="table.csv": (main(["evaluate", file, *arguments]), *capsys.readouterr())


def assert_one_line(outcome, words):
    code, out, err = outcome
    assert (code, out) == (2, "")
    assert err.startswith("foldwise: ") and err.count("\n") == 1 and words in err


def test_the_table_is_ranked_and_the_report_written(run, tmp_path):
    models = ("--model", "[bold]guess=DummyClassifier", "--model", "LogisticRegression")

    code, out, _ = run(*QUICK, *models, "--report", "out.html")

    rows = [line.split()[:3] for line in out.splitlines() if line.split()[:1] in (["1*"], ["2"])]
    assert code == 0 and rows[0][:2] == ["1*", "LogisticRegression"] and rows[1] == ["2", "[bold]guess", "0.500"]
    assert "LogisticRegression beats [bold]guess" in out
    assert "<h1>Only LogisticRegression could be best" in (tmp_path / "out.html").read_text()


def test_flags_override_the_spec_and_json_is_all_that_is_printed(run, tmp_path):
    spec = {"target": "colour", "cv": {"folds": 4, "seed": 9}, "models": [{"estimator": "GaussianNB"}]}
    (tmp_path / "spec.json").write_text(json.dumps(spec))

    code, out, _ = run(*QUICK, "--spec", "spec.json", "--exclude", "b", "--metric", "f1", "--json")

    request = json.loads(out)["request"]
    assert code == 0 and (request["target"], request["cv"]["folds"], request["cv"]["seed"]) == ("y", 3, 9)
    assert (request["features"], request["metrics"]) == (["a", "colour", "count"], ["f1"])


@pytest.mark.parametrize(("value", "expected", "word"), [(0.3, 0, "passed"), (0.99, 1, "FAILED")])
def test_the_exit_code_is_the_gates(run, tmp_path, value, expected, word):
    gate = {"challenger": "new", "rules": [{"metric": "roc_auc", "require": "at_least", "value": value}]}
    (tmp_path / "spec.json").write_text(json.dumps({"gate": gate}))

    code, out, _ = run(*QUICK, "--model", "new=LogisticRegression", "--spec", "spec.json")

    assert code == expected and f"{word}: The roc_auc interval of new" in out


def test_a_failed_evaluation_is_an_error_and_no_failed_gate(run, tmp_path):
    models = [{"estimator": "KNeighborsClassifier", "params": {"n_neighbors": 999}}]
    (tmp_path / "spec.json").write_text(json.dumps({"models": models}))

    code, out, err = run(*QUICK, "--spec", "spec.json", "--json")

    assert (code, json.loads(out)["status"]) == (2, "failed") and "n_neighbors" in err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--target", "color"), "Did you mean 'colour'?"),
        ((*QUICK, "--model", "LogisticRegresion"), "Did you mean 'LogisticRegression'?"),
        ((*QUICK, "--read", "delimeter=;"), "Did you mean 'delimiter'?"),
        ((*QUICK, "--spec", "table.csv"), "Cannot read 'table.csv'"),
        ((*QUICK, "--report", "nowhere/out.html"), "Cannot write"),
        ((*QUICK, "--url", "localhost:8000"), "not an http or https URL"),
        ((*QUICK, "--margin", "nan"), "cannot be sent"),
        ((), "--target"),
    ],
)
def test_a_mistake_gives_one_line(run, arguments, words):
    assert_one_line(run(*arguments), words)


def test_a_missing_file_gives_one_line(run):
    assert_one_line(run(*QUICK, file="gone\n.csv"), "No such file")


def test_an_unreachable_server_gives_one_line(run):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        assert_one_line(run(*QUICK, "--url", f"http://127.0.0.1:{ours.getsockname()[1]}"), "Cannot reach")


def test_a_wrong_key_gives_one_line_that_does_not_show_it(run, tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDWISE_API_KEY", "fw_wrong")
    with in_process(tmp_path / "data") as service:
        service.key("team")
        outcome = run(*QUICK, "--url", service.url)

    assert_one_line(outcome, "FOLDWISE_API_KEY")
    assert "fw_wrong" not in outcome[2]
