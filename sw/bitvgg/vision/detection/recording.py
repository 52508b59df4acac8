"""Recording a live view, whose frames come at no steady rate."""

from __future__ import annotations

import time
from collections.abc import Callable

from bitvgg_golden.maps import Array

LIVE_VIDEO_RATE = 10
LONGEST_RECORDED_GAP_SECONDS = 5
Save = Callable[[Array], None]


def in_real_time(save: Save) -> Save:
    """Repeat or skip frames, so that the recording keeps pace with the clock."""
    recorded_until = time.monotonic()

    def paced(picture: Array) -> None:
        nonlocal recorded_until
        now = time.monotonic()
        recorded_until = max(recorded_until, now - LONGEST_RECORDED_GAP_SECONDS)
        while recorded_until <= now:
            save(picture)
            recorded_until += 1 / LIVE_VIDEO_RATE

    return paced
