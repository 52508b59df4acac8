"""Runs the tests of the compiler's passes in this process, where a mutant is."""

import io
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest


@dataclass(eq=False)
class CompilerTests:
    """Those in `folder` that are `chosen`, in that order, or else all. It is a plugin of pytest's."""

    folder: Path
    before_each: Callable[[], None]
    chosen: Sequence[str] | None = None
    seconds: dict[str, float] = field(default_factory=dict)
    _failed: str | None = None

    def first_failure(self) -> str | None:
        import pytest

        self.before_each()
        with redirect_stdout(io.StringIO()):
            options = ["-qx", "--tb=no", "--assert=plain", "-p", "no:cacheprovider"]
            status = pytest.main([*options, str(self.folder)], [self])
        return None if status == pytest.ExitCode.OK else self._failed or f"pytest ended with {status!r}"

    def pytest_collection_modifyitems(self, items: list["pytest.Item"]) -> None:
        if self.chosen is not None:
            by_name = {item.nodeid: item for item in items}
            items[:] = [by_name[name] for name in self.chosen]

    def pytest_runtest_setup(self) -> None:
        self.before_each()

    def pytest_runtest_logreport(self, report: "pytest.TestReport") -> None:
        self.seconds[report.nodeid] = self.seconds.get(report.nodeid, 0) + report.duration
        if report.failed:
            self._failed = report.nodeid
