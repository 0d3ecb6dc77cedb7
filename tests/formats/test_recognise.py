import pytest

from streamod.formats.recognise import format_of_lines


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cpu value=1", "influx"),
        ("# DML\n# CONTEXT-DATABASE: db\n\ncpu,host=a idle=1i,up=t 1772323200000000000", "influx"),
        ('disk\\ io,path=/a\\ b note="a b",n=1 1', "influx"),
        ("page.views:1|c", "statsd"),
        ("took:320|ms|@0.1|#a:b,c:1", "statsd"),
        ('level=info msg="a, 1, b" n=1', "logfmt"),
        ("took=1\ntook=2", "logfmt"),
        ('::1 - - [01/Mar/2026:00:00:00 +0000] "GET /a,1,b HTTP/1.1" 200 5', "access_log"),
        ("cpu;host=a 1 1772323200", "graphite"),
        ("sep=;\ntime;cpu\n1;2", "csv"),
        ("host=web-1\ntime,cpu\n1,2", "csv"),
        ("Export version=2\ntime,cpu\n1,2", "csv"),
        ("2026-03-01T00:00:00Z took=1\n1,2", "csv"),
        ("12:00|5|c", "csv"),
        ("foo:1|c:200|ms", "statsd"),
        ('log,host=a n=1i,msg="first', "influx"),
        ('log,host=a msg="first words', "influx"),
        ("# a comment\nup 1\nqueue_depth 2.5e3", "prometheus"),
        ("up 1 1772323200000", "prometheus"),
        ('{"a.b"} 1', "prometheus"),
        ('{"a.b", k="v"} 1 1772323200000', "prometheus"),
        ('m{"k.x"="v"} 1', "prometheus"),
        ('{"a.b": "} 1", "c": 2}', "jsonl"),
        ("host cpu\nweb 1\ndb 2", "csv"),
        ("rows 500\ntime,cpu\n1,2", "csv"),
    ],
)
def test_the_first_lines_tell_the_format(text, expected):
    data = f"{text}\n".encode()
    assert format_of_lines(data, last=False) == expected
    assert {format_of_lines(data[:cut], last=False) for cut in range(len(data))} <= {None, expected}


def test_one_line_that_may_be_a_title_decides_only_where_no_table_can_follow():
    assert format_of_lines(b"cpu idle=1\n", last=False) is None
    assert format_of_lines(b"cpu idle=1\n", last=True) == "influx"
    assert format_of_lines(b"cpu idle=1\n", last=False, untitled=True) == "influx"
