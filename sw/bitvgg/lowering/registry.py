"""A front end's operators by name."""

from collections.abc import Callable
from typing import Generic, TypeVar

from .rules import Family

_Reader = TypeVar("_Reader")


class Readers(Generic[_Reader]):
    """As a decorator, it files a function under the source's names for an operator."""

    def __init__(self) -> None:
        self.functions: dict[str, _Reader] = {}
        self.families: dict[str, Family] = {}

    def __call__(self, family: Family, names: str) -> Callable[[_Reader], _Reader]:
        def register(reader: _Reader) -> _Reader:
            self.functions.update(dict.fromkeys(names.split(), reader))
            self.families.update(dict.fromkeys(names.split(), family))
            return reader

        return register
