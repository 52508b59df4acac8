// For count.sv. This text is appended to count.x, so that it can show the private counts of each bit plane.

fn plane_bits(plane: Slice[3][3]) -> uN[u32:9 * COUNTS] {
    packing::concat(plane[0] ++ plane[1] ++ plane[2])
}

// From the top: the counts, then the nine slices of the high plane and those of the low plane.
pub fn count_planes
    (digits: uN[u32:2 * DIGITS], own: uN[u32:2 * DIGITS], weights: uN[LANES * DIGITS],
     shared: engine::SharedCount) -> uN[u32:25 * COUNTS] {
    let each_own = packing::split<u32:2, DIGITS>(own);
    let each_digit = packing::split<u32:2, DIGITS>(digits);
    let each_weight = packing::split<LANES, DIGITS>(weights);
    let high = plane_bits(count_plane(each_digit, each_own, each_weight, shared, u32:1));
    let low = plane_bits(count_plane(each_digit, each_own, each_weight, shared, u32:0));
    count(digits, own, weights, shared) ++ high ++ low
}
