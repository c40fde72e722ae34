"""Shows a job's progress on standard error: as a bar on a terminal, and as lines in a log."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from qnumcheck.core.progress import Progress
from qnumcheck.core.wording import printable

#: Seconds after which a call from Python has taken long enough to wonder about.
PATIENCE = 3.0
_TERMINAL_PAUSE, _LOG_PAUSE = 0.1, 10.0


@contextmanager
def meter(patience: float = 0.0, *, in_logs: bool = True, ends: bool = False) -> Iterator[Progress]:
    """Yield a listener that shows nothing for ``patience`` seconds.

    With ``ends``, the last step is shown however soon it follows the one before.
    """
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    due = time.monotonic() + patience if on_terminal or in_logs else math.inf
    show: Progress | None = None

    def listener(label: str, done: int, total: int) -> None:
        nonlocal due, show
        if time.monotonic() >= due or (ends and done == total):
            show = show or (stack.enter_context(_bar()) if on_terminal else _line)
            show(printable(label), done, total)
            due = time.monotonic() + (_TERMINAL_PAUSE if on_terminal else _LOG_PAUSE)

    with ExitStack() as stack:
        yield listener


def _line(label: str, done: int, total: int) -> None:
    share = f" {done / total:.0%}" if total else ""
    print(f"qnumcheck: {label}{share}", file=sys.stderr, flush=True)


@contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda label, done, total: bar.update(
            task, description=label, completed=done, total=total or None
        )
