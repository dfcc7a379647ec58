"""The manual's tutorial, recipes and examples, run as they are written."""

import json
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from sklearn.datasets import load_wine

from foldwise.cli.main import main
from tests.support.deployment import clean_environment

DOCS = Path(__file__).parents[2] / "docs"
RECIPES = sorted(f"recipes/{page.name}" for page in DOCS.glob("recipes/*.md"))


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def assert_shows(page, printed):
    """A page's blocks of `text` are output, in which three dots at the end of a line stand for what is left out."""
    outputs = blocks(page, "text")
    shown = [" ".join(part.split()) for output in outputs for part in output.split("...\n") if part.strip()]

    assert shown and [part for part in shown if part not in " ".join(printed.split())] == []


@pytest.fixture
def as_a_reader(embedded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOLDWISE_URL", embedded.url)


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("client.md", "Did you mean 'target'?"),
        ("report.md", "/v1/shared/"),
        ("pipelines.md", "ranks first"),
        ("forecasting.md", "east 2024-07-19     1"),
        ("promotion.md", "3 production"),
    ],
)
@pytest.mark.full
def test_a_pages_python_runs_from_top_to_bottom(as_a_reader, capsys, page, printed):
    exec(compile("\n".join(blocks(page, "python")), page, "exec"), {})

    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(
    "page", ["tutorial.md", "uncertainty.md", "prediction-intervals.md", "fitted-model.md", "survival.md", *RECIPES]
)
@pytest.mark.full
def test_a_recipe_prints_what_its_page_shows(as_a_reader, capsys, page):
    exec(compile("\n".join(blocks(page, "python")), page, "exec"), {})

    assert_shows(page, capsys.readouterr().out)
    if page in RECIPES:
        commands = [command.replace("\\\n", " ") for command in blocks(page, "sh")]
        assert [command for command in commands if main(shlex.split(command)[1:]) != 0] == []


def test_the_first_client_example_takes_at_most_five_lines():
    assert len([line for line in blocks("client.md", "python")[0].splitlines() if line]) <= 5


@pytest.mark.full
def test_the_command_line_examples_succeed(as_a_reader):
    load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
    Path("spec.json").write_text(blocks("command-line.md", "json")[0])

    assert [main(shlex.split(command)[1:]) for command in blocks("command-line.md", "sh")] == [0, 0]


@pytest.mark.full
def test_the_manuals_ci_step_fails_with_the_gate_and_still_prints_the_markdown(as_a_reader, embedded):
    load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
    spec, (step,) = (
        json.loads(blocks("command-line.md", "json")[0]),
        yaml.safe_load(blocks("command-line.md", "yaml")[0]),
    )
    spec["gate"] |= {"champion": "candidate", "challenger": "production"}
    Path("spec.json").write_text(json.dumps(spec))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = clean_environment(PATH=path, FOLDWISE_URL=embedded.url, GITHUB_STEP_SUMMARY="summary.md")

    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", step["run"]], env=environment, capture_output=True, text=True
    )

    assert done.returncode == 1 and done.stdout == Path("summary.md").read_text()
    assert "**Verdict:** The gate failed for production." in done.stdout
    assert f"Report: {embedded.url}/v1/evaluations/ev_" in done.stderr


def test_an_outside_model_is_promoted_on_a_verified_webhook(as_a_reader, capsys):
    runpy.run_path(str(DOCS / "examples" / "promotion.py"))

    out = capsys.readouterr().out
    assert "The gate passed for candidate." in out and "Promote candidate from pipeline run 8812." in out


@pytest.mark.full
def test_the_demo_prints_the_readmes_result():
    environment = clean_environment()

    done = subprocess.run(
        [sys.executable, DOCS / "examples" / "demo.py"], env=environment, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr
    assert_shows("../README.md", done.stdout)
