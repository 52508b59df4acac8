// The popcount array, for one quarter of the window: digits q, q + 4, q + 8, ... of every tap.
//
// Two products cost one bit. For activation bits a0, a1 and weight bits w0, w1,
//
//     with weights of  0 or  1     a0*w0 + a1*w1 =   term + both               -   [w0 = w1 = 0]
//     with weights of -1 or +1     a0*w0 + a1*w1 = 2*term + both + neither - 1 - 2*[w0 = w1 = 0]
//     to take 1 off each weight        - a0 - a1 =        - both + neither - 1
//
// where `term` is one 4-input function, `both` is a0 & a1, and `neither` is !(a0 | a1). Those two are the
// same for every output channel and every plane, so one extra lane counts each once. The rest is a
// constant, which the compiler folds into the bias. That halves the bits to compress, beside an AND or
// XNOR array.
//
// The array is bit-sliced: a `Slice` holds the same bit of every lane, which simulates quickly.

import engine;
import packing;
import pipeline;

const LANES = engine::LANES;
const DIGITS = engine::TAPS * LANES / u32:4;
const PAIRS = DIGITS / u32:2;
// Two levels of 6:3 counters take 36 bits. Smaller engines leave some zero, and the logic with them.
const TREE_INPUTS = u32:36;
const_assert!(PAIRS <= TREE_INPUTS);

// Lane LANES is the shared one.
const COUNTS = LANES + u32:1;

type Count = u7;
// One input digit's weight in each output channel.
type Weights = uN[LANES];

type Slice = uN[COUNTS];

fn majority<WIDTH: u32>(a: uN[WIDTH], b: uN[WIDTH], c: uN[WIDTH]) -> uN[WIDTH] {
    (a & b) | ((a ^ b) & c)
}

fn spread(bit: u1) -> Weights { bit as s1 as sN[LANES] as Weights }

fn pair_terms(a0: u1, a1: u1, w0: Weights, w1: Weights) -> Weights {
    majority(spread(!a0) ^ w0, spread(!a1) ^ w1, spread(a0 ^ a1))
}

fn shared_term(a0: u1, a1: u1, shared: engine::SharedCount, tap: u32) -> u1 {
    let is_copy = shared.first_copy && tap % u32:3 != u32:0;
    !is_copy && a0 == a1 && if a0 { shared.both } else { shared.neither }
}

// The count's three bits, lowest first. Each is one LUT6.
fn count_six(x: Slice[6]) -> Slice[3] {
    let (left, left_carry) = (x[0] ^ x[1] ^ x[2], majority(x[0], x[1], x[2]));
    let (right, right_carry) = (x[3] ^ x[4] ^ x[5], majority(x[3], x[4], x[5]));
    let carry = left & right;
    [left ^ right, left_carry ^ right_carry ^ carry, majority(left_carry, right_carry, carry)]
}

// Three stages. Bit b of count [a] has weight 2^(a + b) within the plane.
fn count_plane
    (digits: u2[DIGITS], own: u2[DIGITS], weights: Weights[DIGITS], shared: engine::SharedCount, plane: u32)
    -> Slice[3][3] {
    let terms = for (pair, terms) in u32:0..PAIRS {
        let (first, second) = (u32:2 * pair, u32:2 * pair + u32:1);
        let (a0, a1) = (digits[first][plane+:u1], digits[second][plane+:u1]);
        let tap = first / (LANES / u32:4);
        let common = shared_term(own[first][plane+:u1], own[second][plane+:u1], shared, tap);
        let term = common ++ pair_terms(a0, a1, weights[first], weights[second]);
        update(terms, pair, pipeline::register(term))
    }(zero!<Slice[TREE_INPUTS]>());
    const GROUPS = (PAIRS + u32:5) / u32:6;
    let sixes = for (group, sixes) in u32:0..GROUPS {
        let six = array_slice(terms, u32:6 * group, zero!<Slice[6]>());
        update(sixes, group, pipeline::register_each(count_six(six)))
    }(zero!<Slice[3][6]>());
    for (bit, counts) in u32:0..u32:3 {
        let six = for (group, six) in u32:0..u32:6 {
            update(six, group, sixes[group][bit])
        }(zero!<Slice[6]>());
        update(counts, bit, pipeline::register_each(count_six(six)))
    }(zero!<Slice[3][3]>())
}

// Adds the planes' 18 bits, of weights 1, 2 (3 bits), 4 (5), 8 (5), 16 (3) and 32, down to two rows.
fn two_rows(low: Slice[3][3], high: Slice[3][3]) -> (Slice[6], Slice[6]) {
    const NONE = Slice:0;
    let twos = count_six([low[0][1], low[1][0], high[0][0], NONE, NONE, NONE]);
    let fours = count_six([low[0][2], low[1][1], low[2][0], high[0][1], high[1][0], NONE]);
    let eights = count_six([low[1][2], low[2][1], high[0][2], high[1][1], high[2][0], NONE]);
    let sixteens = count_six([low[2][2], high[1][2], high[2][1], fours[2], NONE, NONE]);
    let thirty_twos = count_six([high[2][2], eights[2], sixteens[1], NONE, NONE, NONE]);
    // The total is below 128, so at most one of the two bits of weight 64 is set.
    let sixty_four = thirty_twos[1] | sixteens[2];
    (
        [twos[0], fours[0], eights[0], sixteens[0], thirty_twos[0], sixty_four],
        [NONE, twos[1], fours[1], eights[1], NONE, NONE],
    )
}

fn lane_value(slices: Slice[6], lane: u32) -> u6 {
    for (bit, value) in u32:0..u32:6 {
        bit_slice_update(value, bit, slices[bit][lane+:u1])
    }(u6:0)
}

// Four stages: each lane's terms, counted over both bit planes of the digits. The lanes take the `digits`
// that are dealt to this quarter, and the shared lane its `own`.
pub fn count
    (digits: uN[u32:2 * DIGITS], own: uN[u32:2 * DIGITS], weights: uN[LANES * DIGITS],
     shared: engine::SharedCount) -> uN[u32:7 * COUNTS] {
    let own = packing::split<u32:2, DIGITS>(own);
    let digits = packing::split<u32:2, DIGITS>(pipeline::port(digits));
    let weights = packing::split<LANES, DIGITS>(weights);
    let low = count_plane(digits, own, weights, shared, u32:0);
    let high = count_plane(digits, own, weights, shared, u32:1);
    let (first, second) = two_rows(low, high);
    let counts = for (lane, counts) in u32:0..COUNTS {
        let count = (lane_value(first, lane) + lane_value(second, lane)) ++ low[0][0][lane+:u1];
        update(counts, lane, pipeline::register(count))
    }(zero!<Count[COUNTS]>());
    pipeline::port(packing::concat(counts))
}
