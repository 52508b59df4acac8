// Shifts a quarter of a group's codes into a map word from the top. One, two or four of them fill it.

import engine;
import packing;

const BITS = engine::WORD_BITS;
const CODES = BITS / u32:8;

type Word = uN[BITS];

pub fn gather(word: Word, codes: Word, bits_log2: u2) -> Word {
    match bits_log2 {
        u2:3 => codes,
        u2:2 => packing::narrowed<u32:4, CODES>(codes) ++ word[BITS / u32:2+:uN[BITS / u32:2]],
        _ => packing::narrowed<u32:2, CODES>(codes) ++ word[BITS / u32:4+:uN[BITS - BITS / u32:4]],
    }
}
