// Where a step's nine words lie. `isa.Block` gives the layout: each tap reads another bank, so a
// step is one address for each bank, then a choice of bank row and of bank column for each tap.
//
//     stage   0                  1                   2
//             multiply, skew     rows, columns       add

import engine;
import packing;
import pipeline;

const TAPS = engine::TAPS;

type Address = uN[engine::MAP_ADDRESS_BITS];
type Coordinate = uN[engine::COORDINATE_BITS];
type Thirds = uN[engine::THIRDS_BITS];

const PADDING = u2:3;

const REMAINDERS = u2[8]:[0, 1, 2, 0, 1, 2, 0, 1];
const NEGATIVES = u2[4]:[0, 2, 1, 0];

fn modulo_three(a: u2, b: u2) -> u2 { REMAINDERS[a as u3 + b as u3] }

// The thirds of each number's remainder by nine.
fn ninths() -> u4[128] {
    for (n, table) in u32:0..u32:128 {
        update(table, n, (n % u32:9 / u32:3) as u2 ++ (n % u32:3) as u2)
    }(zero!<u4[128]>())
}

// 64 leaves a remainder of one.
fn skew(word: Coordinate) -> u4 { ninths()[word[:6] as u7 + word[6:] as u7] }

fn times(at: Thirds, stride: Address) -> Address { pipeline::register(at[2:] as Address * stride) }

// Two stages: for each bank of one axis, how far its word lies from the first tap's. The taps step
// either through pixels or, by `spacing`, through words.
fn offsets(phase: u2, skew: u2, stride: Address, by_word: bool, spacing: Address) -> (u2, Address[3]) {
    let first_bank = pipeline::register(modulo_three(phase, skew));
    let by_bank = for (bank, by_bank) in u32:0..u32:3 {
        let tap = modulo_three(bank as u2, NEGATIVES[first_bank]);
        let next_block = if tap as u3 + phase as u3 >= u3:3 { stride } else { Address:0 };
        let next_word = [Address:0, spacing, spacing + spacing][tap];
        update(by_bank, bank, if by_word { next_word } else { next_block })
    }(zero!<Address[3]>());
    (first_bank, by_bank)
}

fn added(first: Address, offsets: Address[3]) -> Address[3] {
    pipeline::register_each([first + offsets[0], first + offsets[1], first + offsets[2]])
}

// Two stages: which of an axis's three taps lie in the buffer.
fn inside(at: Thirds, low: Coordinate, high: Coordinate, by_word: bool) -> u3 {
    let block = at[2:] as Coordinate;
    let first = pipeline::register((block << 1) + block + at[:2] as Coordinate);
    let taps = for (tap, taps) in u32:0..u32:3 {
        let pixel = first + if by_word { Coordinate:0 } else { tap as Coordinate };
        bit_slice_update(taps, tap, low <= pixel && pixel < high)
    }(u3:0);
    pipeline::register(taps)
}

pub fn locate(at: engine::Position) -> engine::Location {
    let (source, y, x) = (at.source, pipeline::port(at.y), pipeline::port(at.x));
    let word = pipeline::port(at.word);
    let (rows_are_words, columns_are_words) = (at.form != engine::FORM_SQUARE, at.form[1:]);

    let (first_row, row_offsets) =
        offsets(y[:2], skew(word)[:2], source.row_stride, rows_are_words, Address:1);
    let (first_column, column_offsets) =
        offsets(x[:2], skew(word)[2:], source.column_stride, columns_are_words, Address:3);
    let start = pipeline::register(source.address + word as Address);
    let rows = added(times(y, source.row_stride) + start, row_offsets);
    let columns = added(times(x, source.column_stride), column_offsets);

    let rows_inside = inside(y, source.top, source.bottom, rows_are_words);
    let columns_inside = inside(x, source.left, source.right, columns_are_words);
    let (first_row, first_column) = (pipeline::register(first_row), pipeline::register(first_column));

    let (addresses, bank_rows, bank_columns) = for (tap, (addresses, bank_rows, bank_columns)) in u32:0..TAPS {
        let (row, column) = (tap / u32:3, tap % u32:3);
        let used = at.taps[tap+:u1] && rows_inside[row+:u1] && columns_inside[column+:u1];
        let turn = if at.form == engine::FORM_TRIPLE { u2:0 } else { column as u2 };
        (
            update(addresses, tap, rows[row] + columns[column]),
            update(bank_rows, tap, modulo_three(first_row, row as u2)),
            update(bank_columns, tap, if used { modulo_three(first_column, turn) } else { PADDING }),
        )
    }((zero!<Address[TAPS]>(), zero!<u2[TAPS]>(), zero!<u2[TAPS]>()));
    engine::Location {
        addresses: pipeline::port(packing::concat(addresses)),
        rows: pipeline::port(packing::concat(bank_rows)),
        columns: pipeline::port(packing::concat(bank_columns)),
        starts_inside: rows_inside[:1] && columns_inside[:1],
    }
}
