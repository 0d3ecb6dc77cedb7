import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamod.core.series import Series
from streamod.formats.csv.decoder import MAX_COLUMNS
from streamod.formats.table.cells import tidy
from tests.support.replay import START, read

HEADER, FIRST, SECOND = "time,host,cpu", f"{START},a,1.5", f"{START + 1},b,2"
CLEAN = f"{HEADER}\n{FIRST}\n{SECOND}\n"
SAMPLES = [('cpu{host="a"}', START, 1.5), ('cpu{host="b"}', START + 1, 2)]
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": "  " + CLEAN.replace(",", "   "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "no last line end": CLEAN[:-1],
    "blank rows": f"\n{HEADER}\n\n{FIRST}\n  \n,,\n{SECOND}\n,,\n\n",
    "last separator": CLEAN.replace("\n", ",\n"),
    "title": "Load of 2 servers, March\n\n" + CLEAN,
    "padded title": "Load,,\n,,\n" + CLEAN,
    "details": "Author,Ann\nRows,2\nDate,2026-03-01\n\n" + CLEAN,
    "sentences": "Server report\nMarch 2026\n" + CLEAN,
    "comments": "# made by hand\n# " + CLEAN,
    "groups": "when,where,load\n" + CLEAN,
    "declared separator": "sep=~\n" + CLEAN.replace(",", "~"),
    "repeated header": f"Load\n{HEADER}\n{FIRST}\nLoad\n{HEADER}\n{SECOND}\n",
    "unnamed time": CLEAN.removeprefix("time"),
    "row numbers": f",{HEADER}\n0,{FIRST}\n1,{SECOND}\n",
    "optional last column": CLEAN.replace("cpu", "cpu,note"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
@pytest.mark.parametrize("piece", [3, 1000])
def test_as_people_save_it(text, piece):
    found = read(text, "csv", range(0, len(text), piece))
    assert (found.samples, found.messages) == (SAMPLES, [])


@given(
    st.lists(st.tuples(st.text('ab ,;"\n\t|é\\', max_size=6), st.floats(-1e30, 1e30)), min_size=1, max_size=8),
    st.sampled_from(",\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.sampled_from(["\n", "\r\n"]),
    st.lists(st.integers(0, 300), max_size=3),
)
def test_it_reads_what_the_csv_module_writes(rows, separator, quoting, line_end, cuts):
    rows = [(START, f"<{label}>", value) for label, value in rows]
    writer = csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator=line_end)
    writer.writerows([("time", "host", "cpu"), *rows])
    found = read(text.getvalue(), "csv", cuts)
    assert found.samples == [(str(Series("cpu", {"host": tidy(label)})), time, value) for time, label, value in rows]
    assert not found.rejected


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f'{START},"a,1', "a stray quote"),
        (f'{START},"a"b,1', "a stray quote"),
        (f"{START},a", "fewer than 3 fields"),
        (f"{START},a,1,5", "more than 3 fields"),
        ("Total,,3.5", "time 'Total' is not a time"),
    ],
)
@pytest.mark.parametrize("following", [SECOND, f'"{START + 1}","b","2"'])
def test_a_bad_row_costs_only_itself(line, cause, following):
    found = read(f"{HEADER}\n{FIRST}\n{line}\n" + f"{following}\n" * 30)
    assert found.samples == [SAMPLES[0]] + [SAMPLES[1]] * 30
    assert len(found.messages) == 1
    assert found.messages[0].startswith(f"input line 3: {cause}")


def test_a_bad_first_row_does_not_choose_the_separator():
    found = read(f"time, host, cpu\nlost 3 rows\n{FIRST}\n{SECOND}\n", "csv")
    assert (found.samples, found.rejected) == (SAMPLES, {"malformed": 1})


def test_lines_are_counted_through_titles_and_quoted_line_ends():
    found = read(f'Title\n\n{HEADER}\n{START},"a\nb",1\n\n{START},a,x\n')
    assert found.messages == ["input line 7: cpu 'x' is not a finite number"]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (f"time,200,404\n{START},5,6\n", ["200", "404"]),
        (f"time,cpu,cpu\n{START},5,6\n", ["cpu", "cpu_2"]),
        (f"{START},5\n", ["value"]),
        ("cpu,\n5,\n", ["cpu"]),
        ("# Exported today\n5\n", ["value"]),
        ("cpu\n5,5\n", ["cpu"]),
        ("host,cpu\na,N/A\nb,5\n", ['cpu{host="b"}']),
        ("host,cpu\nmu\u0308nchen,5\n", ['cpu{host="münchen"}']),
    ],
)
def test_headers(text, names):
    assert [name for name, _, _ in read(text).samples] == names


def test_a_date_that_is_listed_as_a_label_stays_one():
    assert read("day,v\n2026-03-01,5\n", labels=["day"]).samples == [('v{day="2026-03-01"}', 0, 5)]


def test_the_output_of_vmstat():
    top = "procs -----memory----- ---cpu---\n r  b   free  cache  us id\n"
    found = read(f"{top} 1  0  81234  99000   3 97\n{top} 2  0  81200  99000   4 96\n")
    assert [sample for sample in found.samples if sample[0] == "us"] == [("us", 0, 3), ("us", 1, 4)]
    assert not found.rejected


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("1,2,3\n4,5,6\n", {}, "line 1: found no header"),
        ("some words\n" * 200, {}, "line 1: found no header"),
        (("a,b" * 100_000 + "\n") * 20, {}, "line 1: found no header"),
        (CLEAN, {"values": ["mem"]}, "line 1: no column is called 'mem'; there are 'time, host, cpu'"),
        ("time" + ",a" * MAX_COLUMNS + f"\n{START}" + ",1" * MAX_COLUMNS, {}, "line 1: more than 20,000 columns"),
    ],
    ids=["no header", "no numbers", "long lines", "no such column", "too wide"],
)
def test_an_unreadable_table_says_why(text, options, cause):
    found = read(text, "csv", **options)
    assert not found.samples
    assert cause in found.messages[0]


def test_a_table_is_read_in_parts_of_bounded_size(monkeypatch):
    monkeypatch.setattr("streamod.formats.table.rows.MOST_CELLS", 6)
    found = read(f"{HEADER}\n" + f"{FIRST}\nbad\n\n{SECOND}\n" * 4)
    assert (found.samples, found.rejected) == (SAMPLES * 4, {"malformed": 4})
