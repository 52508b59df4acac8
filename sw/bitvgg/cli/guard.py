"""No command writes over a file that it reads, or over a model that it did not make.

Every write passes `check_writable`, which asks the command's `Guard`. A command needs no check of its own.
"""

import argparse
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from bitvgg_golden import BitvggError
from bitvgg_golden.container import MODEL
from bitvgg_golden.files import first_bytes
from bitvgg_golden.model_file import is_imported_file

from ..export_seal import is_sealed
from ..runtime.overlay_files import DEFAULT_BITSTREAM

# The arguments that say where to write. A command is taken to read whatever any other one names.
_OUTPUTS = ("output", "plot", "report", "junit", "diagnosis", "confusion", "save_scores")
# Any other text that names a folder does so by chance, as in `train --net tiny -o tiny`.
_MAY_NAME_A_FOLDER = ("source",)
# No data set has these, so with `--data .` they are earlier results.
_NEVER_DATA = (".bvec", ".bvgg", ".bvgx", ".npy", ".vcd", ".html", ".svg", ".pdf")
_MODEL_SUFFIXES = (".onnx", ".tflite", ".pt", ".pth", ".ckpt", ".keras", ".h5", ".pb", ".safetensors")
# An ONNX file's second field.
_OUR_PRODUCER_NAME = b"\x12\x06bitvgg"

_Identity = tuple[int, int]


class Guard:
    """Knows files by their identity, so no link or other spelling gets past it."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._command: str = args.command
        self._outputs = {name: path for name in _OUTPUTS if (path := getattr(args, name, None))}
        inputs = list(_inputs({name: value for name, value in vars(args).items() if name not in _OUTPUTS}))
        self._files = {_identity(path): path for path in inputs if os.path.isfile(path)}
        self._folders = [path for path in inputs if os.path.isdir(path)]
        self._allowed: set[str] = set()

    def check_outputs(self) -> None:
        """Before any work. Of an output folder, each file is checked when its name is known."""
        options: dict[str, str] = {}
        for name, path in self._outputs.items():
            option = f"--{name.replace('_', '-')}"
            if (first := options.setdefault(os.path.realpath(path), option)) != option:
                raise BitvggError(f"{option} {path} would overwrite the file of {first}")
            self.check(Path(path), False)

    def check(self, path: Path, is_own: bool) -> None:
        real = os.path.realpath(path)
        if real not in self._allowed and os.path.isfile(real) and (loss := self._loss(path, is_own)):
            raise BitvggError(f"cannot write {path}: {loss}")
        self._allowed.add(real)

    def _loss(self, path: Path, is_own: bool) -> str | None:
        real = Path(os.path.realpath(path))
        identity = _identity(real)
        if read := self._files.get(identity):
            other_name = "" if read == path else f", as {read}"
            return f"this command reads it{other_name}; give the output another name"
        if is_own:
            return None
        if _is_model(real):
            if _is_made_by(self._command, real):
                return None
            return f"it is a model that `bitvgg {self._command}` did not make; move it, or give another name"
        if real.suffix.lower() not in _NEVER_DATA and (folder := self._folder_contents.get(identity)):
            return f"it is in {folder}, which this command reads; move it, or give the output another name"
        return None

    @cached_property
    def _folder_contents(self) -> dict[_Identity, Path]:
        return {identity: folder for folder in self._folders for identity in _contents(folder)}


def _inputs(arguments: Mapping[str, object]) -> Iterator[Path]:
    for name, given in arguments.items():
        for value in given if isinstance(given, list) else [given]:
            if isinstance(value, Path):
                yield value
            elif isinstance(value, str) and name != "command":
                # A size's name stands for the file that it was read from.
                source = getattr(value, "source", value)
                if name in _MAY_NAME_A_FOLDER or os.path.isfile(source):
                    yield Path(source)
    bitstream = arguments.get("bitstream") or (arguments.get("backend") == "pynq" and Path(DEFAULT_BITSTREAM))
    if isinstance(bitstream, Path) and bitstream.name:
        yield from (bitstream, bitstream.with_suffix(".hwh"))
    if rtl := os.environ.get("BITVGG_RTL"):
        yield from (*Path(rtl).glob("*.v"), *Path(rtl).glob("generated/*/*"))


def _identity(path: str | Path) -> _Identity:
    status = os.stat(path)
    return status.st_dev, status.st_ino


def _contents(folder: Path) -> set[_Identity]:
    """Through links, as the readers of data go, and like them past hidden folders."""
    found: set[_Identity] = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        if _identity(parent) in found:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".")]
        for name in (".", *files):
            with suppress(OSError):
                found.add(_identity(os.path.join(parent, name)))
    return found


def _is_model(path: Path) -> bool:
    head = first_bytes(path, 8)
    return (
        head == MODEL.magic or head[4:] == b"TFL3" or (bool(head) and path.suffix.lower() in _MODEL_SUFFIXES)
    )


def _is_made_by(command: str, path: Path) -> bool:
    """`train` and `bundle` know their own by the rest of their folders, and say so as they write."""
    if command == "import":
        with suppress(BitvggError):
            return is_imported_file(path)
    return command == "export" and _OUR_PRODUCER_NAME in first_bytes(path, 16) and is_sealed(path)
