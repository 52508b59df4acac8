// The popcount array alone, for popcount.sv. As a plain function its pipeline registers are wires.

import engine;
import packing;
import popcount;

type Window = uN[engine::TAPS * engine::WORD_BITS];
type Tile = uN[engine::TILE_BITS];
type Counts = uN[u32:7 * popcount::COUNTS];

pub fn counts(window: Window, tile: Tile) -> uN[u32:28 * popcount::COUNTS] {
    let taps = packing::split<engine::WORD_BITS, engine::TAPS>(window);
    let weights = packing::split<engine::LANES, popcount::DIGITS>(tile);
    let quarters = for (quarter, quarters) in u32:0..u32:4 {
        update(quarters, quarter, packing::concat(popcount::count_quarter(taps, weights, quarter)))
    }(zero!<Counts[4]>());
    packing::concat(quarters)
}
