"""A wheel of the code that is running. It needs no checkout and no network, and is what was simulated.

`build` and `pip wheel` need a source tree, which an installed bitvgg lacks. So the installed files are laid
out as an unpacked wheel, for `wheel pack`.
"""

import shutil
import subprocess
import sys
import tempfile
from importlib import metadata, resources
from pathlib import Path

from bitvgg_golden import BitvggError

PACKAGES = (
    "bitvgg",
    "bitvgg_flow",
    "bitvgg_golden",
    "bitvgg_hls",
    "bitvgg_models",
    "bitvgg_rtl",
    "bitvgg_sim",
    "bitvgg_target",
)
_WHEEL = "Wheel-Version: 1.0\nGenerator: bitvgg\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def pack_wheel() -> tuple[str, bytes]:
    """The wheel's file name and its bytes."""
    with tempfile.TemporaryDirectory(prefix="bitvgg-") as scratch:
        _lay_out(Path(scratch, "unpacked"))
        command = [sys.executable, "-m", "wheel", "pack", "unpacked"]
        packing = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        if packing.returncode:
            cause = packing.stderr.strip().rpartition("\n")[2]
            raise BitvggError(f"`wheel pack` failed: {cause}")
        [wheel] = Path(scratch).glob("*.whl")
        return wheel.name, wheel.read_bytes()


def _lay_out(folder: Path) -> None:
    for package in PACKAGES:
        source = str(resources.files(package))
        shutil.copytree(source, folder / package, ignore=shutil.ignore_patterns("__pycache__"))
    installed = metadata.distribution("bitvgg")
    about = folder / f"bitvgg-{installed.version}.dist-info"
    about.mkdir()
    for name, text in {
        "METADATA": installed.read_text("METADATA") or installed.read_text("PKG-INFO"),
        "entry_points.txt": installed.read_text("entry_points.txt"),
        "WHEEL": _WHEEL,
    }.items():
        (about / name).write_text(text or "", encoding="utf-8")
