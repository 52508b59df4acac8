// One channel of a depthwise layer, an average, a sum or a product of maps: its own code in each of the
// nine taps, times their factors. On the array it would leave most weights zero; here it takes nine DSPs.
//
// A tile holds the factors of all four quarters, so each bit of a factor costs a LUT. Only the first tap's
// is wide: an addition needs no other, and a window of wide factors goes tap by tap.
//
//     stage   0        1          2 3              4 5
//             select   multiply   add, by threes   add the threes

import engine;
import packing;
import pipeline;
import unpack;

const TAPS = engine::TAPS;
const WIDE = engine::WIDE_FACTOR_BITS;
const NARROW = engine::NARROW_FACTOR_BITS;
const FACTORS = WIDE + (TAPS - u32:1) * NARROW;
// Three narrow products, and the sum of two such.
const THREE = NARROW + u32:10;
const SIX = THREE + u32:1;

type Sum = uN[engine::ACCUMULATOR_BITS];

fn product<WIDTH: u32, FACTOR: u32>(code: u8, factor: uN[FACTOR]) -> uN[WIDTH] {
    let (code, factor) = (pipeline::register(code), pipeline::register(factor));
    pipeline::register((code as sN[WIDTH] * factor as sN[FACTOR] as sN[WIDTH]) as uN[WIDTH])
}

fn three<WIDTH: u32, FIRST: u32>
    (codes: u8[3], first: uN[FIRST], second: uN[NARROW], third: uN[NARROW]) -> uN[WIDTH] {
    let two = pipeline::register(product<WIDTH>(codes[0], first) + product<WIDTH>(codes[1], second));
    pipeline::register(two + product<WIDTH>(pipeline::register(codes[2]), pipeline::register(third)))
}

// The two quarters are copies of one, which share out its loads.
pub fn channelwise
    (places: uN[u32:24 * TAPS], bits_log2: u2, quarter: u2, by_quarter: uN[u32:4 * FACTORS],
     factor_quarter: u2, kept: u8, times_kept: bool) -> Sum {
    let places = packing::split<u32:24, TAPS>(pipeline::port(places));
    let factors = packing::split<FACTORS, u32:4>(pipeline::port(by_quarter))[factor_quarter];
    let codes = for (tap, codes) in u32:0..TAPS {
        update(codes, tap, unpack::unpack(places[tap], bits_log2, quarter))
    }(zero!<u8[TAPS]>());
    let narrow = packing::split<NARROW, u32:8>(factors[WIDE+:uN[FACTORS - WIDE]]);
    let second = if times_kept { kept as uN[NARROW] } else { narrow[0] };

    let top = three<engine::ACCUMULATOR_BITS>(
        [codes[0], codes[1], codes[2]], factors[0+:uN[WIDE]], second, narrow[1]);
    let middle = three<THREE>([codes[3], codes[4], codes[5]], narrow[2], narrow[3], narrow[4]);
    let bottom = three<THREE>([codes[6], codes[7], codes[8]], narrow[5], narrow[6], narrow[7]);
    let six = pipeline::register(middle as sN[THREE] as uN[SIX] + bottom as sN[THREE] as uN[SIX]);
    pipeline::port(pipeline::register(pipeline::register(top) + six as sN[SIX] as Sum))
}
