import numpy as np
import pytest

from tests.support.replay import Replay


def test_log1p_judges_the_logarithm_and_reports_in_the_unit_of_the_metric():
    traffic = 1e6 * np.random.default_rng(0).lognormal(0, 0.3, 500)
    traffic[-1] = 2e4
    assert not Replay({"type": "auto", "direction": "down"}).values(traffic).alerts
    reshaped = Replay({"type": "auto", "transform": "log1p"}).values(traffic)
    plain = Replay().values(np.log1p(traffic))
    np.testing.assert_array_equal(reshaped.verdicts["score"], plain.verdicts["score"])
    [alert] = reshaped.alerts
    assert (alert["value"], alert["expected"]) == (2e4, pytest.approx(1e6, rel=0.2))
    assert alert["value"] < alert["lower"] < alert["expected"] < alert["upper"]
