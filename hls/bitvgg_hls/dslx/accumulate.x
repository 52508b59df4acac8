// A lane's next sum. It wraps, so only the finished sum needs to fit.

import engine;

type Sum = uN[engine::ACCUMULATOR_BITS];

pub fn accumulate(running: Sum, bias: Sum, resumed: Sum, product: Sum, first: bool, resume: bool) -> Sum {
    product + if !first { running } else if resume { resumed } else { bias }
}
