"""Verilator's lint, with every warning on, over each configuration: `python -m bitvgg_flow.lint`."""

import subprocess
import sys

from bitvgg_target.config import CONFIGS

from . import tools
from .design import TOP, Design


def lint(design: Design) -> bool:
    verilator = tools.require(tools.VERILATOR)
    flags = ["--lint-only", "-Wall", "--quiet", "--top-module", TOP, f"-I{design.include_folder}"]
    return not subprocess.call(
        [verilator.path, *flags, design.waivers, *design.sources], env=verilator.environment
    )


if __name__ == "__main__":
    sys.exit(not all(lint(Design(config)) for config in CONFIGS.values()))
