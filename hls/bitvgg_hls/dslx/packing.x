// Arrays as bit vectors with item 0 lowest, as the RAMs and the bus hold them.

pub fn split<WIDTH: u32, COUNT: u32, TOTAL: u32>(packed: uN[TOTAL]) -> uN[WIDTH][COUNT] {
    array_rev(packed as uN[WIDTH][COUNT])
}

pub fn concat<WIDTH: u32, COUNT: u32, TOTAL: u32 = {WIDTH * COUNT}>
    (items: uN[WIDTH][COUNT]) -> uN[TOTAL] {
    array_rev(items) as uN[TOTAL]
}

// The low bits of each byte.
pub fn narrowed<WIDTH: u32, COUNT: u32, BYTES: u32, TOTAL: u32 = {WIDTH * COUNT}>(bytes: uN[BYTES]) -> uN[TOTAL] {
    let narrow = for (place, narrow) in u32:0..COUNT {
        update(narrow, place, bytes[u32:8 * place+:uN[WIDTH]])
    }(zero!<uN[WIDTH][COUNT]>());
    concat(narrow)
}
