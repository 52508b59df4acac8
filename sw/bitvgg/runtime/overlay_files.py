"""The two files of an overlay, checked before anything is written to the FPGA."""

from pathlib import Path
from xml.etree import ElementTree

from bitvgg_golden import BitvggError

DEFAULT_BITSTREAM = "bitvgg.bit"
CORE_TYPE = "xilinx.com:module_ref:bitvgg_top:1.0"


def check_overlay(bitstream: Path) -> None:
    """Refuse another design by its description: reading an address that it lacks can hang the board."""
    if bitstream.suffix != ".bit":
        raise BitvggError(f"{bitstream} is not a bitstream: pynq needs a name that ends in .bit")
    if not bitstream.is_file():
        raise BitvggError(
            f"there is no bitstream at {bitstream}; `make bitstream` builds one, --bitstream names another"
        )
    description = bitstream.with_suffix(".hwh")
    if not description.is_file():
        raise BitvggError(f"{description} is missing; pynq needs it beside {bitstream.name}")
    try:
        types = [module.get("VLNV") for module in ElementTree.parse(description).iter("MODULE")]
    except ElementTree.ParseError as error:
        raise BitvggError(f"{description} is damaged: {error}") from error
    if types.count(CORE_TYPE) != 1:
        found = types.count(CORE_TYPE) or "no"
        raise BitvggError(f"wrong bitstream: {description} describes {found} bitvgg engines; it needs one")
