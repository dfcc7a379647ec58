import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support.deployment import Deployment  # noqa: E402
from tests.support.servers import MissingProgram, Postgres, Redis  # noqa: E402

ROOT = Path(__file__).parent.parent
# The fixtures that need another program or the real tables. Only `make test-all` runs their tests.
OUTSIDE = {"postgres", "redis", "cluster", "shared_data", "browser"}


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("FOLDWISE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not (folder / "manifest.json").exists():
        pytest.skip("the real tables are missing: point FOLDWISE_TEST_DATA at their folder")
    return folder


def _serving(server_class):
    try:
        server = server_class()
    except MissingProgram as missing:
        pytest.skip(str(missing))
    try:
        yield server.start()
    finally:
        server.close()


@pytest.fixture(scope="session")
def postgres():
    yield from _serving(Postgres)


@pytest.fixture(scope="session")
def redis():
    yield from _serving(Redis)


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    """Shared by many tests, so they neither create keys nor count on it being empty."""
    with Deployment(tmp_path_factory.mktemp("embedded"), webhook_allow="127.0.0.1") as deployment:
        yield deployment


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, postgres, redis):
    folder = tmp_path_factory.mktemp("cluster")
    with Deployment(folder, postgres=postgres, redis=redis, webhook_allow="127.0.0.1") as deployment:
        yield deployment


@pytest.fixture(params=["embedded", pytest.param("cluster", marks=pytest.mark.full)])
def deployment(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def both(deployment):
    """For what the database or the workers could get wrong: the test runs once in each mode."""
    return deployment.api


@pytest.fixture
def api(embedded):
    """For what `core` decides, which is the same in both modes."""
    return embedded.api


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = getattr(item, "callspec", None) and item.callspec.params.values()
        names = {*item.fixturenames, *(one for one in parameters or () if isinstance(one, str))}
        if names & OUTSIDE or item.path.parent.name == "acceptance":
            item.add_marker(pytest.mark.full)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Under CI a skip is a failure: {report.longrepr[2]}"
    return report
