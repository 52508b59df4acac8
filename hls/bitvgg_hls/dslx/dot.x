// The conv core's first half: each step reads one window and one weight tile, and adds their dot
// products to the sums of LANES output channels. It takes a step every cycle.
//
//     stage   0 1        2 3       4      5 6 7     8 9      10     11
//             address    rotate    terms  count     scale    sign   accumulate
//               map RAM ^  weight RAM ^
//
// A word is LANES 2-bit digits. Codes of 4 and 8 bits lie across two and four digits that share a
// weight, so the width only changes how the four quarters' counts are scaled.

import engine;
import packing;
import pipeline;
import popcount;
import window;

const LANES = engine::LANES;
const TAPS = engine::TAPS;
const COUNTS = popcount::COUNTS;

type Sum = uN[engine::ACCUMULATOR_BITS];
type MapRead = uN[TAPS * engine::MAP_ADDRESS_BITS];
type MapWords = uN[TAPS * engine::WORD_BITS];
type Tile = uN[engine::TILE_BITS];

// Two stages: the quarters count 1, 1, 1, 1 or 1, 4, 1, 4 or 1, 4, 16, 64 times.
fn scale(quarters: popcount::Count[4], bits_log2: u2) -> u14 {
    let halves = for (half, halves) in u32:0..u32:2 {
        let (low, high) = (quarters[u32:2 * half] as u10, quarters[u32:2 * half + u32:1] as u10);
        let scaled = if bits_log2[1+:u1] { high << 2 } else { high };
        update(halves, half, pipeline::register(low + scaled))
    }(zero!<u10[2]>());
    let (low, high) = (halves[0] as u14, halves[1] as u14);
    pipeline::register(low + if bits_log2 == u2:3 { high << 4 } else { high })
}

// Seven stages: the dot products, but for the constant that popcount.x describes.
fn dot_products(taps: window::Word[TAPS], tile: Tile, bits_log2: u2) -> u16[LANES] {
    let weights = packing::split<LANES, popcount::DIGITS>(tile);
    let quarters = for (quarter, quarters) in u32:0..u32:4 {
        update(quarters, quarter, popcount::count_quarter(taps, weights, quarter))
    }(zero!<popcount::Count[COUNTS][4]>());
    let totals = for (lane, totals) in u32:0..COUNTS {
        let counts = [quarters[0][lane], quarters[1][lane], quarters[2][lane], quarters[3][lane]];
        update(totals, lane, scale(counts, bits_log2) as u16)
    }(zero!<u16[COUNTS]>());
    for (lane, products) in u32:0..LANES {
        update(products, lane, pipeline::register((totals[lane] << 1) - totals[LANES]))
    }(zero!<u16[LANES]>())
}

pub proc Dot {
    step: chan<engine::Step> in;
    map_read: chan<MapRead> out;
    map_words: chan<MapWords> in;
    weight_read: chan<engine::WeightRead> out;
    weight_tile: chan<Tile> in;
    sums: chan<engine::Sums> out;

    config(step: chan<engine::Step> in, map_read: chan<MapRead> out, map_words: chan<MapWords> in,
           weight_read: chan<engine::WeightRead> out, weight_tile: chan<Tile> in,
           sums: chan<engine::Sums> out) {
        (step, map_read, map_words, weight_read, weight_tile, sums)
    }

    init { zero!<Sum[LANES]>() }

    next(running: Sum[LANES]) {
        let (tok, now) = recv(join(), step);
        let rows = window::block_starts(pipeline::port(now.address), now.row_stride, now.row_phase);
        let columns = window::block_starts(window::Address:0, now.column_stride, now.column_phase);
        let addresses = window::bank_addresses(pipeline::register_each(rows), columns);
        let tok = send(tok, map_read, pipeline::port(packing::concat(addresses)));

        let (tok, words) = recv(tok, map_words);
        let banks = packing::split<engine::WORD_BITS, TAPS>(pipeline::port(words));
        let rotated = pipeline::register_each(window::rotate_rows(banks, now.row_phase));
        let choices = window::column_choices(now.taps, now.column_phase);
        let taps = pipeline::register_each(window::rotate_columns(rotated, choices, now.pad_byte));
        let tok = send(
            tok, weight_read,
            engine::WeightRead { address: now.weight_address, is_parameters: now.is_parameters });

        let (tok, tile) = recv(tok, weight_tile);
        let products = dot_products(taps, tile, now.input_bits_log2);
        let added = for (lane, added) in u32:0..LANES {
            let so_far = if now.first { Sum:0 } else { running[lane] };
            update(added, lane, pipeline::port(so_far + products[lane] as s16 as Sum))
        }(running);
        send_if(
            tok, sums, now.last || now.is_parameters,
            engine::Sums {
                is_parameters: now.is_parameters,
                top_code: now.top_code,
                unclamped: now.unclamped,
                last_word: now.last_word,
                pooled: now.pooled,
                sums: packing::concat(added),
            });
        if now.is_parameters { running } else { added }
    }
}
