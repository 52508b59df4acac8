"""The ways to choose a float network's scales, in the order in which they are tried."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calibration:
    """A range is found `by_channel` or for the whole map, from every sample unless it `drops_outliers`.

    The engine adds maps more quickly if each has one range, and loads a table once if the channels
    `share_tables`. A layer that `compensates` lets each weight make up for those rounded before it.
    """

    name: str
    by_channel: bool = True
    drops_outliers: bool = False
    share_tables: bool = False
    compensates: bool = True


CALIBRATIONS = (
    Calibration("a range for each map", by_channel=False, share_tables=True, compensates=False),
    Calibration("a range for each channel", share_tables=True, compensates=False),
    Calibration("a range and a table for each channel, and compensated weights"),
    Calibration("ranges without their outliers, and compensated weights", drops_outliers=True),
)
