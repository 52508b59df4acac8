// Joins a lane's four counts. Codes of 4 and 8 bits lie across two and four digits that share a
// weight, so the quarters count 1, 1, 1, 1 or 1, 4, 1, 4 or 1, 4, 16, 64 times.

import packing;
import pipeline;

pub fn scale(counts: u28, bits_log2: u2) -> u14 {
    let quarters = packing::split<u32:7, u32:4>(pipeline::port(counts));
    let halves = for (half, halves) in u32:0..u32:2 {
        let (low, high) = (quarters[u32:2 * half] as u10, quarters[u32:2 * half + u32:1] as u10);
        let scaled = if bits_log2[1:] { high << 2 } else { high };
        update(halves, half, low + scaled)
    }(zero!<u10[2]>());
    let (low, high) = (halves[0] as u14, halves[1] as u14);
    pipeline::port(pipeline::register(low + if bits_log2 == u2:3 { high << 4 } else { high }))
}
