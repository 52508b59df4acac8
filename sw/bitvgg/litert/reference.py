"""What LiteRT's reference kernels make of a batch."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array, Shape

from .graph import StoredTensor

CHUNK_BYTES = 2**22


def reference_values(
    content: bytes, batch: Array, tensors: Sequence[StoredTensor], is_float: bool = False
) -> Iterator[list[Array]]:
    """The values of each of `tensors`, one row an input, for a few inputs at a time.

    A graph that `is_float` is matched in no bit, so it gets the fast kernels.
    """
    ends = np.cumsum([tensor.size * np.dtype(tensor.dtype).itemsize for tensor in tensors])
    step = max(1, CHUNK_BYTES // int(ends[-1]))
    with _kernels(content, batch, tensors, is_float) as read:
        for start in range(0, len(batch), step):
            written = read(size := min(step, len(batch) - start) * int(ends[-1]), size)
            parts = np.split(np.frombuffer(written, np.uint8).reshape(-1, ends[-1]), ends[:-1], axis=1)
            yield [part.copy().view(tensor.dtype) for part, tensor in zip(parts, tensors, strict=True)]
        if read(0, 1):
            raise BitvggError("LiteRT's tensors are larger than the file says; it is damaged")


def reference_shapes(content: bytes) -> dict[int, Shape]:
    """By each tensor's number."""
    with _kernels(content, None, ()) as read:
        return {int(number): tuple(shape) for number, shape in json.loads(read(1, CHUNK_BYTES)).items()}


@contextmanager
def _kernels(
    content: bytes, batch: Array | None, tensors: Sequence[StoredTensor], is_fast: bool = False
) -> Iterator[Callable[[int, int], bytes]]:
    """Gives a function that reads at least so many bytes of what the kernels write, and at most so many."""
    with TemporaryDirectory() as folder:
        graph_file, batch_file, log = (Path(folder, name) for name in ("graph.tflite", "batch.npy", "log"))
        graph_file.write_bytes(content)
        kernels = "BUILTIN_WITHOUT_DEFAULT_DELEGATES" if is_fast else "BUILTIN_REF"
        command = [
            sys.executable,
            str(Path(__file__).with_name("kernels_process.py")),
            kernels,
            str(graph_file),
        ]
        if batch is not None:
            np.save(batch_file, batch)
            command += [str(batch_file), *(str(tensor.number) for tensor in tensors)]
        with (
            log.open("wb") as errors,
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as process,
        ):

            def read(least: int, most: int) -> bytes:
                assert process.stdout
                if len(written := process.stdout.read(most)) < least:
                    raise _failure(process, log)
                return written

            try:
                yield read
            finally:
                process.kill()


def _failure(process: "subprocess.Popen[bytes]", log: Path) -> BitvggError:
    status, lines = process.wait(), log.read_text(errors="replace").strip().splitlines()
    cause = "it crashed" if status < 0 else lines[-1] if status and lines else "its tensors have other sizes"
    # LiteRT runs together the same complaint for each tensor that earns it.
    cause = cause.removeprefix("ValueError: ").removeprefix("RuntimeError: ")
    cause = cause[: cause.find(cause[:24], 1)] if cause.count(cause[:24]) > 1 else cause
    return BitvggError(f"LiteRT itself cannot run this graph ({cause:.400}); convert it again")
