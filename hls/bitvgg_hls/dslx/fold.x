// Joins the totals of one lane from each quarter, where a layer has too few channels to fill them all.
//
// With two folds, the upper half holds planes 4 to 7 of the lower half's channels. With four, the
// quarters start at planes 0, 2, 4 and 6. The lanes that are folded away give codes that nothing stores.

import packing;
import pipeline;

pub fn fold(totals: u56, folds_log2: u2) -> uN[80] {
    let totals = packing::split<u32:14, u32:4>(pipeline::port(totals));
    let halves = for (half, halves) in u32:0..u32:2 {
        let upper = if folds_log2 != u2:0 { totals[half + u32:2] } else { u14:0 };
        update(halves, half, (totals[half][4:] as u14 + upper) ++ totals[half][:4])
    }(zero!<u18[2]>());
    let second = if folds_log2[1:] { halves[1] } else { u18:0 };
    let first = (halves[0][2:] as u18 + second) ++ halves[0][:2];
    let folded = [first, halves[1] as u20, totals[2] as u20, totals[3] as u20];
    pipeline::port(pipeline::register(packing::concat(folded)))
}
