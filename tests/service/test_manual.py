"""The manual says what the product does."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs.write_reference import PAGE, reference
from tests.support.deployment import clean_environment
from tests.support.tables import mixed_table

ROOT = Path(__file__).parents[2]


def block(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)[1]


def output_of(*command, **environment):
    local = clean_environment(no_proxy="127.0.0.1", **environment)
    return subprocess.run(command, cwd=ROOT, env=local, capture_output=True, text=True, check=True).stdout


def test_the_readmes_curl_example_gives_a_verdict(embedded):
    script = block("README.md", "bash").replace("http://127.0.0.1:8000", embedded.url)

    result = json.loads(output_of("bash", "-eo", "pipefail", "-c", script))["result"]

    assert (
        result["summary"].startswith("Only linear could be best") and result["comparisons"][0]["verdict"] == "a_better"
    )


@pytest.mark.full
def test_the_readmes_python_example_prints_a_ranking(embedded):
    assert "LogisticRegression" in output_of(
        sys.executable, "-c", block("README.md", "python"), FOLDWISE_URL=embedded.url
    )


def test_the_example_model_is_accepted(api):
    table = mixed_table().rename(columns={"b": "age", "colour": "sex"})

    assert api.preview(table, "y", models=[json.loads(block("docs/models.md", "json"))])["fits_with_tuning"] == 50 * 16


def test_the_example_pipeline_and_forecast_run(api):
    table = mixed_table().rename(columns={"colour": "sex"})
    series = mixed_table(classes=0).assign(date=range(120))

    assert api.scores(
        api.evaluate(table, "y", models=[json.loads(block("docs/pipelines.md", "json"))], cv={"repeats": 1})
    )
    assert api.scores(api.evaluate(series, "y", **json.loads(block("docs/schemes.md", "json"))))


def test_the_reference_is_that_of_the_code():
    assert PAGE.read_text(encoding="utf-8") == reference(), "Run `make docs`."


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_page_is_listed_in_the_readme_or_the_index():
    lists = (ROOT / "README.md").read_text(encoding="utf-8") + (ROOT / "docs" / "README.md").read_text(encoding="utf-8")
    pages = [*ROOT.glob("docs/*.md"), *ROOT.glob("docs/recipes/*.md")]

    assert [page.name for page in pages if not re.search(rf"[(/]{page.name}\)", lists)] == []
