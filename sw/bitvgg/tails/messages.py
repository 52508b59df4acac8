"""Arrays through a pipe."""

import io
from collections.abc import Sequence
from typing import IO

import numpy as np

from bitvgg_golden.maps import Array

_LENGTH_BYTES = 8


def send(pipe: IO[bytes], arrays: Sequence[Array]) -> None:
    archive = io.BytesIO()
    np.savez(archive, *arrays)
    pipe.write(len(archive.getbuffer()).to_bytes(_LENGTH_BYTES, "little"))
    pipe.write(archive.getbuffer())
    pipe.flush()


def receive(pipe: IO[bytes]) -> list[Array]:
    """Nothing, once the other end has gone."""
    length = int.from_bytes(pipe.read(_LENGTH_BYTES), "little")
    archive = pipe.read(length)
    return list(np.load(io.BytesIO(archive)).values()) if len(archive) == length > 0 else []
