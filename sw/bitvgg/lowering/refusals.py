"""Saying why a graph is refused."""

from __future__ import annotations

from collections.abc import Sequence

from bitvgg_golden import BitvggError

LABELS_NAMED = 3


class Refusal(BitvggError):
    """What is wrong, and what to do about it. `label` names the source's node, and is empty for the graph.

    If it `is_limit`, the source is sound, and the host may take over at the node that it was `met_at`.
    """

    def __init__(
        self, label: str, problem: str, advice: str = "", is_limit: bool = False, met_at: str = ""
    ) -> None:
        super().__init__(label, problem, advice, is_limit, met_at)
        self.label, self.problem, self.advice = label, problem, advice
        self.is_limit, self.met_at = is_limit, met_at

    def __str__(self) -> str:
        return _sentence([self])


class Refusals(BitvggError):
    """Every reason why a graph is refused. Nodes that share a reason are named together."""

    def __init__(self, reasons: Sequence[Refusal], remark: str = "") -> None:
        super().__init__(reasons, remark)
        self.remark = remark
        self.reasons = list({str(reason): reason for reason in reasons}.values())

    def __str__(self) -> str:
        groups: dict[tuple[str, str], list[Refusal]] = {}
        for reason in self.reasons:
            groups.setdefault((reason.problem, reason.advice), []).append(reason)
        sentences = [_sentence(group) for group in groups.values()]
        if len(sentences) == 1:
            return ". ".join(filter(None, (sentences[0], self.remark)))
        numbered = (f"({number}) {sentence}." for number, sentence in enumerate(sentences, 1))
        return f"{len(sentences)} reasons to refuse the graph: {' '.join(numbered)} {self.remark}".strip()


def labelled(error: BitvggError, label: str) -> Refusal:
    """`error` as the refusal of that node, unless it blames another."""
    if isinstance(error, Refusal):
        return Refusal(error.label or label, error.problem, error.advice, error.is_limit, label)
    return Refusal(label, str(error), met_at=label)


def _sentence(group: Sequence[Refusal]) -> str:
    labels = [reason.label for reason in group if reason.label]
    more = f" and {len(labels) - LABELS_NAMED} more" if len(labels) > LABELS_NAMED else ""
    where = f"{', '.join(labels[:LABELS_NAMED])}{more}: " if labels else ""
    return where + "; ".join(filter(None, (group[0].problem, group[0].advice)))
