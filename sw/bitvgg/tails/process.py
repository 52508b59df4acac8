"""A tail's runtime, in a process of its own: a damaged graph can crash it."""

from __future__ import annotations

import shlex
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from bitvgg_golden import BitvggError
from bitvgg_golden.maps import Array

from .messages import receive, send

BYTES_PER_MESSAGE = 2**22


class Runtime(NamedTuple):
    title: str
    module: str
    extra: str


RUNTIMES = {
    "litert": Runtime("LiteRT", "ai_edge_litert", "litert"),
    "onnx": Runtime("ONNX Runtime", "qonnx", "qonnx"),
}


class RuntimeProcess:
    """It starts at the first `run`, and again after one that failed. It ends when it is closed or dropped."""

    def __init__(self, runtime: str, graph: bytes) -> None:
        self._name, self._graph = runtime, graph
        self._process: subprocess.Popen[bytes] | None = None
        self._resources = ExitStack()
        weakref.finalize(self, self._resources.close)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """A batch for each of the graph's outputs, from one for each of its inputs."""
        step = max(1, BYTES_PER_MESSAGE // sum(batch[:1].nbytes for batch in inputs))
        try:
            parts = [
                self._exchange([batch[start : start + step] for batch in inputs])
                for start in range(0, len(inputs[0]), step)
            ]
        except BaseException:
            self.close()
            raise
        return [np.concatenate(batches) for batches in zip(*parts, strict=True)]

    def close(self) -> None:
        self._process = None
        self._resources.close()

    def _exchange(self, arrays: Sequence[Array]) -> list[Array]:
        messages = [arrays] if self._process else [[np.frombuffer(self._graph, np.uint8)], arrays]
        process = self._process = self._process or self._started()
        assert process.stdin and process.stdout
        with suppress(BrokenPipeError):
            for message in messages:
                send(process.stdin, message)
        if reply := receive(process.stdout):
            return reply
        status = process.wait()
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        cause = lines[-1] if status > 0 and lines else "it crashed"
        raise BitvggError(f"{RUNTIMES[self._name].title} cannot run the model's tail: {cause:.400}")

    def _started(self) -> subprocess.Popen[bytes]:
        title, module, extra = RUNTIMES[self._name]
        if not find_spec(module):
            install = f'{shlex.quote(sys.executable)} -m pip install "bitvgg[{extra}]"'
            raise BitvggError(f"the model's tail needs {title}: run `{install}`")
        self._log = self._resources.enter_context(TemporaryFile())  # noqa: SIM115
        # By its path, since `-m` would import from the current folder.
        command = [sys.executable, str(Path(__file__).with_name("worker.py")), self._name]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log)
        self._resources.enter_context(suppress(BrokenPipeError))
        self._resources.enter_context(process)
        self._resources.callback(process.kill)
        return process
