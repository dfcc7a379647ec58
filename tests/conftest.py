"""The fixtures that all tests share.

They import what they need themselves, since pytest loads this file before it starts any of its workers.
"""

import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest

pytest.register_assert_rewrite("tests.support")
pytest_plugins = ["tests.support.running"]

# Without credentials, the AWS library would ask a cloud's metadata address for some. Child processes inherit this.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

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
    from tests.support.servers import MissingProgram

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
    from tests.support.servers import Postgres

    yield from _serving(Postgres)


@pytest.fixture(scope="session")
def redis():
    from tests.support.servers import Redis

    yield from _serving(Redis)


@pytest.fixture(scope="session")
def embedded_processes(tmp_path_factory):
    """`foldwise serve`, with its helper and fit processes."""
    from tests.support.deployment import Deployment

    with Deployment(tmp_path_factory.mktemp("embedded"), webhook_allow="127.0.0.1") as deployment:
        yield deployment


@pytest.fixture(scope="session")
def embedded(request, tmp_path_factory):
    """The service, in this process for quick tests and in its own for slow ones.

    It is shared by many tests, so they neither create keys nor count on it being empty.
    """
    from foldwise.infra.network import Network
    from tests.support.children import INLINE
    from tests.support.inprocess import in_process

    if not INLINE.is_set():
        yield request.getfixturevalue("embedded_processes")
        return
    folder = tmp_path_factory.mktemp("embedded")
    with in_process(folder, workers=1, network=Network(), webhook_allow="127.0.0.1") as service:
        yield service


@pytest.fixture(autouse=True)
def _leave_no_work_behind(request):
    """A fit that went on in this process could change the next test's filters of warnings."""
    service = request.getfixturevalue("embedded") if "embedded" in request.fixturenames else None
    yield
    if hasattr(service, "wait_until_idle"):
        service.wait_until_idle()


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, postgres, redis):
    from tests.support.deployment import Deployment

    folder = tmp_path_factory.mktemp("cluster")
    with Deployment(folder, postgres=postgres, redis=redis, webhook_allow="127.0.0.1") as deployment:
        yield deployment


@pytest.fixture(params=["embedded", pytest.param("cluster", marks=pytest.mark.full)])
def deployment(request):
    """The service as real processes, in each mode."""
    return request.getfixturevalue("embedded_processes" if request.param == "embedded" else "cluster")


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


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    from tests.support.servers import required

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=required("chromium"))


@pytest.fixture(params=[390, 1280], ids=["phone", "desktop"])
def page(browser, request):
    """The test fails on a script error, a blocked resource, or a request that would leave this machine."""
    page, faults = browser.new_page(viewport={"width": request.param, "height": 800}), []
    page.set_default_timeout(30_000)

    def note(message):
        if message.type == "error" and "responded with a status of 4" not in message.text:
            faults.append(message.text)

    page.on("console", note)
    page.on("pageerror", lambda error: faults.append(error.message))
    page.route(
        lambda url: urlsplit(url).hostname not in ("127.0.0.1", "localhost"),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def operators_metrics(tmp_path, monkeypatch):
    """The folder of a package of scorers, which this process and new ones find."""
    from foldwise.core.scoring.plugins import plugin_metrics
    from tests.support.operator_scorers import install

    folder = tmp_path / "plugins"
    folder.mkdir()
    install(folder)
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")
    plugin_metrics.cache_clear()
    yield folder
    plugin_metrics.cache_clear()
