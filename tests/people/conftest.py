import pytest

from foldwise import Client


@pytest.fixture(scope="session")
def client(embedded):
    with Client(embedded.url, api_key="") as client:
        yield client
