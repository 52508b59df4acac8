// What a step adds to a lane, on one DSP: its count times the plane's place value, and the shared lane's
// part. A channelwise step has a place of zero, and its products come in place of that part.

import engine;
import pipeline;

type Sum = uN[engine::ACCUMULATOR_BITS];

pub fn weigh(total: u20, place: uN[engine::PLACE_BITS], addend: Sum) -> Sum {
    pipeline::port(pipeline::register(pipeline::port(total) as Sum * place as Sum + addend))
}
