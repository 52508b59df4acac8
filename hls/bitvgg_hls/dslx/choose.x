// One of three banks' words, or the one from before: a LUT6 a bit. This and deal.x bring a tap its word.

import engine;
import pipeline;

type Word = uN[engine::WORD_BITS];

pub fn chosen(first: Word, second: Word, third: Word, fourth: Word, choice: u2) -> Word {
    let (even, odd) = if choice[1:] { (third, fourth) } else { (first, second) };
    if choice[:1] { odd } else { even }
}

pub fn choose(first: Word, second: Word, third: Word, kept: Word, choice: u2) -> Word {
    pipeline::port(pipeline::register(chosen(first, second, third, kept, pipeline::port(choice))))
}
