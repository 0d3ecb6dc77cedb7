"""The checkpoint format: an uncompressed ZIP of one JSON file and NumPy arrays. ZIP checksums each member."""

import json
import math
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from streamod.checkpoint.migrations import FORMAT_VERSION, migrate
from streamod.core.errors import StreamodError
from streamod.core.snapshot import PIECE_BYTES, Snapshot

_FACTS = "checkpoint.json"


class CorruptError(StreamodError):
    """The bytes are not a whole checkpoint."""


@dataclass
class Checkpoint:
    facts: dict[str, Any] = field(default_factory=dict)  # whatever JSON can hold
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)
    snapshots: dict[str, Snapshot] = field(default_factory=dict)  # read back as arrays
    last_facts: Callable[[], dict[str, Any]] = dict  # asked for after the arrays are written, since it may wait

    @property
    def new_tables(self) -> list[str]:
        """The tables that its format version did not have, and that start empty."""
        return list(self.facts.get("new_tables", ()))

    @property
    def needs_replanning(self) -> bool:
        """Whether its windows lack what only the config can give them."""
        return "replan_windows" in self.facts

    def end_snapshots(self) -> None:
        for snapshot in self.snapshots.values():
            snapshot.end()


def write_checkpoint(checkpoint: Checkpoint, file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, snapshot in checkpoint.snapshots.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                header = {"descr": npy.dtype_to_descr(snapshot.dtype), "fortran_order": False, "shape": snapshot.shape}
                npy.write_array_header_2_0(member, header)
                for piece in snapshot.pieces():
                    member.write(piece.reshape(-1).view(np.uint8).data)
        for name, array in checkpoint.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array, allow_pickle=False)
        facts = checkpoint.facts | checkpoint.last_facts()
        members = [*checkpoint.snapshots, *checkpoint.arrays]
        # Unlike orjson, this can spell a file name that is not UTF-8.
        archive.writestr(_FACTS, json.dumps({"version": FORMAT_VERSION, "arrays": members, **facts}))


def read_checkpoint(file: IO[bytes]) -> Checkpoint:
    try:
        with zipfile.ZipFile(file) as archive:
            facts = json.loads(archive.read(_FACTS))
            if (version := facts.pop("version")) > FORMAT_VERSION:
                raise StreamodError(f"it has format version {version}, which only a newer streamod can read")
            arrays = {name: _read_array(archive, name) for name in facts.pop("arrays")}
    except (StreamodError, MemoryError):
        raise
    except Exception as error:  # damage can surface as nearly any exception, before a checksum is reached
        raise CorruptError(str(error) or type(error).__name__) from None
    migrate(version, facts, arrays)
    return Checkpoint(facts, arrays)


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as member:
        read_header = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(member)
        if (
            dtype.hasobject
            or member.tell() + math.prod(shape) * dtype.itemsize != archive.getinfo(member.name).file_size
        ):
            raise ValueError(f"{name} is not the array that its header describes")
        array = np.empty(shape, dtype)  # NumPy's reader gives a view, which could not grow in place
        flat = array.reshape(-1).view(np.uint8)
        for start in range(0, len(flat), PIECE_BYTES):
            flat[start : start + PIECE_BYTES] = np.frombuffer(member.read(PIECE_BYTES), np.uint8)
    return array
