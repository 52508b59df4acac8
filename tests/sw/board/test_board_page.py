"""docs/board.md against the definitions that it describes."""

from pathlib import Path

from bitvgg.runtime import driver, engine

PAGE = (Path(__file__).parents[3] / "docs" / "board.md").read_text(encoding="utf-8")


def test_the_drivers_limits_are_current():
    assert f"about {driver.BATCH_BYTES >> 20} MiB" in PAGE
    assert f"the fewest images that take {driver.PART_CYCLES:,} cycles" in PAGE
    assert f"{engine.WATCHDOG_CYCLES:,} cycles, or a run {engine.SLOWDOWN_LIMIT} times" in PAGE
