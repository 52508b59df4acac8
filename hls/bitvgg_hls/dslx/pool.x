// The pool core. The four corners of a quad arrive one after another, so it needs no row buffer.
// Codes that are not pooled pass through. Results leave packed, as map words, channel 0 lowest.
//
//     codes    a b c d e        a to d are pooled, e is not
//     result           m e      m is the maximum of a to d, or the minimum, channel by channel

import engine;
import packing;
import pipeline;

const LANES = engine::LANES;

type Result = uN[u32:8 * LANES];

struct Quad {
    corner: u2,
    // Valid when `corner` is not 0.
    best: u8[LANES],
}

fn narrowed<WIDTH: u32>(codes: u8[LANES]) -> Result {
    let narrow = for (lane, narrow) in u32:0..LANES {
        update(narrow, lane, codes[lane] as uN[WIDTH])
    }(zero!<uN[WIDTH][LANES]>());
    packing::concat(narrow) as Result
}

// Codes of one bit are stored as two.
fn pack(codes: u8[LANES], last_word: u2) -> Result {
    match last_word {
        u2:3 => narrowed<u32:8>(codes),
        u2:1 => narrowed<u32:4>(codes),
        _ => narrowed<u32:2>(codes),
    }
}

pub proc Pool {
    codes: chan<engine::Codes> in;
    result: chan<Result> out;

    config(codes: chan<engine::Codes> in, result: chan<Result> out) { (codes, result) }

    init { zero!<Quad>() }

    next(quad: Quad) {
        let (tok, now) = recv(join(), codes);
        let offered = packing::split<u32:8, LANES>(pipeline::port(now.codes));
        let best = for (lane, best) in u32:0..LANES {
            let better = (offered[lane] > quad.best[lane]) != now.minimum[lane+:u1];
            update(best, lane, if better || quad.corner == u2:0 { offered[lane] } else { best[lane] })
        }(quad.best);
        let words = pack(pipeline::register_each(best), now.last_word);
        let complete = !now.pooled || quad.corner == u2:3;
        send_if(tok, result, complete, pipeline::port(words));
        Quad { corner: if complete { u2:0 } else { quad.corner + u2:1 }, best }
    }
}
