"""A classifier with random numbers, in which every operator occurs."""

from dataclasses import replace

import numpy as np

from bitvgg_golden import SCORE_BITS, Concat, DepthToSpace, Pool, Reshape, Slice, Table, Upsample, predict
from bitvgg_sim.stimulus.graph_builder import GraphBuilder, random_images

SWISH = np.rint(np.linspace(-4, 4, 256) / (1 + np.exp(-np.linspace(-4, 4, 256))) * 58 + 17).astype(np.uint8)


def every_operator(seed=0):
    graph = GraphBuilder((12, 12, 3), np.random.default_rng(seed), plain=True)
    graph.table = np.tile(np.arange(256, dtype=np.uint8) ^ 1, (3, 1))
    graph.images = random_images((12, 12, 3), 32, graph.rng)
    graph.codes = [graph.images ^ 1]
    stem = graph.conv(0, 8, 8, weight_bits=8, stride=2, padding=(0, 0, 1, 1))
    stem = graph.append(Table(SWISH[None]), stem)
    wide = graph.conv(stem, 8, 8, weight_bits=9, padding=1, groups=8)
    gate = graph.dense(graph.average_pool(wide, (6, 6), 8), 8, 8, weight_bits=8)
    gated = graph.conv(graph.multiply(wide, gate, 8), 8, 8, (1, 1), weight_bits=8)
    joined = graph.add([stem, gated], 8)
    small = graph.conv(joined, 8, 8, weight_bits=4, padding=1)
    small = graph.append(Pool(graph.layers[-1].requantizer.multiplier < 0), small)
    spread = graph.append(DepthToSpace(2), small)
    blended = graph.interpolate(graph.append(Slice((0, 0, 1), (3, 3, 7), (1, 1, 2)), small), (6, 6), 8)
    means = graph.average_pool(graph.append(Upsample(2), small), (3, 3), 8, stride=1, padding=1)
    parts = graph.pool(graph.append(Concat(), spread, blended, means), size=3, stride=2, padding=1)
    rows = graph.append(Reshape((1, 9, 13)), parts)
    graph.dense(graph.conv(rows, 8, 4, (1, 3), weight_bits=1), 4, SCORE_BITS, weight_bits=8)
    model = replace(graph.model(), outputs=(), class_names=tuple("0123"))
    return replace(model, score_scale=2 / predict(model, graph.images).std(axis=0).mean())
