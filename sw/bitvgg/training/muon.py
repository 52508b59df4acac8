"""Muon (Jordan et al., 2024): Nesterov momentum whose steps are nearly orthogonal matrices.

`torch.optim.Muon` takes no convolution kernels, rescales steps by shape, and always computes in
bfloat16, which is ten times slower on a processor that lacks it.
"""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.9
NEWTON_SCHULZ_STEPS = 3
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.7750, 2.0315)


def orthogonalize(matrix: Tensor) -> Tensor:
    """Push the singular values of `matrix` towards 1, keeping its singular vectors."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    # Each step multiplies by a polynomial of the Gram matrix. Those are small, so they are joined first.
    gram = (matrix @ matrix.T).float()
    squared_norm = gram.trace() + 1e-36
    gram, joined = gram / squared_norm, None
    for steps_left in reversed(range(NEWTON_SCHULZ_STEPS)):
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        polynomial.diagonal().add_(linear)
        joined = polynomial if joined is None else polynomial @ joined
        if steps_left:
            gram = polynomial @ gram @ polynomial
    assert joined is not None
    return (joined * squared_norm.rsqrt()).to(matrix.dtype) @ matrix


class Muon(torch.optim.Optimizer):
    def __init__(self, weights: Iterable[Tensor], rate: float, decay: float, precision: torch.dtype) -> None:
        super().__init__(weights, {"lr": rate, "weight_decay": decay})
        self.precision = precision

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                if not self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"]
                torch.add(weight.grad, velocity, alpha=MOMENTUM, out=velocity)
                # With the channels last, as they lie in memory.
                direction = weight.grad.add(velocity, alpha=MOMENTUM).movedim(1, -1)
                update = orthogonalize(direction.flatten(1).to(self.precision)).reshape(direction.shape)
                if group["weight_decay"]:
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.movedim(-1, 1), alpha=group["lr"])
