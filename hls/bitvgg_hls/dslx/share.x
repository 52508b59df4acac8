// The shared lane's part of every product, for all the planes at once: see count.x.

import engine;
import pipeline;

type Share = uN[u32:14 + engine::PLACE_BITS];

pub fn share(total: u14, factor: uN[engine::PLACE_BITS]) -> Share {
    pipeline::port(pipeline::register(pipeline::port(total) as Share * factor as Share))
}
