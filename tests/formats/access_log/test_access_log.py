from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.logs import log_line
from tests.support.replay import START, read

COMMON = '10.0.0.1 - ada [01/Mar/2026:01:00:00 +0100] "GET /a/b?c=d HTTP/1.1" 404 512'
COMBINED = COMMON + ' "https://example.org/" "Mozilla/5.0 (X11; \\"rt=9\\" 1.5)"'


def fields(line, **options):
    result = read(line + "\n", "access_log", **options)
    assert not result.rejected
    return {name.partition("{")[0]: value for name, _, value in result.samples}


@pytest.mark.parametrize("line", [COMMON, COMBINED, COMBINED + "\r", "www.example.org:443 " + COMBINED])
def test_a_line_is_recognised_and_labelled_by_its_status_class_alone(line):
    assert read(line + "\n").samples == [
        ('lines{status_class="4xx"}', START, 1),
        ('bytes{status_class="4xx"}', START, 512),
    ]


def test_fields_are_labels_when_listed():
    labels = ["vhost", "client", "user", "method", "path", "protocol", "status", "referer"]
    name = read(f"shop:80 {COMBINED}\n", labels=labels, ignore=["status_class"]).samples[0][0]
    assert name == (
        'lines{client="10.0.0.1",method="GET",path="/a/b",protocol="HTTP/1.1",referer="https://example.org/",'
        'status="404",user="ada",vhost="shop:80"}'
    )


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("", None),
        (" 0.125", 0.125),
        (" 0.125 0.120 .", 0.125),
        (' "10.1.2.3" 0.125', 0.125),
        (' "-" "0.125"', 0.125),
        (" 731 0.125 [upstream] 10.0.0.9:80", 0.125),
        (' urt="0.5" 0.7 rt=0.125', 0.125),
        (" request_time=0.125", 0.125),
        (" 125000", 125000),
        (" 731 9200", None),
        (" -", None),
        (' 4711 "app@file" "http://10.0.0.9:80" 125ms', 0.125),
        (' 4711 "-" "-" 0ms', 0),
        (" 731 125000us", 0.125),
        (" 1.1 0.125s", 0.125),
        (" 3rds", None),
    ],
)
def test_a_trailing_request_time_is_found(rest, expected):
    assert fields(COMBINED + rest).get("request_time") == expected


@pytest.mark.parametrize(
    ("rest", "seconds"),
    [(" 300000000", 300), (' 7 "app@file" "-" 60000ms', 60), (" 60.000", 0), (f" {START}000", 0), ("", 0)],
    ids=["Apache", "Traefik", "nginx", "no duration but a time", "nothing"],
)
def test_a_line_is_dated_by_the_end_of_its_request(rest, seconds):
    assert {time for _, time, _ in read(f"{COMBINED}{rest}\n").samples} == {START + seconds}


@pytest.mark.parametrize(
    "request_line", ["", "-", "\\x16\\x03\\x01", "GET /a b c HTTP/1.0", 'GET /\\" 200 1 \\" HTTP/1.1']
)
def test_requests_that_are_not_http_still_count(request_line):
    assert fields(f'::1 - - [2026-03-01T00:00:00+00:00] "{request_line}" 400 -') == {"lines": 1}


def test_a_bad_line_costs_only_itself():
    result = read("\n".join([COMMON, COMMON[:50], "", COMMON.replace("Mar", "Mxr"), COMMON]) + "\n")
    assert (len(result.samples), result.rejected) == (4, {"malformed": 1, "bad_time": 1})
    assert sorted(message[:13] for message in result.messages) == ["input line 2:", "input line 4:"]


@given(st.integers(0, 4 * 10**9), st.integers(-48, 56), st.integers(100, 599))
def test_times_agree_with_the_standard_library(time, quarters, status):
    moment = datetime.fromtimestamp(time, UTC).astimezone(timezone(timedelta(minutes=15 * quarters)))
    line = f'a - - [{moment:%d/%b/%Y:%H:%M:%S %z}] "GET / HTTP/2" {status} -\n'
    assert read(line).samples == [(f'lines{{status_class="{status // 100}xx"}}', time, 1)]


@given(st.integers(0, len(COMBINED)), st.integers(0, 9), st.text(' "\\[]-=.0a\r\té', max_size=5), st.integers(0, 300))
def test_a_damaged_line_is_read_or_counted_and_keeps_its_neighbours(at, length, junk, cut):
    damaged = COMBINED[:at] + junk + COMBINED[at + length :]
    result = read(log_line(START - 9) + damaged + "\n" + log_line(START + 9), "access_log", [cut], labels=["path"])
    lines = [time for name, time, _ in result.samples if name.startswith("lines")]
    assert (lines[0], lines[-1]) == (START - 9, START + 9)
    assert len(lines) + result.rejected["malformed"] + result.rejected["bad_time"] == 3
