// A tap's word, and above it the same with the digits of each byte dealt out anew: a LUT6 a bit.
//
// Quarter q of the array takes place q of each byte, and counts 4^q times. Either each digit goes to its
// own place, under one plane of the weights, or one digit goes to all four, under four planes. The second
// takes as many steps, and a quarter of the tiles.

import choose;
import engine;
import packing;
import pipeline;

const BYTES = engine::WORD_BITS / u32:8;

type Word = uN[engine::WORD_BITS];

fn dealt(byte: u8, digits: u2[4]) -> u8 {
    let own = packing::split<u32:2, u32:4>(byte);
    packing::concat([own[digits[0]], own[digits[1]], own[digits[2]], own[digits[3]]])
}

pub fn deal
    (first: Word, second: Word, third: Word, pad_byte: u8, choice: u2, digits: u8)
    -> uN[u32:2 * engine::WORD_BITS] {
    let padding = u8[BYTES]:[pad_byte, ...] as Word;
    let word = choose::chosen(first, second, third, padding, pipeline::port(choice));
    let bytes = for (place, bytes) in u32:0..BYTES {
        update(bytes, place, dealt(word[u32:8 * place+:u8], packing::split<u32:2, u32:4>(digits)))
    }(zero!<u8[BYTES]>());
    pipeline::port(pipeline::register(packing::concat(bytes) ++ word))
}
