// One channel's code in a word. A group of channels is four words of bytes, two of nibbles, or one of
// digits. `places` has the channel's byte, its two nibbles and its four digits, each lowest first.

import packing;

pub fn unpack(places: u24, bits_log2: u2, quarter: u2) -> u8 {
    match bits_log2 {
        u2:3 => places[:8],
        u2:2 => packing::split<u32:4, u32:2>(places[8:16])[quarter[:1]] as u8,
        _ => packing::split<u32:2, u32:4>(places[16:])[quarter] as u8,
    }
}
