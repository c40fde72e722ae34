"""Tells standard error how a check is getting on, once it has taken long enough to wonder."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

# Seconds until the first report, and between reports on a terminal and in a log.
PATIENCE = 3.0
_TERMINAL_PAUSE = 0.2
_LOG_PAUSE = 10.0
_CLEAR_LINE = "\r\x1b[K"


@dataclass
class _Meter:
    due: float
    on_terminal: bool
    heading: str = ""
    label: str = ""
    done: int = 0
    total: int = 0
    has_shown: bool = False

    def show(self) -> None:
        share = f" {min(self.done / self.total, 0.99):.0%}" if self.total else ""
        text = f"qnumcheck: {self.heading}{self.label}{share}"
        sys.stderr.write(_CLEAR_LINE + text if self.on_terminal else text + "\n")
        sys.stderr.flush()
        self.due = time.monotonic() + (_TERMINAL_PAUSE if self.on_terminal else _LOG_PAUSE)
        self.has_shown = True


_METER: ContextVar[_Meter | None] = ContextVar("qnumcheck progress", default=None)


@contextmanager
def reported() -> Iterator[None]:
    """Report the stages within a ``with`` block."""
    meter = _Meter(time.monotonic() + PATIENCE, sys.stderr.isatty())
    token = _METER.set(meter)
    try:
        yield
    finally:
        _METER.reset(token)
        if meter.has_shown and meter.on_terminal:
            sys.stderr.write(_CLEAR_LINE)


def example(number: int, total: int) -> None:
    if meter := _METER.get():
        meter.heading = f"example {number} of {total}: " if number <= total else "shrinking: "


def stage(label: str, equations: int = 0) -> None:
    if meter := _METER.get():
        meter.label, meter.done, meter.total = label, -1, equations
        advance()


def advance() -> None:
    """Count one equation of the present stage as done."""
    if meter := _METER.get():
        meter.done += 1
        if time.monotonic() >= meter.due:
            meter.show()
