"""The ways to choose a float network's scales, in the order in which they are tried."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Calibration:
    """A range is found `by_channel` or for the whole map, from every sample unless it `drops_outliers`.

    The engine loads a table once if the channels `share_tables`. A layer that `compensates` lets the weights
    that it has yet to round make up for those that it has rounded.
    """

    name: str
    by_channel: bool = True
    drops_outliers: bool = False
    share_tables: bool = False
    compensates: bool = True


CALIBRATIONS = (
    Calibration("a range for each channel", share_tables=True, compensates=False),
    Calibration("a range and a table for each channel, and compensated weights"),
    Calibration("ranges without their outliers, and compensated weights", drops_outliers=True),
    Calibration("a range for each map, and compensated weights", by_channel=False),
)
