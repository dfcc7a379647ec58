"""A program that was written against a release keeps working: with its own client, and with today's package."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.releases import objects
from tests.releases.names import arguments_of, flags_of, imported, routes_of
from tests.releases.recordings import RELEASES, SECOND, assert_holds, recorded
from tests.support.api import ok
from tests.support.deployment import clean_environment
from tests.support.predictions_tables import SCORES, long_table

ROOT = Path(__file__).parents[2]
every_release = pytest.mark.parametrize("release", RELEASES)


def unpack(release, folder):
    archive = subprocess.run(["git", "archive", release], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)


def manual_examples(folder):
    """The Python examples of the client's pages in an unpacked release, as one program."""
    pages = [folder / "docs" / name for name in ("client.md", "pipelines.md", "decisions.md")]
    text = "".join(page.read_text() for page in pages if page.exists())
    return "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))


def run(program, url, release_folder=None):
    """Run the program, with the packages of an unpacked release or else with today's, and return what it prints."""
    environment = clean_environment(FOLDWISE_URL=url)
    if release_folder:
        environment["PYTHONPATH"] = os.pathsep.join(str(release_folder / root) for root in ("app", "client"))
        program += f"\nimport inspect\nassert inspect.getfile(foldwise.Client).startswith({str(release_folder)!r})"

    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.full
@every_release
@pytest.mark.parametrize("client", ["its own client", "today's client"])
def test_the_examples_of_a_releases_manual_run_against_this_service(embedded, tmp_path, release, client):
    unpack(release, tmp_path)
    listing = "\nprint(client.catalog().limits, client.preview(wine, 'target').plan, *client.datasets())"

    printed = run(manual_examples(tmp_path) + listing, embedded.url, tmp_path if client == "its own client" else None)

    assert "ranks first" in printed


@pytest.mark.full
@every_release
def test_a_releases_client_reads_an_evaluation_of_one_test_set_by_segment(embedded, tmp_path, release):
    unpack(release, tmp_path)
    rules = [{"metric": "mean_score", "require": "better", "in_each": "topic"}]
    rules.append({"metric": "mean_score", "require": "at_most", "value": 0.5, "gap_between": "topic"})
    by_segment = {
        "gate": {"champion": "small", "challenger": "large", "rules": rules},
        "analyses": {"segments": {"columns": [["topic", "number"]]}, "heterogeneity": {"column": "topic"}},
    }
    evaluation = embedded.api.evaluate(long_table({"small": -2, "large": 2})[1:], "y", **SCORES, **by_segment)
    program = f"""
import foldwise
client = foldwise.Client()
evaluation = client.evaluation({evaluation["id"]!r})
dataset = evaluation.request["dataset_id"]
print(evaluation, client.folds(evaluation), *client.evaluations(dataset=dataset), client.catalog().schemes)
"""

    assert "Only large could be best" in run(program, embedded.url, tmp_path)


@pytest.mark.full
def test_objects_sent_by_the_second_releases_client_get_the_scores_that_they_got_then(embedded, tmp_path):
    unpack(SECOND, tmp_path)
    program = """
import json, foldwise
from tests.releases import objects
print(json.dumps({name: objects.evaluate(foldwise.Client(), case) for name, case in objects.CASES.items()}))
"""

    evaluations = json.loads(run(program, embedded.url, tmp_path))

    figures = {name: objects.figures_of(embedded.api, evaluation) for name, evaluation in evaluations.items()}
    assert_holds(figures, recorded(SECOND, "scores"))


@every_release
def test_every_public_name_can_still_be_imported(release):
    for path in recorded(release, "names")["exported"]:
        assert imported(path) is imported(path.replace("foldwise_client", "foldwise")), path


@every_release
def test_every_wire_model_keeps_its_paths_and_its_fields(release):
    names = recorded(release, "names")

    for path, fields in names["models"].items():
        for package in names["packages"]:
            assert set(fields) <= set(imported(f"{package}.schemas.{path}").model_fields), path


@every_release
def test_every_public_function_still_takes_the_calls_that_it_took(release):
    for path, arguments in recorded(release, "names")["callables"].items():
        today = arguments_of(imported(path))
        by_position = [argument for argument in arguments if argument[1] == "POSITIONAL_OR_KEYWORD"]
        defaults = {name: default for name, _, default in today}
        old_names = [name for name, _, _ in arguments]

        assert [argument[:2] for argument in today[: len(by_position)]] == [old[:2] for old in by_position], path
        for name, kind, default in arguments:
            if kind != "VAR_KEYWORD":
                assert name in defaults, f"{path} lost {name}"
                assert default in ("required", defaults[name]), f"{path} has another default for {name}"
        for name, kind, default in today:
            assert name in old_names or default != "required" or kind == "VAR_KEYWORD", f"{path} now needs {name}"


@every_release
def test_every_flag_setting_route_and_schema_name_is_still_there(api, release):
    names = recorded(release, "names")
    openapi = ok(api.get("/openapi.json"))

    for command, flags in names["flags"].items():
        assert set(flags) <= set(flags_of(command)), command
    assert set(names["settings"]) <= set(imported("foldwise.infra.settings:Settings").model_fields)
    assert set(names["routes"]) <= set(routes_of(openapi))
    assert set(names["schemas"]) <= set(openapi["components"]["schemas"])


def test_a_plug_in_can_still_describe_its_estimator():
    from foldwise.schemas.requests import CV

    from foldwise.core.fitting.estimator import Estimator

    entry = Estimator("GaussianNB", "sklearn.naive_bayes", "plugin", constraints={"var_smoothing": [float]})

    assert (entry.task, list(entry.parameters), CV(folds=3).folds) == ("classification", ["var_smoothing"], 3)
