// One channel's code = clamp((sum * multiplier + addend) >> shift).
//
// The multiplier is 35 bits wide, over two DSPs. That is enough to put every step of a 2-bit
// quantizer on the right sum, and to take a 31-bit multiplier with the shift moving in nibbles.
//
//     stage   0          1          2     3      4       5
//             saturate   multiply   add   join   shift   clamp

import engine;
import pipeline;

type Accumulator = uN[engine::ACCUMULATOR_BITS];
type Sum = uN[engine::SUM_BITS];

// A sum that a DSP cannot take becomes some sum of at least 2^23 with its sign. The compiler sees to
// it that all of those have the same code.
fn saturate(sum: Accumulator) -> Sum {
    let (negative, upper) = (sum[-1:], sum[24:]);
    let fits = and_reduce(upper) || !or_reduce(upper);
    negative ++ (if fits { sum[23:24] } else { !negative }) ++ sum[:23]
}

// Rounds to odd, which keeps a multiple of twice the divisor apart from its neighbours.
fn coarsened(sum: Accumulator) -> Accumulator {
    let divided = (sum as sN[engine::ACCUMULATOR_BITS] >> engine::COARSE_BITS) as Accumulator;
    divided | or_reduce(sum[0+:uN[engine::COARSE_BITS]]) as Accumulator
}

// One DSP48 with its product and output registers.
fn multiply_add(sum: Sum, factor: u18, addend: u43) -> u43 {
    let product = pipeline::register((sum as s25 as s43 * factor as s18 as s43) as u43);
    pipeline::register(product + addend)
}

fn all_equal<WIDTH: u32>(value: uN[WIDTH], bit: u1) -> bool {
    if bit { and_reduce(value) } else { !or_reduce(value) }
}

// Of a value in nibbles: the byte at `shift`, whether any bit above that is set, and whether every
// bit below it equals `parity`.
fn shifted(value: u35, shift: u3, parity: u1) -> (u8, bool, bool) {
    for (nibble, (byte, above, tied)) in u32:0..u32:9 {
        let (place, digits) = (nibble as u4, (value >> (u32:4 * nibble)) as u8);
        (
            if place == shift as u4 && nibble < u32:7 { digits } else { byte },
            above || (place > shift as u4 + u4:1 && or_reduce(digits[:4])),
            tied && (place >= shift as u4 || all_equal(digits[:4], parity)),
        )
    }((u8:0, false, true))
}

pub fn clamp(byte: u8, above: bool, negative: bool, finish: engine::Finish) -> u8 {
    let past_top = !negative && (above || byte > finish.top_code);
    if finish.unclamped {
        byte
    } else if past_top {
        finish.top_code
    } else if negative || byte < finish.bottom_code {
        finish.bottom_code
    } else {
        byte
    }
}

pub fn requantize
    (running: Accumulator, channel: engine::ChannelParameters, finish: engine::Finish) -> engine::Code {
    let running = pipeline::port(running);
    let sum = pipeline::register(saturate(if channel.coarse { coarsened(running) } else { running }));
    let rise = if sum[-1:] { u43:0 } else { channel.rise as u43 << engine::RISE_SHIFT };
    let low = multiply_add(sum, channel.multiplier[:17] as u18, rise | channel.addend[:17] as u43);
    let high = multiply_add(sum, channel.multiplier[17:], channel.addend[17:]);

    let joined = pipeline::register(high + (low as s43 >> 17) as u43);
    let low_tied = pipeline::register(channel.ties && all_equal(low[:17], channel.parity));

    let (byte, above, tied) = shifted(joined[7:42], channel.shift, channel.parity);
    let tie = pipeline::register(low_tied && tied && all_equal(joined[:7], channel.parity));
    let (byte, above) = (pipeline::register(byte), pipeline::register(above));
    let negative = pipeline::register(joined[42:]);

    let code = clamp(byte[1:] ++ if tie { channel.parity } else { byte[:1] }, above, negative, finish);
    engine::Code { code: pipeline::port(pipeline::register(code)), minimum: channel.minimum }
}
