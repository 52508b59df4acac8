"""Mutants of the compiler's functions, applied to the code that is already loaded."""

import ast
import gc
import inspect
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from types import CodeType, FunctionType

from .mutants import Mutant

_SWAPS: dict[type[ast.AST], type[ast.AST]] = {
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.BitAnd: ast.BitOr,
    ast.BitOr: ast.BitAnd,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.FloorDiv: ast.Mult,
    ast.Mod: ast.FloorDiv,
    ast.LShift: ast.RShift,
    ast.RShift: ast.LShift,
    ast.Pow: ast.Mult,
}
_OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}


def mutants_of(path: Path, skipped_functions: tuple[str, ...] = ()) -> Iterator[Mutant]:
    """The same operators as for Verilog, and `min`, `max`, `any` and `all` for their opposites.

    A mutant's span is (its function's first line, its place among that function's nodes).
    """
    for function in _functions(ast.parse(path.read_text(encoding="utf-8"))):
        if function.name in skipped_functions:
            continue
        for place, node in enumerate(_nodes(function)):
            for changed in _changes(node):
                text = ast.unparse(changed)
                parent = node if not isinstance(node, ast.Constant | ast.Name) else _parent(function, node)
                change = f"«{ast.unparse(node)} → {text}»"
                change += "" if parent is node else f" in {ast.unparse(parent)[:100]}"
                yield Mutant(
                    path.name, (function.lineno, place), text, function.name, " ".join(change.split())
                )


def apply(mutant: Mutant, path: Path) -> None:
    """For the rest of this process. Swapping a function's code reaches every module that imported it."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    function = next(function for function in _functions(tree) if function.lineno == mutant.span[0])
    target = list(_nodes(function))[mutant.span[1]]
    changed = next(node for node in _changes(target) if ast.unparse(node) == mutant.replacement)

    class Replace(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return changed if node is target else self.generic_visit(node)

    key = str(path), function.name, min([function.lineno, *(node.lineno for node in function.decorator_list)])
    Replace().visit(tree)
    module = compile(ast.fix_missing_locations(tree), str(path), "exec")
    (code,) = (code for code in _code_objects(module) if _key(code) == key)
    (loaded,) = (
        item for item in gc.get_objects() if type(item) is FunctionType and _key(item.__code__) == key
    )
    loaded.__code__ = code
    # Constants that the function made when its module was imported.
    for statement in tree.body:
        names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        if isinstance(statement, ast.Assign) and function.name in names:
            exec(compile(ast.Module([statement], []), str(path), "exec"), loaded.__globals__)


def _key(code: CodeType) -> tuple[str, str, int]:
    return code.co_filename, code.co_name, code.co_firstlineno


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    for constant in filter(inspect.iscode, code.co_consts):
        yield constant
        yield from _code_objects(constant)


def _functions(scope: ast.Module | ast.ClassDef) -> Iterator[ast.FunctionDef]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node)
        elif isinstance(node, ast.FunctionDef):
            yield node


def _nodes(node: ast.AST) -> Iterator[ast.AST]:
    """All that computes: not signatures, annotations, or the wording of messages."""
    for field, value in ast.iter_fields(node):
        signature = isinstance(node, ast.FunctionDef) and field != "body"
        for child in value if isinstance(value, list) else [value]:
            wording = isinstance(child, ast.Raise | ast.Assert | ast.JoinedStr)
            if isinstance(child, ast.AST) and not (signature or wording or field == "annotation"):
                yield child
                yield from _nodes(child)


def _parent(function: ast.FunctionDef, node: ast.AST) -> ast.AST:
    return next(parent for parent in ast.walk(function) if node in ast.iter_child_nodes(parent))


def _changes(node: ast.AST) -> Iterator[ast.AST]:
    def but(**fields: object) -> ast.AST:
        changed = copy(node)
        vars(changed).update(fields)
        return changed

    if isinstance(node, ast.BinOp | ast.BoolOp | ast.AugAssign) and type(node.op) in _SWAPS:
        yield but(op=_SWAPS[type(node.op)]())
    elif isinstance(node, ast.Compare):
        for index, operator in enumerate(node.ops):
            yield but(ops=[*node.ops[:index], _SWAPS[type(operator)](), *node.ops[index + 1 :]])
    elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not | ast.Invert):
        yield node.operand
    elif isinstance(node, ast.Constant) and isinstance(node.value, int):
        yield but(value=type(node.value)(node.value ^ 1))
    elif isinstance(node, ast.Name) and node.id in _OPPOSITES:
        yield but(id=_OPPOSITES[node.id])
