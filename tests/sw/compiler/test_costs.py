"""Most of the compiler only chooses among right programs, so a fault there shows as a cost."""

import pytest

from support.plan_costs import NAMES, costs_of, recorded_costs

RECORDED = recorded_costs()


@pytest.mark.parametrize("name", NAMES)
def test_no_program_costs_more_than_is_recorded(name):
    now, recorded = costs_of(name), RECORDED[name]
    worse = {cost: (recorded[cost], now[cost]) for cost in now if now[cost] > recorded[cost]}
    assert not worse, "if the change is worth that, run `make record-costs`"
