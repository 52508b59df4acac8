"""The folder of a run. One run has it at a time, and replaces only what a run made there."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from bitvgg_golden import BitvggError, Model, load_model, model_hash, save_model
from bitvgg_golden.errors import require
from bitvgg_golden.files import atomic_write, check_writable, names_in

from .checkpoint import is_foreign
from .curves import CURVES_FILES

MODEL_FILE = "model.bvgg"
# The hashes of the models that a run has saved here.
RECORD_FILE, RECORD_VERSION = "run.json", 1
_LOCK_FILE = ".lock"
_CHECKPOINT_NAME = re.compile(r"checkpoint(-[0-9]+)?\.pt")


class RunFolder:
    """A new folder is made by `claim`, so that a run which is refused leaves nothing.

    `other_files` are those that this kind of run writes besides.
    """

    def __init__(self, path: Path, other_files: Sequence[str] = ()) -> None:
        self.path, self._other_files = path, other_files
        self._lock = FileLock(path / _LOCK_FILE, blocking=False)

    def __enter__(self) -> RunFolder:
        check_writable(self.path / _LOCK_FILE, is_own=True)
        if self.path.exists():
            self.claim()
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release(force=True)

    def claim(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
            self._check_contents()
        except Timeout:
            raise BitvggError(
                f"another run is training in {self.path}; wait, or choose another folder"
            ) from None
        except BaseException:
            self._lock.release(force=True)
            raise

    def checkpoint(self, stage: int) -> Path:
        """Stage 0 is for what a run decides before it trains."""
        return self.path / ("checkpoint.pt" if stage == 1 else f"checkpoint-{stage}.pt")

    def remove_later_stages(self) -> None:
        for path in self._checkpoints():
            if path not in (self.checkpoint(0), self.checkpoint(1)):
                path.unlink()

    def save_model(self, model: Model) -> None:
        # The record comes first and keeps the model before, so it is right wherever the run is killed.
        self._record([*self._own_model(), model_hash(model)])
        save_model(model, self.path / MODEL_FILE)

    def begin(self) -> None:
        """Before the first checkpoint, which alone would vouch for any model that is put here."""
        self._record(self._own_model())

    def _check_contents(self) -> None:
        has_run = self.checkpoint(1).exists()
        for path in (self.path / MODEL_FILE, *self._checkpoints()):
            check_writable(path, is_own=True)
        for path in self._checkpoints():
            require(
                not is_foreign(path),
                f"{path} is not a checkpoint of bitvgg; move it, or choose another folder",
            )
        self._own_model()
        for path in (self.path / name for name in (RECORD_FILE, *CURVES_FILES)):
            check_writable(path, is_own=has_run and not path.is_symlink())
        for name in self._other_files:
            check_writable(self.path / name)

    def _checkpoints(self) -> list[Path]:
        return [self.path / name for name in names_in(self.path) if _CHECKPOINT_NAME.fullmatch(name)]

    def _own_model(self) -> list[str]:
        """The hash of the model here, if there is one. Refuses one that no run here has saved."""
        path, recorded = self.path / MODEL_FILE, self._recorded()
        if not path.exists():
            return []
        try:
            found = model_hash(load_model(path))
        except BitvggError as error:
            raise BitvggError(f"{error}; move it, or choose another folder") from error
        # The first runs kept no record.
        require(
            self.checkpoint(1).exists() if recorded is None else found in recorded,
            f"{path} is a model that no run in this folder made; move it, or choose another folder",
        )
        require(
            self.checkpoint(1).exists(),
            f"{path} has no checkpoint to go on from; move it, or choose another folder",
        )
        return [found]

    def _recorded(self) -> list[str] | None:
        path = self.path / RECORD_FILE
        if not path.exists():
            return None
        try:
            record = json.loads(path.read_bytes())
            require(record["version"] == RECORD_VERSION, f"{path} is from a later bitvgg")
            return list(record["models"])
        except (ValueError, LookupError, TypeError) as error:
            raise BitvggError(f"{path} is not a run's record; move it, or choose another folder") from error

    def _record(self, hashes: Sequence[str]) -> None:
        with atomic_write(self.path / RECORD_FILE) as file:
            file.write(json.dumps({"version": RECORD_VERSION, "models": hashes}, indent=1).encode())
