"""Which of the steps after a network's last layer can be dropped, with its answer left as it was."""

from __future__ import annotations

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from bitvgg_golden.maps import Array

from ..outputs import sigmoid, softmax

# A quantized probability has steps of 1/256, so nearer ones may tie, or fall on either side of a half.
PROBABILITY_SLACK = 1 / 128
FLOAT_SLACK = 1e-5


class EndingKind(Enum):
    SOFTMAX = auto()
    SIGMOID = auto()
    LOG = auto()
    BEST_INDEX = auto()
    BEST_FLAG = auto()
    BEST_VALUES = auto()
    WORST = auto()
    ABOVE = auto()
    ROUND = auto()
    CLIP = auto()
    TO_INTEGER = auto()
    QUANTIZE = auto()
    REPACK = auto()


class Answer(Enum):
    """What the file's own output holds."""

    SCORES = auto()
    INDEX = auto()
    FLAGS = auto()
    BEST_VALUES = auto()


_PICKS = {
    EndingKind.BEST_INDEX: Answer.INDEX,
    EndingKind.BEST_FLAG: Answer.FLAGS,
    EndingKind.BEST_VALUES: Answer.BEST_VALUES,
}


class EndingStep(NamedTuple):
    """The file's `operator`, at `origin`. One that compares values does so among `width` of one input.

    `terms` are a softmax's factor, a threshold or a clip's bounds. They are NaN unless constant and single.
    """

    kind: EndingKind
    operator: str
    origin: str
    width: int = 0
    terms: tuple[float, ...] = ()


@dataclass(frozen=True)
class Ending:
    """What `steps` make of logits. The best of them wins if they `compete`, or each `stands_alone`.

    `problem` is the step that would change the answer if it were dropped, and why. `roundings` are the step,
    least and greatest value of each quantizer among the steps.
    """

    steps: Sequence[EndingStep]
    compete: bool = False
    stands_alone: bool = False
    answer: Answer = Answer.SCORES
    factor: float = 1.0
    problem: tuple[EndingStep, str] | None = None
    roundings: tuple[tuple[float, float, float], ...] = ()

    @property
    def decides(self) -> bool:
        return self.compete or self.stands_alone

    @property
    def needs_tail(self) -> bool:
        """Whether the host must apply it. Not if it compares nothing within an input: that is a fault."""
        if not self.problem:
            return False
        step = self.problem[0]
        return step.width > 1 or step.kind not in (EndingKind.SOFTMAX, EndingKind.WORST, *_PICKS)

    def changed_answers(self, logits: Array, final: Array) -> int:
        """For how many rows of real `logits` the runtime's `final` output gives another answer than they."""
        final = final.reshape(len(logits), -1).astype(np.float64)
        logits = logits.astype(np.float64) * self.factor
        if self.answer is Answer.BEST_VALUES or not self.decides:
            return 0
        odds = sigmoid(logits) if self.stands_alone else softmax(logits)
        is_best = odds >= odds.max(axis=1, keepdims=True) - PROBABILITY_SLACK
        if self.answer is Answer.INDEX:
            return int(np.count_nonzero(~(is_best & (np.arange(odds.shape[1]) == final[:, :1])).any(axis=1)))
        if final.shape != logits.shape:
            return len(logits)
        picks_one = self.compete or any(step.kind is EndingKind.BEST_FLAG for step in self.steps)
        if self.answer is Answer.FLAGS and picks_one:
            wrong = (final != 0) & ~is_best
        elif self.answer is Answer.FLAGS:
            wrong = ((final != 0) != (logits > 0)) & (np.abs(odds - 0.5) > PROBABILITY_SLACK)
        else:
            ranked = np.take_along_axis(final, logits.argsort(axis=1), axis=1)
            wrong = ranked[:, 1:] < ranked[:, :-1] - FLOAT_SLACK
        return int(np.count_nonzero(wrong.any(axis=1)))


def ending_advice(name: str) -> str:
    """For an ending that is refused, and that follows the tensor of that `name`."""
    return f"end the graph before it, with --outputs {shlex.quote(name)}"


def judge_ending(steps: Sequence[EndingStep], size: int, is_vector: bool) -> Ending:
    """`steps` follow an output of `size` logits, in order."""
    ending = Ending(steps)
    # Where a logit of zero has come to lie, and the values that a clip must leave alone.
    even, kept, is_whole = 0.0, (-math.inf, math.inf), False
    for step in steps:
        kind, problem = step.kind, None
        has_scores = ending.answer is Answer.SCORES
        if kind is EndingKind.ROUND and has_scores and not is_whole:
            kind, step = EndingKind.ABOVE, step._replace(terms=(0.5,))
        if kind in (EndingKind.QUANTIZE, EndingKind.REPACK, EndingKind.ROUND):
            is_whole |= kind is EndingKind.QUANTIZE
        elif kind is EndingKind.CLIP:
            if not (step.terms[0] <= kept[0] and kept[1] <= step.terms[1]):
                problem = "it clips the answer"
        elif kind is EndingKind.TO_INTEGER:
            problem = "it cuts the scores to whole numbers" if has_scores and not is_whole else None
        elif not has_scores:
            problem = "it computes on from the answer"
        elif kind is EndingKind.WORST or (kind is EndingKind.SOFTMAX and not step.terms[0] > 0):
            problem = "it lets the smallest score win, and a model's class is its greatest"
        elif (kind is EndingKind.SOFTMAX or kind in _PICKS) and (
            step.width < 2 or (is_vector and step.width != size)
        ):
            problem = "it does not compare one input's scores with each other"
        elif kind is EndingKind.SOFTMAX:
            even, kept, is_whole = (
                0.5 if step.width == 2 and not ending.decides else math.nan,
                (0.01, 0.99),
                False,
            )
            ending = ending if ending.decides else replace(ending, compete=True, factor=step.terms[0])
        elif kind is EndingKind.SIGMOID:
            even, kept, is_whole = float(sigmoid(np.array(even))), (0.01, 0.99), False
            ending = replace(ending, stands_alone=not ending.compete)
        elif kind is EndingKind.LOG:
            if kept[0] > 0:
                even, kept = math.log(even), (math.log(kept[0]), math.log(kept[1]))
            else:
                problem = "it takes the logarithm of what is no probability"
        elif kind is EndingKind.ABOVE:
            if not math.isclose(step.terms[0], even, abs_tol=1e-6):
                where = "a threshold of its own" if math.isnan(step.terms[0]) else f"{step.terms[0]:g}"
                problem = f"it decides at {where}, and a model's classes part at even odds"
            kept, ending = (0, 1), replace(ending, stands_alone=not ending.compete, answer=Answer.FLAGS)
        else:
            kept = (0, step.width - 1 if kind is EndingKind.BEST_INDEX else 1)
            ending = replace(ending, compete=not ending.stands_alone, answer=_PICKS[kind])
        if problem:
            return replace(ending, problem=(step, f"{problem}, so dropping it would change the answer"))
    return ending
