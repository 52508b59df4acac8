"""The largest front part of a graph that the engine can run. What is left is the model's tail."""

from __future__ import annotations

import math
import shlex
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from bitvgg_golden import BitvggError, FinalOutput, Model, Tail
from bitvgg_golden.maps import Array

from ..importing.tails import HostWork, completed_tail
from .builder import Builder
from .outputs import End, require_change
from .refusals import Refusal, Refusals
from .tensors import Node

LARGEST_HOST_SHARE = 0.1

# A tensor, as the front end knows it.
_T = TypeVar("_T", bound=Hashable)


@dataclass(frozen=True, eq=False)
class SourceOperation(Generic[_T]):
    """One that `only_moves` values costs the host less than the engine. The host may lack it as well."""

    label: str
    inputs: Sequence[_T]
    outputs: Sequence[_T]
    multiplications: int = 0
    only_moves: bool = False
    suits_host: bool = True


@dataclass(frozen=True, eq=False)
class SourceGraph(Generic[_T]):
    """`operations`, which a builder has read in this order, lead from `given` to the `finals`.

    `end` makes a tensor an output of the model: as the final of that number, or else for the tail to read.
    `name` is what `--outputs` calls a tensor.
    """

    given: _T
    operations: Sequence[SourceOperation[_T]]
    finals: Sequence[_T]
    end: Callable[[_T, int | None], End]
    name: Callable[[_T], str]


@dataclass(frozen=True, eq=False)
class Cut(Generic[_T]):
    """The `model` of `nodes` gives `tensors`. Of those, the `host` reads `passed`, and makes `left`."""

    model: Model
    nodes: Sequence[Node]
    tensors: Sequence[_T]
    passed: Sequence[_T]
    left: Sequence[_T]
    host: Sequence[SourceOperation[_T]]
    work: HostWork | None

    def tail(self, runtime: str, graph: bytes, finals: Sequence[FinalOutput]) -> Tail:
        """`graph` holds the host's operations. The shapes and types of `finals` are found by running it."""
        names = [self.model.outputs[self.tensors.index(tensor)].name for tensor in self.passed]
        labels, only_moves = [one.label for one in self.host], all(one.only_moves for one in self.host)
        return completed_tail(self.model, Tail(names, finals, labels, runtime), graph, only_moves)


def cut(builder: Builder, graph: SourceGraph[_T], table: Array | None) -> Cut[_T]:
    """With that input `table`. Raises `Refusals` with every reason, unless a small tail gets round them."""
    return _Cutter(builder, graph).cut(table)


class _Cutter(Generic[_T]):
    def __init__(self, builder: Builder, graph: SourceGraph[_T]) -> None:
        self.builder, self.graph = builder, graph
        self.makers = {tensor: one for one in graph.operations for tensor in one.outputs}
        self.labels = {one.label for one in graph.operations}
        self.attempts: dict[tuple[_T, int | None], End | None] = {}
        self.at_outputs: list[Refusal] = []
        self.over_limits: list[Refusal] = []

    def cut(self, table: Array | None) -> Cut[_T]:
        builder, graph = self.builder, self.graph
        while True:
            barred, causes = self._barred()
            self._refuse_faults(causes)
            direct = {
                number: end
                for number, tensor in enumerate(graph.finals)
                if tensor not in barred and (end := self._attempt(tensor, number))
            }
            self._refuse_faults(self.at_outputs)
            left = [tensor for number, tensor in enumerate(graph.finals) if number not in direct]
            tensors = [graph.finals[number] for number in direct]
            host, passed = self._host(left, tensors, barred)
            more = {t: end for t in passed if t not in tensors and (end := self._attempt(t, None))}
            ends, tensors = [*direct.values(), *more.values()], [*tensors, *more]
            if table is None or not ends or (left and not passed):
                raise self._refusals()
            nodes = builder.needed(node for node, _ in ends)
            try:
                model = builder.model(nodes, table, ends)
                break
            except Refusals as error:
                self.over_limits += error.reasons
                if self._barred()[0] == barred:
                    raise self._refusals() from error
        if not host:
            return Cut(model, nodes, tensors, (), (), (), None)
        if all(node.frozen_by for node, _ in ends):
            require_change(ends[0][0])
        share = self._checked_share(host, tensors)
        reasons = dict.fromkeys(f"{one.label}: {one.problem}" for one in (*causes, *self.at_outputs))
        return Cut(model, nodes, tensors, passed, left, host, HostWork(list(reasons), share))

    def _barred(self) -> tuple[set[_T], list[Refusal]]:
        """The tensors from a refusal on, and the refusals that no other comes before."""
        refusals = [*self.builder.refusals, *self.over_limits]
        met: dict[str, list[Refusal]] = {}
        for refusal in refusals:
            met.setdefault(refusal.met_at, []).append(refusal)
        barred: set[_T] = set()
        causes = [refusal for refusal in refusals if refusal.met_at not in self.labels]
        for one in self.graph.operations:
            follows = not barred.isdisjoint(one.inputs)
            if follows or one.label in met:
                barred.update(one.outputs)
                causes += [] if follows else met[one.label]
        return barred, causes

    def _refuse_faults(self, causes: Sequence[Refusal]) -> None:
        if not all(cause.is_limit and cause.met_at in self.labels for cause in causes):
            raise self._refusals()

    def _attempt(self, tensor: _T, number: int | None) -> End | None:
        builder, key = self.builder, (tensor, number)
        if key not in self.attempts:
            end, before = None, len(builder.refusals)
            with builder.reading(self.makers[tensor].label if tensor in self.makers else ""):
                end = self.graph.end(tensor, number)
                if number is not None:
                    require_change(end[0])
            refusals, builder.refusals[before:] = builder.refusals[before:], []
            self.at_outputs += refusals if number is not None else []
            self.attempts[key] = end if end and not (refusals or end[0].is_guess) else None
        return self.attempts[key]

    def _host(
        self, left: Sequence[_T], given: Sequence[_T], barred: set[_T]
    ) -> tuple[list[SourceOperation[_T]], list[_T]]:
        """The operations that make `left`, and what they read from the engine, which has `given` anyway."""
        wanted, host = set(left), []
        passed: set[_T] = set()
        for one in reversed(self.graph.operations):
            if wanted.isdisjoint(one.outputs):
                continue
            host.append(one)
            for tensor in filter(self.makers.__contains__, one.inputs):
                is_worth_it = not (tensor in barred or self.makers[tensor].only_moves)
                is_given = tensor in given or (is_worth_it and self._attempt(tensor, None))
                (passed if is_given else wanted).add(tensor)
        # An operation that the host runs for one output gives it the others too.
        passed.difference_update(tensor for one in host for tensor in one.outputs)
        return host[::-1], [tensor for tensor in self.makers if tensor in passed]

    def _checked_share(self, host: Sequence[SourceOperation[_T]], tensors: Sequence[_T]) -> float:
        total, theirs = (sum(one.multiplications for one in some) for some in (self.graph.operations, host))
        if theirs == total:
            raise self._refusals()
        advice = f"`--outputs {shlex.quote(','.join(map(self.graph.name, tensors)))}` imports the part ahead"
        if unsuited := [one.label for one in host if not one.suits_host]:
            raise self._refusals(f"Nor can the host run {unsuited[0]}; {advice}")
        if early := [one.label for one in host if self.graph.given in one.inputs]:
            raise self._refusals(f"Nor can the host take over, since {early[0]} reads the input; {advice}")
        if theirs > LARGEST_HOST_SHARE * total:
            raise self._refusals(
                f"A cut there would leave {math.ceil(100 * theirs / total)}% of the multiplications on the"
                f" host, and the limit is {LARGEST_HOST_SHARE:.0%}; {advice}"
            )
        return theirs / total

    def _refusals(self, remark: str = "") -> BitvggError:
        """With no whole model to show, each layer goes before the engine alone."""
        causes, known = self._barred()[1], len(self.at_outputs)
        # After a stand-in, what looks like a fault may be none.
        found = [one for one in self.builder.refusals if one.is_limit or one in causes] + self.at_outputs
        for number, tensor in enumerate(self.graph.finals):
            self._attempt(tensor, number)
        found += [refusal for refusal in self.at_outputs[known:] if refusal.is_limit]
        drafts = self.builder.refused_drafts() if found else ()
        return Refusals([*found, *self.over_limits, *drafts], remark)
