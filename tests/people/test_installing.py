"""Installed outside the checkout, beside someone else's package named `app`."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

from tests.support.deployment import clean_environment

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(folder):
    run(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return next(folder.glob("*.whl"))


def repository(folder):
    """Of the files as they are now, committed or not."""
    for name in ("app", "workers", "migrations"):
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
    quick = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--ignore-installed", "--no-cache-dir")
    run(home / "bin/python", "-m", "pip", "install", *quick, source(tmp_path / "source"), cwd=tmp_path)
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
