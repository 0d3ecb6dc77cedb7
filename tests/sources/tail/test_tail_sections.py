"""A tail that starts in the middle of a report reads on under the header and date that stand above that place."""

import gzip

import pytest

from streamod.formats.reader import MAX_LINE_BYTES
from tests.sources.tail.test_tail import Follower
from tests.support.replay import START, Read

PADDING = (" " * 999 + "\n") * (MAX_LINE_BYTES // 1000 + 1)
SAR = "Linux 6.1.0 (web-1) \t{} \t_x86_64_\t(2 CPU)\n\n00:00:00 {}\n00:00:01 1.00\n"
SADF = "# hostname;interval;timestamp;{}\nweb-1;1;2026-03-01 00:00:01 UTC;1.00\n"
VMSTAT = "procs ---memory-- -----timestamp-----\n r {} UTC\n 1 1 2026-03-01 00:00:01\n"
REPORTS = {  # two sections, a later line, and its last series
    "sar": (SAR.format("2026-02-20", "old"), SAR.format("2026-03-01", "new"), "00:00:02 7\n", 'new{hostname="web-1"}'),
    "sadf": (SADF.format("old"), SADF.format("new"), "web-1;1;2026-03-01 00:00:02 UTC;7\n", 'new{hostname="web-1"}'),
    "vmstat": (VMSTAT.format("old"), VMSTAT.format("new"), " 1 7 2026-03-01 00:00:02\n", "new"),
}


class SampleFollower(Follower):
    def put(self, batches):
        read = Read(batches)
        self.values += read.samples
        self.messages += read.messages


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("start", ["from the end", "restart", "restart after gzip"])
@pytest.mark.parametrize("format", REPORTS)
def test_the_latest_section_holds(tmp_path, format, start, named):
    first, second, line, series = REPORTS[format]
    path, earlier = tmp_path / "report.txt", first + PADDING + second
    path.write_text(earlier)
    keys = {"from": "end" if start == "from the end" else "start", "format": format if named else None}
    follower = SampleFollower(path, **keys)
    if start != "from the end":
        follower.poll().clear()
        follower.stop()
    if start == "restart after gzip":
        path.unlink()
        (tmp_path / "report.txt.1.gz").write_bytes(gzip.compress((earlier + line).encode()))
    else:
        path.write_text(earlier + line)
    if start != "from the end":
        follower.resume()
    samples = follower.poll()
    follower.stop()
    assert (samples[-1:], follower.messages) == ([(series, START + 2, 7)], [])
    assert {time for _, time, _ in samples} == {START + 2}
