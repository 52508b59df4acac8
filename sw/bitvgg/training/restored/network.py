"""A model's graph as a PyTorch network that computes with the same codes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from bitvgg_golden import SCORE_BITS, Conv, Dense, Model, Pool
from bitvgg_golden.errors import require
from bitvgg_golden.maps import Array

from ...nn import CFARDropout, MedianDropout
from ..network import UnitNetwork, attach_dropout
from ..recipe import Dropout, Network
from .fixed import FixedLayer
from .weighted import RestoredUnit


class RestoredNetwork(UnitNetwork):
    """Maps input bytes (N, H, W, C) to the logits of `model`, which has one output. Call `start` first.

    They are a row for each input if the model has classes, and otherwise a map with its channels first.
    `units` and `pools` go by the index of a layer: the latter has each max-pool that a unit does.
    """

    layers: list[RestoredUnit]

    def __init__(self, model: Model, settings: Network, dropout: Dropout) -> None:
        super().__init__()
        self.model, self.input_shape, self.pools = model, model.input_shape, _fused_pools(model)
        self.units: dict[int, RestoredUnit] = {}
        self._fixed: dict[int, FixedLayer] = {}
        sizes = {model.sources(index)[0] - 1: pool.window.size for index, pool in self.pools.items()}
        for index, layer in enumerate(model.layers):
            source = model.shapes[model.sources(index)[0]]
            if isinstance(layer, Conv | Dense):
                self.units[index] = RestoredUnit(layer, source, sizes.get(index, (1, 1)), settings)
            elif index not in self.pools:
                self._fixed[index] = FixedLayer(layer, source, model.maps[index + 1].shape, model.score_scale)
        require(self.units, "this model has no weights to train")
        self.layers = list(self.units.values())
        self.stack = nn.Sequential(*self.layers)
        self._attach(dropout)

    def forward(self, pixels: Tensor) -> Tensor:
        model = self.model
        (result,) = model.results
        *_, logits = self.maps(pixels)
        if model.bits[result.source] != SCORE_BITS:
            logits = logits * model.score_scale
        if first := result.first_channel:  # These stay constant.
            logits = torch.cat([logits[:, :first].detach(), logits[:, first:]], 1)
        return logits.flatten(1) if model.class_names else logits

    def maps(self, pixels: Tensor) -> Iterator[Tensor]:
        """The input's codes and each layer's, (N, C, H, W). A unit's come after its pool."""
        model, table = self.model, torch.tensor(self.model.input_table).to(self.weights[0])
        places = pixels.long() + 256 * torch.arange(len(table), device=pixels.device)
        made: dict[int, tuple[Tensor, Tensor | None]] = {0: (table.flatten()[places].movedim(-1, 1), None)}
        last_readers = {
            source: index for index in range(len(model.layers)) for source in model.sources(index)
        }
        yield made[0][0]
        for index in range(len(model.layers)):
            sources = [made[source] for source in model.sources(index)]
            if index in self.units:
                made[index + 1] = self.units[index](*sources[0])
            elif index in self._fixed:
                made[index + 1] = self._fixed[index](*(codes for codes, _ in sources))
            else:
                made[index + 1] = sources[0]
            yield made[index + 1][0]
            made = {number: kept for number, kept in made.items() if last_readers.get(number, 0) > index}

    def start(self, pixels: Tensor, new_scores: Array | None = None) -> None:
        """Compute what the model does, with statistics of `pixels`. `new_scores` are random."""

        def prepare(unit: RestoredUnit, x: Tensor) -> None:
            unit.start(x, self.model.score_scale)
            if new_scores is not None and unit is self.layers[-1]:
                unit.start_afresh(x, torch.tensor(new_scores, device=x.device))

        self.prepare_each(pixels, prepare)

    @torch.no_grad()
    def prepare_each(self, pixels: Tensor, prepare: Callable[[RestoredUnit, Tensor], object]) -> Tensor:
        """Evaluate, calling `prepare` on each unit just before it runs on what those before it now give."""

        def hook(unit: RestoredUnit, inputs: tuple[Tensor, ...]) -> None:
            prepare(unit, inputs[0])

        self.eval()
        with ExitStack() as hooks:
            for unit in self.layers:
                hooks.enter_context(unit.register_forward_pre_hook(hook))
            return self(pixels)

    @contextmanager
    def integer_kernels(self) -> Iterator[None]:
        for unit in self.layers:
            unit.uses_kernels = True
        try:
            yield
        finally:
            for unit in self.layers:
                unit.uses_kernels = False

    def _attach(self, dropout: Dropout) -> None:
        indices = list(self.units)
        for place, nodes in attach_dropout(self.layers, dropout).items():
            self.layers[place].input_dropout = nodes
            maker = self.model.sources(indices[place])[0] - 1
            maker = self.model.sources(maker)[0] - 1 if maker in self.pools else maker
            if maker in self.units and isinstance(nodes, CFARDropout | MedianDropout):
                self.units[maker].gives_levels = True


def _fused_pools(model: Model) -> dict[int, Pool]:
    """The small pools that pick the code of a convolution's greatest sum, and alone read it."""
    readers = Counter(source for index in range(len(model.layers)) for source in model.sources(index))
    pools = {}
    for index, pool in enumerate(model.layers):
        source = model.sources(index)[0]
        maker = model.layers[source - 1] if source and readers[source] == 1 else None
        if isinstance(pool, Pool) and isinstance(maker, Conv):
            (size, stride, padding), slopes = pool.window, np.sign(maker.requantizer.multiplier)
            is_greatest = (slopes * (1 - 2 * pool.minimum) >= 0).all()
            if is_greatest and size == stride and max(size) <= 2 and not any(padding):
                pools[index] = pool
    return pools
