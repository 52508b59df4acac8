// A group's codes as one, two or four map words, channel 0 lowest. Codes of one bit are stored as two.

import engine;
import packing;

const LANES = engine::LANES;

type Result = uN[u32:8 * LANES];

// The words beyond the narrow ones are never stored, so they keep what they hold.
fn narrowed<WIDTH: u32>(codes: Result) -> Result {
    bit_slice_update(codes, u32:0, packing::narrowed<WIDTH, LANES>(codes))
}

pub fn pack(codes: Result, bits_log2: u2) -> Result {
    match bits_log2 {
        u2:3 => codes,
        u2:2 => narrowed<u32:4>(codes),
        _ => narrowed<u32:2>(codes),
    }
}
