"""How a check fails. Unlike `assert`, `require` cannot be switched off."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from bitvgg_golden import BitvggError


class CheckFailed(Exception):
    pass


def require(holds: object, problem: str) -> None:
    if not holds:
        raise CheckFailed(problem)


def require_equal(actual: object, expected: object, what: str) -> None:
    require(actual == expected, f"{what} is {actual!r}, not {expected!r}")


@contextmanager
def must_fail(pattern: str) -> Iterator[None]:
    try:
        yield
    except BitvggError as error:
        require(re.search(pattern, str(error)), f"expected an error like {pattern!r}, and got: {error}")
    else:
        raise CheckFailed(f"expected an error like {pattern!r}, and got none")


@dataclass(frozen=True)
class GateResult:
    """What a gate measured, and why it does not hold: it holds when there are no `failures`."""

    figures: list[str]
    failures: list[str]
