"""Installed outside the checkout, beside someone else's package named `app`."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

from tests.support.deployment import clean_environment

ROOT = Path(__file__).parents[2]
QUICK = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--ignore-installed", "--no-cache-dir")

pytestmark = pytest.mark.full


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def repository(folder):
    """Of the files as they are now, committed or not."""
    for name in ("app", "client", "workers", "migrations"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Copy"]):
        run("git", *step, cwd=folder)
    return f"git+{folder.as_uri()}"


@pytest.mark.parametrize("source", [wheel, repository])
def test_an_installed_copy_runs_the_job_privately(source, tmp_path):
    home, work, scratch = tmp_path / "env", tmp_path / "work", tmp_path / "scratch"
    venv.create(home, symlinks=True)
    packages = next(home.glob("lib/*/site-packages"))
    # This lends the libraries. The editable Foldwise is a .pth file among them, which Python does not follow from here.
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    run(home / "bin/python", "-m", "pip", "install", *QUICK, source(tmp_path / "source"), cwd=tmp_path)
    for foreign in (packages / "app", work / "app"):
        foreign.mkdir(parents=True)
        (foreign / "__init__.py").write_text("raise RuntimeError('This is not Foldwise')")
    iris = load_iris(as_frame=True)
    iris.frame.to_csv(work / "iris.csv", index=False)
    scratch.mkdir()
    elsewhere = {"FOLDWISE_DATABASE_URL": f"sqlite:///{work}/shared.db", "FOLDWISE_DATA_DIR": str(work / "data")}
    options = {"cwd": work, "env": clean_environment(TMPDIR=str(scratch), **elsewhere)}

    flags = ("--model", "GaussianNB", "--no-shuffle", "--json")
    evaluation = json.loads(run(home / "bin/foldwise", "evaluate", "iris.csv", "--target", "target", *flags, **options))

    expected = cross_val_score(GaussianNB(), iris.data, iris.target, cv=StratifiedKFold(5)).mean()
    assert evaluation["result"]["models"][0]["scores"]["accuracy"]["mean"] == pytest.approx(expected)
    assert run(home / "bin/python", "-c", "import foldwise; print(foldwise.__file__)", **options).startswith(str(home))
    assert {path.name for path in work.iterdir()} == {"app", "iris.csv"} and not any(scratch.iterdir())
    templates = Path("foldwise/report/templates")
    shipped = {one.name for one in (ROOT / "app" / templates).iterdir()}
    assert {one.name for one in (packages / templates).iterdir()} == shipped


def needed_by(requirements):
    """The installed distributions that these requirements bring, by name."""
    wanted = [one for one in map(Requirement, requirements) if not one.marker or one.marker.evaluate({"extra": ""})]
    found = {canonicalize_name(one.name): metadata.distribution(one.name) for one in wanted}
    return found | {name: one for own in found.values() for name, one in needed_by(own.requires or []).items()}


def test_the_client_installs_alone_and_runs_an_evaluation(embedded, tmp_path):
    target = tmp_path / "packages"
    source = f"{repository(tmp_path / 'source')}#subdirectory=client"
    run(sys.executable, "-m", "pip", "install", *QUICK, "--target", target, source)
    [client] = metadata.distributions(path=[str(target)])
    needed = needed_by(client.requires)
    for distribution in needed.values():
        for name in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            (target / name).symlink_to(distribution.locate_file(name))
    code = "import foldwise_client as f; print(f.Client().evaluate('docs/examples/exams.csv', 'passed'))"

    # Without site-packages, so that nothing else can be imported.
    printed = run(
        sys.executable,
        "-S",
        "-c",
        code,
        cwd=ROOT,
        env=clean_environment(PYTHONPATH=str(target), FOLDWISE_URL=embedded.url),
    )

    assert "ranks first" in printed
    assert len(needed) < 20 and not needed.keys() & {"numpy", "scikit-learn", "pyarrow", "fastapi", "sqlalchemy"}
