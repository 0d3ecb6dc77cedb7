import re
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from playwright.sync_api import expect

from streamod.core.series import Series
from streamod.core.status import Status
from tests.support.alerts import CALM, CRITICAL, NORMAL, WARNING, config, lines
from tests.support.pages import HOSTILE, drag, drawn, fits_the_width, holds_only_text, peak, seconds_shown
from tests.support.programs import STREAMOD, eventually, free_port

SINK = {"type": "prometheus", "listen": 0}


def link(host, detector="z"):
    return Status(page_url="-").chart_url(detector, Series("cpu", {"host": host})).removeprefix("-/")


@pytest.fixture
def behind_a_prefix():
    """Serves a URL under /tools/streamod/, and nothing elsewhere."""

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            try:
                inner = self.path.removeprefix("/tools/streamod") if self.path.startswith("/tools/") else "/nothing"
                answer = build_opener(ProxyHandler({})).open(self.server.target + inner)
            except HTTPError as error:
                answer = error
            with answer:
                self.send_response(answer.status)
                for name, text in answer.headers.items():
                    self.send_header(name, text)
                self.end_headers()
                self.wfile.write(answer.read())

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

        def forward(url):
            server.target = url
            return f"http://127.0.0.1:{server.server_port}/tools/streamod/"

        yield forward
        server.shutdown()


def test_an_alerts_link_opens_its_chart_and_hostile_text_stays_text(serve, visit, behind_a_prefix):
    process = serve(config(SINK))
    process.write(lines([*NORMAL, CRITICAL], host="web-1") + lines([*NORMAL, WARNING], host=HOSTILE) + HOSTILE + "\n")
    page = visit(behind_a_prefix(process.url), link(HOSTILE))
    expect(page.locator("#chart .chip")).to_have_text(f"host={HOSTILE}")
    expect(page.locator("#chart .remark")).to_contain_text(f"cpu on {HOSTILE} is 56")
    assert peak(page) == peak(page, "anomalous") == WARNING
    assert peak(page, "band") == pytest.approx(53, abs=0.1)
    expect(page.locator("#incidents .badge")).to_have_text(["critical", "warning"])
    expect(page.locator("#series li")).to_contain_text(["host=web-1", f"host={HOSTILE}"])
    expect(page.locator("#health li").first).to_contain_text("1 rejected")
    expect(page.locator("#health .problem")).to_contain_text("</script><script>")
    page.locator(".plot").first.hover()
    expect(page.locator(".hoverlayer").first).to_contain_text("expected 5")
    assert holds_only_text(page)


def test_it_follows_the_stream_and_works_by_keyboard_with_a_token(serve, visit):
    process = serve(config(SINK | {"token": "sesame"}))
    login = {"username": "anyone", "password": "sesame"}
    page = visit(process.url + "/", allowed="ERR_", http_credentials=login)
    expect(page.locator("#chart h2")).to_have_text("Waiting for samples")
    expect(page.locator("#no-problems")).to_be_visible()
    process.write(lines([*NORMAL, CRITICAL], host="web-1") + lines([7, 8, 9], host="db-1") + lines([7], host="db-2"))
    expect(page).to_have_title("(1) streamod")
    expect(page.locator("#series .score")).to_have_text(["150", "warming up", "warming up"])

    page.keyboard.press("/")
    page.keyboard.type("CPU host=db")
    expect(page.locator("#series li")).to_have_count(2)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#chart .remark")).to_have_text("Warming up: no score yet, after 3 samples.")
    assert (peak(page), drawn(page, "band")) == (9, [])

    process.write(lines([CALM], start=1001, host="web-1") + lines([1e300], start=3, host="db-1"))
    expect(page.locator("#incidents .badge")).to_have_class(re.compile("resolved"))
    eventually(lambda: peak(page) == 1e300)
    expect(page.locator("#series a").first).to_be_focused()

    page.locator("#incidents a").first.press("Enter")
    eventually(lambda: peak(page) == CRITICAL)
    page.locator(".plots").press("0")
    whole = seconds_shown(page)
    page.keyboard.press("+")
    assert seconds_shown(page) == seconds_shown(page, plot=1) == pytest.approx(whole / 2, rel=0.01)
    assert peak(page) == 51

    process.stop()
    expect(page.locator("#condition")).to_contain_text("no answer since")


def test_a_problems_link_opens_its_suspects_and_timeline_on_one_axis(serve, visit):
    process = serve(config(SINK, {"type": "stdout", "send": "problems"}))
    process.write(lines(NORMAL, host=HOSTILE) + lines(NORMAL, host="web-1"))
    process.write(lines([CRITICAL], start=1000, host=HOSTILE) + lines([WARNING], start=1040, host="web-1"))
    line = eventually(lambda: process.alerts)[0]
    page = visit(process.url + "/", f"#problem={line['id']}", viewport={"width": 390, "height": 800})
    expect(page.locator("#chart h2")).to_contain_text(line["summary"])
    expect(page.locator("#problems [aria-current=true]")).to_contain_text("2 incidents")
    expect(page.locator(".plots h3")).to_have_text([f"Suspect 1: cpu host={HOSTILE}", "Also affected: cpu host=web-1"])
    assert (peak(page), peak(page, plot=1)) == (CRITICAL, WARNING)
    expect(page.locator(".timeline li")).to_contain_text(["first suspect", "+40 s"])
    page.locator(".plots").press("-")
    assert seconds_shown(page) == seconds_shown(page, plot=1)
    bar, mark = (page.locator(each).first.bounding_box() for each in (".timeline .bar", ".plot .point"))
    assert bar["x"] == pytest.approx(mark["x"] + mark["width"] / 2, abs=1.5)
    assert fits_the_width(page)
    assert holds_only_text(page)

    page.locator(".timeline a").last.click()
    expect(page.locator("#chart .chip")).to_have_text("host=web-1")
    page.go_back()
    process.write(lines([CALM], start=1050, host=HOSTILE) + lines([CALM], start=1050, host="web-1"))
    expect(page.locator("#chart .remark")).to_contain_text("back to normal")
    expect(page.locator(".timeline li")).to_contain_text(["recovered after 50 s", "recovered after 10 s"])
    page.goto(process.url + "/#problem=forgotten")
    expect(page.locator("#chart h2")).to_have_text("This problem is not known here")


def test_problems_and_incidents_outlast_a_reload_and_a_restart(serve, visit, write_config):
    settings = config(SINK | {"listen": free_port()}) | {"state": {"path": "state"}}
    process = serve(settings)
    process.write(lines([*NORMAL, WARNING, CALM, CRITICAL], host="web-1"))
    page = visit(process.url + "/", allowed="ERR_")
    expect(page.locator("#incidents .badge")).to_have_text(["critical", "warning"])
    expect(page.locator("#incidents a.chip")).to_have_count(2)
    expect(page.locator("#problems .open")).to_have_text("critical")
    before = {each: page.locator(each).inner_text() for each in ("#incidents", "#problems", ".timeline")}

    def expect_the_same():
        page.reload()
        for part, text in before.items():
            expect(page.locator(part)).to_have_text(text, use_inner_text=True)

    write_config(settings | {"sinks": [settings["sinks"][0] | {"max_series": 5}]})
    process.popen.send_signal(signal.SIGHUP)
    process.wait_for_log("reloaded the config")
    expect_the_same()

    process.stop()
    process = serve(settings)
    expect_the_same()
    expect(page.locator("#chart .remark")).to_contain_text("none of its series has been scored since streamod started")
    process.write(lines([CALM], start=1003, host="web-1"))
    expect(page.locator("#problems .open")).to_have_count(0)
    expect(page.locator(".timeline li").last).to_contain_text("recovered")


def test_the_demo_shows_a_spreading_fault_and_causes_in_any_scheme_and_width(spawn, visit):
    process = spawn(*STREAMOD, "demo", "--listen", "0")
    process.wait_for_log("Synthetic demo")
    page = visit(process.url + "/", color_scheme="light")
    expect(page.locator("#notice")).to_contain_text("Synthetic")
    expect(page.locator(".timeline li")).to_contain_text(["service=payments", "service=checkout", "service=storefront"])
    expect(page.locator(".plots h3").first).to_have_text(re.compile("Suspect 1: .* service=payments"))
    expect(page.locator("#problems li:has(.open)", has_text="on edge-1")).to_contain_text("1 incident")
    page.locator("#incidents tr:has(.open)", has_text="on edge-1").get_by_role("link").first.click()
    expect(page.locator(".plots h3").first).to_have_text("net_out_mbps")  # the cause comes first
    expect(page.locator(".plots h3")).to_have_count(4)
    assert peak(page) > 1.5 * min(drawn(page, "expected"))

    page.get_by_role("button", name="All").click()
    whole = seconds_shown(page)
    assert 4.9 < whole / 86400 < 6.2
    drag(page, 0.4, 0.6)
    eventually(lambda: seconds_shown(page, plot=3) == pytest.approx(whole / 5, rel=0.05))

    def colours():
        return page.evaluate(
            "[getComputedStyle(document.body).color, document.querySelector('.plot').layout.font.color]"
        )

    light = colours()
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 700})
    eventually(lambda: not set(light) & set(colours()) and fits_the_width(page))
    page.close()
    assert process.stop(signal.SIGINT) == 0
