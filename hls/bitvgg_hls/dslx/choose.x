// One of three banks' words, or the pad code: a LUT6 a bit. This and deal.x bring a tap its word.

import engine;
import pipeline;

type Word = uN[engine::WORD_BITS];

pub fn chosen(first: Word, second: Word, third: Word, pad_byte: u8, choice: u2) -> Word {
    let padding = u8[engine::WORD_BITS / u32:8]:[pad_byte, ...] as Word;
    let (even, odd) = if choice[1:] { (third, padding) } else { (first, second) };
    if choice[:1] { odd } else { even }
}

pub fn choose(first: Word, second: Word, third: Word, choice: u2) -> Word {
    pipeline::port(pipeline::register(chosen(first, second, third, u8:0, pipeline::port(choice))))
}
