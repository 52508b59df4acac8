// The popcount array alone, for popcount.sv. As a plain function its pipeline registers are wires.
// This text is appended to popcount.x, so that it can show the private counts of each bit plane.

import packing;

type Window = uN[TAPS * engine::WORD_BITS];
type Tile = uN[engine::TILE_BITS];
// From the top: the counts, then the nine slices of the high plane and those of the low plane.
type Quarter = uN[u32:25 * COUNTS];

fn plane_bits(plane: Slice[3][3]) -> uN[u32:9 * COUNTS] {
    packing::concat(plane[0] ++ plane[1] ++ plane[2])
}

pub fn counts(window: Window, tile: Tile) -> uN[u32:100 * COUNTS] {
    let taps = packing::split<engine::WORD_BITS, TAPS>(window);
    let weights = packing::split<LANES, DIGITS>(tile);
    let quarters = for (quarter, quarters) in u32:0..u32:4 {
        let totals = packing::concat(count_quarter(taps, weights, quarter));
        let high = plane_bits(count_plane(taps, weights, quarter, u32:1));
        let low = plane_bits(count_plane(taps, weights, quarter, u32:0));
        update(quarters, quarter, totals ++ high ++ low)
    }(zero!<Quarter[4]>());
    packing::concat(quarters)
}
