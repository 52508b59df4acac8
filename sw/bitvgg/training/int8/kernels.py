"""Compiles this folder's C for the processor at hand, and calls it with tensors."""

from __future__ import annotations

import ctypes
import os
import shlex
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from bitvgg_golden import BitvggError

# As the C has them.
TILE_ROWS, TILE_COLUMNS, COLUMN_GROUP, GRADIENT_ZERO = 8, 32, 16, 128
LARGEST = 127
FLAGS = (
    "-O3",
    "-march=native",
    "-mprefer-vector-width=512",
    "-fno-trapping-math",
    "-fopenmp",
    "-shared",
    "-fPIC",
)


def has_fast_int8(device: torch.device) -> bool:
    """Without AVX2 the kernels give the same results, but more slowly than floats."""
    return device.type == "cpu" and torch.cpu._is_avx2_supported() and bool(shutil.which(_compiler()[0]))


def look_up_pays() -> bool:
    return bool(ctypes.c_int64.in_dll(_library(), "look_up_pays").value)


def call(name: str, *arguments: Tensor | float | None) -> None:
    getattr(_library(), name)(*map(_as_c, (torch.get_num_threads(), *arguments)))


def _as_c(argument: Tensor | float | None) -> object:
    if argument is None:
        return None
    if isinstance(argument, Tensor):
        assert argument.is_contiguous()
        return ctypes.c_void_p(argument.data_ptr())
    return ctypes.c_int64(argument) if isinstance(argument, int) else ctypes.c_double(argument)


def _compiler() -> list[str]:
    return shlex.split(os.environ.get("CC") or "cc")


@cache
def _library() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder) / "kernels.so"
        command = [
            *_compiler(),
            *FLAGS,
            *map(str, sorted(Path(__file__).parent.glob("*.c"))),
            "-o",
            str(library),
        ]
        try:
            subprocess.run(command, check=True, capture_output=True, text=True)
            loaded = ctypes.CDLL(str(library))
        except (OSError, subprocess.CalledProcessError) as error:
            reason = (getattr(error, "stderr", "") or str(error)).strip().splitlines()[0]
            raise BitvggError(
                f"the int8 kernels did not build ({reason}); set CC to a gcc for x86-64, "
                'or training.precision to "float32"'
            ) from error
    loaded.keep_freed_memory()
    return loaded
