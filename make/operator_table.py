"""Writes docs/operators.md from the front ends' readers and the lowering's rules."""

from collections.abc import Iterator
from pathlib import Path

from bitvgg.litert.operators import reads as litert
from bitvgg.lowering.rules import RULES, Family
from bitvgg.nn.rules import rule as pytorch
from bitvgg.qonnx.importer.operators import reads as onnx
from bitvgg.qonnx.importer.respelling import INTEGER_OPERATORS

PAGE = Path(__file__).parents[1] / "docs" / "operators.md"
_HEAD = """# Operators

`make operators` writes this page from the code. All three front ends share one lowering, so a refusal is the
same in each. Sizes must also lie within the engine's [limits](networks.md#limits).

| | [ONNX](qonnx.md) | [LiteRT](litert.md) | [PyTorch](pytorch.md) |
|---|---|---|---|"""


def lines() -> Iterator[str]:
    yield _HEAD
    integer = {name: onnx.families.get(plain, Family.OUTPUT) for name, plain in INTEGER_OPERATORS.items()}
    columns = {**onnx.families, **integer}, litert.families, pytorch.families
    for family in Family:
        names = [sorted(name for name, own in column.items() if own is family) for column in columns]
        if any(names):
            yield f"| {family.value} | {' | '.join(' '.join(f'`{n}`' for n in some) for some in names)} |"
    yield "\n## Refusals\n\n| | Refused where |\n|---|---|"
    for family in Family:
        for number, rule in enumerate(rule for rule in RULES if rule.family is family):
            yield f"| {'' if number else family.value} | {rule.problem} |"


def page() -> str:
    return "".join(f"{line}\n" for line in lines())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
