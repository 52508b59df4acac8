"""Verilator builds, cached by the content of everything that goes into them."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from filelock import FileLock

from bitvgg_golden import BitvggError
from bitvgg_golden.files import atomic_write, check_writable

from . import tools
from .design import Design

# Registers and RAMs start random, so that nothing can depend on a zero it was never given.
VERILATOR_FLAGS = ("-O3", "--x-initial", "unique", "--x-assign", "unique", "--output-split", "40000")
# Up to this much C++ compiles soonest as one file: in parts, the headers take as long as the design.
_MOST_BYTES_IN_ONE_FILE = 6_000_000
_MANIFEST = ".complete"


def _folder_for(name: str, files: Sequence[Path], settings: Sequence[str]) -> Path:
    digest = hashlib.sha256(repr(list(settings)).encode())
    for path in files:
        digest.update(path.name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return tools.cache_folder() / "builds" / f"{name}-{digest.hexdigest()[:16]}"


def cached_build(
    name: str, files: Sequence[Path], settings: Sequence[str], make: Callable[[Path], None]
) -> Path:
    """The folder that `make` filled for these files and settings. Concurrent callers wait for one build."""
    folder = _folder_for(name, files, settings)
    # Without the lock, which a read-only cache cannot give.
    if _is_complete(folder):
        return folder
    try:
        check_writable(f"{folder}.lock")
    except BitvggError as error:
        raise BitvggError(f"{name} must be built, but {error}; set BITVGG_CACHE to another folder") from error
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not _is_complete(folder):
            print(f"Building {name}; later runs reuse it", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                make(folder)
            except KeyboardInterrupt:
                # A build that failed keeps its folder, for the log.
                shutil.rmtree(folder, ignore_errors=True)
                raise
            contents = "\n".join(_contents(folder))
            with atomic_write(folder / _MANIFEST) as file:
                file.write(contents.encode())
    return folder


def _contents(folder: Path) -> list[str]:
    """Each file's name, and once more with a star if it is a program."""
    files = sorted(path for path in folder.iterdir() if path.is_file())
    return [*(path.name for path in files), *(f"{path.name}*" for path in files if os.access(path, os.X_OK))]


def _is_complete(folder: Path) -> bool:
    """Whether a build finished here, and all that it made is still there."""
    try:
        return set((folder / _MANIFEST).read_text(encoding="utf-8").splitlines()) <= set(_contents(folder))
    except (FileNotFoundError, NotADirectoryError):
        return False


def verilate(name: str, design: Design, top: str, flags: Sequence[str], files: Sequence[Path]) -> Path:
    """Build the design with further Verilog, C++ and control `files`. Returns the executable, named `top`."""
    verilator = tools.require(tools.VERILATOR)
    # Verilator's own library takes longer to compile than a small design, so builds share it.
    library_flags = [flag for flag in flags if not flag.startswith(("-G", "--trace"))]
    library = _folder_for("verilated", [], [verilator.version, *VERILATOR_FLAGS, *library_flags])
    flags = [*VERILATOR_FLAGS, "--cc", "--exe", "--top-module", top, "--prefix", "Vtop", "-o", top, *flags]
    inputs = sorted([design.waivers, *files, *design.sources], key=lambda path: path.suffix != ".vlt")

    def make(folder: Path) -> None:
        log = folder / "build.log"
        names = [name for name in copy_sources(design, inputs, folder) if not name.endswith(".h")]
        tools.run(verilator, [verilator.path, *flags, "-Mdir", ".", "-I./generated", *names], log, folder)
        library.mkdir(exist_ok=True)
        for compiled in library.glob("*.o"):
            shutil.copyfile(compiled, folder / compiled.name)
        in_parts = sum(path.stat().st_size for path in folder.glob("Vtop*.cpp")) > _MOST_BYTES_IN_ONE_FILE
        jobs = [f"-j{os.cpu_count() or 1}", f"VM_PARALLEL_BUILDS={in_parts:d}"]
        tools.run(
            verilator,
            ["make", "-f", "Vtop.mk", *jobs, "OPT_FAST=-O1", "OPT_GLOBAL=-O1", "CURDIR=."],
            log,
            folder,
        )
        for compiled in folder.glob("verilated*.o"):
            compiled.replace(library / compiled.name)
        for intermediate in (*folder.glob("*.[oa]"), *folder.glob("*.gch"), *folder.glob("Vtop*.cpp")):
            intermediate.unlink()

    label = f"{name}-{design.config.name}"
    return cached_build(label, [design.header, *inputs], [verilator.version, *flags], make) / top


def copy_sources(design: Design, files: Sequence[Path], folder: Path) -> list[str]:
    """Copy `files` and the design's header into a build's folder, and return the files' names there.

    make and Yosys scripts cannot take paths with spaces, so they are given only these names.
    """
    names = []
    for path in [design.header, *files]:
        names.append(
            f"./generated/{path.name}" if path.parent.parent.name == "generated" else f"./{path.name}"
        )
        (folder / names[-1]).parent.mkdir(exist_ok=True)
        shutil.copyfile(path, folder / names[-1])
    return names[1:]
