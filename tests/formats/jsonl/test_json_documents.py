import json
import random

import pytest

from tests.support.replay import START, read

RECORDS = [{"time": START + n, "host": 'a "],}\\', "cpu": n, "disk": {"used": n / 2}} for n in range(30)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.mark.parametrize("indent", [None, 0, 2, "\t"])
@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: {"metrics": x}, lambda x: {"data": {"items": x}}])
@pytest.mark.parametrize("documents", [1, 3])
def test_documents_give_the_samples_of_their_records_however_they_arrive(indent, wrap, documents):
    size = len(RECORDS) // documents
    text = "\r\n".join(json.dumps(wrap(RECORDS[at : at + size]), indent=indent) for at in range(0, 30, size))
    for cuts in ([], [1, 2, 3], random.Random(1).sample(range(len(text)), 12)):
        found = read("\ufeff" + text, cuts=cuts)
        assert (found.samples, found.messages) == (read(LINES).samples, [])


def test_indented_objects_and_a_list_with_a_record_on_each_line():
    assert read("".join(json.dumps(record, indent=2) for record in RECORDS)).samples == read(LINES).samples
    assert read(f"[{LINES.strip().replace(chr(10), ',' + chr(10))}]").samples == read(LINES).samples


def test_a_list_may_be_longer_than_a_line_may():
    found = read(json.dumps([{"v": n, "p" * 500: None} for n in range(3000)]))
    assert [value for _, _, value in found.samples] == list(range(3000))


@pytest.mark.parametrize("indent", [None, 2])
def test_a_record_that_holds_a_list_stays_a_record(indent):
    found = read(json.dumps({"disks": [{"time": START, "used": 1}], "cpu": 5, "time": START}, indent=indent))
    assert (found.samples, found.rejected) == ([("cpu", START, 5)], {"list": 1})


def test_a_broken_record_costs_only_itself():
    found = read('[{"v":1},{"v" 2},7,{"v":3}]')
    assert ([value for _, _, value in found.samples], found.rejected) == ([1, 3], {"malformed": 2})
    assert found.messages[0].startswith("input record 2:")


def test_a_broken_batch_does_not_swallow_the_next():
    found = read('{"metrics":[{"v":1}]}\n{"metrics":[{"v":2},{"v":"x\n{"v":9}\n{"metrics":[]}\n{"metrics":[{"v":3}]}\n')
    assert ([value for _, _, value in found.samples], found.rejected) == ([1, 2, 3], {"malformed": 1, "list": 1})


def test_a_document_that_is_cut_short_says_so():
    found = read('[{"v":1},{"v":23')
    assert ([value for _, _, value in found.samples], found.rejected) == ([1], {"cut_short": 1})


@pytest.mark.parametrize("indent", [None, 4])
def test_a_saved_range_query(indent):
    result = [
        {"metric": {"__name__": "up", "job": "a"}, "values": [[START, "1"], [START + 2, "NaN"]]},
        {"metric": {"job": "b"}, "values": [[START + 1.5, "2e3"]]},
    ]
    found = read(json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}}, indent=indent))
    assert found.samples == [('up{job="a"}', START, 1), ('value{job="b"}', START + 1.5, 2000)]
    assert found.rejected == {"missing_value": 1}
