"""An operator's plug-in is listed as what it is, and a broken one harms only itself."""

from importlib.metadata import EntryPoint

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from foldwise.core.models.libraries import catalog, plugins
from foldwise.core.models.preprocessing import further_steps
from foldwise.operations.catalog import build_catalog
from foldwise_client.schemas.limits import Limits
from tests.support import objects, offline
from tests.support.api import model
from tests.support.plugged_in import Shrunk, Squares

X = np.random.default_rng(0).normal(size=60)
TABLE = pd.DataFrame({"x": X, "y": X**2})
PLUGINS = ["Squares", "Shrunk", "NoModel", "Missing"]


@pytest.fixture(scope="module", autouse=True)
def installed():
    points = [EntryPoint(name, f"tests.support.plugged_in:{name}", plugins.ENTRY_POINTS) for name in PLUGINS]
    forget()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plugins, "entry_points", lambda group: points if group == plugins.ENTRY_POINTS else [])
        yield
    forget()


def forget():
    for cached in (plugins.plugins, catalog.estimators, catalog.classes, further_steps):
        cached.cache_clear()


def test_the_catalogue_lists_each_plug_in_as_what_it_is():
    listed = build_catalog(Limits())

    assert {entry.name: entry.task for entry in listed.estimators if entry.name in PLUGINS} == {"Shrunk": "regression"}
    assert [entry.name for entry in listed.transformers if entry.name in PLUGINS] == ["Squares"]
    assert listed.classes.keys() & PLUGINS == {"Squares", "Shrunk"}


def test_a_transformer_can_be_a_step():
    stepped = model("Ridge") | {"preprocessing": {"scale": "none", "steps": [{"transformer": "Squares"}]}}

    evaluation = offline.evaluate(TABLE, models=[stepped], metrics=["r2"], cv=objects.QUICK)

    expected = objects.at_home(make_pipeline(Squares(), Ridge()), TABLE, evaluation, "r2")
    assert offline.scores(evaluation) == pytest.approx(expected)


def test_a_required_argument_is_asked_for_and_used():
    assert "needs share" in offline.refusal(TABLE, models=[model("Shrunk")]).message

    evaluation = offline.evaluate(TABLE, models=[model("Shrunk", share=0.3)], metrics=["r2"], cv=objects.QUICK)

    assert offline.scores(evaluation) == pytest.approx(objects.at_home(Shrunk(0.3), TABLE, evaluation, "r2"))


@pytest.mark.parametrize("name", ["NoModel", "Missing"])
def test_a_broken_plug_in_is_said_to_be_broken(name):
    assert "failed to load" in offline.refusal(TABLE, models=[model(name)]).remedy
