// A quarter of a group's results plus their residuals, as `isa.Addition` says: two DSPs for each channel.
//
//     stage   0        1          2 3   4
//             unpack   multiply   add   clamp

import engine;
import packing;
import pipeline;
import requantize;
import unpack;

const CODES = engine::WORD_BITS / u32:8;
const SHIFT = engine::ADDITION_SHIFT as s32;

type Word = uN[engine::WORD_BITS];
type Sum = uN[engine::ADDITION_SUM_BITS];
type Factor = uN[engine::ADDITION_FACTOR_BITS];

fn product(code: u8, factor: Factor) -> Sum {
    let (code, factor) = (pipeline::register(code), factor as sN[engine::ADDITION_FACTOR_BITS]);
    pipeline::register((code as sN[engine::ADDITION_SUM_BITS] * factor as sN[engine::ADDITION_SUM_BITS]) as Sum)
}

// The channel's byte, its two nibbles and its four digits, as unpack.x takes them.
fn places(word: Word, channel: u32) -> u24 {
    let (nibbles, digits) = (packing::split<u32:4, {u32:2 * CODES}>(word), packing::split<u32:2, {u32:4 * CODES}>(word));
    digits[u32:3 * CODES + channel] ++ digits[u32:2 * CODES + channel] ++ digits[CODES + channel] ++
    digits[channel] ++ nibbles[CODES + channel] ++ nibbles[channel] ++ word[u32:8 * channel+:u8]
}

pub fn add(results: Word, residuals: Word, quarter: u2, how: engine::Addition) -> Word {
    let (results, residuals) = (pipeline::port(results), pipeline::port(residuals));
    let codes = for (channel, codes) in u32:0..CODES {
        let stored = unpack::unpack(places(residuals, channel), how.residual_bits_log2, quarter);
        let residual = if quarter as u6 * CODES as u6 + (channel as u6) < how.channels { stored } else { how.pad_code };
        let first = pipeline::register(product(results[u32:8 * channel+:u8], how.result_factor) + how.addend);
        let sum = pipeline::register(first + product(pipeline::register(residual), how.residual_factor));
        let (byte, above) = (sum[SHIFT:SHIFT + s32:8], or_reduce(sum[SHIFT + s32:8:]));
        update(codes, channel, pipeline::register(requantize::clamp(byte, above, sum[-1:], how.finish)))
    }(zero!<u8[CODES]>());
    pipeline::port(packing::concat(codes))
}
