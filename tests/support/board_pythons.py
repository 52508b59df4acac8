"""Two Pythons that stand in for a board's: one with the PYNQ 3.0.1 image's versions, one for 32-bit ARM."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bitvgg_flow import tools
from bitvgg_flow.builds import cached_build
from bitvgg_sim.backends.c_host.build import Toolchain

# What the PYNQ 3.0.1 image has, by its build scripts and by Ubuntu 22.04.
IMAGE_PACKAGES = (
    "ipython==8.4.0",
    "jsonschema==4.9.0",
    "numpy==1.21.5",
    "opencv-python-headless==4.5.4.60",
    "pillow==9.0.1",
    "pydantic==1.9.1",
    "pynq==3.0.1",
    "pynqmetadata==0.1.2",
    "pynqutils==0.1.1",
    "setuptools==59.6.0",
    "tqdm==4.64.0",
)
# What the simulator and the tests need beside them.
TEST_PACKAGES = ("filelock", "hypothesis<6.100", "platformdirs", "psutil", "pycparser<3", "pytest")
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
DEBIAN = f"deb [signed-by={KEYRING}] http://deb.debian.org/debian bookworm main"
# The image's version does not import on Debian's Python 3.11.
ARM_METADATA = "pynqmetadata==0.1.9"
ARM_PACKAGES = ("python3-cffi", "python3-distutils", "python3-numpy", "python3-pil", "python3-psutil")
CROSS_PACKAGES = ("gcc-arm-linux-gnueabihf", "libc6-dev-armhf-cross")


@dataclass(frozen=True)
class Python:
    command: tuple[str | Path, ...]
    environment: Mapping[str, str]

    def run(self, *arguments: str | Path, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
        environment = {**os.environ, "BITVGG_CACHE": str(tools.cache_folder()), **self.environment}
        return subprocess.run(
            [*self.command, *arguments], env=environment, cwd=cwd, capture_output=True, text=True
        )


def output(done: subprocess.CompletedProcess[str]) -> str:
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def image_python() -> Path:
    """The prefix of Python 3.10 from conda-forge, with the image's packages and without bitvgg."""

    def make(prefix: Path) -> None:
        tools.install(tools.Tool("python", "-V", (3, 10), "3.10"), prefix)
        python = prefix / "bin" / "python3"
        subprocess.run([python, "-m", "ensurepip"], check=True, stdout=subprocess.DEVNULL)
        subprocess.run([python, "-m", "pip", "install", "-q", *IMAGE_PACKAGES, *TEST_PACKAGES], check=True)

    return cached_build("pynq-3.0.1", [], [*IMAGE_PACKAGES, *TEST_PACKAGES], make)


def native(prefix: Path) -> Python:
    path = os.pathsep.join([str(prefix / "bin"), os.environ["PATH"]])
    return Python((prefix / "bin" / "python3",), {"PATH": path, "PYTHONPATH": ""})


def emulated(prefix: Path) -> Python:
    """Debian's armhf Python and NumPy on an emulated Cortex-A9. Pure Python packages come from `prefix`."""
    root = _unpacked("python", "armhf", ARM_PACKAGES)
    libraries = root / "usr/lib/arm-linux-gnueabihf"
    # Debian links BLAS into place from its install scripts, which unpacking does not run.
    search = os.pathsep.join(str(libraries / name) for name in ("", "blas", "lapack"))

    def install_metadata(folder: Path) -> None:
        output(native(prefix).run("-m", "pip", "install", "--no-deps", "--target", folder, ARM_METADATA))

    packages = [
        root / "usr/lib/python3/dist-packages",
        cached_build("pynqmetadata", [], [ARM_METADATA], install_metadata),
        prefix / "lib/python3.10/site-packages",
    ]
    return Python(
        (*_qemu(), "-L", root, "-E", f"LD_LIBRARY_PATH={search}", root / "usr/bin/python3"),
        # Emulated, compiling the imports afresh each time would take most of the run.
        {"PYTHONPATH": os.pathsep.join(map(str, packages)), "PYTHONDONTWRITEBYTECODE": ""},
    )


def arm_toolchain(flags: Sequence[str]) -> Toolchain:
    """Debian's cross-compiler, for static programs on the emulated Cortex-A9."""
    root = _unpacked("gcc", _host(), CROSS_PACKAGES)
    libraries = shlex.quote(str(next(root.glob("usr/lib/*-linux-gnu"))))
    compiler = shlex.quote(str(root / "usr/bin/arm-linux-gnueabihf-gcc"))

    def write_launcher(folder: Path) -> None:
        """Its assembler and linker have shared libraries of their own. The host's C library stays in use."""
        (folder / "arm-cc").write_text(
            f"#!/bin/sh\nLD_LIBRARY_PATH=/lib/$(uname -m)-linux-gnu:{libraries}"
            f' exec {compiler} --sysroot={shlex.quote(str(root))} "$@"\n'
        )
        (folder / "arm-cc").chmod(0o755)

    launcher = cached_build("arm-cc", [], [compiler], write_launcher) / "arm-cc"
    return Toolchain(tools.Installed(launcher, root.name), (*flags, "-mcpu=cortex-a9", "-static"), _qemu())


def _host() -> str:
    return subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()


def _qemu() -> tuple[str | Path, ...]:
    return _unpacked("qemu", _host(), ("qemu-user-static",)) / "usr/bin/qemu-arm-static", "-cpu", "cortex-a9"


def _unpacked(name: str, architecture: str, packages: tuple[str, ...]) -> Path:
    """Debian packages with their dependencies, in a folder. It needs no root and installs nothing."""

    def make(folder: Path) -> None:
        apt = folder / "apt"
        for part in ("lists/partial", "archives/partial"):
            (apt / part).mkdir(parents=True)
        (apt / "status").touch()
        (apt / "sources.list").write_text(DEBIAN + "\n", encoding="utf-8")
        options = {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "APT::Install-Recommends": "false",
            "Acquire::Languages": "none",
            "Dir::Cache": apt,
            "Dir::State": apt,
            "Dir::State::status": apt / "status",
            "Dir::Etc::SourceList": apt / "sources.list",
            "Dir::Etc::SourceParts": "/dev/null",
        }
        apt_get = ["apt-get", "-qq", *(f"-o{option}={value}" for option, value in options.items())]
        subprocess.run([*apt_get, "update"], check=True)
        subprocess.run([*apt_get, "install", "--download-only", *packages], check=True)
        for package in sorted(apt.glob("archives/*.deb")):
            subprocess.run(["dpkg", "-x", package, folder], check=True)

    return cached_build(f"{name}-{architecture}", [], [DEBIAN, *packages], make)
