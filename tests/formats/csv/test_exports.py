"""Tables in the shapes that dashboards and spreadsheets export."""

import pytest

from streamod.sources.file.source import FileSettings
from tests.support.replay import START, Read, read

GRAFANA = """sep=,\r
"Time","mem{host=""a"", job=""x,y""}","{__name__=""latency"", host=""b""}",CPU\r
2026-03-01 00:00:00,980 MiB,12 ms,4.5%\r
2026-03-01 00:01:00,1.02 GiB,1.2 s,\r
"""
CLOUDWATCH = """Id,m1,m2
StatusCode,Complete,Complete
Messages,,
Full label,AWS/EC2 InstanceId:i-1 CPUUtilization,AWS/EC2 InstanceId:i-2 {second}
Label,CPUUtilization,{second}
2026/03/01 00:05:00,2.5,
2026/03/01 00:00:00,1.5,7
"""
GERMAN = """Auslastung der Server;;;
Stand: 02.03.2026;;;
;;;
Zeitpunkt;Standort;Anfragen;Last
01.03.2026 00:00;München;1.234;12,5 %
01.03.2026 00:01;München;1.234.567;#NV
;;;
Summe;;1.235.801;
"""


@pytest.fixture
def saved(tmp_path):
    def read_saved(text, encoding="utf-8"):
        (path := tmp_path / "export.csv").write_bytes(text.encode(encoding))
        return Read(FileSettings(type="file", path=path).open().read())

    return read_saved


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_grafana(saved, encoding):
    found = saved(GRAFANA, encoding)
    assert found.samples == [
        ('mem{host="a",job="x,y"}', START, 980 * 2**20),
        ('latency{host="b"}', START, 0.012),
        ("CPU", START, 4.5),
        ('mem{host="a",job="x,y"}', START + 60, 1.02 * 2**30),
        ('latency{host="b"}', START + 60, 1.2),
    ]
    assert found.rejected == {"missing_value": 1}


@pytest.mark.parametrize("text", [GRAFANA, GRAFANA.removeprefix("sep=,\r\n"), GERMAN], ids=["sep", "quoted", "german"])
def test_an_export_on_a_slow_pipe_is_still_csv(saved, text):
    assert read(text, cuts=range(0, len(text), 5)).samples == saved(text).samples


def test_grafana_with_a_row_for_each_sample(saved):
    found = saved(f'Time,Metric,Value\n{START}000,"up{{job=""x""}}",1\n')
    assert found.samples == [('up{job="x"}', START, 1)]


def test_cloudwatch(saved):
    found = saved(CLOUDWATCH.format(second="NetworkIn"))
    assert found.samples == [
        ("CPUUtilization", START, 1.5),
        ("NetworkIn", START, 7),
        ("CPUUtilization", START + 300, 2.5),
    ]
    assert found.rejected == {"missing_value": 1}


def test_cloudwatch_with_one_metric_of_two_instances(saved):
    found = saved(CLOUDWATCH.format(second="CPUUtilization"))
    assert {name for name, _, _ in found.samples} == {f"AWS/EC2 InstanceId:i-{n} CPUUtilization" for n in (1, 2)}
    assert found.rejected == {"missing_value": 1}


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
def test_a_german_spreadsheet(saved, encoding):
    found = saved(GERMAN, encoding)
    assert found.samples == [
        ('Anfragen{Standort="München"}', START, 1234),
        ('Last{Standort="München"}', START, 12.5),
        ('Anfragen{Standort="München"}', START + 60, 1234567),
    ]
    assert found.rejected == {"missing_value": 1, "bad_time": 1}
    assert any("line 8: Zeitpunkt 'Summe' is not a time" in message for message in found.messages)
