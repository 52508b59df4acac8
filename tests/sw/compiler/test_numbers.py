"""A lane's form of a requantizer, against the golden model's at the sums where they could part."""

import random
from types import SimpleNamespace

import numpy as np
import pytest

from bitvgg.compiler.numbers import for_divided_sums, lane_numbers
from bitvgg_golden import BitvggError, Requantizer
from bitvgg_golden.requantizer import NO_TIES
from bitvgg_target.cores import COARSE_BITS
from bitvgg_target.limits import ADDENDS, DROPS, MULTIPLIERS, SHIFTS, SUM_BITS

EXACT = 2 ** (SUM_BITS - 1)


def terms_of(multiplier, addend, shift, **more):
    return Requantizer(
        *np.array([[multiplier], [addend], [shift]]), **{name: np.array([n]) for name, n in more.items()}
    )


def numbers_of(terms, low, high, is_scores=False):
    reach = np.array([low]), np.array([high])
    task = SimpleNamespace(requantizer=terms, reach=reach, is_scores=is_scores, code_range=(0, 255))
    return SimpleNamespace(**{name: int(values[0]) for name, values in vars(lane_numbers(task)).items()})


def lane_code(numbers, total):
    """As requantize.x computes it."""
    total -= numbers.centre
    assert -(2**31) <= total < 2**31 and numbers.shift in SHIFTS and numbers.rise in DROPS
    if numbers.coarse:
        total = total >> COARSE_BITS | (total % 2**COARSE_BITS != 0)
    if not -EXACT <= total < EXACT:
        total = total % (EXACT // 2) + (EXACT // 2 if total > 0 else -EXACT)
    value, rest = divmod(
        total * numbers.multiplier + numbers.addend + (total >= 0) * numbers.rise, 1 << numbers.shift
    )
    if (
        numbers.tie_parity != NO_TIES
        and rest == numbers.tie_parity * (2**numbers.shift - 1)
        and 0 <= value < 256
    ):
        value = value & ~1 | numbers.tie_parity
    return min(max(value, 0), 255)


def random_channel(rng):
    """Spans around what a lane holds, and steps that are gentle, steep, or a power of two apart."""
    span = rng.choice([100, EXACT, 2 * EXACT, 3 * EXACT, 20 * EXACT, 32 * EXACT]) + rng.randint(-2, 1)
    low = rng.choice([0, -span // 2, -span, -EXACT, -EXACT - 1, rng.randint(-span, span)])
    shift = rng.choice([8, 16, 18, 20, 22, 24, 30])
    multiplier = rng.choice([1, 1, 1, 1, 2, 3, -1, 0, 1000])
    middle = low + rng.choice([0, span // 2, span // 2, span, rng.randint(0, span)])
    more = {}
    if rng.random() < 0.5:
        pivot = rng.choice([low, low + 1, middle, middle, low + span, low + span + 1])
        more |= {
            "pivot": pivot,
            "drop": rng.choice([0, 8, 32, 128]) << max(shift - 24, 0) + 24 * (shift > 16) * rng.randint(0, 1),
        }
    if rng.random() < 0.3:
        more["tie_parity"] = rng.choice([0, 1, NO_TIES])
    addend = (128 << shift) - middle * multiplier + rng.choice([0, 0, 1, -1, rng.randint(-40, 40)])
    return terms_of(multiplier, addend, shift, **more), low, low + span


def telling_sums(terms, low, high, centre):
    multiplier, addend, shift = (int(term[0]) for term in (terms.multiplier, terms.addend, terms.shift))
    pivot, drop = (0, 0) if terms.pivot is None else (int(terms.pivot[0]), int(terms.drop[0]))
    steps = [
        ((code << shift) - addend + own) // (multiplier or 1)
        for code in (1, 128, 129, 255)
        for own in (0, drop)
    ]
    places = [low, high, pivot, *steps, *(centre + way * EXACT for way in (-1, 1))]
    return sorted({min(max(place + by, low), high) for place in places for by in (-1, 0, 1, 2)})


def is_taken(terms, low, high):
    """If so, its codes are the golden model's."""
    try:
        numbers = numbers_of(terms, low, high)
    except BitvggError:
        return False
    sums = telling_sums(terms, low, high, numbers.centre)
    wanted = terms(np.array(sums)[:, None]).clip(0, 255).ravel().tolist()
    assert [lane_code(numbers, total) for total in sums] == wanted
    return True


@pytest.mark.parametrize("seed", range(6))
def test_a_lane_gives_the_golden_code_wherever_a_requantizer_is_taken(seed):
    rng = random.Random(seed)
    assert sum(is_taken(*random_channel(rng)) for _ in range(150)) > 50


@pytest.mark.parametrize(
    ("low", "high", "centre"),
    [
        (-EXACT, EXACT - 1, 0),
        (-EXACT, 5, 0),
        (-5, EXACT - 1, 0),
        (1 - EXACT, EXACT, 1),
        (-EXACT - 1, EXACT - 2, -1),
    ],
)
def test_scores_are_centred_only_where_they_must_be(low, high, centre):
    numbers = numbers_of(terms_of(1, 0, 0), low, high, is_scores=True)
    assert (numbers.centre, numbers.coarse) == (centre, False)


@pytest.mark.parametrize(
    ("terms", "low", "high"),
    [
        (terms_of(1, 128 << 22, 22), -(EXACT << COARSE_BITS), (EXACT << COARSE_BITS) - 1),
        (terms_of(1, (128 << 22) - 1, 22), -(EXACT << COARSE_BITS), (EXACT << COARSE_BITS) - 1),
        (terms_of(1, 128, 0), -(2**31) + 1, 2**31 - 1),
    ],
)
def test_the_widest_sums_are_taken_and_one_more_is_not(terms, low, high):
    centre = numbers_of(terms, low // 2, high // 2).centre
    numbers_of(terms, low + centre, high + centre)
    for wider in ((low + centre - 64, high + centre), (low + centre, high + centre + 64)):
        with pytest.raises(BitvggError, match="its sums reach"):
            numbers_of(terms, *wider)


def test_divided_sums_give_the_same_values():
    rng, sums = random.Random(0), np.arange(-40, 41)[:, None]
    for _ in range(150):
        divisor, more = rng.choice([1, 2, 3, 4, 12]), {}
        if rng.random() < 0.6:
            more |= {"pivot": rng.randint(-20, 20), "drop": rng.choice([0, 1, 2, 5, 16])}
        if rng.random() < 0.5:
            more["tie_parity"] = rng.choice([0, 1, NO_TIES])
        terms = terms_of(rng.choice([0, 1, 2, -3, 8]), rng.randint(-20, 20), rng.randint(0, 5), **more)
        assert np.array_equal(for_divided_sums(terms, divisor)(sums), terms(sums * divisor)), (terms, divisor)


@pytest.mark.parametrize(
    ("terms", "divisor", "shift"),
    [
        (terms_of(1, 3, 10), 8, 7),
        (terms_of(1, 3, 10, tie_parity=0), 8, 10),
        (terms_of(1, 0, 2), 8, 0),
        (terms_of(1, 0, 20, pivot=0, drop=DROPS.step), 1, 20),
        (terms_of(1, 0, 20, pivot=0, drop=2 * DROPS.step), 1, 20),
        (terms_of(1, 0, SHIFTS[-1] - 1, pivot=0, drop=DROPS.step // 2), 1, SHIFTS[-1]),
        (terms_of(1, 0, SHIFTS[-1], pivot=0, drop=DROPS.step // 2), 1, SHIFTS[-1]),
        (terms_of(MULTIPLIERS[-1], 0, 30, pivot=0, drop=DROPS.step // 2), 1, 30),
        (terms_of(1, ADDENDS[-1], 30, pivot=0, drop=DROPS.step // 2), 1, 30),
    ],
)
def test_divided_sums_take_the_least_shift_that_holds_the_drop_within_a_lanes_limits(terms, divisor, shift):
    assert for_divided_sums(terms, divisor).shift.tolist() == [shift]


@pytest.mark.parametrize("parity", [NO_TIES, 0, 1])
def test_a_wide_division_is_taken_if_its_steps_can_start_the_blocks_that_a_lane_tells_apart(parity):
    unit, reach = DROPS.step, (-8 * EXACT, 8 * EXACT)
    for step in (-33, -1, 0, 1, 2, 31, 32, 33):
        line = (unit, (128 << 47) - step * unit, 47)
        assert is_taken(terms_of(*line, tie_parity=parity), *reach)
        for drop in (1, 31, 32):
            fits = all(own % 32 <= (parity == NO_TIES) for own in (step, step + drop))
            assert is_taken(terms_of(*line, pivot=0, drop=drop * unit, tie_parity=parity), *reach) == fits


@pytest.mark.parametrize("low", [-3 * EXACT, -EXACT // 2, 3 * EXACT])
def test_any_slope_is_taken_over_the_span_that_a_lane_holds_and_a_steep_one_past_it(low):
    def line(shift, middle, **more):
        return terms_of(3, (128 << shift) - 3 * middle, shift, **more)

    for span in (2 * EXACT - 1, 2 * EXACT, 5 * EXACT // 2):
        assert is_taken(line(20, low), low, low + span) == (span < 2 * EXACT)
        assert is_taken(line(20, low, pivot=low + 1, drop=0), low, low + span) == (span < 2 * EXACT)
        assert is_taken(line(8, low + 9), low, low + span)


def test_a_wide_channel_leaves_its_neighbours_centre_alone():
    terms = Requantizer(*np.array([[3, 3, 3], [0, 0, 0], [20, 20, 0]]))
    reach = np.array([EXACT, -3 * EXACT, 0]), np.array([3 * EXACT - 1, -EXACT - 1, 4 * EXACT])
    task = SimpleNamespace(requantizer=terms, reach=reach, is_scores=False, code_range=(0, 255))
    assert lane_numbers(task).centre.tolist() == [2 * EXACT, -2 * EXACT, 128 // 3]


@pytest.mark.parametrize("more", [0, 1])
def test_the_addend_with_its_rise_and_the_multiplier_without_it_may_reach_their_limits(more):
    drop = {"pivot": 0, "drop": DROPS.step}
    for terms in (
        terms_of(1, ADDENDS[-1] + more, 48, **drop),
        terms_of(1, ADDENDS[0] + DROPS.step - more, 48, **drop),
        terms_of(MULTIPLIERS[-1] + more, 0, 48, **drop),
        terms_of(1, 0, 48, pivot=0, drop=more),
    ):
        assert is_taken(terms, -1, 1) != more
    for side in (1, -1):
        assert is_taken(terms_of(1, 128, 0), *sorted((side * (2**31 - 1 + more), -side * 9))) != more
