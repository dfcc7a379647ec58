"""A request gets the scores that it got from the release that first took it."""

import pytest

from foldwise import Client
from tests.releases import objects
from tests.releases.recordings import FIRST, SECOND, assert_holds, recorded
from tests.releases.spread import REQUESTS, numbers_of, table


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_gets_the_scores_that_it_got_then(api, name):
    classes, request = REQUESTS[name]
    # A column's mean is summed in another order now, and an iterative solver magnifies that last bit.
    tolerance = 1e-4 if name == "preprocessing" else 1e-9

    evaluation = api.evaluate(table(classes), "y", **request)

    assert_holds(numbers_of(api, evaluation), recorded(FIRST, "scores")[name], tolerance=tolerance)


@pytest.mark.parametrize("name", objects.CASES)
def test_a_call_of_the_client_gets_the_scores_that_it_got_then(embedded, name):
    with Client(embedded.url) as client:
        evaluation = objects.evaluate(client, objects.CASES[name])

    assert_holds(objects.figures_of(embedded.api, evaluation), recorded(SECOND, "scores")[name])
