"""The service runs an evaluation that has nothing to fit. `tests/people` has its other routes."""

from tests.support.predictions_tables import SCORES, long_table
from tests.support.receiver import Receiver

LONG = long_table({"small": -1.5, "large": 1.5})


def test_a_gate_on_scores_reaches_a_webhook_with_no_fit(both):
    gate = {"champion": "small", "challenger": "large", "rules": [{"metric": "mean_score", "require": "better"}]}
    with Receiver() as receiver:
        webhook = receiver.subscribe(both)
        evaluation = both.evaluate(LONG, "y", gate=gate, **SCORES)
        [received] = receiver.about(evaluation)
        both.delete(f"/v1/webhooks/{webhook['id']}")

    assert received.event["data"]["gate"]["passed"] and evaluation["progress"]["fits_total"] == 0
