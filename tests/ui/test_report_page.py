import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from tests.alerting.test_problems import services
from tests.evaluation.histories import as_table
from tests.support.alerts import DETECTOR
from tests.support.pages import HOSTILE, drag, drawn, fits_the_width, holds_only_text, peak, seconds_shown
from tests.support.programs import eventually, streamod


@pytest.fixture
def report(tmp_path, write_config, visit):
    def open_(table, detectors, *options):
        table.write_parquet(tmp_path / "<i>.parquet")
        config, path = write_config({"detectors": detectors}), tmp_path / "report.html"
        result = streamod("backtest", tmp_path / "<i>.parquet", "--config", config, "--report", path, *options)
        assert result.returncode == 0, result.stderr
        return visit(path.as_uri(), offline=True)

    return open_


def test_it_shows_incidents_labels_causes_and_scores_and_hostile_text_stays_text(report):
    noise = np.random.default_rng(0).uniform(-1, 1, (2, 2, 1000))
    values, faulty = 50 + noise, np.zeros((2, 1000), int)
    values[0, 0, 500], values[1, 1, 700:705], faulty[1, 700:705] = 500, 58, 1
    hosts = [
        pl.DataFrame({"time": np.arange(1000), "host": host, "cpu": cpu, HOSTILE: other, "fault": labels})
        for host, (cpu, other), labels in zip(["web-1", HOSTILE], values, faulty, strict=True)
    ]
    together = {"type": "gaussian", "name": HOSTILE, "features": ["cpu", HOSTILE], "resolve_after": 1}
    page = report(pl.concat(hosts), [DETECTOR | {"match": "cpu"}, together], "--labels", "fault")
    started = page.locator("#incidents td:nth-child(3)")
    expect(started).to_contain_text(["00:08:20", "00:08:20", "00:11:40"])
    page.get_by_role("button", name="Started").press("Enter")
    expect(started).to_contain_text(["00:11:40", "00:08:20", "00:08:20"])
    first = page.locator("#incidents tr").first
    expect(first.locator(".badge.ok")).to_have_text("labelled")
    expect(first.locator(".causes li").first).to_have_text(f"{HOSTILE} 58 ↑")

    first.get_by_role("link").first.click()
    expect(page.locator(".plots h3")).to_have_text([HOSTILE, "cpu", "score"])
    assert peak(page) == 58
    assert peak(page, plot=1) < 51
    shapes = page.evaluate("document.querySelector('.plot').layout.shapes.map((each) => [each.name ?? '', each.x0])")
    assert shapes == [["", "1970-01-01 00:11:40.000"], ["labelled", "1970-01-01 00:11:40.000"]]

    expect(page.locator("#detectors tbody td:first-child")).to_have_text(["z", HOSTILE])
    counts = page.evaluate("document.querySelector('#distributions .js-plotly-plot').data[0].y")
    assert (sum(counts[:20]), sum(counts[20:])) == (2 * (1000 - DETECTOR["warm_up"]) - 1, 1)

    page.get_by_role("searchbox").fill('cpu{host="web-1"}')
    expect(page.locator("#series li")).to_have_count(2)
    expect(started).to_have_count(2)
    page.set_viewport_size({"width": 360, "height": 700})
    eventually(lambda: fits_the_width(page))
    assert holds_only_text(page)


def test_it_opens_on_the_worst_problem_and_marks_what_was_held_back(report):
    fleet = services().scale(100, 112, 8, service="s3").scale(101, 112, 3, "latency", service="s7")
    page = report(as_table(fleet.scale(160, 161, 1.3, "cpu", service="s20")), ["auto"])
    expect(page.locator("#figures div").first).to_contain_text("Problems a day6.0")
    expect(page.locator("#problems li")).to_contain_text(["4 incidents"])
    expect(page.locator(".plots h3")).to_contain_text(["service=s3", "latency service=s7", "service=s3", "service=s3"])
    assert (peak(page), peak(page, plot=1)) == pytest.approx((800, 300), rel=0.03)
    expect(page.locator(".timeline li").last).to_contain_text("+60 s")
    held_back = page.locator("#incidents tr", has_text="s20")
    expect(held_back).to_contain_text("held back")
    held_back.get_by_role("link").click()
    expect(page.locator("#chart .chip")).to_have_text("service=s20")
    page.get_by_role("link", name="in a problem").first.click()
    expect(page.locator(".timeline li")).to_have_count(4)


def test_a_spike_among_a_million_points_shows_at_every_zoom_with_its_exact_value(report):
    values = 1e9 + np.random.default_rng(0).uniform(-1, 1, 1_000_000)
    values[500_000], values[123_456] = 1e9 + 20.125, 1e9 - 1.5  # the dip is too small to be an anomaly
    page = report(pl.DataFrame({"time": np.arange(len(values)), "cpu": values}), [DETECTOR])
    page.locator("#series a").click()
    eventually(lambda: drawn(page, "score", plot=1))
    assert peak(page) == 1e9 + 20.125
    assert min(drawn(page, "value")) == 1e9 - 1.5
    assert len(drawn(page, "value")) < 3000
    drag(page, 0.45, 0.55)
    eventually(lambda: seconds_shown(page) < 110_000)
    assert peak(page) == peak(page, "anomalous") == 1e9 + 20.125
    page.locator("#incidents a").first.click()
    eventually(lambda: seconds_shown(page) < 1000)
    assert set(drawn(page, "value")) >= set(values[499_950:500_050].tolist())
