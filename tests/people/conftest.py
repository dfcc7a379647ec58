import runpy

import pytest
from threadpoolctl import threadpool_limits

from foldwise import Client
from tests.support.inprocess import in_process


@pytest.fixture(scope="session")
def client(embedded):
    with Client(embedded.url, api_key="") as client:
        yield client


@pytest.fixture(scope="session")
def service_with_keys(tmp_path_factory):
    """It requires a key. It has no workers, so evaluations stay queued."""
    with in_process(tmp_path_factory.mktemp("with_keys")) as service:
        service.key("someone")
        yield service


@pytest.fixture
def download(api, tmp_path):
    def files(evaluation, *splits):
        base = f"/v1/evaluations/{evaluation['id']}"
        paths = [f"{base}/script", f"/v1/datasets/{evaluation['request']['dataset_id']}/data"]
        paths += [f"{base}/splits?{query}" for query in splits or ["train=true&inner=true"]]
        saved = [tmp_path / f"{evaluation['id']}-{number}" for number in range(len(paths))]
        for file, path in zip(saved, paths, strict=True):
            file.write_bytes(api.get(path).raise_for_status().content)
        return list(map(str, saved))

    return files


@pytest.fixture
def run_here(download, capsys):
    def run(evaluation, *splits):
        script, *arguments = download(evaluation, *splits)
        with threadpool_limits(1):
            runpy.run_path(script)["main"](*arguments)
        return capsys.readouterr()

    return run
