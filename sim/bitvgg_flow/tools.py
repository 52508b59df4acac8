"""Finds Verilator, Yosys and Icarus, and installs them from conda-forge when they are missing."""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil
from filelock import FileLock
from platformdirs import user_cache_path

from bitvgg_golden import BitvggError


@dataclass(frozen=True)
class Tool:
    """`oldest` is the oldest version that is taken from PATH, and `pinned` the one that gets installed."""

    name: str
    version_flag: str
    oldest: tuple[int, int]
    pinned: str


VERILATOR = Tool("verilator", "--version", (5, 36), "5.052")
YOSYS = Tool("yosys", "-V", (0, 60), "0.69")
ICARUS = Tool("iverilog", "-V", (12, 0), "13")


@dataclass(frozen=True)
class Installed:
    path: Path
    version: str

    @property
    def environment(self) -> dict[str, str]:
        """Puts the tool's folder on PATH: conda's Verilator keeps its C++ compiler there."""
        return {**os.environ, "PATH": os.pathsep.join([str(self.path.parent), os.environ.get("PATH", "")])}


def cache_folder() -> Path:
    """Holds tools and builds: `BITVGG_CACHE`, else the checkout's `.tools`, else the user's cache."""
    if os.environ.get("BITVGG_CACHE"):
        return Path(os.environ["BITVGG_CACHE"]).absolute()
    checkout = Path(__file__).parents[2]
    return checkout / ".tools" if (checkout / "rtl" / "bitvgg_top.v").exists() else user_cache_path("bitvgg")


@cache
def require(tool: Tool) -> Installed:
    # Icarus keeps the path that it was installed under, so that must not lead through a link that may go.
    prefix = cache_folder().resolve() / f"{tool.name}-{tool.pinned}"
    complete = prefix / ".complete"
    if not complete.exists():
        if on_path := _probe(tool, shutil.which(tool.name)):
            return on_path
        if os.environ.get("BITVGG_NO_INSTALL"):
            raise BitvggError(f"{_needs(tool)}, and BITVGG_NO_INSTALL forbids installing it")
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{prefix}.lock"):
            if not complete.exists():
                install(tool, prefix)
                complete.touch()
    installed = _probe(tool, prefix / "bin" / tool.name)
    if not installed:
        raise BitvggError(f"{tool.name} in {prefix} does not run; delete that folder to install it again")
    return installed


def run(tool: Installed, command: Sequence[str | Path], log: Path, cwd: Path | None = None) -> None:
    """Run a command with the tool on PATH and its output in `log`. A failure names the first error."""
    if not shutil.which(command[0], path=tool.environment["PATH"]):
        raise BitvggError(f"{command[0]} is not installed, and {tool.path.name} needs it")
    with log.open("a", encoding="utf-8") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=tool.environment, cwd=cwd)
    try:
        status = process.wait()
    except BaseException:
        _terminate_tree(process.pid)
        process.wait()
        raise
    if status:
        raise BitvggError(f"{Path(command[0]).name} failed: {cause_of_exit(status, log)} (see {log})")


def run_yosys(script: Sequence[str], folder: Path) -> None:
    """Run it in `folder`, which keeps the script and yosys.log."""
    yosys = require(YOSYS)
    (folder / "script.ys").write_text("\n".join(script), encoding="utf-8")
    run(yosys, [yosys.path, "script.ys"], folder / "yosys.log", folder)


def _terminate_tree(pid: int) -> None:
    """A process group would be simpler, but would hide the tools from the terminal's Ctrl-C and Ctrl-Z."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        # Or make would start another compiler meanwhile.
        process.suspend()
        for child in process.children():
            _terminate_tree(child.pid)
        process.terminate()
        process.resume()


def cause_of_exit(status: int, log: Path) -> str:
    """`status` is a `returncode`. A program that aborts has said why in its log."""
    if status < 0 and not (status == -signal.SIGABRT and log.stat().st_size):
        hint = ", which Linux also sends when memory runs out" if status == -signal.SIGKILL else ""
        name = next((member.name for member in signal.Signals if member == -status), f"signal {-status}")
        return f"it was killed by {name}{hint}"
    return first_error(log) if log.stat().st_size else f"it exited with status {status} and no output"


def first_error(log: Path) -> str:
    lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines() or ["no output"]
    # Yosys and nextpnr mark theirs, and list signals that are named `error` before it.
    marked = [line for line in lines if "ERROR: " in line]
    named = [line for line in lines if re.search(r"error\b|no such file", line, re.I)]
    return [*marked, *named, lines[-1]][0].strip()


def _needs(tool: Tool) -> str:
    return f"no {tool.name} on PATH is new enough (version {tool.pinned} is known to work)"


def _probe(tool: Tool, path: str | Path | None) -> Installed | None:
    if not path:
        return None
    environment = Installed(Path(path), "").environment
    try:
        answer = subprocess.run([path, tool.version_flag], capture_output=True, text=True, env=environment)
    except OSError:
        return None
    found = re.search(r"(\d+)\.(\d+)", answer.stdout)
    if not found or (int(found[1]), int(found[2])) < tool.oldest:
        return None
    return Installed(Path(path), found[0])


def install(tool: Tool, prefix: Path) -> None:
    import rattler

    async def solve_and_install() -> None:
        downloads = prefix.parent / "downloads"
        records = await rattler.solve(
            ["conda-forge"],
            [f"{tool.name} {tool.pinned}.*"],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads, show_progress=sys.stderr.isatty())

    print(f"Installing {tool.name} {tool.pinned} from conda-forge into {prefix}", file=sys.stderr)
    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors have no common base
        reason = (str(error).splitlines() or [type(error).__name__])[0]
        raise BitvggError(f"{_needs(tool)}, and installing it from conda-forge failed: {reason}") from error
