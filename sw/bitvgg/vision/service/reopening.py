"""A back end that outlives its simulator or a hung engine."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from bitvgg_golden import BitvggError, Model
from bitvgg_golden.maps import Array

from ...backends import Backend
from ...runtime.errors import HardwareError, OverlayReplacedError

_T = TypeVar("_T")


class ReopeningBackend(Backend):
    """Repeats a failed call on a new back end. If that fails as well, `failure` says why, for good."""

    def __init__(
        self, open_with: Callable[[Model], Backend], model: Model, report: Callable[[str], None]
    ) -> None:
        self.model, self.may_reopen = model, True
        self.failure: HardwareError | None = None
        self._open_with, self._report = open_with, report
        self._backend = open_with(model)

    def load(self, model: Model) -> None:
        self._call(lambda: self._backend.load(model))
        self.model = model

    def predict(self, images: Array) -> Array:
        return self._call(lambda: self._backend.predict(images))

    def trace(self, images: Array) -> list[Array]:
        return self._call(lambda: self._backend.trace(images))

    def close(self) -> None:
        self._backend.close()

    def _call(self, job: Callable[[], _T]) -> _T:
        if self.failure:
            raise self.failure
        try:
            return job()
        except OverlayReplacedError as error:
            # Opening again would take the FPGA from whoever has it now.
            self.failure = error
            raise
        except HardwareError as error:
            if not self.may_reopen:
                raise
            self._report(f"{error}; opening the back end again")
        try:
            self._backend.close()
            self._backend = self._open_with(self.model)
            result = job()
        except (BitvggError, OSError) as error:
            self.failure = HardwareError(f"the back end failed, and opening it again did not help: {error}")
            raise self.failure from error
        self._report("the back end works again")
        return result
