"""The Verilog sources of one configuration."""

import hashlib
import os
from dataclasses import dataclass, field
from functools import cached_property
from importlib import resources
from pathlib import Path

from bitvgg_golden import BitvggError
from bitvgg_golden.files import atomic_write
from bitvgg_hls.definitions import verilog_header
from bitvgg_target.config import CONFIGS, Config

from .tools import cache_folder

TOP = "bitvgg_top"
_HEADER = "bitvgg_defs.vh"


def rtl_folder() -> Path:
    """The package's RTL, or the copy that `BITVGG_RTL` names."""
    return Path(os.environ.get("BITVGG_RTL") or str(resources.files("bitvgg_rtl"))).absolute()


@dataclass(frozen=True)
class Design:
    config: Config
    folder: Path = field(default_factory=rtl_folder)

    def __post_init__(self) -> None:
        if not (self.folder / f"{TOP}.v").is_file() or not self.header.is_file():
            raise BitvggError(f"{self.folder} does not hold the RTL of the {self.config.name} configuration")

    @cached_property
    def include_folder(self) -> Path:
        """The generated files: those in `folder`, or for a size of the user's own, a set in the cache."""
        given = self.folder / "generated" / self.config.name
        return given if self.config.name in CONFIGS or given.is_dir() else self._generate()

    @property
    def header(self) -> Path:
        return self.include_folder / _HEADER

    @property
    def waivers(self) -> Path:
        return self.folder / "waivers.vlt"

    @property
    def sources(self) -> list[Path]:
        return sorted(self.folder.glob("*.v")) + sorted(self.include_folder.glob("*.v"))

    def _generate(self) -> Path:
        """The cores depend only on the lanes, so a new size needs a header of its own, and no XLS."""
        same_lanes = next(config for config in CONFIGS.values() if config.lanes == self.config.lanes)
        cores = sorted(Design(same_lanes, self.folder).include_folder.glob("*.v"))
        files = {path.name: path.read_bytes() for path in cores} | {
            _HEADER: verilog_header(self.config).encode()
        }
        digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:16]
        folder = cache_folder() / "rtl" / digest / "generated" / self.config.name
        for name, data in files.items():
            if not (folder / name).is_file() or (folder / name).read_bytes() != data:
                with atomic_write(folder / name) as file:
                    file.write(data)
        return folder
