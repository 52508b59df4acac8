"""Arguments that several commands take, and their checks."""

import argparse

from bitvgg_golden import BitvggError
from bitvgg_target.board import BOARD_NAMES, DEFAULT_BOARD
from bitvgg_target.config import CONFIGS, named_config
from bitvgg_target.ecp5_board import DEFAULT_ECP5_CONFIG, ECP5_BOARD_NAMES

DEFAULT_CONFIG = "full"


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .bvgg file or a shipped model's name")


def add_config_argument(parser: argparse.ArgumentParser, default: str | None = DEFAULT_CONFIG) -> None:
    parser.add_argument(
        "--config",
        type=_config_name,
        metavar="NAME|FILE",
        default=default,
        help=f"engine size: {', '.join(CONFIGS)}, or a TOML file"
        f" (default: {default or f'{DEFAULT_CONFIG}, or {DEFAULT_ECP5_CONFIG} for an ECP5 board'})",
    )


class _SizeName(str):
    """`source` is what was typed, which may be a file."""

    source: str


def _config_name(text: str) -> str:
    """Every size has a name, so a file is read once, before any work."""
    try:
        name = _SizeName(named_config(text).name)
    except BitvggError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    name.source = text
    return name


def add_board_argument(
    parser: argparse.ArgumentParser, default: str | None = DEFAULT_BOARD, with_ecp5: bool = False
) -> None:
    names = (*BOARD_NAMES, *ECP5_BOARD_NAMES) if with_ecp5 else BOARD_NAMES
    parser.add_argument(
        "--board",
        metavar="NAME|FILE",
        default=default,
        help=f"{', '.join(names)}, or a TOML file (default: {DEFAULT_BOARD})",
    )
