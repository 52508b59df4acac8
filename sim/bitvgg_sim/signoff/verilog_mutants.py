"""Mutants of Verilog expressions, and one design that holds many of them, chosen when it starts."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from bitvgg_flow.design import Design

from .mutants import Mutant

SELECTOR = Path(__file__).parent / "hdl" / "mutant_selector.sv"

_SWAPS = {
    "&&": "||",
    "||": "&&",
    "&": "|",
    "|": "&",
    "^": "~^",
    "!": "",
    "~": "",
    "==": "!=",
    "!=": "==",
    "<": "<=",
    "<=": "<",
    ">": ">=",
    ">=": ">",
    "+": "-",
    "-": "+",
    "*": "+",
    "<<": ">>",
    ">>": "<<",
}
_TOKEN = re.compile(r"""//.*|"[^"]*"|\d+'[bodh][\w?]+|[`$]?\w+|&&|\|\||[=!<>]=|<<|>>>?|\S""")
_NUMBER = re.compile(r"(\d+'([bodh]))?([\da-f_]+)")
# XLS numbers its wires anew after any change, which must not rename their mutants.
_SERIAL = re.compile(r"(?<=[a-z])_\d{2,}(?=_comb\b|\b)")
_BASES = {"b": 2, "o": 8, "d": 10, "h": 16}
_NESTING = {**dict.fromkeys("([{", 1), **dict.fromkeys(")]}", -1)}

Tokens = Sequence[re.Match[str]]


def mutants_of(path: Path) -> Iterator[Mutant]:
    """Swaps each operator for a near relative, drops each negation, and flips each constant's lowest bit."""
    source = path.read_text(encoding="utf-8")
    tokens = [token for token in _TOKEN.finditer(source) if not token[0].startswith("//")]
    for context, expression in _expressions(tokens):
        start, end = expression[0].start(), expression[-1].end()
        for token, changed in _changes(expression):
            before, after = source[start : token.start()], source[token.end() : end]
            left, right, target = (_SERIAL.sub("", text) for text in (before, after, context))
            change = " ".join(f"{left[-60:]}«{token[0]} → {changed}»{right[:60]}".split())
            yield Mutant(path.name, (start, end), f"{before}{changed}{after}", target, change)


def write_schema(design: Design, mutants: Sequence[Mutant], folder: Path) -> Design:
    """A copy of the design in which `+mutant=N` switches on the Nth of `mutants`, counting from 1."""
    for path in (design.header, design.waivers, *design.sources):
        source = path.read_text(encoding="utf-8")
        choices: dict[tuple[int, int], str] = defaultdict(str)
        for number, mutant in enumerate(mutants, 1):
            if mutant.file == path.name:
                choices[mutant.span] += f"mutant_selector::chosen == {number} ? ({mutant.replacement}) : "
        for start, end in sorted(choices, reverse=True):
            source = f"{source[:start]}({choices[start, end]}({source[start:end]})){source[end:]}"
        copy = folder / path.relative_to(design.folder)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(source, encoding="utf-8")
    return Design(design.config, folder)


def write_alone(design: Design, mutant: Mutant, folder: Path) -> Design:
    """A copy of the design with just that mutant, always on."""
    copy = Design(design.config, shutil.copytree(design.folder, folder))
    path = next(path for path in copy.sources if path.name == mutant.file)
    source, (start, end) = path.read_text(encoding="utf-8"), mutant.span
    path.write_text(source[:start] + mutant.replacement + source[end:], encoding="utf-8")
    return copy


def _expressions(tokens: Tokens) -> Iterator[tuple[str, Tokens]]:
    """Right-hand sides, conditions and port connections, each with what it drives."""
    words = [token[0] for token in tokens]
    depths = list(accumulate(_NESTING.get(word, 0) for word in words))
    statement = index = 0
    while index < len(words):
        word, depth = words[index], depths[index]
        if depth == 0 and word in ("=", "<="):
            target = words[statement:index]
            ends = (";",) if "localparam" in target else (";", ",")
            end = next(at for at in range(index, len(words)) if words[at] in ends and depths[at] == 0)
            if "localparam" not in target and not any(name.startswith("unused_") for name in target):
                yield (
                    "".join(name for name in target if name not in ("assign", "wire")),
                    tokens[index + 1 : end],
                )
            index, statement = end, end + 1
        elif word == "(" and (words[index - 1] == "if" or words[index - 2] == "."):
            end = depths.index(depth - 1, index)
            # Upper case marks a parameter, which must stay constant.
            if not words[index - 1].isupper():
                yield words[index - 1], tokens[index + 1 : end]
            index, statement = end, end + 1
        if depths[index] == 0 and words[index] in (";", ")", "begin", "end", "else"):
            statement = index + 1
        index += 1


def _changes(expression: Tokens) -> Iterator[tuple[re.Match[str], str]]:
    words = [token[0] for token in expression]
    depths = list(accumulate(_NESTING.get(word, 0) for word in words))
    index = 0
    while index < len(words):
        word = words[index]
        end = depths.index(depths[index] - 1, index) if word in ("(", "[") else index
        # Bit ranges and replication counts fix widths, which a mutant cannot choose at run time.
        if word == "[" or (
            words[index - 1 : index] == ["{"] and words[end + 1 : end + 2] == ["{"] and word != "{"
        ):
            index = end
        elif word in _SWAPS:
            yield expression[index], _SWAPS[word]
        elif word[0].isdigit() and (number := _NUMBER.fullmatch(word)):
            base = number[2] or "d"
            flipped = int(number[3], _BASES[base]) ^ 1
            yield expression[index], f"{number[1] or ''}{flipped:{base.replace('h', 'x')}}"
        index += 1
