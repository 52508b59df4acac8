// The 3x3 window. Pixel (y, x) lies in bank (y mod 3, x mod 3), so any window is one read of each
// of the nine banks, followed by a rotation of the rows and of the columns.

import engine;

const TAPS = engine::TAPS;
const WORD_BYTES = engine::WORD_BITS / u32:8;

pub type Address = uN[engine::MAP_ADDRESS_BITS];
pub type Word = uN[engine::WORD_BITS];

// Banks before the window's first row or column hold their pixel in the next block.
pub fn block_starts(first: Address, stride: Address, phase: u2) -> Address[3] {
    let next_block = first + stride;
    for (bank, starts) in u32:0..u32:3 {
        update(starts, bank, if bank as u2 < phase { next_block } else { first })
    }(zero!<Address[3]>())
}

pub fn bank_addresses(rows: Address[3], columns: Address[3]) -> Address[TAPS] {
    for (bank, addresses) in u32:0..TAPS {
        update(addresses, bank, rows[bank / u32:3] + columns[bank % u32:3])
    }(zero!<Address[TAPS]>())
}

pub fn rotate_rows(banks: Word[TAPS], phase: u2) -> Word[TAPS] {
    for (tap, rotated) in u32:0..TAPS {
        let word = match phase {
            u2:1 => banks[(tap + u32:3) % TAPS],
            u2:2 => banks[(tap + u32:6) % TAPS],
            _ => banks[tap],
        };
        update(rotated, tap, word)
    }(banks)
}

// For each tap, the column rotation, or 3 for the pad code. One LUT6 a bit then does both.
pub fn column_choices(taps: uN[TAPS], phase: u2) -> u2[TAPS] {
    let rotation = if phase == u2:3 { u2:0 } else { phase };
    for (tap, choices) in u32:0..TAPS {
        update(choices, tap, if taps[tap+:u1] { rotation } else { u2:3 })
    }(zero!<u2[TAPS]>())
}

pub fn rotate_columns(rows: Word[TAPS], choices: u2[TAPS], pad_byte: u8) -> Word[TAPS] {
    let padding = u8[WORD_BYTES]:[pad_byte, ...] as Word;
    for (tap, window) in u32:0..TAPS {
        let row = tap - tap % u32:3;
        let even = if choices[tap][1+:u1] { rows[row + (tap + u32:2) % u32:3] } else { rows[tap] };
        let odd = if choices[tap][1+:u1] { padding } else { rows[row + (tap + u32:1) % u32:3] };
        update(window, tap, if choices[tap][0+:u1] { odd } else { even })
    }(rows)
}
