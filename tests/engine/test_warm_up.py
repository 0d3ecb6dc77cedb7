"""The warning that nothing was scored blames a label only when the label is why."""

import pytest

from tests.support.replay import Replay


def doubt(rows, **keys):
    [text] = Replay({"type": "zscore", **keys}).send(rows).engine.diagnostics()
    return text


@pytest.mark.parametrize("minutes", [1, 20])
@pytest.mark.parametrize("warm_up", [50, "1h"])
def test_short_series_side_by_side_need_more_input(minutes, warm_up):
    rows = [("lines", {"status_class": f"{n}xx"}, 60 * minute, 1) for minute in range(minutes) for n in range(1, 6)]
    text = doubt(rows, warm_up=warm_up)
    assert "status_class" not in text
    assert f"the longest ended at sample {minutes}," in text


@pytest.mark.parametrize(("rows_a_second", "rows_a_label"), [(1, 1), (20, 1), (1, 10)])
def test_a_label_that_cuts_up_a_long_series_is_named(rows_a_second, rows_a_label):
    rows = [("took", {"id": f"r{n // rows_a_label}"}, n // rows_a_second, 1) for n in range(100)]
    assert "the field 'id'" in doubt(rows)


def test_a_label_is_not_named_if_the_input_is_too_short_without_it():
    assert "'id'" not in doubt([("took", {"id": f"r{n}"}, n, 1) for n in range(30)])
