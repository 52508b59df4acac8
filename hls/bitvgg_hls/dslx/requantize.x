// The conv core's second half: code = clamp((sum * multiplier + addend) >> shift) in each channel.
//
// The multiplier is 35 bits wide, over two DSPs. That is enough to put every step of a 2-bit
// quantizer on the right accumulator, and lets the shift move in whole bytes.
//
//     stage   0        1          2     3      4               5
//             receive  multiply   add   join   shift, clamp    send

import engine;
import packing;
import pipeline;

const LANES = engine::LANES;
const CHANNEL_BITS = engine::PARAMETER_BITS / LANES;

type Parameters = uN[engine::PARAMETER_BITS];
type Sum = uN[engine::ACCUMULATOR_BITS];

fn channel_parameters(packed: uN[CHANNEL_BITS]) -> engine::ChannelParameters {
    engine::ChannelParameters {
        multiplier: packed[0:35],
        addend: packed[35:95],
        shift_bytes: packed[95:97],
        minimum: packed[97:98],
    }
}

// One DSP48 with its input, product and output registers.
fn multiply_add(sum: Sum, factor: u18, addend: u43) -> u43 {
    let product = pipeline::register((sum as s25 as s43 * factor as s18 as s43) as u43);
    pipeline::register(product + addend)
}

// (sum * multiplier + addend) >> 24, in two's complement.
fn affine(sum: Sum, channel: engine::ChannelParameters) -> u36 {
    let sum = pipeline::register(pipeline::port(sum));
    let low = multiply_add(sum, channel.multiplier[:17] as u18, channel.addend[:17] as u43);
    let high = multiply_add(sum, channel.multiplier[17:], channel.addend[17:]);
    pipeline::register((high + (low as s43 >> 17) as u43)[7:])
}

fn shift_and_clamp(value: u36, shift_bytes: u2, top_code: u8, unclamped: bool) -> u8 {
    let (low_byte, above) = match shift_bytes {
        u2:0 => (value[0:8], or_reduce(value[8:35])),
        u2:1 => (value[8:16], or_reduce(value[16:35])),
        u2:2 => (value[16:24], or_reduce(value[24:35])),
        _ => (value[24:32], or_reduce(value[32:35])),
    };
    if value[35:] && !unclamped {
        u8:0
    } else if (above && !unclamped) || low_byte > top_code {
        top_code
    } else {
        low_byte
    }
}

pub proc Requantize {
    sums: chan<engine::Sums> in;
    parameters: chan<Parameters> in;
    codes: chan<engine::Codes> out;

    config(sums: chan<engine::Sums> in, parameters: chan<Parameters> in,
           codes: chan<engine::Codes> out) {
        (sums, parameters, codes)
    }

    init { Parameters:0 }

    next(current: Parameters) {
        let (tok, now) = recv(join(), sums);
        let (tok, kept) = recv_if(tok, parameters, now.is_parameters, current);
        let channels = map(packing::split<CHANNEL_BITS, LANES>(current), channel_parameters);
        let lane_sums = packing::split<engine::ACCUMULATOR_BITS, LANES>(now.sums);
        let (bytes, minimum) = for (lane, (bytes, minimum)) in u32:0..LANES {
            let value = affine(lane_sums[lane], channels[lane]);
            let code = shift_and_clamp(value, channels[lane].shift_bytes, now.top_code, now.unclamped);
            (
                update(bytes, lane, pipeline::port(pipeline::register(code))),
                update(minimum, lane, channels[lane].minimum),
            )
        }((zero!<u8[LANES]>(), zero!<u1[LANES]>()));
        send_if(
            tok, codes, !now.is_parameters,
            engine::Codes {
                last_word: now.last_word,
                pooled: now.pooled,
                minimum: packing::concat(minimum),
                codes: packing::concat(bytes),
            });
        kept
    }
}
