"""The page and the JUnit file on disk. Neither may go on saying PASS after a run that did not pass."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bitvgg_golden import BitvggError
from bitvgg_golden.files import atomic_write, check_writable, first_bytes

from . import junit, page
from .diagnosis import cause_of
from .verdict import Verdict

# A report of any release has its mark within this many bytes of its start.
_HEAD_BYTES = 2**14


@dataclass(frozen=True)
class ReportFiles:
    page: Path | None = None
    junit: Path | None = None

    def discard_earlier(self) -> None:
        """Delete the reports of an earlier run. Any other file stays: its name may be a slip."""
        for path in filter(None, (self.page, self.junit)):
            with suppress(OSError):
                if path.is_file() and _is_report(path):
                    path.resolve().unlink()

    @contextmanager
    def following(self, verdict: Verdict) -> Iterator[None]:
        """The files hold `verdict` however the block ends."""
        self.discard_earlier()
        for path in filter(None, (self.page, self.junit)):
            check_writable(path)
        # For a run that is killed outright.
        self.write(verdict)
        try:
            yield
        except BaseException as error:
            verdict.error = cause_of(error)
            with suppress(BitvggError):
                self.write(verdict)
            raise
        verdict.error = None
        try:
            self.write(verdict)
        except BaseException:
            self.discard_earlier()
            raise

    def write(self, verdict: Verdict) -> None:
        for path, render in ((self.page, page.html_page), (self.junit, junit.junit_xml)):
            if path:
                with atomic_write(path) as file:
                    file.write(render(verdict).encode(errors="replace"))


def _is_report(path: Path) -> bool:
    head = first_bytes(path, _HEAD_BYTES)
    return head.startswith(b"<") and any(mark.encode() in head for mark in (page.MARK, junit.MARK))
