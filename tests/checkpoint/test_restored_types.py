"""A process whose first samples come after a restore, as a Spark executor's do, runs the same compiled kernels."""

import io

import numba

from streamod.checkpoint.archive import Checkpoint, read_checkpoint, write_checkpoint
from streamod.config.load import parse_config
from streamod.runtime.assembly import assemble


def test_restored_state_has_the_types_of_new_state():
    def types(state):
        return {name: numba.typeof(array) for name, array in state.engine.detectors[0].model.state.arrays.items()}

    new, restored = assemble(parse_config({})), assemble(parse_config({}))
    new.save(checkpoint := Checkpoint({}))
    write_checkpoint(checkpoint, file := io.BytesIO())
    restored.restore(read_checkpoint(io.BytesIO(file.getvalue())), None)
    assert types(restored) == types(new)
