"""The training loop, for any network of units."""

from __future__ import annotations

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from bitvgg_golden import BitvggError

from ..progress import progress_bar
from .int8.kernels import has_fast_int8
from .muon import Muon
from .network import UnitNetwork
from .recipe import Recipe
from .restored.network import RestoredNetwork
from .restored.old_checkpoints import upgraded

WARM_UP_SHARE = 0.03
_Network = TypeVar("_Network", bound=UnitNetwork)


@dataclass(frozen=True)
class Epoch:
    """Accuracies are percentages. The training figures are taken with dropout and augmentation."""

    loss: float
    training_accuracy: float
    validation_accuracy: float | None
    seconds: float


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu._is_avx512_bf16_supported())


class Loop(ABC, Generic[_Network]):
    """Trains one network, an epoch at a time. A subclass supplies the batches, the loss and the validation.

    Each epoch draws its random numbers from the seed and its own number alone, so a run restored
    from `state_dict` continues exactly as the original would have.
    """

    # What an epoch's `validation_accuracy` measures.
    VALIDATION: ClassVar[str] = "validation"

    def __init__(
        self, recipe: Recipe, build: Callable[[], _Network], examples: int, before: Loop[_Network] | None
    ) -> None:
        """An epoch has so many `examples`. `before` is the finished stage before this one."""
        self.recipe = recipe
        settings = recipe.training
        on_gpu = torch.cuda.is_available() and settings.precision != "int8"
        self.device = torch.device("cuda" if on_gpu else "cpu")
        torch.backends.cudnn.deterministic = True
        self.int8 = settings.precision == "int8" or (
            settings.precision == "auto" and has_fast_int8(self.device)
        )
        self.bfloat16 = settings.precision == "bfloat16" or (
            settings.precision != "float32" and has_fast_bfloat16(self.device)
        )
        self.batch_size = min(settings.batch_size, examples)
        self.steps_per_epoch = examples // self.batch_size
        self.history: list[Epoch] = []
        self.earlier: list[Epoch] = [*before.earlier, *before.history] if before else []

        torch.manual_seed(settings.seed)
        self.network = build().to(self.device)
        layers = self.network.layers
        self.optimizers = (
            Muon(
                self.network.weights,
                settings.weight_rate,
                settings.weight_decay,
                torch.bfloat16 if self.bfloat16 else torch.float32,
            ),
            torch.optim.Adam(
                [parameter for layer in layers for parameter in layer.normalizer.parameters()],
                settings.normalization_rate,
                fused=True,
            ),
        )
        if before:
            self.network.load_state_dict(before.network.state_dict())

    @abstractmethod
    def _batches(self, epoch: int) -> Iterator[tuple[Tensor, ...]]:
        """For each step, the pixels and then what `_loss` compares the network's output with."""

    @abstractmethod
    def _loss(self, output: Tensor, *wanted: Tensor) -> tuple[Tensor, Tensor]:
        """With the share that is classified correctly."""

    @abstractmethod
    def _statistics_batches(self, final: bool) -> Iterator[Tensor]:
        """The pixels on which to measure the normalisation's statistics."""

    @abstractmethod
    def _validate(self) -> float | None: ...

    @property
    def _validates(self) -> bool:
        return True

    @property
    def finished(self) -> bool:
        return len(self.history) >= self.recipe.training.epochs

    def progress_bar(self, leave: bool = True) -> tqdm[Any]:
        """A bar over the whole run. Pass its `update` to `run_epoch`."""
        done, total = (
            self.steps_per_epoch * epochs for epochs in (len(self.history), self.recipe.training.epochs)
        )
        return progress_bar(
            desc="training", initial=done, total=total, unit="batch", mininterval=1, leave=leave
        )

    def run_epoch(self, after_step: Callable[[], object] = lambda: None) -> Epoch:
        started = time.monotonic()
        settings, epoch = self.recipe.training, len(self.history)
        entropy = [settings.seed, len(self.earlier) + epoch]
        torch.manual_seed(int(np.random.SeedSequence(entropy).generate_state(1)[0]))
        totals = torch.zeros(2, device=self.device)
        with closing(self._steps(epoch)) as steps:
            for step in range(epoch * self.steps_per_epoch, (epoch + 1) * self.steps_per_epoch):
                self._set_rates(step)
                totals += next(steps)
                after_step()
        loss, correct_share = (totals / self.steps_per_epoch).tolist()
        if not math.isfinite(loss):
            raise BitvggError(f"training diverged in epoch {epoch + 1}; lower the learning rates")

        last = epoch + 1 == settings.epochs
        kind = self.recipe.network.normalization
        # Adaptive training goes on from these statistics, so validating must not decide if they are measured.
        if kind != "none" and (last or self._validates or kind == "adaptive"):
            self._measure_statistics(last)
        validated = self._validate()
        self.history.append(Epoch(loss, 100 * correct_share, validated, time.monotonic() - started))
        return self.history[-1]

    def _set_rates(self, step: int) -> None:
        settings = self.recipe.training
        steps = settings.epochs * self.steps_per_epoch
        warm_up = math.ceil(WARM_UP_SHARE * steps)
        factor = min((step + 1) / warm_up, (steps - step) / max(steps - warm_up, 1))
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * factor
        # Without decay the latent weights grow, so their signs settle sooner.
        decays = len(self.history) < (settings.weight_decay_epochs or settings.epochs)
        self.optimizers[0].param_groups[0]["weight_decay"] = settings.weight_decay if decays else 0.0

    def _kernels(self) -> AbstractContextManager[None]:
        return self.network.integer_kernels() if self.int8 else nullcontext()

    def _steps(self, epoch: int) -> Generator[Tensor, None, None]:
        for batch in self._batches(epoch):
            yield self._step(*(part.to(self.device) for part in batch))

    def _step(self, *batch: Tensor) -> Tensor:
        outcome = self._backward(*batch)
        self._move_weights()
        return outcome

    def _move_weights(self) -> None:
        for optimizer in self.optimizers:
            optimizer.step()

    def _backward(self, pixels: Tensor, *wanted: Tensor) -> Tensor:
        """Find a batch's gradients; return its loss and the share of it classified correctly."""
        self.network.train()
        with self._kernels(), torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            output = self.network(pixels)
        loss, correct_share = self._loss(output, *wanted)
        self.network.zero_grad()
        torch.autograd.backward(loss)
        return torch.stack([loss.detach(), correct_share])

    @torch.no_grad()
    def _measure_statistics(self, final: bool) -> None:
        """With dropout off, as evaluation will meet them."""
        self.network.eval()
        normalizers = [layer.normalizer for layer in self.network.layers]
        for count, pixels in enumerate(self._statistics_batches(final), 1):
            for normalizer in normalizers:
                normalizer.measuring_momentum = 1 / count
            with self._kernels():
                self.network(pixels.to(self.device))
        for normalizer in normalizers:
            normalizer.measuring_momentum = None

    def state_dict(self) -> dict[str, Any]:
        return {
            "network": self.network.state_dict(),
            "optimizers": [optimizer.state_dict() for optimizer in self.optimizers],
            "history": [asdict(epoch) for epoch in self.history],
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        network, saved = self.network, state["network"]
        network.load_state_dict(upgraded(network, saved) if isinstance(network, RestoredNetwork) else saved)
        for optimizer, own in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(own)
        self.history = [Epoch(**epoch) for epoch in state["history"]]
