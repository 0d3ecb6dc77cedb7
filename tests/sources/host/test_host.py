from types import SimpleNamespace

import psutil

from streamod.sources.host.source import Host


def test_disks_that_a_sandbox_mounts_read_only_are_still_watched(tmp_path, monkeypatch):
    for folder in ("data", "state", "snap"):
        (tmp_path / folder).mkdir()
    mounts = [("a", "data", "ext4", "ro"), ("a", "state", "ext4", "rw"), ("b", "snap", "squashfs", "ro")]
    disks = [
        SimpleNamespace(device=device, mountpoint=str(tmp_path / folder), fstype=kind, opts=options)
        for device, folder, kind, options in mounts
    ]
    monkeypatch.setattr(psutil, "disk_partitions", lambda: disks)
    watched = [labels["mount"] for name, labels, _ in Host(1.0)._disks() if name == "disk_used_percent"]
    assert watched == [str(tmp_path / "data")]
