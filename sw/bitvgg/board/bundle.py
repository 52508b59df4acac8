"""The folder to copy to the board."""

from importlib import resources
from pathlib import Path

from bitvgg_golden import load_model, load_vectors, model_hash
from bitvgg_golden.errors import require
from bitvgg_golden.files import atomic_write, check_writable, first_bytes, names_in
from bitvgg_target.config import Config
from bitvgg_target.executable_file import HEADER_BYTES, encode_executable

from ..backends.precompiled import compile_to_store
from ..runtime.overlay_files import DEFAULT_BITSTREAM, check_overlay
from .wheel import pack_wheel

NOTEBOOK, MODEL, EXECUTABLE, VECTORS = "bitvgg.ipynb", "model.bvgg", "model.bvgx", "vectors.bvec"


def write_bundle(
    folder: Path, model_file: Path, config: Config, vectors: Path | None, bitstream: Path | None
) -> list[str]:
    """Returns the names of the files. With no `bitstream` it carries no software either, only the model."""
    model, sources = load_model(model_file), {MODEL: model_file}
    if vectors:
        load_vectors(vectors).check_made_for(model)
        sources[VECTORS] = vectors
    # Before the overlay is asked for: nobody should build one to learn that the engine refuses the model.
    files = {EXECUTABLE: encode_executable(compile_to_store(model, config))}
    if bitstream:
        check_overlay(bitstream)
        templates = Path(str(resources.files("bitvgg.board")))
        sources |= {name: templates / name for name in (NOTEBOOK, "install.sh")}
        description = Path(DEFAULT_BITSTREAM).with_suffix(".hwh").name
        sources |= {DEFAULT_BITSTREAM: bitstream, description: bitstream.with_suffix(".hwh")}
    _check_folder(folder)

    files |= {name: path.read_bytes() for name, path in sources.items()}
    if bitstream:
        files.update([pack_wheel()])
    changed = {name: data for name, data in files.items() if not _holds(folder / name, data)}
    if MODEL in changed and (folder / MODEL).exists():
        _check_own_model(folder)
    for name in changed:
        check_writable(folder / name, is_own=name == MODEL)
    # In this order, any model here is the executable's at every moment, so an interrupted bundle is known.
    if MODEL in changed:
        (folder / MODEL).unlink(missing_ok=True)
    for name, data in changed.items():
        with atomic_write(folder / name) as file:
            file.write(data)
    for wheel in folder.glob("bitvgg-*.whl"):
        if bitstream and wheel.name not in files:
            wheel.unlink()
    return sorted(files)


def _check_folder(folder: Path) -> None:
    names = names_in(folder)
    is_bundle = NOTEBOOK in names or {EXECUTABLE} <= names <= {MODEL, EXECUTABLE, VECTORS}
    require(
        is_bundle or not names, f"{folder} holds other files; give a new folder, or that of an earlier bundle"
    )


def _check_own_model(folder: Path) -> None:
    """An executable of any engine version names its model in its header."""
    model, executable = folder / MODEL, folder / EXECUTABLE
    digest = bytes.fromhex(model_hash(load_model(model)))
    require(
        executable.is_file() and digest in first_bytes(executable, 2 * HEADER_BYTES),
        f"{model} is a model that no bundle put there; move it, or give another folder",
    )


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data
